//! OpenACC's run-time library, for a host that is its own only device.

use omplower_ir::{
    Access, Build, Builder, BulkOp, Definition, Function, Global, IntPredicate, Linkage, Loc,
    Module, Op, Ordering, Signature, Symbol, Type, Value,
};

use super::{INT, PTR, Routines, SIZE, allocate_if, bulk, fill, one_per_program};
use crate::externals;
use crate::thread_state::{self, Field, INITIAL_ACC_QUEUE};

/// The values of `acc_device_t` that name this device, from `acc_device_default` on.
const DEVICE_DEFAULT: i64 = 1;
const DEVICE_HOST: i64 = 2;
const DEVICE_MULTICORE: i64 = 4;
/// `acc_async_default`, which restores the default queue.
const RESET_QUEUE: i64 = -3;
/// `acc_property_shared_memory_support`, `acc_property_name` and `acc_property_vendor`.
const PROPERTY_SHARED_MEMORY: i64 = 3;
const TEXT_PROPERTIES: [(i64, &str); 2] = [(0x10001, "host"), (0x10002, "omplower")];

/// The routines that have nothing to do.
const EMPTY: &str = "acc_init acc_init_device acc_shutdown acc_shutdown_device acc_set_device_type \
    acc_wait acc_wait_device acc_wait_async acc_wait_device_async acc_wait_all \
    acc_wait_all_device acc_wait_all_async acc_wait_all_device_async acc_async_wait \
    acc_async_wait_all acc_copyin_async acc_create_async acc_copyout acc_copyout_async \
    acc_copyout_finalize acc_copyout_finalize_async acc_delete acc_delete_async \
    acc_delete_finalize acc_delete_finalize_async acc_update_device acc_update_device_async \
    acc_update_self acc_update_self_async acc_map_data acc_unmap_data acc_attach acc_attach_async \
    acc_detach acc_detach_async acc_detach_finalize acc_detach_finalize_async";

/// Those that give the device's address of their first argument, or the reverse.
const SAME_ADDRESS: &str = "acc_copyin acc_pcopyin acc_present_or_copyin acc_create acc_pcreate \
    acc_present_or_create acc_deviceptr acc_hostptr";

/// Those whose answer is always yes.
const TRUE: &str = "acc_is_present acc_async_test acc_async_test_device acc_async_test_all \
    acc_async_test_all_device";

const MEMCPY: &str = "acc_memcpy_to_device acc_memcpy_to_device_async acc_memcpy_from_device \
    acc_memcpy_from_device_async acc_memcpy_device acc_memcpy_device_async acc_memcpy_d2d \
    acc_memcpy_d2d_async";

pub(super) const ROUTINES: &[Routines] = &[
    (EMPTY, &[], None, |_, _| None),
    (SAME_ADDRESS, &[PTR], Some(PTR), |_, params| Some(params[0])),
    (TRUE, &[], Some(INT), |b, _| Some(b.int(INT, 1))),
    (MEMCPY, &[PTR, PTR, SIZE], None, |b, params| {
        bulk(b, BulkOp::Memmove, params[0], params[1], params[2])
    }),
    ("acc_malloc", &[SIZE], Some(PTR), |b, params| {
        let always = b.int(Type::I1, 1);
        allocate_if(b, always, params[0])
    }),
    ("acc_free", &[PTR], None, |b, params| externals::call(b, "free", &params[..1], None)),
    ("acc_get_num_devices acc_on_device", &[INT], Some(INT), |b, params| {
        let is_ours = is_ours(b, params[0]);
        Some(b.resize(is_ours, INT))
    }),
    ("acc_get_device_type", &[], Some(INT), |b, _| Some(b.int(INT, DEVICE_HOST))),
    ("acc_get_device_num", &[], Some(INT), |b, _| Some(read_setting(b, Field::AccDevice))),
    ("acc_set_device_num", &[INT], None, |b, params| {
        set_device_number(b, params[0]);
        None
    }),
    ("acc_wait_any acc_wait_any_device", &[INT, PTR], Some(INT), |b, params| {
        first_queue(b, params, 0)
    }),
    ("acc_get_default_async", &[], Some(INT), |b, _| Some(read_setting(b, Field::AccQueue))),
    ("acc_set_default_async", &[INT], None, |b, params| {
        set_default_queue(b, params[0]);
        None
    }),
    ("acc_get_property", &[INT, INT, INT], Some(SIZE), |b, params| {
        let holds = asks_about(b, params, PROPERTY_SHARED_MEMORY);
        Some(b.resize(holds, SIZE))
    }),
    ("acc_get_property_string", &[INT, INT, INT], Some(PTR), |b, params| {
        let none = b.module_mut().zero(PTR);
        Some(property_text(b, params, none))
    }),
    // Fortran counts from 1, and passes the length of a string after all else.
    ("acc_wait_any_f", &[INT, PTR], Some(INT), |b, params| first_queue(b, params, 1)),
    ("acc_get_property_string_", &[INT, INT, INT, PTR, SIZE], None, property_for_fortran),
];

