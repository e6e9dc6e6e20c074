//! The state of the function being filled: its prologue, its stack slots and its team.

use omplower_ir::{Axis, Block, Build, Inst, Module, Op, Symbol, Type, Value};
use omplower_runtime_abi as abi;
use rustc_hash::FxHashMap;

use super::Lowerer;
use super::cleanups::{Cleanups, Exit};

/// Nothing here crosses into an outlined function, so a thread's id is never captured.
pub struct Frame {
    pub function: Symbol,
    /// Stack slots and other work to do once, which end up first in the entry block.
    pub prologue: Block,
    /// The runtime's answers that hold for a whole activation.
    pub(super) answers: Vec<(&'static str, Value)>,
    pub(super) cleanups: Cleanups,
    pub team: Team,
    /// This thread's place in a `parallel` in sight, if that has a ledger.
    pub seat: Option<Seat>,
    /// The current iteration of the enclosing `ordered(n)` loop.
    pub doacross: Vec<Place>,
    /// For each type, a slot whose value matters only until the next instruction.
    pub scratch: FxHashMap<Type, Value>,
}

/// The team that a barrier at the cursor would wait for.
#[derive(Clone, Copy)]
pub enum Team {
    /// That of whoever has called the function.
    Callers,
    /// That of a `parallel` in sight.
    Own,
    /// The same, where it has a barrier of its own at this address.
    SelfContained(Value),
    /// The same, where it may be smaller than its team of a league, and may make tasks.
    Narrow,
    /// That of a `parallel` in sight, whose threads leave by this exit if they find it cancelled.
    Cancellable(Exit),
}

#[derive(Clone, Copy)]
pub struct Seat {
    pub address: Value,
    /// Whether the region's own constructs need it, and not only those of its callees.
    pub is_for_region: bool,
}

/// Where an iteration lies on one axis.
#[derive(Clone, Copy)]
pub struct Place {
    pub axis: Axis,
    /// An `i64` in `0..axis.trips`.
    pub position: Value,
}

impl Frame {
    pub fn new(module: &mut Module, function: Symbol) -> Self {
        Self {
            function,
            prologue: module.new_block(&[]),
            answers: Vec::new(),
            cleanups: Cleanups::default(),
            team: Team::Callers,
            seat: None,
            doacross: Vec::new(),
            scratch: FxHashMap::default(),
        }
    }

    /// Uses a thread id that the function is given, rather than asking for it.
    pub fn set_thread(&mut self, thread: Value) {
        self.answers.push((abi::GLOBAL_THREAD_NUM.name, thread));
    }
}

impl Lowerer<'_> {
    pub fn in_prologue<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> T {
        let outside = self.cursor;
        self.cursor.block = self.frame.prologue;
        self.cursor.loc = self.module[self.frame.function].loc;
        let result = fill(self);
        self.cursor = outside;
        result
    }

    /// Puts the prologue in its place.
    pub fn finish_frame(&mut self) {
        let prologue = std::mem::take(&mut self.module[self.frame.prologue].insts);
        let entry = self.module.entry(self.cursor.region);
        if !self.optimises && !self.module[entry].params.is_empty() {
            // LLVM then keeps each argument and capture in the frame, where a debugger finds it to the end.
            let (body, kept) = (self.block("body", &[]), self.saving_of_params(entry));
            self.module.place_block(self.cursor.region, body);
            self.module[body].insts = self.module[entry].insts.split_off(kept);
            let loc = match kept {
                0 => self.module[self.frame.function].loc,
                _ => self.module[self.module[body].insts[0]].loc,
            };
            let jump = self.module.new_inst(Op::Jump { to: body.into(), hints: None }, loc);
            self.module[entry].insts.push(jump);
        }
        self.module[entry].insts.splice(..0, prologue);
    }

    /// Without optimisation, starts a block. LLVM then tells a debugger where in the frame it keeps
    /// the values so far, such as an automatic array's address and length.
    pub(super) fn keep_in_frame(&mut self) {
        if !self.optimises {
            let next = self.block("allocated", &[]);
            self.jump(next, &[]);
            self.switch_to(next);
        }
    }

    /// How many instructions `entry` takes to store its parameters in slots. On AArch64, `break f`
    /// stops no later than the first jump, so they must come before it.
    fn saving_of_params(&self, entry: Block) -> usize {
        let module = &*self.module;
        let saves = |&inst: &Inst| {
            matches!(module[inst].op, Op::Store { value, address, .. }
                if module.defining_op(value).is_none()
                    && module.as_constant(value).is_none()
                    && matches!(module.defining_op(address), Some(Op::Alloca { .. })))
        };
        let insts = &module[entry].insts;
        let calls = insts.iter().position(|&inst| module[inst].op.call().is_some());
        insts[..calls.unwrap_or(insts.len())].iter().rposition(saves).map_or(0, |it| it + 1)
    }

    /// A stack slot of the current function.
    pub fn slot(&mut self, ty: Type) -> Value {
        self.in_prologue(|this| this.alloca(ty))
    }

    /// A stack slot of so many bytes, aligned to a word.
    pub fn byte_slot(&mut self, bytes: u64) -> Value {
        let ty = self.module.array_type(Type::I64, bytes.div_ceil(8));
        self.slot(ty)
    }

    /// A stack slot that now holds `value`.
    pub fn spill(&mut self, value: Value) -> Value {
        let slot = self.slot(self.ty(value));
        self.store(value, slot);
        slot
    }

    /// A stack array that now holds `words`, each a pointer or an `i64`.
    pub fn spill_words(&mut self, words: &[Value]) -> Value {
        let ty = self.module.array_type(Type::I64, words.len() as u64);
        let array = self.slot(ty);
        for (position, &word) in words.iter().enumerate() {
            let address = self.offset(array, 8 * position as u64);
            self.store(word, address);
        }
        array
    }
}
