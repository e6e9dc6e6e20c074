//! The core of the lowering, which knows no construct.
//!
//! A [`Lowerer`] is a builder with a frame. It lowers a region in place or into a function of its
//! own, runs clean-ups on every way out, and calls the runtime.

mod calls;
mod cleanups;
mod frame;
mod outline;

use omplower_ir::{
    Block, Build, Clauses, Cursor, Directive, Effects, Inst, Module, Op, Operator, Region, Symbol,
    Target, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use self::calls::Idents;
use self::frame::Frame;
use crate::analysis::CallGraph;
use crate::context::{Context, RuntimeCalls};
use crate::findings::Findings;

pub use self::cleanups::Exit;
pub use self::frame::{Place, Seat, Team};

/// Lowers one of the program's functions, and those outlined from it.
pub struct Lowerer<'a> {
    pub module: &'a mut Module,
    pub cursor: Cursor,
    pub target: &'a Target,
    pub calls: RuntimeCalls,
    pub keeps_float_flags: bool,
    optimises: bool,
    pub summaries: &'a CallGraph,
    /// The program's function, after which idents and outlined functions are named.
    pub source: Symbol,
    /// What the source may do.
    pub effects: Effects,
    /// The allocations that the current step of a recipe does not test.
    pub unchecked: FxHashSet<Value>,
    /// The function being filled.
    pub frame: Frame,
    pub shared: &'a mut Shared,
    /// The steps of recipes that have been used, each with its function, which is still empty.
    pub unfilled_steps: Vec<(Region, Symbol)>,
    /// For each conditional `lastprivate` copy, the flag that a store to it sets.
    pub watched: FxHashMap<Value, Value>,
    idents: Idents,
    findings: &'a mut Findings,
    /// Appends one instruction, or what it becomes. Through this the core knows no construct.
    lower_inst: fn(&mut Lowerer, Inst),
}

/// All that the lowerings of two functions share, apart from the module.
#[derive(Default)]
pub struct Shared {
    /// What is made on its first use, once for the module.
    pub generated: FxHashMap<Generated, Symbol>,
    /// Generated functions that capture nothing, of which many are alike.
    pub helpers: Vec<Symbol>,
    /// How many groups of accesses simd loops have numbered.
    pub access_groups: u32,
    /// Whether regions make sure that the `omp_*` routines are libomp's. It never changes.
    pub checks_routines: bool,
}

/// Says what a generated function or global is for.
#[derive(PartialEq, Eq, Hash)]
pub enum Generated {
    /// The function made from a step of a recipe, for the users with that `terminate` routine.
    Step(Region, Option<Symbol>),
    /// The function that sets each field of a struct to the identity.
    Identity(Type, Operator),
    /// The function that combines each field of two structs.
    Combiner(Type, Operator),
    /// What leads to the record of a threadprivate global that is local to the module.
    Anchor(Symbol),
    /// The support routine of this name.
    Routine(String),
}

impl<'a> Lowerer<'a> {
    /// Empties the `body` of the function `source`, and fills it again through `lower_inst`.
    pub fn refill(
        module: &'a mut Module,
        (source, body): (Symbol, Region),
        summaries: &'a CallGraph,
        cx: &'a mut Context,
        shared: &'a mut Shared,
        lower_inst: fn(&mut Lowerer, Inst),
    ) -> Self {
        let effects = summaries.effects_of(module, source);
        let blocks = module.take_blocks(body);
        module.place_block(body, blocks[0]);
        let mut lowerer = Self {
            cursor: Cursor { region: body, block: blocks[0], loc: module[source].loc },
            frame: Frame::new(module, source),
            module,
            target: &cx.settings.target,
            calls: cx.settings.runtime_calls,
            keeps_float_flags: cx.settings.keep_float_flags || summaries.watches_float_flags,
            optimises: cx.settings.optimise,
            summaries,
            source,
            effects,
            unchecked: FxHashSet::default(),
            shared,
            unfilled_steps: Vec::new(),
            watched: FxHashMap::default(),
            idents: Idents::default(),
            findings: &mut cx.findings,
            lower_inst,
        };
        lowerer.append_blocks(&blocks, None);
        lowerer.finish_frame();
        lowerer
    }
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
    pub fn inline(&mut self, region: Region) {
        self.inline_yielding(region, None);
    }

    /// Like [`Self::inline`], for a region that may yield a value of type `ty`.
    pub fn inline_yielding(&mut self, region: Region, ty: Option<Type>) -> Option<Value> {
        let loc = self.cursor.loc;
        self.with_cleanups(|this| {
            if this.module.insts(region).any(|inst| this.grows_stack(inst)) {
                let saved = this.value(Op::StackSave);
                this.defer(move |b| _ = b.emit(Op::StackRestore { saved }));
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
                        let is_automatic = self.grows_stack(inst);
                        (self.lower_inst)(self, inst);
                        if is_automatic {
                            self.keep_in_frame();
                        }
                        continue;
                    }
                };
                let Some(exit) = exit else { return yielded };
                self.jump(exit, yielded.as_slice());
            }
        }
        None
    }

    fn grows_stack(&self, inst: Inst) -> bool {
        matches!(self.module[inst].op, Op::Alloca { count: Some(count), .. }
        if self.module.as_int(self.module.resolve(count)).is_none())
    }

    /// Reports the clauses that the lowering of `directive` has not taken.
    pub fn finish(&mut self, directive: Directive, clauses: Clauses) {
        self.findings.refuse_untaken(self.module, self.cursor.loc, directive, clauses);
    }

    pub fn refuse(&mut self, message: String) {
        self.findings.refuse(self.module, self.cursor.loc, message);
    }

    pub fn i64(&mut self, number: i64) -> Value {
        self.int(Type::I64, number)
    }

    /// `number` as an `i64` that is at least 1.
    pub fn positive(&mut self, number: Value) -> Value {
        let number = self.resize(number, Type::I64);
        if self.module.as_int(number) > Some(0) { number } else { self.smax(number, 1) }
    }

    /// Runs `then` if `condition` holds, with no branch if that is known.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        match self.module.as_int(condition) {
            Some(0) => {}
            Some(_) => then(self),
            None => self.if_then(condition, then),
        }
    }
}
