//! Replaces the core constructs by calls to libomp.
//!
//! The lowering empties each function and fills it again. A plain instruction is appended as it
//! is. A construct appends its calls around the blocks of its region, or has them outlined.

mod atomic;
mod calls;
mod cancel;
mod copies;
mod depend;
mod detach;
mod fork;
mod frame;
mod heap;
mod idle;
mod league;
mod loops;
mod operators;
mod outline;
pub(crate) mod promises;
mod recipes;
mod reduction;
mod sanitizer;
mod settings;
mod spare;
mod support;
mod sync;
mod target;
mod task;
mod task_reduction;
mod team;
mod threadprivate;
mod variadic;

use omplower_ir::{
    Block, Build, Clauses, Construct, Cursor, Definition, Directive, Effects, Inst, Module, Op,
    Question, Region, Symbol, Type, Value,
};
use omplower_runtime_abi as abi;
use rustc_hash::FxHashMap;

use self::frame::{Cleanup, Frame};
use crate::analysis::{CallGraph, Changed};
use crate::context::{Context, RuntimeCalls};
use crate::findings::Findings;

pub(crate) fn run(module: &mut Module, cx: &mut Context) -> Changed {
    let (mut shared, summaries, calls) =
        (Shared::default(), cx.calls(module), cx.settings.runtime_calls);
    for (function, body) in module.bodies() {
        variadic::start_lists_outside_constructs(module, function, body);
        let effects = summaries.effects_of(module, function);
        let blocks = module.take_blocks(body);
        module.place_block(body, blocks[0]);
        let cursor = Cursor { region: body, block: blocks[0], loc: module[function].loc };
        let frame = Frame::new(module, function);
        let mut lowerer = Lowerer {
            module,
            cursor,
            calls,
            source: function,
            effects,
            summaries: &summaries,
            frame,
            shared: &mut shared,
            findings: &mut cx.findings,
        };
        lowerer.append_blocks(&blocks, None);
        lowerer.finish_frame();
        lowerer.fill_steps();
    }
    module.settle();
    module.retain_symbols(|_, symbol| !matches!(symbol.definition, Definition::Recipe(_)));
    crate::duplicates::merge_identical(module, &shared.helpers);
    Changed::Everything
}

/// Lowers one of the program's functions, and those outlined from it.
struct Lowerer<'a> {
    module: &'a mut Module,
    cursor: Cursor,
    calls: RuntimeCalls,
    /// The program's function, after which idents and outlined functions are named.
    source: Symbol,
    /// What the source may do.
    effects: Effects,
    summaries: &'a CallGraph,
    /// The function being filled.
    frame: Frame,
    shared: &'a mut Shared,
    findings: &'a mut Findings,
}

/// What outlasts the lowering of one function.
#[derive(Default)]
struct Shared {
    idents: calls::Idents,
    /// The function made from each step of a recipe.
    steps: FxHashMap<Region, Symbol>,
    unfilled_steps: Vec<(Region, Symbol)>,
    operations: FxHashMap<(Type, operators::Operation), Symbol>,
    /// The table of copies of each threadprivate global that is local to the module.
    caches: FxHashMap<Symbol, Symbol>,
    /// Generated functions that capture nothing, of which many are alike.
    helpers: Vec<Symbol>,
    /// For each conditional `lastprivate` copy, the flag that a store to it sets.
    watched: FxHashMap<Value, Value>,
    /// The support routines that the module has so far, by name.
    routines: FxHashMap<String, Symbol>,
    access_groups: u32,
}

impl Build for Lowerer<'_> {
    fn module(&self) -> &Module {
        self.module
    }
    fn module_mut(&mut self) -> &mut Module {
        self.module
    }
    fn cursor(&mut self) -> &mut Cursor {
        &mut self.cursor
    }
}

