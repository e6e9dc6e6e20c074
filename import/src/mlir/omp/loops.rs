//! A stack of wrappers around an `omp.loop_nest`, which becomes one loop with levels.

use omplower_ir::{
    Bind, Bound, Build, Clause, ClauseKind, Def, Dimension, Directive, Inst, Level, Linear, Loop,
    Op, Type, Value, Walk, key,
};
use rustc_hash::FxHashMap;

use super::clauses::Header;
use super::lastprivate::FinalIndex;
use crate::error::Result;
use crate::mlir::importer::Importer;
use crate::syntax::{self, Attr, Operation};

impl<'a> Importer<'a> {
    /// Converts the outermost wrapper `op`, and all inside it.
    pub(super) fn loop_stack(&mut self, op: &'a Operation<'a>, header: Header<'a>) -> Result<()> {
        let (mut levels, mut wrappers) = (Vec::new(), Vec::new());
        let (mut op, mut header) = (op, header);
        let nest = loop {
            let [region] = op.exact_regions()?;
            self.bind_wrapper(op, region, &header.arguments)?;
            levels.push(Level { directive: header.directive, clauses: header.clauses });
            wrappers.push(region);
            op = match region.straight_line() {
                Some([inner]) if inner.name == "omp.loop_nest" => break inner,
                Some([inner]) => inner,
                _ => return Err(op.malformed("must hold exactly one loop")),
            };
            header = self.consume(op, |this| this.header(op))?;
        };
        let nest = self.consume(nest, |this| this.loop_nest(nest, levels, &wrappers))?;
        for region in wrappers {
            self.unbind_wrapper(region);
        }
        self.emit(Op::Loop(nest));
        Ok(())
    }

    fn loop_nest(
        &mut self,
        op: &'a Operation<'a>,
        mut levels: Vec<Level>,
        wrappers: &[&'a syntax::Region<'a>],
    ) -> Result<Box<Loop>> {
        let dimensions = self.dimensions(op)?;
        self.shape_levels(op, &mut levels, dimensions.len() as u32)?;

        let [source] = op.exact_regions()?;
        let indices: Vec<_> = dimensions.iter().map(|dimension| dimension.index.0).collect();
        let (body, outer_scan) = (self.module.new_region(&[]), self.omp.scan.take());
        let prologue = self.inside(body, |this| {
            wrappers.iter().try_for_each(|region| this.enter_wrapper(region))?;
            let prologue = this.module[this.cursor.block].insts.len();
            this.fill(op, source, &indices).map(|()| prologue)
        })?;

        let mut nest = Box::new(Loop { dimensions, levels, body, scan: None });

        if nest.level(Directive::Simd).is_some() {
            self.adopt_block_variables(body);
        }
        let linear_indices = take_linear_indices(&mut nest.levels);
        self.rebind_linears(&mut nest);
        let final_indices = match self.recover_lastprivate(&mut nest) {
            None if linear_indices.is_empty() => self.restore_generic_loop(&mut nest),
            recovered => {
                let mut indices =
                    self.keep_last_indices(&mut nest, |it| linear_indices.contains(&it));
                indices.extend(recovered.into_iter().flatten());
                indices
            }
        };
        if let Some((kind, second_half)) = std::mem::replace(&mut self.omp.scan, outer_scan) {
            self.split_phases(op, &mut nest, kind, second_half, prologue)?;
        }
        self.advance_indices(&nest, &final_indices);
        Ok(nest)
    }

    fn dimensions(&mut self, op: &Operation<'a>) -> Result<Vec<Dimension>> {
        let operands = self.lookup_all(op.operands)?;
        let count = operands.len() / 3;
        if count == 0 || operands.len() != 3 * count {
            return Err(op.malformed("needs two bounds and a step for each loop"));
        }
        let bound = if op.flag("loop_inclusive") { Bound::Inclusive } else { Bound::Exclusive };
        let dimension = |index: usize| {
            let [start, end, step] = [0, 1, 2].map(|group| operands[group * count + index]);
            let step = Some(step).filter(|&step| self.module.as_int(step) != Some(1));
            Dimension { index: Def(self.module.new_param(self.ty(start))), start, bound, end, step }
        };
        Ok((0..count).map(dimension).collect())
    }

    /// Gives the levels the clauses that say how they apply to a nest of `depth` loops.
    fn shape_levels(&mut self, op: &Operation<'a>, levels: &mut [Level], depth: u32) -> Result<()> {
        let collapse = op.read("collapse_num_loops", Attr::int)?.unwrap_or(1);
        let sizes = op.get("tile_sizes").into_iter().flat_map(Attr::items);
        let sizes: Vec<_> =
            sizes.map(|it| Ok(self.int(Type::I64, it.int()?))).collect::<Result<_>>()?;
        for clause in levels.iter_mut().flat_map(|level| level.clauses.iter_mut()) {
            // flang leaves the other loops of an `ordered(n)` in the body, where none waits.
            if let Clause::Ordered(Some(ordered)) = clause {
                *ordered = depth.min(*ordered);
            }
        }
        if collapse < depth || !sizes.is_empty() {
            levels[0].clauses.push(Clause::Collapse(collapse));
        }
        if !sizes.is_empty() {
            levels[0].clauses.push(Clause::Tile(sizes));
        }
        Ok(())
    }

    /// A lone `simd` that does not keep its variables is what flang makes of `loop bind(thread)`.
    /// Those variables are lastprivate, and unlike a real `simd` it may hold a `parallel`.
    fn restore_generic_loop(&self, nest: &mut Loop) -> Vec<FinalIndex> {
        let [level @ Level { directive: Directive::Simd, .. }] = &mut nest.levels[..] else {
            return Vec::new();
        };
        let forks = |&inst: &Inst| match &self.module[inst].op {
            Op::Construct(inner) => inner.directive == Directive::Parallel,
            _ => false,
        };
        if self.module.nested_insts(nest.body).iter().any(forks) {
            level.directive = Directive::Loop;
            level.clauses.push(Clause::Bind(Bind::Thread));
        }
        self.keep_last_indices(nest, |_| true)
    }

    /// Makes the body use the copies of linear variables.
    fn rebind_linears(&mut self, nest: &mut Loop) {
        // flang puts `linear` on the `simd` of a `do simd`, yet it counts the whole loop.
        if let [.., outer, simd] = &mut nest.levels[..]
            && outer.directive == Directive::For
        {
            outer.clauses.extend(simd.clauses.take_kinds(&[ClauseKind::Linear]));
        }
        let linears = nest.levels.iter().flat_map(|level| level.clauses.all(key::Linear));
        let copies: FxHashMap<_, _> =
            linears.map(|it| (it.binding.original.address, it.binding.copy.0)).collect();
        if !copies.is_empty() {
            for inst in self.module.nested_insts(nest.body) {
                self.module[inst].op.map_uses(|value| copies.get(&value).copied().unwrap_or(value));
            }
        }
    }
}

/// Removes `linear` from the loop variables, which flang makes private too. Gives their copies.
fn take_linear_indices(levels: &mut [Level]) -> Vec<Value> {
    let mut copies = Vec::new();
    for Level { clauses, .. } in levels {
        let private: FxHashMap<_, _> =
            clauses.all(key::Private).map(|it| (it.original.address, it.copy.0)).collect();
        clauses.retain(|clause| {
            let Clause::Linear(Linear { binding, .. }) = clause else { return true };
            let copy = private.get(&binding.original.address);
            copies.extend(copy);
            copy.is_none()
        });
    }
    copies
}
