//! The variables of a compute region that flang shares among gangs, or forgets to update.
//!
//! - It hoists the variables of a BLOCK to the function. They move back, as temporaries do.
//! - It makes the index of a plain DO private to that loop. The loop is given its final value.
//! - In `kernels` those indices, and scalars that no clause names, are shared. A loop that sets one
//!   gets a copy, and passes on the last value that is set.

use omplower_ir::{
    Build, Clause, ClauseKind, Dimension, Directive, Inst, Lastprivate, Module, Op, Region, Type,
    Value, Variable, Walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::mlir::importer::Importer;

/// How the stack slots of a function are used.
#[derive(Default)]
struct Uses {
    /// Those that it has.
    slots: Vec<Value>,
    /// The values that are used outside compute regions.
    by_host: FxHashSet<Value>,
    /// Those that are used inside.
    by_device: FxHashSet<Value>,
    /// Those that are more than the original of a `private` clause.
    accessed: FxHashSet<Value>,
}

/// The scalars that a piece of code sets, in the order first met.
type Assigned = Vec<Assignment>;

#[derive(Clone, Copy)]
struct Assignment {
    variable: Value,
    ty: Type,
    is_index: bool,
    /// It is set whenever the code runs.
    is_certain: bool,
}

impl Uses {
    fn survey(&mut self, module: &Module, region: Region, on_device: bool) {
        for inst in module.insts(region) {
            let op = &module[inst].op;
            self.slots.extend(module[inst].result.filter(|_| matches!(op, Op::Alloca { .. })));
            let users = if on_device { &mut self.by_device } else { &mut self.by_host };
            op.each_use(|value| _ = users.insert(value));
            let mut access = |value| _ = self.accessed.insert(value);
            match op {
                Op::Loop(nest) => (nest.levels.iter().flat_map(|level| level.clauses.iter()))
                    .filter(|clause| clause.kind() != ClauseKind::Private)
                    .for_each(|clause| clause.each_use(&mut access)),
                _ => op.each_use(access),
            }
            for inner in op.regions() {
                self.survey(module, inner, on_device || compute_directive(op).is_some());
            }
        }
    }
}

fn compute_directive(op: &Op) -> Option<Directive> {
    match op {
        Op::Construct(construct) => Some(construct.directive).filter(|it| it.is_acc_compute()),
        _ => None,
    }
}

impl Importer<'_> {
    pub(super) fn mend_variables(&mut self, body: Region) {
        let mut uses = Uses::default();
        uses.survey(&self.module, body, false);
        let is_local = |it: &&Value| uses.by_device.contains(it) && !uses.by_host.contains(it);
        self.temporaries.slots.extend(uses.slots.iter().filter(is_local));
        self.mend_region(body, None, &uses);
    }

    fn mend_region(&mut self, region: Region, compute: Option<Directive>, uses: &Uses) -> Assigned {
        let mut assigned = Assigned::new();
        for block in self.module[region].blocks.clone() {
            let is_entry = block == self.module.entry(region);
            for inst in std::mem::take(&mut self.module[block].insts) {
                self.module[block].insts.push(inst);
                let mut found = self.mend_inst(inst, compute, uses);
                if let Some(variable) = self.index_to_update(inst, compute, uses) {
                    let outer = self.cursor;
                    (self.cursor.block, self.cursor.loc) = (block, self.module[inst].loc);
                    let ty = self.store_final_index(inst, variable);
                    found.push(Assignment { variable, ty, is_index: true, is_certain: true });
                    self.cursor = outer;
                }
                let within =
                    |it: Assignment| Assignment { is_certain: it.is_certain && is_entry, ..it };
                assigned.extend(found.into_iter().map(within));
            }
        }
        merged(assigned)
    }

    fn mend_inst(&mut self, inst: Inst, compute: Option<Directive>, uses: &Uses) -> Assigned {
        let op = &self.module[inst].op;
        let in_kernels = compute == Some(Directive::AccKernels);
        if let Op::Store { value, address: variable, .. } = *op {
            let ty = self.ty(value);
            let is_shared = in_kernels && self.acc.implicit_scalars.get(&variable) == Some(&ty);
            let assignment = Assignment { variable, ty, is_index: false, is_certain: true };
            return is_shared.then_some(assignment).into_iter().collect();
        }
        let inside = compute.or(compute_directive(op));
        let regions = op.regions().into_iter();
        let mut assigned: Assigned =
            regions.flat_map(|it| self.mend_region(it, inside, uses)).collect();
        if in_kernels {
            self.pass_on_last_values(inst, &assigned);
        } else {
            assigned.clear();
        }
        assigned.iter_mut().for_each(|assignment| assignment.is_certain = false);
        assigned
    }

    /// The variable of the index of `inst`, if that is a plain DO whose final index may be read.
    fn index_to_update(
        &self,
        inst: Inst,
        compute: Option<Directive>,
        uses: &Uses,
    ) -> Option<Value> {
        let &variable = self.acc.plain_loops.get(&inst)?;
        let is_slot = matches!(self.module.defining_op(variable), Some(Op::Alloca { .. }));
        let is_read = match compute? {
            Directive::AccKernels => !is_slot || uses.accessed.contains(&variable),
            // A gang that reads it has a copy, whose address the host never sees.
            _ => uses.accessed.contains(&variable) && !uses.by_host.contains(&variable),
        };
        is_read.then_some(variable)
    }

    fn store_final_index(&mut self, inst: Inst, variable: Value) -> Type {
        let Op::Loop(nest) = &self.module[inst].op else { unreachable!("only loops are noted") };
        let Dimension { start, end, step, .. } = nest.dimensions[0];
        let step = step.unwrap_or_else(|| self.int(self.ty(start), 1));
        let [from, to, by] = [start, end, step].map(|it| self.resize(it, Type::I64));
        let distance = self.sub(to, from);
        let distance = self.add(distance, by);
        let trips = self.sdiv(distance, by);
        let trips = self.smax(trips, 0);
        let travelled = self.mul(trips, by);
        let last = self.add(from, travelled);
        let last = self.resize(last, self.ty(start));
        self.store(last, variable);
        self.ty(start)
    }

    /// Gives the loop `inst`, if it may be shared, a copy of the scalars that its body sets.
    fn pass_on_last_values(&mut self, inst: Inst, assigned: &Assigned) {
        let Op::Loop(nest) = &self.module[inst].op else { return };
        let (body, clauses) = (nest.body, nest.levels[0].clauses.on_our_device());
        // An `auto` loop may carry a scalar from one iteration to the next, and a copy would hide it.
        let is_marked = clauses.has(ClauseKind::Independent);
        let is_wanted =
            |it: &&Assignment| (is_marked || it.is_index) && !clauses.has(ClauseKind::Seq);
        let mut wanted: FxHashSet<Value> =
            assigned.iter().filter(is_wanted).map(|it| it.variable).collect();
        if wanted.is_empty() {
            return;
        }
        let insts = self.module.nested_insts(body);
        let mut read = FxHashSet::default();
        for &inner in &insts {
            match &self.module[inner].op {
                Op::Atomic(atomic) => _ = wanted.remove(&atomic.address),
                Op::Store { .. } | Op::Loop(_) => {}
                op => op.each_use(|value| _ = read.insert(value)),
            }
        }
        clauses.iter().filter_map(Clause::binding).for_each(|it| _ = wanted.remove(&it.copy.0));

        let (mut copies, mut added) = (FxHashMap::default(), Vec::new());
        for assignment in assigned.iter().filter(|it| wanted.contains(&it.variable)) {
            let &Assignment { variable, ty, is_certain, .. } = assignment;
            let binding = self.binding(Variable::plain(ty, variable));
            copies.insert(variable, binding.copy.0);
            let (first, conditional) = (read.contains(&variable), !is_certain);
            added.push(Clause::Lastprivate(Lastprivate { first, conditional, binding }));
        }
        for inner in insts {
            self.module[inner].op.map_uses(|value| copies.get(&value).copied().unwrap_or(value));
        }
        if let Op::Loop(nest) = &mut self.module[inst].op {
            nest.levels[0].clauses.splice(..0, added);
        }
    }
}

/// One entry for each variable.
fn merged(assigned: Assigned) -> Assigned {
    let (mut merged, mut places) = (Assigned::new(), FxHashMap::default());
    for assignment in assigned {
        let place = *places.entry(assignment.variable).or_insert(merged.len());
        match merged.get_mut(place) {
            Some(known) => {
                known.is_certain |= assignment.is_certain;
                known.is_index &= assignment.is_index;
            }
            None => merged.push(assignment),
        }
    }
    merged
}
