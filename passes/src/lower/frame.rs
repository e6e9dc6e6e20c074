//! The state of the function being filled: its prologue, its thread and its pending clean-ups.

use omplower_ir::{Block, Build, CancelKind, Module, Op, Symbol, Type, Value, Variable};
use omplower_runtime_abi::{self as abi, Entry};

use super::Lowerer;
use super::loops::Place;

/// Nothing here crosses into an outlined function, so a thread's id is never captured.
pub(super) struct Frame {
    pub function: Symbol,
    /// Stack slots and other work to do once, which end up first in the entry block.
    pub prologue: Block,
    /// The runtime's answers that hold for a whole activation.
    answers: Vec<(&'static str, Value)>,
    pub cleanups: Vec<Cleanup>,
    /// The constructs around the cursor that can be cancelled, outermost first.
    pub exits: Vec<Exit>,
    /// Where threads go that have met at a barrier and found the region cancelled.
    pub team_exit: Option<Exit>,
    /// The current iteration of the enclosing `ordered(n)` loop.
    pub doacross: Vec<Place>,
}

/// What must be done on the way out of a region, whether it ends or is cancelled.
#[derive(Clone, Copy)]
pub(super) enum Cleanup {
    RestoreStack(Value),
    Destroy(Variable),
    Free(Value),
    EndTaskgroup,
    /// The task has made its last contribution to this copy of a task reduction.
    Contributed(Value),
}

/// Where cancelling a construct leads.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub kind: CancelKind,
    pub block: Block,
    /// How many clean-ups are still pending there.
    pub depth: usize,
}

impl Frame {
    pub fn new(module: &mut Module, function: Symbol) -> Self {
        Self {
            function,
            prologue: module.new_block(&[]),
            answers: Vec::new(),
            cleanups: Vec::new(),
            exits: Vec::new(),
            team_exit: None,
            doacross: Vec::new(),
        }
    }

    /// Uses a thread id that the function is given, rather than asking for it.
    pub fn set_thread(&mut self, thread: Value) {
        self.answers.push((abi::GLOBAL_THREAD_NUM.name, thread));
    }
}

impl Lowerer<'_> {
    pub(super) fn in_prologue<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> T {
        let outside = self.cursor;
        self.cursor.block = self.frame.prologue;
        self.cursor.loc = self.module[self.frame.function].loc;
        let result = fill(self);
        self.cursor = outside;
        result
    }

    /// Puts the prologue in its place.
    pub(super) fn finish_frame(&mut self) {
        let prologue = std::mem::take(&mut self.module[self.frame.prologue].insts);
        let entry = self.module.entry(self.cursor.region);
        self.module[entry].insts.splice(..0, prologue);
    }

    /// A stack slot of the current function.
    pub(super) fn slot(&mut self, ty: Type) -> Value {
        self.in_prologue(|this| this.alloca(ty))
    }

    /// A stack slot that now holds `value`.
    pub(super) fn spill(&mut self, value: Value) -> Value {
        let slot = self.slot(self.ty(value));
        self.store(value, slot);
        slot
    }

    /// A stack array that now holds `words`, each a pointer or an `i64`.
    pub(super) fn spill_words(&mut self, words: &[Value]) -> Value {
        let ty = self.module.array_type(Type::I64, words.len() as u64);
        let array = self.slot(ty);
        for (position, &word) in words.iter().enumerate() {
            let address = self.offset(array, 8 * position as u64);
            self.store(word, address);
        }
        array
    }

    /// The runtime's id of the current thread.
    pub(super) fn thread(&mut self) -> Value {
        self.ask_once(abi::GLOBAL_THREAD_NUM, "gtid")
    }

    /// The answer to a question whose answer cannot change while this function runs.
    pub(super) fn ask_once(&mut self, question: Entry, name: &str) -> Value {
        let known = self.frame.answers.iter().find(|(asked, _)| *asked == question.name);
        known.map(|&(_, answer)| answer).unwrap_or_else(|| {
            let answer = self.in_prologue(|this| this.ask(question, args![]));
            self.frame.answers.push((question.name, answer));
            self.named(name, answer)
        })
    }

    /// Runs `body`, then the clean-ups that it has added.
    pub(super) fn with_cleanups<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.frame.cleanups.len();
        let result = body(self);
        self.clean_up_to(depth);
        self.frame.cleanups.truncate(depth);
        result
    }

    /// Ends the block by going to `exit`, through the clean-ups on the way.
    pub(super) fn leave(&mut self, exit: Exit) {
        self.clean_up_to(exit.depth);
        self.jump(exit.block, &[]);
    }

    fn clean_up_to(&mut self, depth: usize) {
        for position in (depth..self.frame.cleanups.len()).rev() {
            match self.frame.cleanups[position] {
                Cleanup::RestoreStack(saved) => _ = self.emit(Op::StackRestore { saved }),
                Cleanup::Destroy(copy) => self.destroy(copy),
                Cleanup::Free(block) => self.free(block),
                Cleanup::Contributed(copy) => self.note_release(copy),
                Cleanup::EndTaskgroup => self.runtime(abi::END_TASKGROUP, args![]),
            }
        }
    }
}
