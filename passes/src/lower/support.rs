//! The routines, counters and hooks that lowered code shares, since we have no library of our own.
//!
//! ```text
//! call_hook(h)     =>   func @h() { if let %body = load @h.hook: call %body() };  call @h()
//! install(h, B)    =>   func @h.body() { B };  store @h.body, @h.hook
//! ```

use omplower_ir::{
    Access, Build, Call, Definition, Function, Global, IntPredicate, Linkage, Linking, Module, Op,
    Ordering, RmwOp, Signature, Symbol, Type, Value, Visibility,
};
use omplower_runtime_abi as abi;

use super::lowerer::{Generated, Lowerer};
use crate::externals;

/// A number that all the threads and modules of a program share. It starts at zero.
#[derive(Clone, Copy)]
pub struct Counter(pub &'static str);

/// A routine that does nothing, and gives zero, until some module installs its body.
///
/// A rare construct can so change what the common ones do, in modules that know nothing of it.
#[derive(Clone, Copy)]
pub struct Hook {
    pub name: &'static str,
    pub params: &'static [Type],
    pub result: Option<Type>,
}

/// Calls the routine `name`, which `body` fills on its first use in a module.
pub fn call_routine(
    b: &mut Lowerer,
    name: &str,
    args: &[Value],
    body: impl FnOnce(&mut Lowerer, &[Value]),
) {
    let params: Vec<Type> = args.iter().map(|&arg| b.ty(arg)).collect();
    let routine = routine(b, name, Signature::new(&params, None), body);
    b.call(routine, args);
}

/// Like [`call_routine`], for one that gives a `result`.
pub fn ask_routine(
    b: &mut Lowerer,
    name: &str,
    args: &[Value],
    result: Type,
    body: impl FnOnce(&mut Lowerer, &[Value]),
) -> Value {
    let params: Vec<Type> = args.iter().map(|&arg| b.ty(arg)).collect();
    let routine = routine(b, name, Signature::new(&params, Some(result)), body);
    b.call(routine, args).expect("it has a result")
}

pub fn call_pointer(
    b: &mut Lowerer,
    callee: Value,
    args: &[Value],
    result: Option<Type>,
) -> Option<Value> {
    let params: Vec<Type> = args.iter().map(|&arg| b.ty(arg)).collect();
    let signature = Some(Signature::new(&params, result));
    b.emit(Op::Call(Box::new(Call { signature, ..Call::new(callee, args.to_vec()) })))
}

pub fn call_hook(b: &mut Lowerer, hook: Hook, args: &[Value]) -> Option<Value> {
    let signature = Signature::new(hook.params, hook.result);
    let routine = routine(b, hook.name, signature, |b, params| {
        let (address, null) = (hook_pointer(b, hook), b.module.zero(Type::PTR));
        let body =
            b.value(Op::Load { ty: Type::PTR, address, access: atomically(Ordering::Acquire) });
        let is_installed = b.icmp(IntPredicate::Ne, body, null);
        b.if_then(is_installed, |b| {
            let result = call_pointer(b, body, params, hook.result);
            b.ret(result);
        });
    });
    b.call(routine, args)
}

pub fn install(b: &mut Lowerer, hook: Hook, body: impl FnOnce(&mut Lowerer, &[Value])) {
    let signature = Signature::new(hook.params, hook.result);
    let routine = routine(b, &format!("{}.body", hook.name), signature, body);
    let (value, address) = (b.module.address(routine), hook_pointer(b, hook));
    // Whoever finds this hook also finds those that were installed before it.
    b.emit(Op::Store { value, address, access: atomically(Ordering::Release) });
}

/// The address of a pointer that leads to our code, and starts as null. Each shared library has
/// its own, so that it may be unloaded.
pub fn library_pointer(b: &mut Lowerer, name: &str) -> Value {
    // LLVM's JITLink fails on a symbol that is both hidden and common.
    let linking = Linking { visibility: Some(Visibility::Hidden), ..Linkage::Weak.into() };
    linked_global(b, name, Global { linking, align: Some(8), ..Global::new(Type::PTR) })
}

/// The address of a zeroed variable that the linker shares among all who use `name`.
pub fn common_global(b: &mut Lowerer, name: &str, ty: Type, align: u32) -> Value {
    let linking = Linkage::Common.into();
    linked_global(b, name, Global { linking, align: Some(align), ..Global::new(ty) })
}

pub fn count(b: &mut Lowerer, counter: Counter, change: i64) {
    let (address, value) = (counter_address(b, counter), b.i64(change));
    b.emit(Op::Rmw { op: RmwOp::Add, address, value, ordering: Ordering::Relaxed });
}

pub fn set_counter(b: &mut Lowerer, counter: Counter, number: i64) {
    let (address, value) = (counter_address(b, counter), b.i64(number));
    b.emit(Op::Store { value, address, access: atomically(Ordering::Relaxed) });
}

pub fn is_positive(b: &mut Lowerer, counter: Counter) -> Value {
    let address = counter_address(b, counter);
    let count = b.value(Op::Load { ty: Type::I64, address, access: atomically(Ordering::Relaxed) });
    b.icmp(IntPredicate::Sgt, count, 0)
}

fn routine(
    b: &mut Lowerer,
    name: &str,
    signature: Signature,
    body: impl FnOnce(&mut Lowerer, &[Value]),
) -> Symbol {
    let key = Generated::Routine(name.to_owned());
    if let Some(&routine) = b.shared.generated.get(&key) {
        return routine;
    }
    let routine = b.function(name, Function { signature, ..Function::default() }, body);
    b.module.share_among_units(routine);
    b.shared.generated.insert(key, routine);
    routine
}

fn hook_pointer(b: &mut Lowerer, hook: Hook) -> Value {
    library_pointer(b, &format!("{}.hook", hook.name))
}

fn counter_address(b: &mut Lowerer, Counter(name): Counter) -> Value {
    common_global(b, name, Type::I64, 8)
}

/// The address of the global `name`, which is like `model` and starts as zero.
fn linked_global(b: &mut Lowerer, name: &str, model: Global) -> Value {
    let global = Global { initialiser: Some(b.module.zero(model.ty)), ..model.clone() };
    let is_ours = |module: &Module, symbol| {
        module.global(symbol).is_some_and(|it| it.ty == model.ty && it.linking == model.linking)
    };
    let symbol = externals::claim(b.module, name, is_ours, || Definition::Global(global));
    b.module.address(symbol)
}

pub fn atomically(order: Ordering) -> Access {
    Access { atomic: Some(order), ..Access::default() }
}

/// Whether the environment variable `name` is set.
pub fn is_in_environment(b: &mut Lowerer, name: &str) -> Value {
    let (name, null) = (b.module.string(name), b.module.zero(Type::PTR));
    let setting = b.ask(abi::GET_ENVIRONMENT, args![name]);
    b.icmp(IntPredicate::Ne, setting, null)
}