impl Lowerer<'_> {
    /// Lowers `region` at the cursor, and goes on after it.
    fn inline(&mut self, region: Region) {
        self.inline_yielding(region, None);
    }

    /// Like [`Self::inline`], for a region that may yield a value of type `ty`.
    fn inline_yielding(&mut self, region: Region, ty: Option<Type>) -> Option<Value> {
        let loc = self.cursor.loc;
        self.with_cleanups(|this| {
            if this.module.insts(region).any(|inst| this.grows_stack(inst)) {
                let saved = this.value(Op::StackSave);
                this.frame.cleanups.push(Cleanup::RestoreStack(saved));
            }
            let blocks = this.module.take_blocks(region);
            let is_straight = blocks.len() == 1
                && this.module.terminator(blocks[0]).is_some_and(Op::is_region_exit);
            let exit = (!is_straight).then(|| this.block("end", ty.as_slice()));
            let yielded = this.append_blocks(&blocks, exit);
            this.cursor.loc = loc;
            let Some(exit) = exit else { return yielded };
            this.switch_to(exit);
            this.module[exit].params.first().copied()
        })
    }

    /// Lowers the first of `blocks` at the cursor, and the others after it.
    ///
    /// Where they leave their region, they jump to `exit`. With none, gives what they yield.
    fn append_blocks(&mut self, blocks: &[Block], exit: Option<Block>) -> Option<Value> {
        for (position, &block) in blocks.iter().enumerate() {
            let insts = std::mem::take(&mut self.module[block].insts);
            if position > 0 {
                self.switch_to(block);
            }
            for inst in insts {
                self.module.settle_inst(inst);
                self.cursor.loc = self.module[inst].loc;
                let yielded = match self.module[inst].op {
                    Op::Yield { value } => value,
                    Op::Terminator => None,
                    _ => {
                        self.instruction(inst);
                        continue;
                    }
                };
                let Some(exit) = exit else { return yielded };
                self.jump(exit, yielded.as_slice());
            }
        }
        None
    }

    fn instruction(&mut self, inst: Inst) {
        self.note_store(inst);
        if !self.module[inst].op.is_construct() {
            return self.append(inst);
        }
        let result = match self.module.take_op(inst) {
            Op::Threadprivate { global } => Some(self.threadprivate(global)),
            Op::Query { question } => Some(self.answer(question)),
            Op::Atomic(atomic) => self.atomic(*atomic),
            Op::Loop(nest) => {
                self.loop_nest(*nest);
                None
            }
            Op::Construct(construct) => {
                self.directive(*construct);
                None
            }
            _ => unreachable!("every other operation is plain"),
        };
        if let (Some(old), Some(new)) = (self.module[inst].result, result) {
            self.module.replace_value(old, new);
        }
    }

    fn directive(&mut self, Construct { directive, mut clauses, body }: Construct) {
        let taken = &mut clauses;
        match (directive, body) {
            (Directive::Parallel, Some(body)) => self.parallel(taken, body),
            (Directive::Teams, Some(body)) => self.teams(taken, body),
            (Directive::Single, Some(body)) => self.single(taken, body),
            (Directive::Scope, Some(body)) => self.scope(taken, body),
            (Directive::Block, Some(body)) => self.block_construct(taken, body),
            (Directive::InitialThread, Some(body)) => self.initial_thread(taken, body),
            (Directive::Masked, Some(body)) => self.masked(taken, body),
            (Directive::Critical, Some(body)) => self.critical(taken, body),
            (Directive::Ordered, Some(body)) => self.ordered(taken, body),
            (Directive::Task | Directive::TargetTask, Some(body)) => {
                self.task(directive, taken, |this, _| this.inline(body));
            }
            (Directive::Taskgroup, Some(body)) => self.taskgroup(taken, body),
            (Directive::Doacross, _) => self.doacross(taken),
            (Directive::Barrier, _) => self.barrier(abi::ident::BARRIER_EXPLICIT),
            (Directive::Flush, _) => self.flush(taken),
            (Directive::Taskwait, _) => self.taskwait(taken),
            (Directive::Taskyield, _) => self.taskyield(),
            (Directive::Depobj, _) => self.depobj(taken),
            (Directive::Cancel | Directive::CancellationPoint, _) => self.cancel(directive, taken),
            (Directive::Error, _) => self.error(taken),
            _ => {
                return self
                    .refuse(format!("`{directive}` must be normalised before it is lowered"));
            }
        }
        self.finish(directive, clauses);
    }

    /// Reports the clauses that the lowering of `directive` has not taken.
    fn finish(&mut self, directive: Directive, clauses: Clauses) {
        self.findings.refuse_untaken(self.module, self.cursor.loc, directive, clauses);
    }

    fn refuse(&mut self, message: String) {
        self.findings.refuse(self.module, self.cursor.loc, message);
    }

    /// The answer to `question`, as an `i64`.
    fn answer(&mut self, question: Question) -> Value {
        let answer = match question {
            Question::ThreadNumber => self.ask_once(abi::THREAD_NUM, "thread"),
            Question::TeamSize => self.ask_once(abi::NUM_THREADS, "threads"),
            Question::TeamNumber => self.ask_once(abi::TEAM_NUM, "team"),
            Question::LeagueSize => self.ask_once(abi::NUM_TEAMS, "teams"),
            Question::Level => self.ask(abi::LEVEL, args![]),
            Question::MaxThreads => self.ask(abi::MAX_THREADS, args![]),
        };
        self.resize(answer, Type::I64)
    }

    fn grows_stack(&self, inst: Inst) -> bool {
        matches!(self.module[inst].op, Op::Alloca { count: Some(count), .. }
            if self.module.as_int(self.module.resolve(count)).is_none())
    }

    fn i64(&mut self, number: i64) -> Value {
        self.int(Type::I64, number)
    }

    /// Runs `then` if `condition` holds, with no branch if that is known.
    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        match self.module.as_int(condition) {
            Some(0) => {}
            Some(_) => then(self),
            None => self.if_then(condition, then),
        }
    }
}
