//! `omp.scan`, which stands between the two phases of an iteration.

use omplower_ir::{Block, Build, Inst, Loop, Op, Region, Scan, ScanKind, ValueDef, Walk};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::Result;
use crate::mlir::importer::Importer;
use crate::syntax::Operation;

impl<'a> Importer<'a> {
    /// Starts a new block, at which the loop will split its body.
    pub(super) fn scan(&mut self, op: &Operation<'a>) -> Result<()> {
        // The variables are those of the loop's `inscan` reductions.
        let kind = match op.exact_groups()? {
            [[_, ..], []] => ScanKind::Inclusive,
            [[], [_, ..]] => ScanKind::Exclusive,
            _ => return Err(op.malformed("must be either inclusive or exclusive")),
        };
        let second_half = self.block("scan", &[]);
        self.jump(second_half, &[]);
        self.switch_to(second_half);
        match self.omp.scan.replace((kind, second_half)) {
            None => Ok(()),
            Some(_) => Err(op.malformed("stands twice in one loop")),
        }
    }

    /// Checks that no `omp.scan` is left that stood outside every loop.
    pub fn check_no_scan(&self, function: &Operation<'a>) -> Result<()> {
        self.omp.scan.map_or(Ok(()), |_| Err(function.malformed("has a `scan` outside any loop")))
    }

    /// Moves `start`, and the blocks that it reaches, to a region of their own.
    ///
    /// The first `prologue` instructions of the body give its arguments their values.
    pub(super) fn split_phases(
        &mut self,
        op: &Operation<'a>,
        nest: &mut Loop,
        kind: ScanKind,
        start: Block,
        prologue: usize,
    ) -> Result<()> {
        let (first, second) = (nest.body, self.module.new_region(&[]));
        let moved = self.reachable(start);
        let blocks = self.module.take_blocks(first);
        let crosses = |&block: &Block| {
            !moved.contains(&block) && self.module.successors(block).any(|to| moved.contains(&to))
        };
        let [before] = blocks.iter().copied().filter(crosses).collect::<Vec<_>>()[..] else {
            return Err(op.malformed("has a `scan` that not every iteration reaches once"));
        };
        if !blocks.contains(&start) || self.module.successors(before).ne([start]) {
            return Err(op.malformed("has a `scan` that not every iteration reaches once"));
        }
        for block in blocks {
            self.module.place_block(if moved.contains(&block) { second } else { first }, block);
        }
        self.reopen(before, |this, _| _ = this.emit(Op::Yield { value: None }));

        let shared = self.shared_insts(op, nest, second, prologue)?;
        let mut clones = FxHashMap::default();
        self.inside(second, |this| {
            for inst in shared {
                let mut op = this.module[inst].op.clone();
                op.map_uses(|value| clones.get(&value).copied().unwrap_or(value));
                clones.extend(this.module[inst].result.zip(this.emit(op)));
            }
            this.jump(start, &[]);
        });
        for inst in self.module.nested_insts(second) {
            self.module[inst].op.map_uses(|value| clones.get(&value).copied().unwrap_or(value));
        }

        let (input, body) =
            if kind == ScanKind::Inclusive { (first, second) } else { (second, first) };
        (nest.body, nest.scan) = (input, Some(Scan { kind, body }));
        Ok(())
    }

    fn reachable(&self, start: Block) -> FxHashSet<Block> {
        let (mut seen, mut stack) = (FxHashSet::from_iter([start]), vec![start]);
        while let Some(block) = stack.pop() {
            stack.extend(self.module.successors(block).filter(|&next| seen.insert(next)));
        }
        seen
    }

    /// The instructions of the first half that `second` must repeat, in order: the prologue, the
    /// stores to the loop variables, and whatever gives a value that both use.
    fn shared_insts(
        &self,
        op: &Operation<'a>,
        nest: &Loop,
        second: Region,
        prologue: usize,
    ) -> Result<Vec<Inst>> {
        let module = &self.module;
        let (prologue, rest) = module[module.entry(nest.body)].insts.split_at(prologue);
        let sets_variable = |&inst: &Inst| match module[inst].op {
            Op::Store { value, .. } => self.dimension_of(nest, value).is_some(),
            _ => false,
        };
        let mut shared = prologue.to_vec();
        shared.extend(rest.iter().copied().filter(sets_variable));

        let mut candidates: FxHashSet<Inst> = module.insts(nest.body).collect();
        shared.iter().for_each(|inst| _ = candidates.remove(inst));
        let mut users = module.nested_insts(second);
        users.extend(&shared);
        let mut repeatable = true;
        while let Some(user) = users.pop() {
            module[user].op.each_use(|value| {
                if let ValueDef::Result(inst) = module.def(value)
                    && candidates.remove(&inst)
                {
                    repeatable &= !matches!(module[inst].op, Op::Load { .. } | Op::Call(_));
                    shared.push(inst);
                    users.push(inst);
                }
            });
        }
        if !repeatable {
            return Err(op.unsupported("carries a value from memory across its `scan`"));
        }
        // Instructions were made in an order in which definitions precede uses.
        shared.sort_unstable();
        Ok(shared)
    }
}
