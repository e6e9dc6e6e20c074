//! Saves and restores the internal control variables that a task can set for itself.
//!
//! ```text
//! save(%s)      =>   %s[0] = call @omp_get_max_threads();  ...
//! restore(%s)   =>   if that is no longer %s[0]: call @omp_set_num_threads(%s[0]);  ...
//! ```

use omplower_ir::{Build, IntPredicate, Type, Value};
use omplower_runtime_abi::{self as abi, Entry};

use crate::lower::lowerer::Lowerer;

/// The routines that get and set each variable but the schedule, which has two parts.
const SCALARS: [(Entry, Entry); 5] = [
    (abi::MAX_THREADS, abi::SET_NUM_THREADS),
    (abi::GET_DYNAMIC, abi::SET_DYNAMIC),
    (abi::GET_MAX_ACTIVE_LEVELS, abi::SET_MAX_ACTIVE_LEVELS),
    (abi::GET_DEFAULT_DEVICE, abi::SET_DEFAULT_DEVICE),
    (abi::GET_DEFAULT_ALLOCATOR, abi::SET_DEFAULT_ALLOCATOR),
];

/// The bytes that saved settings take: a word for each scalar, then one for the schedule.
pub const SIZE: u64 = 8 * (SCALARS.len() as u64 + 1);
const SCHEDULE: u64 = SIZE - 8;

pub fn save(b: &mut Lowerer, saved: Value) {
    for (offset, (get, _)) in (0..).step_by(8).zip(SCALARS) {
        let (value, field) = (b.ask(get, args![]), b.offset(saved, offset));
        b.store(value, field);
    }
    let schedule = b.offset(saved, SCHEDULE);
    get_schedule(b, schedule);
}

/// Sets only what differs, since libomp knows more of a setting than it tells.
pub fn restore(b: &mut Lowerer, saved: Value) {
    for (offset, (get, set)) in (0..).step_by(8).zip(SCALARS) {
        let (current, field) = (b.ask(get, args![]), b.offset(saved, offset));
        let wanted = b.load(b.ty(current), field);
        let differs = b.icmp(IntPredicate::Ne, current, wanted);
        b.if_then(differs, |b| b.runtime(set, args![wanted]));
    }
    let (current, wanted) = (b.slot(Type::I64), b.offset(saved, SCHEDULE));
    get_schedule(b, current);
    let words = [current, wanted].map(|schedule| b.load(Type::I64, schedule));
    let differs = b.icmp(IntPredicate::Ne, words[0], words[1]);
    b.if_then(differs, |b| {
        let [kind, chunk] = schedule_parts(b, wanted).map(|part| b.load(Type::I32, part));
        b.runtime(abi::SET_SCHEDULE, args![kind, chunk]);
    });
}

fn get_schedule(b: &mut Lowerer, schedule: Value) {
    let [kind, chunk] = schedule_parts(b, schedule);
    b.runtime(abi::GET_SCHEDULE, args![kind, chunk]);
}

fn schedule_parts(b: &mut Lowerer, schedule: Value) -> [Value; 2] {
    [schedule, b.offset(schedule, 4)]
}