/// The function that gives the `i64` that `ACC_NUM_CORES` holds if that is positive, or else 0.
pub(in crate::normalise) fn requested_cores(module: &mut Module) -> Symbol {
    let signature = Signature::new(&[], Some(Type::I64));
    let declaration = || Function { signature, ..Function::default() };
    let symbol = externals::declare(module, "omplower.acc.cores", declaration);
    if module.function(symbol).is_some_and(|function| function.body.is_none()) {
        fill(module, symbol, Linkage::LinkonceOdr, |b, _| Some(read_cores_once(b)));
    }
    symbol
}

pub(in crate::normalise) fn set_default_queue(b: &mut Builder, queue: Value) {
    let (queue, initial) = (b.resize(queue, Type::I64), b.int(Type::I64, INITIAL_ACC_QUEUE));
    let resets = b.icmp(IntPredicate::Eq, queue, RESET_QUEUE);
    let queue = b.select(resets, initial, queue);
    let address = thread_state::address(b, Field::AccQueue);
    b.store(queue, address);
}

/// The number is only remembered. A negative one stands for the default.
pub(in crate::normalise) fn set_device_number(b: &mut Builder, number: Value) {
    let number = b.resize(number, Type::I64);
    let (number, address) = (b.smax(number, 0), thread_state::address(b, Field::AccDevice));
    b.store(number, address);
}

/// The address of the number of cores that was asked for, which is negative until it is known.
fn known_cores(module: &mut Module) -> Value {
    let symbol = module.symbol("omplower.acc.cores.known");
    if matches!(module[symbol].definition, Definition::Missing) {
        let initialiser = Some(module.int(Type::I64, -1));
        let linking = one_per_program(Linkage::LinkonceOdr);
        let global = Global { linking, initialiser, ..Global::new(Type::I64) };
        module.define(symbol, Loc::default(), Definition::Global(global));
    }
    module.address(symbol)
}

/// Threads that read the environment at the same time all store the same number.
fn read_cores_once(b: &mut Builder) -> Value {
    let address = known_cores(b.module_mut());
    let access = Access { atomic: Some(Ordering::Relaxed), ..Access::default() };
    let load = Op::Load { ty: Type::I64, address, access };
    let known = b.value(load.clone());
    let is_unknown = b.icmp(IntPredicate::Slt, known, 0);
    b.if_then(is_unknown, |b| {
        let [name, empty] = ["ACC_NUM_CORES", ""].map(|text| b.string(text));
        let text = externals::call(b, "getenv", &[name], Some(Type::PTR)).expect("it has a result");
        let (null, decimal) = (b.module_mut().zero(Type::PTR), b.int(Type::I32, 10));
        let is_unset = b.icmp(IntPredicate::Eq, text, null);
        let text = b.select(is_unset, empty, text);
        let number = externals::call(b, "strtol", &[text, null, decimal], Some(Type::I64));
        let number = b.smax(number.expect("it has a result"), 0);
        let value = b.smin(number, i64::from(i32::MAX));
        b.emit(Op::Store { value, address, access });
    });
    b.value(load)
}

fn read_setting(b: &mut Builder, field: Field) -> Value {
    let address = thread_state::address(b, field);
    let setting = b.load(Type::I64, address);
    b.resize(setting, Type::I32)
}

fn is_ours(b: &mut Builder, device: Value) -> Value {
    let [default, host, multicore] = [DEVICE_DEFAULT, DEVICE_HOST, DEVICE_MULTICORE]
        .map(|ours| b.icmp(IntPredicate::Eq, device, ours));
    let either = b.or(default, host);
    b.or(either, multicore)
}

/// The position of the first of `count` queues that is not `acc_async_sync`, or else -1.
fn first_queue(b: &mut Builder, params: &[Value], counting_from: i64) -> Option<Value> {
    const NO_QUEUE: i64 = -2;
    b.for_range(0, params[0], |b, position| {
        let queue = b.gep(Type::I32, params[1], position);
        let queue = b.load(Type::I32, queue);
        let is_queue = b.icmp(IntPredicate::Ne, queue, NO_QUEUE);
        let position = b.add(position, counting_from);
        b.if_then(is_queue, |b| b.ret(Some(position)));
    });
    Some(b.int(Type::I32, -1))
}

/// Whether a device's number, its type and a property are ours and `property`.
fn asks_about(b: &mut Builder, params: &[Value], property: i64) -> Value {
    let (is_ours, is_asked) =
        (is_ours(b, params[1]), b.icmp(IntPredicate::Eq, params[2], property));
    b.and(is_ours, is_asked)
}

fn property_text(b: &mut Builder, params: &[Value], unknown: Value) -> Value {
    TEXT_PROPERTIES.into_iter().fold(unknown, |otherwise, (property, text)| {
        let (is_asked, text) = (asks_about(b, params, property), b.string(text));
        b.select(is_asked, text, otherwise)
    })
}

/// Assigns the text to a Fortran string, which is cut or padded with blanks.
fn property_for_fortran(b: &mut Builder, params: &[Value]) -> Option<Value> {
    let empty = b.string("");
    let text = property_text(b, params, empty);
    let length = externals::call(b, "strlen", &[text], Some(Type::I64))?;
    let (to, bytes, source) = (params[3], params[4], b.int(Type::I8, b' '.into()));
    bulk(b, BulkOp::Memset, to, source, bytes);
    let length = b.umin(length, bytes);
    b.memcpy(to, text, length);
    None
}
