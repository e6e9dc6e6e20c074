//! The attributes of instructions, parameters, calls and functions.

use indexmap::IndexSet;
use omplower_ir::{
    CallingConvention, Flags, Function, FunctionFlags, MemoryEffects, Os, Param, ParamFlags,
    Symbol, Target,
};
use rustc_hash::FxBuildHasher;

use crate::Emitter;
use crate::names::Quoted;
use crate::print::Print;
use crate::references::Reference;

/// The distinct attribute lists of the functions so far.
pub(crate) type AttributeGroups = IndexSet<String, FxBuildHasher>;

/// Each flag prints as a space and its name in lower case, which is LLVM's.
macro_rules! flag_sets {
    ($($flags:ty),*) => {$(
        impl Print for $flags {
            fn print(self, emitter: &mut Emitter<'_>) {
                if self.is_empty() {
                    return;
                }
                let start = emitter.out.len();
                self.iter_names().for_each(|(name, _)| put!(emitter, " ", name));
                emitter.out[start..].make_ascii_lowercase();
            }
        }
    )*};
}

flag_sets!(Flags, ParamFlags, FunctionFlags);

impl Print for CallingConvention {
    fn print(self, emitter: &mut Emitter<'_>) {
        put!(emitter, " ", self.name());
    }
}

impl Print for MemoryEffects {
    fn print(self, emitter: &mut Emitter<'_>) {
        put!(emitter, " memory(", self.other.name());
        for (kind, effect) in [("argmem", self.argument), ("inaccessiblemem", self.inaccessible)] {
            if effect != self.other {
                put!(emitter, ", ", kind, ": ", effect.name());
            }
        }
        put!(emitter, ")");
    }
}

/// The attributes of a parameter or result, each after a space.
pub(crate) struct Attributes(pub Param);

impl Print for Attributes {
    fn print(self, emitter: &mut Emitter<'_>) {
        let Param { ty: _, flags, byval, sret, align, align_stack, dereferenceable } = self.0;
        let flags = flags - ParamFlags::COMPLEX;
        let untouched = ParamFlags::READONLY | ParamFlags::WRITEONLY;
        if flags.contains(untouched) {
            put!(emitter, flags - untouched, " readnone");
        } else {
            put!(emitter, flags);
        }
        put!(emitter, byval.map(|ty| ((" byval(", ty), ")")));
        put!(emitter, sret.map(|ty| ((" sret(", ty), ")")));
        let align = align.map(u64::from).or(byval.map(|ty| emitter.module.layout(ty).align));
        put!(emitter, align.map(|align| (" align ", align)));
        put!(emitter, dereferenceable.map(|bytes| ((" dereferenceable(", bytes), ")")));
        put!(emitter, align_stack.map(|align| ((" alignstack(", align), ")")));
    }
}

impl Emitter<'_> {
    /// Prints what a function returns, after a space.
    pub(crate) fn result(&mut self, result: Option<Param>) {
        match result {
            Some(result) => put!(self, Attributes(result), " ", result.ty),
            None => put!(self, " void"),
        }
    }

    /// Prints a reference to the group of the attributes of `function`, if it has any.
    pub(crate) fn function_attributes(&mut self, symbol: Symbol, function: &Function) {
        let attributes = self.capture(|this| {
            put!(this, function.flags - FunctionFlags::NOEXCEPT, function.memory);
            if function.body.is_some() {
                this.library_attributes(symbol);
                put!(this, this.options.sanitize_thread.then_some(" sanitize_thread"), " uwtable");
                // Apple's ABIs require frame records. Of two settings, LLVM keeps the later.
                let is_apple = this.options.target.os() == Os::MacOs;
                put!(this, is_apple.then_some(r#" "frame-pointer"="non-leaf""#));
            }
            let processor = processor_settings(&this.options.target, function);
            for setting in &function.settings {
                if processor.iter().all(|(key, _)| *key != setting.key) {
                    put!(this, " ", Quoted(&setting.key), "=", Quoted(&setting.value));
                }
            }
            for (key, value) in &processor {
                put!(this, " ", Quoted(key), "=", Quoted(value));
            }
        });
        if !attributes.is_empty() {
            let number = self.attribute_groups.insert_full(attributes).0;
            put!(self, " ", Reference::AttributeGroup(number as u32));
        }
    }
}

/// The settings in which `target` has a say. A definition states them in full, since its own
/// features hide those of clang's command line, and link-time optimisation forgets those.
fn processor_settings(target: &Target, function: &Function) -> Vec<(&'static str, String)> {
    let mut settings = Vec::new();
    if function.body.is_none() {
        return settings;
    }
    if target.cpu().is_some()
        && let Some(cpu) = target.cpu_for(Some(function))
    {
        settings.push(("target-cpu", cpu.to_owned()));
    }
    if !target.features().is_empty() {
        let features = match function.setting("target-features") {
            None | Some("") => target.features().to_owned(),
            Some(own) => format!("{},{own}", target.features()),
        };
        settings.push(("target-features", features));
    }
    settings
}
