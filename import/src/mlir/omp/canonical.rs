//! Canonical loops, and the transformations that refer to them by handle.

use omplower_ir::{Bound, Build, Clause, Def, Dimension, Directive, Inst, Level, Loop, Op, Unroll};

use crate::error::Result;
use crate::mlir::importer::Importer;
use crate::syntax::{Name, Operation};

impl<'a> Importer<'a> {
    pub(super) fn canonical_loop(&mut self, op: &'a Operation<'a>) -> Result<()> {
        let (&trips, handle) = match op.operands {
            [trips] => (trips, None),
            [trips, handle] => (trips, Some(*handle)),
            _ => return Err(op.malformed("takes a trip count and a handle")),
        };
        let (end, [source]) = (self.lookup(trips)?, op.exact_regions()?);
        let (start, index) = (self.int(self.ty(end), 0), self.module.new_param(self.ty(end)));
        let body = self.convert_region(op, source, |_| vec![index])?;
        self.replace_exits(body, |this, _| _ = this.emit(Op::Yield { value: None }));

        let dimension =
            Dimension { index: Def(index), start, bound: Bound::Exclusive, end, step: None };
        let level = Level { directive: Directive::Canonical, clauses: Default::default() };
        let nest = Loop { dimensions: vec![dimension], levels: vec![level], body, scan: None };
        let inst = self.module.new_inst(Op::Loop(Box::new(nest)), self.cursor.loc);
        self.append(inst);
        self.omp.handles.extend(handle.map(|handle| (handle, inst)));
        Ok(())
    }

    /// Merges the nest into one loop with a dimension for each size.
    pub(super) fn tile(&mut self, op: &Operation<'a>) -> Result<()> {
        let [_generated, handles, sizes] = op.exact_groups()?;
        let (&outermost, inner) =
            handles.split_first().ok_or_else(|| op.malformed("needs a loop"))?;
        let (outermost, mut nest) = self.take_loop(op, outermost)?;
        for &handle in inner {
            let (inst, inner) = self.take_loop(op, handle)?;
            let body: Vec<_> = self.module.insts(nest.body).collect();
            if !matches!(body[..], [only, _] if only == inst) {
                return Err(op.unsupported("applies to loops that are not perfectly nested"));
            }
            nest.dimensions.extend(inner.dimensions);
            nest.body = inner.body;
        }
        nest.levels[0].clauses.push(Clause::Tile(self.lookup_all(sizes)?));
        self.module[outermost].op = Op::Loop(nest);
        Ok(())
    }

    pub(super) fn unroll(&mut self, op: &Operation<'a>) -> Result<()> {
        let [handle] = op.exact_operands()?;
        let (inst, mut nest) = self.take_loop(op, handle)?;
        nest.levels[0].clauses.push(Clause::Unroll(Unroll::Auto));
        self.module[inst].op = Op::Loop(nest);
        Ok(())
    }

    /// Takes the loop that `handle` names out of its instruction.
    fn take_loop(&mut self, op: &Operation<'a>, handle: Name) -> Result<(Inst, Box<Loop>)> {
        let inst = self.omp.handles.remove(&handle);
        match inst.map(|inst| (inst, self.module.take_op(inst))) {
            Some((inst, Op::Loop(nest))) => Ok((inst, nest)),
            _ => Err(op.unsupported("applies to a loop that is not an `omp.canonical_loop`")),
        }
    }
}
