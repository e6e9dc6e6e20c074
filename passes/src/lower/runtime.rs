//! Builds calls to the runtime from its typed table.

use omplower_ir::{
    Build, CastOp, Definition, Effect, Function, FunctionFlags, Global, IntPredicate, Linkage, Loc,
    MemoryEffects, Module, Op, Ordering, Param, ParamFlags, RmwOp, Signature, Type, Value,
};
use omplower_runtime_abi::{self as abi, Class, Entry, Kind};

use crate::externals::{claim, declare};

/// An argument of a runtime call.
#[derive(Clone, Copy)]
pub enum Arg {
    /// An integer of any width, or a pointer.
    Value(Value),
    /// A number, or with 0, a null pointer.
    Number(i64),
}

impl From<Value> for Arg {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<i64> for Arg {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

/// An absent value is 0, by which the runtime means "the default".
impl From<Option<Value>> for Arg {
    fn from(value: Option<Value>) -> Self {
        value.map_or(Self::Number(0), Self::Value)
    }
}

/// A slice of [`Arg`]s, from values and numbers.
macro_rules! args {
    ($($arg:expr),* $(,)?) => { &[$($crate::lower::runtime::Arg::from($arg)),*] };
}

/// Appends a call to `entry`, with each argument converted to the type of its parameter.
pub fn call(b: &mut impl Build, entry: Entry, args: &[Arg]) -> Option<Value> {
    let convert = |(position, &arg)| {
        let ty = entry.params.get(position).copied().map(param_type);
        match arg {
            Arg::Number(0) => b.module_mut().zero(ty.unwrap_or(Type::I64)),
            Arg::Number(number) => b.int(ty.unwrap_or(Type::I64), number),
            Arg::Value(value) => match (b.ty(value), ty) {
                (Type::PTR, Some(Type::I64)) => b.cast(CastOp::Ptrtoint, value, Type::I64),
                (from, Some(to)) if from.is_int() => b.resize(value, to),
                _ => value,
            },
        }
    };
    let args: Vec<Value> = args.iter().enumerate().map(convert).collect();
    let signature = signature(entry);
    let function = declare(b.module_mut(), entry.name, || declaration(entry));
    // The program may have declared the same function in its own way.
    let declared = b.module().function(function).map(|function| &function.signature);
    let differs = declared != Some(&signature);
    b.emit_call(function, &args, differs.then_some(signature))
}

/// Ends the block by printing `message` with the cursor's place, and stopping the program.
pub fn stop(b: &mut impl Build, message: &str) {
    const STANDARD_ERROR: i64 = 2;
    let loc = b.cursor().loc;
    let place = (loc != Loc::default()).then(|| format!("{}: ", b.module().location(loc)));
    let text = format!("{}error: {message}\n", place.unwrap_or_default());
    let [format, text] = ["%s", &text].map(|text| b.module_mut().string(text));
    wait_if_stopping(b);
    call(b, abi::PRINT, args![STANDARD_ERROR, format, text]);
    call(b, abi::EXIT, args![1]);
    b.emit(Op::Unreachable);
}

/// Two threads in `exit` would run its handlers at once, so any but the first gives it time to end.
fn wait_if_stopping(b: &mut impl Build) {
    const SECONDS: i64 = 10;
    let (initialiser, linking) = (Some(b.module_mut().zero(Type::I32)), Linkage::Common.into());
    let flag = Global { linking, initialiser, ..Global::new(Type::I32) };
    let fits = |module: &Module, symbol| {
        module.global(symbol).is_some_and(|it| it.ty == flag.ty && it.linking == flag.linking)
    };
    let flag = claim(b.module_mut(), "omp.is_stopping", fits, || Definition::Global(flag.clone()));
    let (address, value) = (b.module_mut().address(flag), b.int(Type::I32, 1));
    let before = b.value(Op::Rmw { op: RmwOp::Xchg, address, value, ordering: Ordering::Relaxed });
    let is_later = b.icmp(IntPredicate::Ne, before, 0);
    b.if_then(is_later, |b| _ = call(b, abi::SLEEP, args![SECONDS]));
}

/// Appends a test of whether the linked program lacks the function `name`.
pub fn lacks(b: &mut impl Build, name: &str) -> Value {
    let declaration = || Function { linking: Linkage::ExternWeak.into(), ..Function::default() };
    let function = declare(b.module_mut(), name, declaration);
    let (address, null) = (b.module_mut().address(function), b.module_mut().zero(Type::PTR));
    b.icmp(IntPredicate::Eq, address, null)
}

/// Appends a load of the runtime's `i64` constant `name`.
pub fn constant(b: &mut impl Build, name: &str) -> Value {
    let fits = |module: &Module, symbol| {
        module.global(symbol).is_some_and(|global| !global.linking.is_local())
    };
    let declaration = || Definition::Global(Global { constant: true, ..Global::new(Type::I64) });
    let symbol = claim(b.module_mut(), name, fits, declaration);
    let address = b.module_mut().address(symbol);
    b.load(Type::I64, address)
}

fn param_type(kind: Kind) -> Type {
    match kind {
        Kind::Ident | Kind::Ptr => Type::PTR,
        Kind::Thread | Kind::I32 => Type::I32,
        Kind::Bool => Type::I1,
        Kind::I64 => Type::I64,
        Kind::F32 => Type::F32,
        Kind::F64 => Type::F64,
    }
}

fn signature(entry: Entry) -> Signature {
    let param = |&kind| match kind {
        Kind::Bool => Param { flags: ParamFlags::ZEROEXT, ..Type::I1.into() },
        _ => param_type(kind).into(),
    };
    Signature {
        params: entry.params.iter().map(param).collect(),
        variadic: entry.class == Class::Variadic,
        result: entry.result.as_ref().map(param),
        ..Signature::default()
    }
}

fn declaration(entry: Entry) -> Function {
    let reads_runtime = MemoryEffects { inaccessible: Effect::Read, ..MemoryEffects::NONE };
    let (flags, memory) = match entry.class {
        Class::Query => (FunctionFlags::WILLRETURN, Some(reads_runtime)),
        Class::Convergent => (FunctionFlags::CONVERGENT, None),
        Class::Plain | Class::Variadic => (FunctionFlags::empty(), None),
    };
    let flags = flags | FunctionFlags::NOUNWIND;
    Function { signature: signature(entry), flags, memory, ..Function::default() }
}
