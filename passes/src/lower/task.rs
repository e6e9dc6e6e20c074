//! Explicit tasks. A task's block holds its early copies and every value that it captures.

use omplower_ir::{
    Access, BinaryOp, Binding, Build, CancelKind, Clause, Clauses, Directive, Flags, Op, Signature,
    Symbol, Type, Value, Variable, key,
};
use omplower_runtime_abi::{self as abi, task};

use super::Lowerer;
use super::copies::{binding_of, starts_as_original, take_copies};
use super::frame::Cleanup;
use super::heap::Allocation;

/// The memory that hands values to an outlined function.
pub(super) struct Block {
    pub size: u64,
    /// The values to store when the task is made, with their offsets.
    captures: Vec<(Value, u64)>,
}

/// A copy that is made with the task, because the original may change or be gone when it runs.
struct EarlyCopy {
    clause: Clause,
    offset: u64,
    /// The field holds the address of the copy, which is allocated apart.
    is_apart: bool,
}

impl Block {
    /// A block whose fields follow a `header` of so many bytes.
    pub fn after(header: u64) -> Self {
        Self { size: header, captures: Vec::new() }
    }

    fn add_field(&mut self, size: u64) -> u64 {
        let offset = self.size;
        self.size += size.next_multiple_of(task::ALIGN);
        offset
    }
}

/// A captured value may want more alignment than a field has.
const FIELD: Access = Access {
    atomic: None,
    volatile: false,
    nontemporal: false,
    align: Some(task::ALIGN as u32),
    alias: None,
    group: None,
};

