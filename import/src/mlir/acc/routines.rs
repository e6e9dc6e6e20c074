//! `acc.routine`, which MLIR keeps beside the function that refers to it.

use omplower_ir::{Build, Clause, Clauses, Directive, GangArgument, Op, Region};
use rustc_hash::FxHashSet;

use super::clauses::{Header, devices};
use crate::error::Result;
use crate::mlir::importer::Importer;
use crate::syntax::Operation;

impl<'a> Importer<'a> {
    /// Starts the `body` of `function` with its own `acc.routine`, and if it `has_directives`,
    /// with one for each routine of another file that it calls.
    pub(super) fn state_routines(
        &mut self,
        function: &Operation<'a>,
        body: Region,
        has_directives: bool,
    ) -> Result<()> {
        let mut routines: Vec<Clauses> = self.routine_clauses(function)?.into_iter().collect();
        let insts = if has_directives { self.module.nested_insts(body) } else { Vec::new() };
        let mut seen = FxHashSet::default();
        for inst in insts {
            if let Op::Call(call) = &self.module[inst].op
                && let address = call.callee
                && let Some(symbol) = self.module.as_symbol(address).filter(|&it| seen.insert(it))
                && let Some(&callee) = self.symbols.get(self.module[symbol].name())
                && callee.regions.iter().all(|region| region.is_absent())
                && let Some(mut clauses) = self.routine_clauses(callee)?
            {
                clauses.insert(0, Clause::List(vec![address]));
                routines.push(clauses);
            }
        }
        let (entry, count) = (self.module.entry(body), routines.len());
        self.inside(body, |this| {
            routines.into_iter().for_each(|it| this.construct(Directive::AccRoutine, it, None));
        });
        self.module[entry].insts.rotate_right(count);
        Ok(())
    }

    /// `bind` is left out, since it names the procedure for other devices than the host.
    fn routine_clauses(&self, function: &Operation<'a>) -> Result<Option<Clauses>> {
        let reference = function.get("acc.routine_info").and_then(|it| it.inner().items().next());
        let Some(reference) = reference else { return Ok(None) };
        let (op, mut header) = (self.definer(reference)?, Header::default());
        for (key, clause) in [
            ("gang", Clause::Gang(Vec::new())),
            ("worker", Clause::Worker(None)),
            ("vector", Clause::Vector(None)),
            ("seq", Clause::Seq),
        ] {
            header.flag(op, key, &clause)?;
        }
        let gridded = devices(op, "gangDimDeviceType")?;
        for (&device, dimension) in gridded.iter().zip(op.list("gangDim", gridded.len())?) {
            header.push(
                device,
                Clause::Gang(vec![GangArgument::Dim { dimension: dimension.int()? }]),
            );
        }
        if op.flag("nohost") {
            header.push(None, Clause::Nohost);
        }
        let mut clauses = header.into_clauses();
        let ours = clauses.on_our_device();
        if !ours.iter().any(|clause| clause.parallelism().is_some() || *clause == Clause::Seq) {
            clauses.insert(0, Clause::Seq);
        }
        Ok(Some(clauses))
    }
}
