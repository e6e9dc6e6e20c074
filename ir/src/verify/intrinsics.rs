//! Calls to LLVM's intrinsics, which must match the signatures in their table.
//!
//! A word of a signature stands for one type wherever it occurs. Those in capitals are the types
//! on which the intrinsic is overloaded, and others may follow the shape of the first of them. A
//! `#` asks for a constant, and `<` bounds it.

use super::names::value_name;
use super::{Check, Verifier};
use crate::intrinsics::Usage;
use crate::{
    Call, Constant, Diagnostic, Module, Op, Param, Signature, Symbol, Type, TypeData, Value,
};

/// A scalar has no lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    lane: Type,
    lanes: Option<u32>,
}

/// Whether a type suits a word, given the first type on which the intrinsic is overloaded.
type Suits = fn(Shape, Shape) -> bool;

/// The words that are no names of types, with their meanings.
const WORDS: &[(&str, &str, Suits)] = &[
    ("T", "any type", |_, _| true),
    ("F", "a float or a vector of floats", |it, _| it.lane.is_float()),
    ("I", "an integer or a vector of integers", |it, _| it.lane.is_int()),
    ("B", "an integer of two bytes or more, or a vector", |it, _| it.lane.int_bits() > Some(8)),
    ("N", "an integer", |it, _| it.lane.is_int() && it.lanes.is_none()),
    ("V", "a vector", |it, _| it.lanes.is_some()),
    ("VF", "a vector of floats", |it, _| it.lanes.is_some() && it.lane.is_float()),
    ("VI", "a vector of integers", |it, _| it.lanes.is_some() && it.lane.is_int()),
    ("VM", "a vector of `i1`", |it, _| it.lanes.is_some() && it.lane == Type::I1),
    ("VP", "a vector of pointers", |it, _| it.lanes.is_some() && it.lane == Type::PTR),
    ("lane", "one of its lanes", |it, first| it == Shape { lanes: None, ..first }),
    ("mask", "an `i1` for each lane", |it, first| it == Shape { lane: Type::I1, ..first }),
    ("ptrs", "a pointer for each lane", |it, first| it == Shape { lane: Type::PTR, ..first }),
    ("ints", "an integer for each lane", |it, first| it.lanes == first.lanes && it.lane.is_int()),
    ("signs", "an `i8` or wider for each lane", |it, first| {
        it.lanes == first.lanes && it.lane.int_bits() > Some(1)
    }),
    ("half", "a vector of half its lanes", |it, first| {
        it.lane == first.lane && it.lanes.map(|lanes| 2 * lanes) == first.lanes
    }),
    ("part", "a vector of some of its lanes", |it, first| {
        it.lane == first.lane && it.lanes.is_some() && it.lanes <= first.lanes
    }),
    ("align", "an `i32` power of two", |it, _| it == scalar(Type::I32)),
    ("align0", "an `i32` power of two, or 0", |it, _| it == scalar(Type::I32)),
    ("start", "an `i64` multiple of the part's lanes, within the vector", |it, _| {
        it == scalar(Type::I64)
    }),
    ("slot", "an `alloca` of the same region", |it, _| it == scalar(Type::PTR)),
    ("function", "a function", |it, _| it == scalar(Type::PTR)),
    ("thread_local", "a `thread_local` global", |it, _| it == scalar(Type::PTR)),
];

impl Verifier<'_, '_> {
    /// Checks a well-typed operation, if it calls an intrinsic.
    ///
    /// LLVM looks only at calls, so a declaration that is never called may be anything.
    pub(super) fn intrinsic_call(&self, op: &Op) -> Check {
        let module = self.module;
        let Op::Call(call) = op else { return Ok(()) };
        let Some(callee) = module.as_symbol(call.callee) else { return Ok(()) };
        let (Some(intrinsic), Some(function)) = (module.intrinsic(callee), module.function(callee))
        else {
            return Ok(());
        };
        let name = module[callee].name();
        if intrinsic.stem == "va_start" && !self.function.is_some_and(|it| it.signature.variadic) {
            return Err(error!(Intrinsic, "`@{name}` is called outside a variadic function")
                .hint("call it in a function whose parameters end in `...`, and pass the list"));
        }
        if intrinsic.stem == "localescape" && !call.args.iter().all(|&arg| is_slot(module, arg)) {
            return Err(error!(Intrinsic, "`@{name}` takes only the slots of its own frame")
                .hint("call it in the function's entry block, on the results of `alloca`"));
        }
        match intrinsic.usage {
            Usage::Typed(signatures) => {
                typed_call(module, callee, &function.signature, call, signatures)
            }
            Usage::Processor(arch) if self.target.is_some_and(|it| Some(it.arch()) != arch) => {
                Err(error!(UnsupportedTarget, "`@{name}` is an intrinsic of another processor")
                    .hint("use instructions, or an intrinsic that every target has"))
            }
            Usage::Inexpressible => Err(error!(
                Intrinsic,
                "`@{name}` needs more than the IR has, such as metadata or tokens"
            )
            .hint("remove the call, or move it to a function that clang compiles")),
            Usage::Processor(_) | Usage::Unknown => Ok(()),
        }
    }
}

