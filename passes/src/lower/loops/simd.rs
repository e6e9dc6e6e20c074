//! A simd level becomes hints that have LLVM vectorise the loop.
//!
//! The lanes of a thread share one copy of each private variable. That is right for scalars,
//! which LLVM turns into values. Other accesses to copies are kept out of the independent group,
//! so that LLVM analyses such a loop itself.

use omplower_ir::{
    Aligned, Build, CastOp, Directive, Function, IntPredicate, Level, Op, Region, Signature,
    Storage, Toggle, Type, Value, Walk, key,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lowerer, Nest, clauses_of};
use crate::runtime;

/// Above the access groups that a front end numbers from 0.
const FIRST_GROUP: u32 = 1 << 31;

impl Lowerer<'_> {
    /// Takes the clauses of the simd level, sets the hints of `nest`, and gives the number of lanes.
    pub(super) fn prepare_lanes(&mut self, nest: &mut Nest, levels: &mut [Level]) -> u32 {
        let bindings = levels
            .iter()
            .flat_map(|level| level.clauses.iter())
            .filter_map(|clause| clause.binding());
        let copies: Vec<_> = bindings.copied().collect();
        let Some(clauses) = clauses_of(levels, Directive::Simd) else { return 1 };
        let (safelen, simdlen) = (clauses.take(key::Safelen), clauses.take(key::Simdlen));
        let condition = clauses.take(key::If);
        for Aligned { pointer, bytes } in clauses.take_all(key::Aligned) {
            if !copies.iter().any(|binding| binding.copy.0 == pointer) {
                self.assume_aligned(pointer, bytes);
            }
        }
        let lanes = simdlen.or(safelen).unwrap_or(1);
        // LLVM vectorises no loop that holds another, an atomic or an ordered part.
        let is_plain =
            self.module.insts(nest.body).all(|inst| !self.module[inst].op.is_construct());
        if !is_plain || nest.scan.is_some() || safelen == Some(1) {
            return lanes;
        }

        let roots = self.address_roots(nest.body);
        let has_recipe =
            copies.iter().any(|binding| matches!(binding.original.storage, Storage::Recipe(_)));
        let own =
            self.lane_variables(nest.body, copies.iter().map(|binding| binding.copy.0), &roots);
        let own = own.filter(|_| safelen.is_none() && !has_recipe);
        let group = FIRST_GROUP + self.shared.access_groups;
        self.shared.access_groups += 1;
        for inst in self.module.insts(nest.body).collect::<Vec<_>>() {
            if let Op::Load { address, access, .. } | Op::Store { address, access, .. } =
                &mut self.module[inst].op
            {
                let root = roots.get(address).unwrap_or(address);
                if own.as_ref().is_some_and(|own| !own.contains(root)) {
                    access.group.get_or_insert(group);
                }
            }
        }
        nest.hints.vectorize = Some(Toggle::On);
        nest.hints.width = (lanes > 1).then(|| 1 << lanes.min(64).ilog2());
        nest.hints.independent = own.map(|_| group);
        nest.hints_hold = condition;
        lanes
    }

    /// For each `gep` of `body`, the pointer that it is based on in the end.
    fn address_roots(&mut self, body: Region) -> FxHashMap<Value, Value> {
        let mut roots = FxHashMap::default();
        for block in self.module.reverse_postorder(body) {
            for inst in self.module[block].insts.clone() {
                self.module.settle_inst(inst);
                if let (&Op::Gep { base, .. }, Some(address)) =
                    (&self.module[inst].op, self.module[inst].result)
                {
                    roots.insert(address, roots.get(&base).copied().unwrap_or(base));
                }
            }
        }
        roots
    }

    /// The variables that each lane should have to itself, unless other pointers may reach them.
    fn lane_variables(
        &self,
        body: Region,
        copies: impl Iterator<Item = Value>,
        roots: &FxHashMap<Value, Value>,
    ) -> Option<FxHashSet<Value>> {
        let insts = || self.module.insts(body).map(|inst| &self.module[inst]);
        let slots = insts()
            .filter(|inst| matches!(inst.op, Op::Alloca { .. }))
            .filter_map(|inst| inst.result);
        let own: FxHashSet<Value> =
            copies.map(|copy| self.module.resolve(copy)).chain(slots).collect();
        let is_own = |value| own.contains(roots.get(&value).unwrap_or(&value));
        let mut escapes = false;
        for inst in insts() {
            match inst.op {
                Op::Load { .. } | Op::Gep { .. } | Op::Bulk { .. } => {}
                Op::Store { value, .. } => escapes |= is_own(value),
                ref other => other.each_use(|value| escapes |= is_own(value)),
            }
        }
        (!escapes).then_some(own)
    }

    fn assume_aligned(&mut self, pointer: Value, bytes: u32) {
        let number = self.cast(CastOp::Ptrtoint, pointer, Type::I64);
        let excess = self.urem(number, i64::from(bytes));
        let is_aligned = self.icmp(IntPredicate::Eq, excess, 0);
        let signature = Signature::new(&[Type::I1], None);
        let assume = runtime::declare(self.module, "llvm.assume", || Function {
            signature,
            ..Function::default()
        });
        self.call(assume, &[is_aligned]);
    }
}
