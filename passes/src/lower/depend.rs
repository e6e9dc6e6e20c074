//! Dependences between tasks: submitting, waiting, and dependence objects.

use omplower_ir::{Allocate, Build, ClauseKind, Clauses, Depend, DependKind, Type, Value, key};
use omplower_runtime_abi::{self as abi, depend, task};

use super::Lowerer;
use super::heap::Allocation;
use crate::context::RuntimeCalls;

impl Lowerer<'_> {
    /// Hands `task` to the runtime.
    ///
    /// An undeferred task waits for its predecessors first, so that it can run at once. It is
    /// still submitted with its dependences, or its successors would not wait for its event.
    pub(super) fn submit(
        &mut self,
        task: Value,
        dependences: &[Depend],
        undeferred: Option<Value>,
    ) {
        if dependences.is_empty() {
            return self.runtime(abi::TASK, args![task]);
        }
        if let Some(undeferred) = undeferred {
            self.when(undeferred, |this| this.wait_for(dependences));
        }
        let list = self.dependence_list(dependences);
        self.runtime(abi::TASK_WITH_DEPS, args![task, dependences.len() as i64, list, 0, 0]);
    }

    pub(super) fn taskwait(&mut self, clauses: &mut Clauses) {
        match &clauses.take_all(key::Depend)[..] {
            [] => self.runtime(abi::TASKWAIT, args![]),
            dependences => self.wait_for(dependences),
        }
    }

    /// The handle points at an entry, and the one before it holds their number, as clang has it.
    pub(super) fn depobj(&mut self, clauses: &mut Clauses) {
        let Some(object) = clauses.take(key::Object) else { return };
        if let Some(dependence) = clauses.take(key::Depend) {
            let (bytes, ordinary) = (2 * depend::SIZE as i64, abi::allocator::ORDINARY);
            let how = Allocate { allocator: Some(self.i64(ordinary)), align: None };
            let bytes = self.i64(bytes);
            let block = self.allocate(bytes, 8, Some(how)).address;
            let (one, entry) = (self.i64(1), self.offset(block, depend::SIZE));
            self.store(one, block);
            self.write_dependence(entry, dependence);
            self.store(entry, object);
        }
        if let Some(kind) = clauses.take(key::Update) {
            let entry = self.load(Type::PTR, object);
            self.write_flags(entry, kind_flags(kind));
        }
        if clauses.take_flag(ClauseKind::Destroy) {
            let entry = self.load(Type::PTR, object);
            let address = self.gep(Type::I8, entry, -(depend::SIZE as i64));
            self.free(Allocation { address, is_openmp: true });
        }
    }

    pub(super) fn wait_for(&mut self, dependences: &[Depend]) {
        if dependences.is_empty() {
            return;
        }
        let (count, list) = (dependences.len() as i64, self.dependence_list(dependences));
        if self.calls != RuntimeCalls::Sanitized {
            return self.runtime(abi::WAIT_DEPS, args![count, list, 0, 0]);
        }
        // With Archer listening, libomp 19 aborts when a worker waits so. An empty task can wait.
        self.in_taskgroup(&[], |this| {
            let entry = this.helper("omp.nothing", 0, |_, _| {});
            let entry = this.module.address(entry);
            let task = this.ask(abi::TASK_ALLOC, args![task::TIED, task::SIZE as i64, 0, entry]);
            this.runtime(abi::TASK_WITH_DEPS, args![task, count, list, 0, 0]);
        });
    }

    /// The runtime writes to a list, so each call needs one that is freshly filled.
    fn dependence_list(&mut self, dependences: &[Depend]) -> Value {
        let ty = self.module.array_type(Type::I64, dependences.len() as u64 * depend::SIZE / 8);
        let list = self.slot(ty);
        for (position, &dependence) in dependences.iter().enumerate() {
            let entry = self.offset(list, position as u64 * depend::SIZE);
            self.write_dependence(entry, dependence);
        }
        list
    }

    fn write_dependence(&mut self, entry: Value, dependence: Depend) {
        let (address, flags) = match dependence {
            Depend::On { kind, address } => (address, kind_flags(kind)),
            Depend::AllMemory => (self.module.zero(Type::PTR), depend::ALL_MEMORY),
            Depend::Object { address } => {
                let held = self.load(Type::PTR, address);
                return self.memcpy(entry, held, depend::SIZE as i64);
            }
        };
        self.store(address, entry);
        let (zero, length) = (self.i64(0), self.offset(entry, depend::LENGTH_OFFSET));
        self.store(zero, length);
        self.write_flags(entry, flags);
    }

    fn write_flags(&mut self, entry: Value, flags: i64) {
        let (flags, field) = (self.int(Type::I8, flags), self.offset(entry, depend::FLAGS_OFFSET));
        self.store(flags, field);
    }
}

fn kind_flags(kind: DependKind) -> i64 {
    match kind {
        DependKind::In => depend::IN,
        DependKind::Out | DependKind::Inout => depend::INOUT,
        DependKind::Mutexinoutset => depend::MUTEXINOUTSET,
        DependKind::Inoutset => depend::INOUTSET,
    }
}