fn typed_call(
    module: &Module,
    callee: Symbol,
    signature: &Signature,
    call: &Call,
    signatures: &'static str,
) -> Check {
    let name = module[callee].name();
    let mut patterns = signatures.split(" | ").map(Pattern::new);
    let Some((fit, pattern)) = patterns.find_map(|it| Some((it.fit(module, signature)?, it)))
    else {
        let error = error!(Intrinsic, "`@{name}` does not have the signature that LLVM gives it")
            .note(module.location(module[callee].loc), "it is declared here");
        return Err(explain(error, signatures));
    };
    for ((word, &arg), place) in pattern.params.iter().zip(&call.args).zip(1..) {
        if let Err(wanted) = word.admits(module, arg, fit) {
            let given = value_name(module, arg);
            return Err(error!(Intrinsic, "argument {place} of `@{name}` must be {wanted}")
                .hint(format!("replace {given}; if it varies, branch to a call for each value")));
        }
    }
    Ok(())
}

/// Adds the newest of `signatures` to `error`, with the meanings of its words.
fn explain(error: Diagnostic, signatures: &'static str) -> Diagnostic {
    let text = signatures.split(" | ").next().unwrap_or_default();
    let Pattern { params, results, .. } = Pattern::new(text);
    let mut hint = format!("declare it as `{text}`");
    for (name, meaning, _) in WORDS {
        if params.iter().chain(&results).any(|word| word.name == *name) {
            hint += &format!("; `{name}` is {meaning}");
        }
    }
    if text.contains('#') {
        hint += "; `#` marks a constant argument";
    }
    error.hint(hint)
}

/// One signature of the table.
pub struct Pattern {
    /// A word for each parameter.
    pub params: Vec<Word>,
    variadic: bool,
    /// Several are the fields of a struct.
    results: Vec<Word>,
}

/// What a [`Pattern`] says of one parameter or result.
#[derive(Clone, Copy)]
pub struct Word {
    name: &'static str,
    is_constant: bool,
    bound: Option<&'static str>,
}

/// The types of a signature on which its arguments' bounds depend.
#[derive(Clone, Copy)]
struct Fit {
    first: Shape,
    part: Shape,
}

