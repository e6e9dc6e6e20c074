//! What the passes know of a module: calls, control flow, loops, memory and dependences.
//!
//! No analysis changes the module. Each errs towards "may", and gives up on a fixed budget, so that
//! time stays linear.

mod calls;
mod choices;
mod classes;
mod dependence;
mod escapes;
mod flow;
mod footprint;
mod induction;
mod loops;
mod memory;
mod nesting;
mod overlap;
mod polynomial;
mod preheader;
mod routines;
mod scope;
mod stack;
mod updates;
mod uses;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

pub(crate) use calls::{CallGraph, Callers};
pub(crate) use choices::{Bounds, Choice, FARTHEST, Merges, Term};
pub(crate) use classes::ONE_CALL;
pub(crate) use dependence::{AccessRange, Reference};
pub(crate) use escapes::escaping;
pub(crate) use flow::{Visit, dominator_walk, mark_unavoidable};
pub(crate) use footprint::Footprint;
pub(crate) use induction::{End, InductionVariable, Recurrence};
pub(crate) use loops::{LoopId, LoopKind, LoopTree, latches};
pub(crate) use memory::{
    Memory, MemoryAccess, Root, allocation, base_of, bases, constant_offset_from_base, shows_order,
};
pub(crate) use nesting::{
    children, construct_of, constructs, holds_cancel, lanes_share_copies, may_have_threads,
    plain_body,
};
use omplower_ir::{Cfg, Constant, Directive, Inst, Module, Op, Region, Symbol, Value};
pub(crate) use overlap::OverlapTest;
pub(crate) use polynomial::Polynomial;
pub(crate) use preheader::{Evaluator, Linear, Preheader};
pub(crate) use routines::{calls_allocator, is_inert, reports_in_errno, returns_twice, role_of};
use rustc_hash::FxHashMap;
pub(crate) use scope::Scope;
pub(crate) use stack::{SMALL_FRAME, frame_bytes, has_small_frame, is_on_stack, large_value_bytes};
pub(crate) use updates::sole_update;
pub(crate) use uses::Uses;

/// The analyses of one function. Each is made when it is first asked for, and kept until a pass
/// says that it has [`Changed`] the function. So a pass asks first, and edits afterwards.
pub(crate) struct Analyses {
    pub function: Symbol,
    pub body: Region,
    pub calls: Rc<CallGraph>,
    cfgs: RefCell<FxHashMap<Region, Rc<Cfg>>>,
    /// If the body is only a part of the function, the objects of the whole.
    outer: Option<Rc<Memory>>,
    memory: OnceCell<Rc<Memory>>,
    constructs: OnceCell<Vec<(Region, Inst)>>,
    loops: OnceCell<LoopTree>,
    uses: OnceCell<Uses>,
}

/// What a pass has done to a function, and so which analyses still hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Changed {
    Nothing,
    /// Instructions or clauses were moved or dropped, and no pointer has a new use.
    Placement,
    /// Instructions are new or different, but the blocks and their edges are as they were.
    Instructions,
    Everything,
}

impl Changed {
    /// This, if the pass `did` anything.
    pub fn only_if(self, did: bool) -> Self {
        if did { self } else { Self::Nothing }
    }
}

impl Analyses {
    pub fn new(function: Symbol, body: Region, calls: Rc<CallGraph>) -> Self {
        let (cfgs, memory, constructs, loops, uses) = Default::default();
        Self { function, body, calls, cfgs, outer: None, memory, constructs, loops, uses }
    }

    /// The analyses of a `region` that may use the function's values, and is not yet in it.
    pub fn of_part(&self, module: &Module, region: Region) -> Self {
        let outer = Some(self.memory(module).clone());
        Self { outer, ..Self::new(self.function, region, self.calls.clone()) }
    }

    /// Whether these are the analyses [of a part](Self::of_part).
    pub fn is_of_part(&self) -> bool {
        self.outer.is_some()
    }

    /// Forgets what no longer holds.
    pub fn invalidate(&mut self, changed: Changed) {
        if changed != Changed::Nothing {
            (self.constructs, self.loops, self.uses) = Default::default();
        }
        if matches!(changed, Changed::Instructions | Changed::Everything) {
            self.memory.take();
        }
        if changed == Changed::Everything {
            self.cfgs.get_mut().clear();
        }
    }

    pub fn cfg(&self, module: &Module, region: Region) -> Rc<Cfg> {
        let mut cfgs = self.cfgs.borrow_mut();
        cfgs.entry(region).or_insert_with(|| Rc::new(Cfg::new(module, region))).clone()
    }

    pub fn memory(&self, module: &Module) -> &Rc<Memory> {
        self.memory.get_or_init(|| Rc::new(Memory::new(module, self)))
    }

    pub fn loops(&self, module: &Module) -> &LoopTree {
        self.loops.get_or_init(|| LoopTree::new(module, self))
    }

    pub fn uses(&self, module: &Module) -> &Uses {
        self.uses.get_or_init(|| Uses::new(module, module.nested_insts(self.body)))
    }

    /// Each construct before those inside it, with the region that holds it.
    pub fn constructs(&self, module: &Module) -> &[(Region, Inst)] {
        self.constructs.get_or_init(|| constructs(module, self.body))
    }

    /// Each `parallel`, with its body.
    pub fn teams(&self, module: &Module) -> Vec<(Inst, Region)> {
        let with_body = |&(_, inst): &(Region, Inst)| {
            Some((inst, construct_of(module, inst, Directive::Parallel)?.body?))
        };
        self.constructs(module).iter().filter_map(with_body).collect()
    }

    /// The regions that directly hold a `parallel`.
    pub fn forking_regions(&self, module: &Module) -> Vec<Region> {
        let forks =
            self.constructs(module).iter().filter(|it| module[it.1].op.has(Directive::Parallel));
        let regions: indexmap::IndexSet<Region, rustc_hash::FxBuildHasher> =
            forks.map(|&(region, _)| region).collect();
        regions.into_iter().collect()
    }
}

/// The function that `inst` calls, if it is a direct call.
pub(crate) fn callee(module: &Module, inst: Inst) -> Option<Symbol> {
    let Op::Call(call) = &module[inst].op else { return None };
    module.as_symbol(call.callee)
}

/// Whether `value` is the address of a thread-local global, and so differs between threads.
pub(crate) fn is_thread_local(module: &Module, value: Value) -> bool {
    match module.as_constant(value) {
        Some(&Constant::Address { symbol, .. }) => {
            module.global(symbol).is_some_and(|it| it.thread_local)
        }
        Some(Constant::Aggregate(members)) => members.iter().any(|&it| is_thread_local(module, it)),
        Some(&Constant::Splat(member)) => is_thread_local(module, member),
        _ => false,
    }
}
