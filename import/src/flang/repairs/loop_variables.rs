//! How flang writes the variables of an OpenMP loop. Several repairs read this.
//!
//! The body starts by storing each index to a private copy of its variable. If anything is
//! lastprivate, it ends with a [`Tail`].

use omplower_ir::{
    BinaryOp, Block, Bound, Build, Clause, Dimension, Inst, IntPredicate, Lastprivate, Level, Loop,
    Module, Op, Region, Type, Value, ValueDef,
};

use crate::edit::{dimension_of, untruncated};

/// The copy that holds the index of a dimension.
pub struct LoopVariable {
    pub dimension: usize,
    pub ty: Type,
    pub address: Value,
}

pub fn loop_variables(module: &Module, nest: &Loop) -> Vec<LoopVariable> {
    let sets_variable = |&inst: &Inst| match module[inst].op {
        Op::Store { value, address, .. } => Some(LoopVariable {
            dimension: dimension_of(module, nest, value)?,
            ty: module.ty(value),
            address,
        }),
        _ => None,
    };
    module[module.entry(nest.body)].insts.iter().filter_map(sets_variable).collect()
}

/// The body, and the second phase of a scan.
pub fn phases(nest: &Loop) -> impl Iterator<Item = Region> + use<> {
    [nest.body].into_iter().chain(nest.scan.map(|scan| scan.body))
}

pub fn step_of(b: &mut impl Build, dimension: &Dimension) -> Value {
    dimension.step.unwrap_or_else(|| b.int(b.ty(dimension.start), 1))
}

/// Makes lastprivate those loop variables whose copies `wanted` picks.
pub fn keep_last_indices(module: &Module, nest: &mut Loop, wanted: impl Fn(Value) -> bool) {
    for variable in loop_variables(module, nest) {
        if wanted(variable.address) {
            make_last(&mut nest.levels, variable.address);
        }
    }
}

/// Makes the private `copy` lastprivate, and likewise any copy of which it is one. Gives the
/// outermost clause.
pub fn make_last(levels: &mut [Level], mut copy: Value) -> Option<&mut Lastprivate> {
    let mut outermost = None;
    for level in levels.iter_mut().rev() {
        let makes_copy = |it: &&mut Clause| it.binding().is_some_and(|it| it.copy.0 == copy);
        let Some(clause) = level.clauses.iter_mut().find(makes_copy) else { continue };
        let (first, binding) = match *clause {
            Clause::Private(binding) => (false, binding),
            Clause::Firstprivate(binding) => (true, binding),
            Clause::Lastprivate(Lastprivate { first, binding, .. }) => (first, binding),
            _ => return None,
        };
        *clause = Clause::Lastprivate(Lastprivate { first, conditional: false, binding });
        (copy, outermost) = (binding.original.address, Some(clause));
    }
    if let Clause::Lastprivate(outermost) = outermost? { Some(outermost) } else { None }
}

/// The code that runs in the last iteration alone. A user's code never looks like it, since that
/// sees the loop variable and not the index.
///
/// ```text
/// test:  next = index + step; branch next > end, then, done
/// then:  store next to the loop variable's copy; assign each copy to its original; jump done
/// ```
pub struct Tail {
    pub region: Region,
    pub test: Block,
    pub then: Block,
    pub done: Block,
    /// The instruction that computes `next`, for each dimension.
    pub advances: Vec<Inst>,
}

impl Tail {
    pub fn find(module: &Module, nest: &Loop) -> Option<Self> {
        phases(nest).find_map(|region| {
            module[region].blocks.iter().find_map(|&block| Self::at(module, nest, region, block))
        })
    }

    fn at(module: &Module, nest: &Loop, region: Region, test: Block) -> Option<Self> {
        let Op::Branch { mut condition, ref then, ref otherwise, .. } = *module.terminator(test)?
        else {
            return None;
        };
        let mut advances = Vec::new();
        for (position, dimension) in nest.dimensions.iter().enumerate().rev() {
            let passed = match *module.defining_op(condition)? {
                _ if position == 0 => condition,
                Op::Binary { op: BinaryOp::And, lhs, rhs, .. } => {
                    condition = lhs;
                    rhs
                }
                _ => return None,
            };
            advances.push(advance_tested_by(module, passed, dimension)?);
        }
        advances.reverse();
        let tail = Self { region, test, then: then.block, done: otherwise.block, advances };
        let stores_next = module[tail.then].insts.iter().take(2).any(|&inst| {
            matches!(module[inst].op, Op::Store { value, .. } if tail.is_next(module, value))
        });
        (stores_next && then.args.is_empty() && otherwise.args.is_empty()).then_some(tail)
    }

    /// Whether `value` is the `next` of a dimension.
    pub fn is_next(&self, module: &Module, value: Value) -> bool {
        let next = Some(untruncated(module, value));
        self.advances.iter().any(|&advance| module[advance].result == next)
    }
}

/// The `index + step` of which `condition` says that it has passed the end of `dimension`.
fn advance_tested_by(module: &Module, mut condition: Value, dimension: &Dimension) -> Option<Inst> {
    // With a step of unknown sign, there is a test for each direction.
    if let Op::Select { otherwise, .. } = *module.defining_op(condition)? {
        condition = otherwise;
    }
    let Op::Icmp { predicate: IntPredicate::Sgt | IntPredicate::Slt, lhs: next, rhs: end } =
        *module.defining_op(condition)?
    else {
        return None;
    };
    let is_constant = |value| module.as_constant(value).is_some();
    let is_other_end = end != dimension.end && is_constant(end) && is_constant(dimension.end);
    match (module.def(next), module.defining_op(next)?) {
        (ValueDef::Result(advance), &Op::Binary { op: BinaryOp::Add, lhs, .. })
            if lhs == dimension.index.0 && dimension.bound == Bound::Inclusive && !is_other_end =>
        {
            Some(advance)
        }
        _ => None,
    }
}
