//! The state of the function being filled: its prologue, its thread and its pending clean-ups.

use omplower_ir::{
    Block, Build, CancelKind, Effects, Module, Op, Ordering, RmwOp, Symbol, Type, Value, Variable,
};
use omplower_runtime_abi::{self as abi, Entry};
use rustc_hash::FxHashMap;

use super::Lowerer;
use super::heap::Allocation;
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
    /// For each clean-up, and the block of each exit, the block that runs it on the way there.
    ways_out: Vec<FxHashMap<Block, Block>>,
    pub team: Team,
    /// In the body of a league: the number of the team whose turn it is to reduce.
    pub league_turn: Option<Value>,
    /// The current iteration of the enclosing `ordered(n)` loop.
    pub doacross: Vec<Place>,
}

/// The team that a barrier at the cursor would wait for.
#[derive(Clone, Copy)]
pub(super) enum Team {
    /// That of whoever has called the function.
    Callers,
    /// That of a `parallel` in sight.
    Own,
    /// The same, where the threads leave by this exit if they find it cancelled.
    Cancellable(Exit),
}

/// What must be done on the way out of a region, whether it ends or is cancelled.
#[derive(Clone, Copy)]
pub(super) enum Cleanup {
    RestoreStack(Value),
    Destroy(Variable),
    Free(Allocation),
    /// The thread has run a loop up to this iteration, as the loop's progress must say.
    Advance {
        progress: Value,
        end: Value,
    },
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
    /// For a loop, the shared word that tells of its cancellation.
    pub progress: Option<Value>,
}

impl Frame {
    pub fn new(module: &mut Module, function: Symbol) -> Self {
        Self {
            function,
            prologue: module.new_block(&[]),
            answers: Vec::new(),
            cleanups: Vec::new(),
            exits: Vec::new(),
            ways_out: Vec::new(),
            team: Team::Callers,
            league_turn: None,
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

    /// A stack slot of so many bytes, aligned to a word.
    pub(super) fn byte_slot(&mut self, bytes: u64) -> Value {
        let ty = self.module.array_type(Type::I64, bytes.div_ceil(8));
        self.slot(ty)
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
        // A hard pause between two constructs ends the runtime, and asking starts it again.
        if self.effects.contains(Effects::OPAQUE) && self.frame.function == self.source {
            let thread = self.ask(abi::GLOBAL_THREAD_NUM, args![]);
            return self.named("gtid", thread);
        }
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
        while self.frame.cleanups.len() > depth
            && let Some(cleanup) = self.frame.cleanups.pop()
        {
            self.clean_up(cleanup);
        }
        self.frame.ways_out.truncate(depth);
        result
    }

    /// Ends the block by going to `exit`, through the clean-ups on the way.
    ///
    /// All the ways to one exit share the code of each clean-up.
    pub(super) fn leave(&mut self, exit: Exit) {
        let pending = self.frame.cleanups.len();
        self.frame.ways_out.resize_with(pending, FxHashMap::default);
        for position in (exit.depth..pending).rev() {
            if let Some(&known) = self.frame.ways_out[position].get(&exit.block) {
                return self.jump(known, &[]);
            }
            let block = self.block("clean_up", &[]);
            self.frame.ways_out[position].insert(exit.block, block);
            self.jump(block, &[]);
            self.switch_to(block);
            self.clean_up(self.frame.cleanups[position]);
        }
        self.jump(exit.block, &[]);
    }

    fn clean_up(&mut self, cleanup: Cleanup) {
        match cleanup {
            Cleanup::RestoreStack(saved) => _ = self.emit(Op::StackRestore { saved }),
            Cleanup::Destroy(copy) => self.destroy(copy),
            Cleanup::Free(allocation) => self.free(allocation),
            Cleanup::Advance { progress: address, end: value } => {
                // ThreadSanitizer does not see an atomic maximum.
                self.note_release(address);
                self.emit(Op::Rmw { op: RmwOp::Smax, address, value, ordering: Ordering::Release });
            }
            Cleanup::Contributed(copy) => self.note_release(copy),
            Cleanup::EndTaskgroup => self.runtime(abi::END_TASKGROUP, args![]),
        }
    }
}
