//! Specialises a trial for [guessed](super::guesses) values, which are tested before each row.
//!
//! ```text
//! for the row {                            if %stride == 8 {
//!   load f64 (%a + %i * %stride)     =>      for the row { load f64 (%a + %i * 8) }
//! }                                        } else { the row as it was written }
//! ```

use omplower_ir::{
    Block, Build, Builder, IntPredicate, Loc, Module, Op, Region, Type, Value, ValueDef, Walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::guesses::Guesses;
use super::widen::as_it_is;
use crate::analysis::{Changed, is_thread_local};
use crate::rewrite::append_copy;

/// How far a value is followed back to one that has been guessed.
pub(super) const MOST_DEPTH: u32 = 16;

#[derive(Default)]
pub(super) struct Assumptions {
    /// Blocks that are in no region yet, each with what it finds out. Each relies on those before.
    tests: Vec<(Block, Value)>,
}

impl Assumptions {
    /// Has the trial that is `region` take each of these `guesses` for true.
    pub fn add(&mut self, module: &mut Module, region: Region, loc: Loc, guesses: &Guesses) {
        let insts: Vec<_> = module.insts(region).collect();
        let own: FxHashSet<Value> = insts.iter().filter_map(|&inst| module[inst].result).collect();
        let b = &mut Builder::new(module, region, loc);
        let test = b.block("guessed", &[]);
        b.cursor().block = test;
        let (mut early, mut known, mut are_usual) =
            (FxHashMap::default(), FxHashMap::default(), b.int(Type::I1, 1));
        for (&value, &usual) in guesses {
            known.insert(value, usual);
            let [value, usual] = [value, usual].map(|value| {
                let value = compute_early(b, value, &own, &mut early);
                b.folded(Op::Freeze { value })
            });
            let is_usual = b.icmp(IntPredicate::Eq, value, usual);
            are_usual = b.and(are_usual, is_usual);
        }
        // What the function has computed from them is computed again, from the constants.
        for inst in insts {
            let mut op = b.module()[inst].op.clone();
            op.map_uses(|value| specialise(b, value, &own, &mut known, MOST_DEPTH));
            b.module_mut()[inst].op = op;
        }
        self.tests.push((test, are_usual));
    }

    /// Starts `region` with the tests. `as_written` appends the row for when one fails.
    pub fn test_first(
        self,
        module: &mut Module,
        region: Region,
        loc: Loc,
        as_written: impl FnOnce(&mut Builder),
    ) -> Changed {
        if self.tests.is_empty() {
            return Changed::Nothing;
        }
        let (mut next, first) = (module.entry(region), module[region].blocks.len());
        let b = &mut Builder::new(module, region, loc);
        let other = b.block("unusual", &[]);
        b.switch_to(other);
        as_written(b);
        b.emit(Op::Yield { value: None });
        spare_loops(b.module_mut(), region, first);
        for (test, passes) in self.tests.into_iter().rev() {
            b.switch_to(test);
            b.branch(passes, next, other);
            next = test;
        }
        module[region].blocks.retain(|&block| block != next);
        module[region].blocks.insert(0, next);
        module.settle_region(region);
        Changed::Everything
    }
}

/// Tells LLVM not to spend time and space on the loops among the blocks from the `first` on.
fn spare_loops(module: &mut Module, region: Region, first: usize) {
    let mut seen = FxHashSet::default();
    for block in module[region].blocks.clone().into_iter().skip(first) {
        seen.insert(block);
        let last = *module[block].insts.last().expect("a block ends in a terminator");
        if let Op::Jump { to, hints: hints @ None } = &mut module[last].op
            && seen.contains(&to.block)
        {
            *hints = Some(Box::new(as_it_is()));
        }
    }
}

/// Appends what computes `value`, as far as that is the trial's `own` work.
fn compute_early(
    b: &mut Builder,
    value: Value,
    own: &FxHashSet<Value>,
    early: &mut FxHashMap<Value, Value>,
) -> Value {
    if let ValueDef::Result(inst) = b.module().def(value)
        && own.contains(&value)
        && !early.contains_key(&value)
    {
        b.module()[inst].op.clone().each_use(|operand| _ = compute_early(b, operand, own, early));
        append_copy(b, inst, early);
    }
    early.get(&value).copied().unwrap_or(value)
}

/// What `value` is where the `known` values hold.
fn specialise(
    b: &mut Builder,
    value: Value,
    own: &FxHashSet<Value>,
    known: &mut FxHashMap<Value, Value>,
    depth: u32,
) -> Value {
    if let Some(&special) = known.get(&value) {
        return special;
    }
    let original = b
        .module()
        .defining_op(value)
        .filter(|op| op.is_speculable() && depth > 0 && !own.contains(&value));
    let Some(original) = original.cloned() else { return value };
    let mut is_of_another_thread = false;
    original.each_use(|operand| is_of_another_thread |= is_thread_local(b.module(), operand));
    if is_of_another_thread {
        return value;
    }
    let mut op = original.clone();
    op.map_uses(|operand| specialise(b, operand, own, known, depth - 1));
    let special = if op == original { value } else { b.folded(op) };
    known.insert(value, special);
    special
}
