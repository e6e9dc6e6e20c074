//! Saves and restores the internal control variables that a task can set for itself.

use omplower_ir::{Build, IntPredicate, Type, Value};
use omplower_runtime_abi::{self as abi, Entry};

use super::Lowerer;

/// The routines that get and set each variable but the schedule, which has two parts.
const SCALARS: [(Entry, Entry); 5] = [
    (abi::MAX_THREADS, abi::SET_NUM_THREADS),
    (abi::GET_DYNAMIC, abi::SET_DYNAMIC),
    (abi::GET_MAX_ACTIVE_LEVELS, abi::SET_MAX_ACTIVE_LEVELS),
    (abi::GET_DEFAULT_DEVICE, abi::SET_DEFAULT_DEVICE),
    (abi::GET_DEFAULT_ALLOCATOR, abi::SET_DEFAULT_ALLOCATOR),
];

/// The bytes that saved settings take: a word for each scalar, then one for the schedule.
pub(super) const SIZE: u64 = 8 * (SCALARS.len() as u64 + 1);
const SCHEDULE: u64 = SIZE - 8;

impl Lowerer<'_> {
    pub(super) fn save_settings(&mut self, saved: Value) {
        for (offset, (get, _)) in (0..).step_by(8).zip(SCALARS) {
            let (value, field) = (self.ask(get, args![]), self.offset(saved, offset));
            self.store(value, field);
        }
        let schedule = self.offset(saved, SCHEDULE);
        self.get_schedule(schedule);
    }

    /// Sets only what differs, since libomp knows more of a setting than it tells.
    pub(super) fn restore_settings(&mut self, saved: Value) {
        for (offset, (get, set)) in (0..).step_by(8).zip(SCALARS) {
            let (current, field) = (self.ask(get, args![]), self.offset(saved, offset));
            let wanted = self.load(self.ty(current), field);
            let differs = self.icmp(IntPredicate::Ne, current, wanted);
            self.if_then(differs, |this| this.runtime(set, args![wanted]));
        }
        let (current, wanted) = (self.slot(Type::I64), self.offset(saved, SCHEDULE));
        self.get_schedule(current);
        let words = [current, wanted].map(|schedule| self.load(Type::I64, schedule));
        let differs = self.icmp(IntPredicate::Ne, words[0], words[1]);
        self.if_then(differs, |this| {
            let [kind, chunk] = this.schedule_parts(wanted).map(|part| this.load(Type::I32, part));
            this.runtime(abi::SET_SCHEDULE, args![kind, chunk]);
        });
    }

    fn get_schedule(&mut self, schedule: Value) {
        let [kind, chunk] = self.schedule_parts(schedule);
        self.runtime(abi::GET_SCHEDULE, args![kind, chunk]);
    }

    fn schedule_parts(&mut self, schedule: Value) -> [Value; 2] {
        [schedule, self.offset(schedule, 4)]
    }
}