impl Lowerer<'_> {
    /// Makes and submits a task that runs `body`, which is given the task's copies.
    pub(super) fn task(
        &mut self,
        directive: Directive,
        clauses: &mut Clauses,
        body: impl FnOnce(&mut Self, &[Clause]),
    ) {
        let copies = take_copies(clauses);
        let mut block = Block::after(task::SIZE);
        let (early, late): (Vec<_>, Vec<_>) =
            copies.iter().cloned().partition(|copy| self.reads_original(copy));
        let early: Vec<EarlyCopy> =
            early.into_iter().map(|copy| self.lay_out(&mut block, copy)).collect();

        let entry = self.task_function("task", &mut block, |this, task| {
            for copy in &early {
                let address = this.early_copy_in(task, copy).address;
                this.module.replace_value(binding_of(&copy.clause).copy.0, address);
            }
            this.make_copies(&late);
            this.cancellable(CancelKind::Taskgroup, None, |this, _| body(this, &copies));
        });
        let destructor = self.destructor(&mut block, &early).map(|it| self.module.address(it));

        let (priority, event) = (clauses.take(key::Priority), clauses.take(key::Detach));
        let undeferred = clauses.take(key::If).map(|deferred| self.negate(deferred));
        let at_once = self.note_new_task();
        let flags = self.task_flags(
            &[
                (task::HAS_DESTRUCTOR, destructor.is_some()),
                (task::HAS_PRIORITY, priority.is_some()),
                (task::DETACHABLE, event.is_some()),
            ],
            &[
                (task::FINAL, clauses.take(key::Final)),
                (task::IMMEDIATE, undeferred),
                (task::IMMEDIATE, at_once),
            ],
        );
        let address = self.module.address(entry);
        let task = self.ask(abi::TASK_ALLOC, args![flags, block.size as i64, 0, address]);
        self.named("task", task);
        self.note_task_block(task, block.size);

        // The event comes first, as the task's copy of the handle must hold it.
        if let Some(handle) = event {
            self.make_event(task, handle);
        }
        let priority = priority.map(|priority| self.resize(priority, Type::I32));
        block.captures.extend(priority.map(|priority| (priority, task::PRIORITY_OFFSET)));
        block.captures.extend(destructor.map(|destructor| (destructor, task::DESTRUCTOR_OFFSET)));
        self.store_captures(block, task);
        for copy in &early {
            self.make_early_copy(task, copy);
        }
        if destructor.is_some() {
            self.note_release(task);
        }
        let dependences = clauses.take_all(key::Depend);
        if directive == Directive::TargetTask {
            self.submit_target(task, entry, &dependences, undeferred);
        } else {
            self.submit(task, &dependences, undeferred);
        }
    }

    /// Completes and frees `task`, without running its body.
    pub(super) fn retire(&mut self, task: Value) {
        self.runtime(abi::TASK_BEGIN, args![task]);
        self.runtime(abi::TASK_COMPLETE, args![task]);
    }

    /// Gives `value` a field of `block`, and loads it from the block at `base`.
    pub(super) fn receive_field(&mut self, block: &mut Block, base: Value, value: Value) -> Value {
        let ty = self.ty(value);
        let offset = block.add_field(self.module.layout(ty).size);
        block.captures.push((value, offset));
        let address = self.offset(base, offset);
        self.value(Op::Load { ty, address, access: FIELD })
    }

    pub(super) fn store_captures(&mut self, block: Block, base: Value) {
        for (value, offset) in block.captures {
            let address = self.offset(base, offset);
            self.emit(Op::Store { value, address, access: FIELD });
        }
    }

    pub(super) fn taskyield(&mut self) {
        self.runtime(abi::TASKYIELD, args![0]);
    }

    fn reads_original(&self, copy: &Clause) -> bool {
        let has_init = self.step_of(binding_of(copy).original, |recipe| recipe.init).is_some();
        starts_as_original(copy) || has_init && !matches!(copy, Clause::InReduction(_))
    }

    fn lay_out(&self, block: &mut Block, clause: Clause) -> EarlyCopy {
        let Binding { original, allocate, .. } = binding_of(&clause);
        let layout = self.module.layout(self.element_type(original));
        let is_apart = allocate.is_some() || original.count.is_some() || layout.align > task::ALIGN;
        let size = if is_apart { self.module.layout(Type::PTR).size } else { layout.size };
        EarlyCopy { clause, offset: block.add_field(size), is_apart }
    }

    fn make_early_copy(&mut self, task: Value, copy: &EarlyCopy) {
        let Binding { original, allocate, .. } = binding_of(&copy.clause);
        let mut address = self.offset(task, copy.offset);
        if copy.is_apart {
            let apart = self.allocate_like(original, allocate).address;
            self.store(apart, address);
            address = apart;
        }
        self.initialise(&copy.clause, address);
    }

    fn early_copy_in(&mut self, task: Value, copy: &EarlyCopy) -> Variable {
        let field = self.offset(task, copy.offset);
        let address = if copy.is_apart { self.load(Type::PTR, field) } else { field };
        Variable { address, ..binding_of(&copy.clause).original }
    }

    /// The body cannot destroy the early copies, since a cancelled task never enters it.
    fn destructor(&mut self, block: &mut Block, early: &[EarlyCopy]) -> Option<Symbol> {
        let has_destroy = |copy: &Clause| {
            self.step_of(binding_of(copy).original, |recipe| recipe.destroy).is_some()
        };
        let owners: Vec<_> =
            early.iter().filter(|copy| copy.is_apart || has_destroy(&copy.clause)).collect();
        (!owners.is_empty()).then(|| {
            self.task_function("task_destructor", block, |this, task| {
                this.note_acquire(task);
                for owner in owners {
                    let copy = this.early_copy_in(task, owner);
                    if owner.is_apart {
                        let is_openmp = binding_of(&owner.clause).allocate.is_some();
                        let allocation = Allocation { address: copy.address, is_openmp };
                        this.frame.cleanups.push(Cleanup::Free(allocation));
                    }
                    this.frame.cleanups.push(Cleanup::Destroy(copy));
                }
            })
        })
    }

    /// Outlines `body`, which is given the task's block.
    fn task_function(
        &mut self,
        role: &str,
        block: &mut Block,
        body: impl FnOnce(&mut Self, Value),
    ) -> Symbol {
        self.outline(
            role,
            Signature::new(&[Type::I32, Type::PTR], Some(Type::I32)),
            |this, params| {
                let (thread, task) = (this.named("gtid", params[0]), this.named("task", params[1]));
                this.frame.set_thread(thread);
                this.with_cleanups(|this| body(this, task));
            },
            |this, value| {
                let task = this.module.params(this.cursor.region)[1];
                this.receive_field(block, task, value)
            },
        )
    }

    /// Every task is tied: the runtime never moves a running one anyway.
    fn task_flags(&mut self, known: &[(i64, bool)], conditional: &[(i64, Option<Value>)]) -> Value {
        let fixed = known
            .iter()
            .filter(|(_, is_set)| *is_set)
            .fold(task::TIED, |all, (flag, _)| all | flag);
        let mut flags = self.int(Type::I32, fixed);
        for &(flag, condition) in conditional {
            if let Some(condition) = condition {
                let with_flag = self.or(flags, flag);
                flags = self.select(condition, with_flag, flags);
            }
        }
        flags
    }

    fn negate(&mut self, condition: Value) -> Value {
        let (op, flags, yes) = (BinaryOp::Xor, Flags::empty(), self.int(Type::I1, 1));
        self.folded(Op::Binary { op, flags, lhs: condition, rhs: yes })
    }
}
