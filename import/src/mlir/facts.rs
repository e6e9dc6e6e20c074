//! What LLVM optimises by: flags, aliasing, memory effects and advice on loops.

use omplower_ir::{
    Access, AliasClass, Effect, Flags, LoopHints, MemoryEffects, Module, Ordering, Toggle, Type,
    Unroll,
};
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::syntax::{Attr, File, MAX_DEPTH, Operation};

/// What has been made of each spelling so far.
pub struct Facts<'a> {
    file: &'a File<'a>,
    tags: FxHashMap<&'a str, Option<AliasClass>>,
    classes: FxHashMap<&'a str, AliasClass>,
    groups: FxHashMap<&'a str, u32>,
}

impl<'a> Facts<'a> {
    pub fn new(file: &'a File<'a>) -> Self {
        let (tags, classes, groups) = Default::default();
        Self { file, tags, classes, groups }
    }

    pub fn access(&mut self, module: &mut Module, op: &Operation<'a>) -> Result<Access> {
        Ok(Access {
            atomic: op.read("ordering", ordering)?.flatten(),
            volatile: op.flag("volatile_") || op.flag("isVolatile"),
            nontemporal: op.flag("nontemporal"),
            align: op.read("alignment", Attr::int)?,
            alias: op.get("tbaa").map(|tags| self.alias_of(module, tags)).transpose()?.flatten(),
            group: op
                .get("access_groups")
                .and_then(|it| it.items().next())
                .map(|it| self.group(it)),
        })
    }

    /// The class of an access with these tags. One with several may touch anything.
    fn alias_of(&mut self, module: &mut Module, tags: Attr<'a>) -> Result<Option<AliasClass>> {
        if let Some(&known) = self.tags.get(tags.text()) {
            return Ok(known);
        }
        let class = match tags.items().collect::<Vec<_>>()[..] {
            [tag] => {
                let accessed = self.file.resolve(tag).field("access_type");
                Some(self.alias_class(
                    module,
                    accessed.ok_or_else(|| tag.expected("a TBAA tag"))?,
                    0,
                )?)
            }
            _ => None,
        };
        self.tags.insert(tags.text(), class);
        Ok(class)
    }

    /// The class for a root, or for a type descriptor whose one member is its parent.
    fn alias_class(
        &mut self,
        module: &mut Module,
        reference: Attr<'a>,
        depth: usize,
    ) -> Result<AliasClass> {
        if let Some(&known) = self.classes.get(reference.text()) {
            return Ok(known);
        }
        let node = self.file.resolve(reference);
        let name = node.field("id").filter(|_| depth < MAX_DEPTH);
        let name = name.ok_or_else(|| reference.expected("a node of a TBAA tree"))?.string()?;
        let member = node.field("members").and_then(|members| members.items().next());
        let parent = member.and_then(|member| member.items().next());
        let parent =
            parent.map(|parent| self.alias_class(module, parent, depth + 1)).transpose()?;
        let class = module.alias_class(&name, parent);
        self.classes.insert(reference.text(), class);
        Ok(class)
    }

    fn group(&mut self, reference: Attr<'a>) -> u32 {
        let next = self.groups.len() as u32;
        *self.groups.entry(self.file.resolve(reference).text()).or_insert(next)
    }

    pub fn loop_hints(&mut self, op: &Operation<'a>) -> Result<Option<Box<LoopHints>>> {
        let Some(annotation) = op.get("loop_annotation") else { return Ok(None) };
        let mut hints = LoopHints::default();
        for (key, value) in self.file.resolve(annotation).fields() {
            let value = self.file.resolve(value);
            let holds = |key| value.field(key).is_some_and(Attr::is_set);
            let number = |key| value.field(key).map(Attr::int).transpose();
            let unroll = || match number("count")? {
                _ if holds("disable") => Ok(Some(Unroll::Off)),
                _ if holds("full") => Ok(Some(Unroll::Full)),
                count => Ok(Some(count.map_or(Unroll::Auto, Unroll::By))),
            };
            match key {
                "vectorize" => {
                    hints.vectorize = Some(if holds("disable") { Toggle::Off } else { Toggle::On });
                    hints.width = number("width")?;
                }
                "interleave" => hints.interleave = number("count")?,
                "unroll" => hints.unroll = unroll()?,
                "unrollAndJam" => hints.unroll_and_jam = unroll()?,
                "parallelAccesses" => hints.independent = Some(self.group(value)),
                _ => return Err(Attr::new(key).unsupported("loop annotation")),
            }
        }
        Ok(Some(Box::new(hints)))
    }
}

/// How an access is ordered, if it is atomic. `unordered` is made a little stronger.
pub fn ordering(attr: Attr<'_>) -> Result<Option<Ordering>> {
    Ok(Some(match attr.int::<u8>()? {
        0 => return Ok(None),
        1 | 2 => Ordering::Relaxed,
        4 => Ordering::Acquire,
        5 => Ordering::Release,
        6 => Ordering::AcqRel,
        7 => Ordering::SeqCst,
        _ => return Err(attr.unsupported("ordering")),
    }))
}

pub fn flags(op: &Operation<'_>) -> Result<Flags> {
    let mut flags = Flags::empty();
    if let Some(bits) = op.read("overflowFlags", Attr::int::<u8>)? {
        flags.set(Flags::NSW, bits & 1 != 0);
        flags.set(Flags::NUW, bits & 2 != 0);
    }
    flags.set(Flags::EXACT, op.flag("isExact"));
    for word in op.get("fastmathFlags").into_iter().flat_map(Attr::items) {
        flags |= match word.text() {
            "none" => Flags::empty(),
            "contract" => Flags::CONTRACT,
            "nnan" => Flags::NNAN,
            "ninf" => Flags::NINF,
            "nsz" => Flags::NSZ,
            "arcp" => Flags::ARCP,
            "afn" => Flags::AFN,
            "reassoc" => Flags::REASSOC,
            "fast" => Flags::FAST_MATH,
            _ => return Err(word.unsupported("fast-math flag")),
        };
    }
    Ok(flags)
}

/// Any call or choice may have fast-math flags. They apply only if the result `ty` is a float.
pub fn flags_for(module: &Module, ty: Type, flags: Flags) -> Flags {
    if module.lane_type(ty).is_float() { flags } else { Flags::empty() }
}

/// Reads `#llvm.memory_effects`. Kinds of memory that LLVM 16 lacks join those they came from.
pub fn memory_effects(attr: Attr<'_>) -> Result<MemoryEffects> {
    let mut effects = MemoryEffects::NONE;
    for (kind, effect) in attr.fields() {
        let joined = match kind {
            "argMem" => &mut effects.argument,
            "other" | "errnoMem" => &mut effects.other,
            "inaccessibleMem" | "targetMem0" | "targetMem1" => &mut effects.inaccessible,
            _ => return Err(Attr::new(kind).unsupported("kind of memory")),
        };
        *joined = match (*joined, effect.keyword(Effect::from_name)?) {
            (Effect::Read, Effect::Write) | (Effect::Write, Effect::Read) => Effect::ReadWrite,
            (a, b) => a.max(b),
        };
    }
    Ok(effects)
}