impl Pattern {
    pub(crate) fn new(text: &'static str) -> Self {
        let words = |list: &'static str| {
            let words = list.split(['(', ')', '{', '}', ',', ' ', '.']);
            words.filter(|word| !word.is_empty()).map(Word::new).collect()
        };
        let (params, results) = text.split_once("->").unwrap_or((text, ""));
        Self { params: words(params), variadic: params.contains("..."), results: words(results) }
    }

    /// The types that the name of the overload with this `signature` ends in.
    ///
    /// Pointers are left out. LLVM corrects a suffix, which need only tell overloads apart.
    pub fn overloads(&self, module: &Module, signature: &Signature) -> Vec<Type> {
        let result = signature.result.map(|result| result.ty);
        let results = self.results.iter().zip(self.result_types(module, &result));
        let params = self.params.iter().zip(signature.params.iter().map(|param| &param.ty));
        let (mut seen, mut overloads) = (Vec::new(), Vec::new());
        for (word, &ty) in results.chain(params) {
            let is_free = word.name.starts_with(char::is_uppercase)
                || ["ints", "signs", "part", "ptrs"].contains(&word.name);
            if is_free && !seen.contains(&word.name) {
                seen.push(word.name);
                overloads.push(ty);
            }
        }
        overloads
    }

    fn result_types<'a>(&self, module: &'a Module, result: &'a Option<Type>) -> &'a [Type] {
        match result.map(|ty| &module[ty]) {
            Some(TypeData::Struct { fields, .. }) if self.results.len() > 1 => fields,
            _ => result.as_slice(),
        }
    }

    fn fit(&self, module: &Module, signature: &Signature) -> Option<Fit> {
        let result = signature.result.map(|result| result.ty);
        let results = self.result_types(module, &result);
        let counts = (signature.params.len(), signature.variadic, results.len());
        let is_copied = |param: &Param| param.byval.or(param.sret).is_some();
        if counts != (self.params.len(), self.variadic, self.results.len())
            || signature.params.iter().any(is_copied)
        {
            return None;
        }
        let types = signature.params.iter().map(|param| param.ty).chain(results.iter().copied());
        let typed: Vec<(&Word, Type)> =
            self.params.iter().chain(&self.results).zip(types).collect();
        let find = |is_wanted: fn(&str) -> bool| {
            let found = typed.iter().find(|(word, _)| is_wanted(word.name));
            shape(module, found.map_or(Type::PTR, |&(_, ty)| ty))
        };
        let first = find(|name| name.starts_with(char::is_uppercase));
        let fits = |&(word, ty): &(&Word, Type)| {
            let suits = match WORDS.iter().find(|(name, ..)| *name == word.name) {
                Some((_, _, suits)) => suits(shape(module, ty), first),
                None => crate::text::scalar(word.name) == Some(ty),
            };
            suits && typed.iter().all(|&(other, its)| other.name != word.name || its == ty)
        };
        typed.iter().all(fits).then(|| Fit { first, part: find(|name| name == "part") })
    }
}

impl Word {
    fn new(text: &'static str) -> Self {
        let (name, bound) = text.split_once('<').map_or((text, None), |(it, to)| (it, Some(to)));
        Self { name: name.trim_start_matches('#'), is_constant: name.starts_with('#'), bound }
    }

    /// Its type, if the argument must be a constant.
    pub fn constant_type(self) -> Option<Type> {
        match self.name {
            _ if !self.is_constant => None,
            "align" | "align0" => Some(Type::I32),
            "start" => Some(Type::I64),
            name => crate::text::scalar(name),
        }
    }

    /// Checks an argument of the right type, or says what it must be.
    fn admits(self, module: &Module, arg: Value, Fit { first, part }: Fit) -> Result<(), String> {
        let (number, symbol) = (module.as_int(arg), module.as_symbol(arg));
        let is_power = number.is_some_and(|it| it > 0 && it.count_ones() == 1);
        let holds = match self.name {
            "align" => is_power,
            "align0" => is_power || number == Some(0),
            "start" => number.zip(first.lanes.zip(part.lanes)).is_some_and(|(at, (all, part))| {
                at >= 0 && at % i128::from(part) == 0 && at + i128::from(part) <= all.into()
            }),
            "slot" => is_slot(module, arg),
            "function" => symbol.and_then(|it| module.function(it)).is_some(),
            "thread_local" => {
                symbol.and_then(|it| module.global(it)).is_some_and(|it| it.thread_local)
            }
            _ => true,
        };
        if let Some((_, meaning, _)) = WORDS.iter().find(|(name, ..)| !holds && *name == self.name)
        {
            return Err((*meaning).to_owned());
        }
        let bits = first.lane.int_bits().unwrap_or_default();
        let end = self.bound.map(|bound| match bound {
            "bits" => bits,
            "=bits" => bits + 1,
            number => number.parse().expect("the table's bounds are numbers"),
        });
        match end {
            Some(end) if !number.is_some_and(|it| (0..end.into()).contains(&it)) => {
                Err(format!("a constant from 0 to {}", end - 1))
            }
            _ if self.is_constant
                && !matches!(module.as_constant(arg), Some(Constant::Bits(_))) =>
            {
                Err("a constant number".to_owned())
            }
            _ => Ok(()),
        }
    }
}

fn is_slot(module: &Module, value: Value) -> bool {
    matches!(module.defining_op(value), Some(Op::Alloca { .. }))
}

fn scalar(lane: Type) -> Shape {
    Shape { lane, lanes: None }
}

fn shape(module: &Module, ty: Type) -> Shape {
    match module[ty] {
        TypeData::Vector { element, lanes } => Shape { lane: element, lanes: Some(lanes) },
        _ => scalar(ty),
    }
}
