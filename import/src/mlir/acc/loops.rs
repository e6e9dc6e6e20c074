//! `acc.loop`, which flang also makes of every plain DO in a compute region.

use omplower_ir::{
    Bound, Build, Clause, ClauseKind, Clauses, Def, Dimension, Directive, GangArgument, Level,
    Loop, Op, Type, Value, key,
};

use super::clauses::{Header, devices};
use crate::error::Result;
use crate::mlir::importer::Importer;
use crate::syntax::{Attr, Name, Operation};

/// flang's number for a size of `*`, and the size of a tile that we choose for it.
const ANY_SIZE: i128 = -1;
const TILE_SIZE: i64 = 32;

impl<'a> Importer<'a> {
    pub(super) fn acc_loop(&mut self, op: &'a Operation<'a>) -> Result<()> {
        let [lower, upper, step, gang, worker, vector, tile, _cache, private, first, reduction] =
            op.exact_groups()?;
        let mut header = Header::default();
        for names in [private, first, reduction] {
            self.list_copies(&mut header, names)?;
        }
        self.levels(&mut header, op, [gang, worker, vector])?;
        let dimensions = self.acc_dimensions(op, [lower, upper, step])?;
        self.depths(&mut header, op, tile, dimensions.len())?;
        let is_combined = op.get("combined").is_some();

        let indices: Vec<Value> = dimensions.iter().map(|dimension| dimension.index.0).collect();
        let body = self.acc_body(op, &header.copies, &indices)?;
        let clauses = header.into_clauses();
        let index_variable = plain_index(&clauses).filter(|_| !is_combined && !indices.is_empty());
        let levels = vec![Level { directive: Directive::AccLoop, clauses }];
        let mut nest = Loop { dimensions, levels, body, scan: None };
        if op.flag("unstructured") {
            self.recover_bounds(&mut nest);
        }
        self.drop_repeated_dimensions(&mut nest);
        if index_variable.is_some() && self.acc.compute != Some(Directive::AccKernels) {
            // Every gang is to run all of it, whatever may be proved.
            let clauses = &mut nest.levels[0].clauses;
            clauses.take_kinds(&[ClauseKind::Auto, ClauseKind::Seq]);
            clauses.push(Clause::Seq);
        }

        let inst = self.module.new_inst(Op::Loop(Box::new(nest)), self.cursor.loc);
        self.append(inst);
        if let Some(variable) = index_variable.filter(|_| self.acc.compute.is_some()) {
            self.acc.plain_loops.insert(inst, variable);
        }
        Ok(())
    }

    fn levels(
        &mut self,
        header: &mut Header,
        op: &Operation<'a>,
        [gang, worker, vector]: [&'a [Name]; 3],
    ) -> Result<()> {
        for (key, clause) in [
            ("seq", Clause::Seq),
            ("auto_", Clause::Auto),
            ("independent", Clause::Independent),
            ("gang", Clause::Gang(Vec::new())),
            ("worker", Clause::Worker(None)),
            ("vector", Clause::Vector(None)),
        ] {
            header.flag(op, key, &clause)?;
        }
        self.each_device(header, op, "workerNumOperands", worker, |it| Clause::Worker(Some(it)))?;
        self.each_device(header, op, "vectorOperands", vector, |it| Clause::Vector(Some(it)))?;
        let mut kinds = op.list("gangOperandsArgType", gang.len())?.into_iter();
        for (device, values) in self.device_lists(op, "gangOperands", gang)? {
            let arguments = values.into_iter().zip(kinds.by_ref());
            let arguments = arguments.map(|(value, kind)| self.gang_argument(kind, value));
            header.push(device, Clause::Gang(arguments.collect::<Result<_>>()?));
        }
        Ok(())
    }

    fn gang_argument(&self, kind: Attr<'a>, value: Value) -> Result<GangArgument> {
        let number = self.module.as_int(value);
        kind.keyword(|word| match word {
            "Num" => Some(GangArgument::Num { count: value }),
            "Dim" => Some(GangArgument::Dim { dimension: number?.try_into().ok()? }),
            "Static" => {
                Some(GangArgument::Static { chunk: (number != Some(ANY_SIZE)).then_some(value) })
            }
            _ => None,
        })
    }

    fn acc_dimensions(
        &mut self,
        op: &Operation<'a>,
        groups: [&[Name]; 3],
    ) -> Result<Vec<Dimension>> {
        let count = groups[0].len();
        if groups.iter().any(|group| group.len() != count)
            || (count == 0) != op.flag("unstructured")
        {
            return Err(op.malformed("needs two bounds and a step for each loop"));
        }
        let mut inclusive = op.get("inclusiveUpperbound").into_iter().flat_map(Attr::items);
        let dimension = |depth: usize| {
            let [start, end, step] = groups.map(|group| self.lookup(group[depth]));
            let (start, end, step) = (start?, end?, step?);
            let is_inclusive = inclusive.next().is_some_and(Attr::is_set);
            let bound = if is_inclusive { Bound::Inclusive } else { Bound::Exclusive };
            let step = Some(step).filter(|&step| self.module.as_int(step) != Some(1));
            Ok(Dimension {
                index: Def(self.module.new_param(self.ty(start))),
                start,
                bound,
                end,
                step,
            })
        };
        (0..count).map(dimension).collect()
    }

    /// Converts `collapse` and `tile`, for a nest that is as `deep` as any device needs.
    fn depths(
        &mut self,
        header: &mut Header,
        op: &Operation<'a>,
        tile: &'a [Name],
        deep: usize,
    ) -> Result<()> {
        let collapsed = devices(op, "collapseDeviceType")?;
        for (&device, depth) in collapsed.iter().zip(op.list("collapse", collapsed.len())?) {
            header.push(device, Clause::Collapse(depth.int()?));
        }
        let tiled = self.device_lists(op, "tileOperands", tile)?;
        let has_default = collapsed.contains(&None) || tiled.iter().any(|it| it.0.is_none());
        if deep > 1 && !has_default {
            header.push(None, Clause::Collapse(1));
        }
        for (device, sizes) in tiled {
            // OpenACC lists the innermost loop first.
            let sizes = sizes.into_iter().rev().map(|size| match self.module.as_int(size) {
                Some(ANY_SIZE) => self.int(Type::I64, TILE_SIZE),
                _ => size,
            });
            header.push(device, Clause::Tile(sizes.collect()));
        }
        Ok(())
    }

    /// For `collapse(force:)`, flang gives the nest all its dimensions, and still leaves the inner
    /// loops in the body. The nest then ends before the first index that the body sets again.
    fn drop_repeated_dimensions(&mut self, nest: &mut Loop) {
        if nest.dimensions.len() > 1 {
            let insts = self.module.nested_insts(nest.body);
            let ops = || insts.iter().map(|&inst| &self.module[inst].op);
            let is_set_again = |dimension: &Dimension| {
                let variable = ops().find_map(|op| match *op {
                    Op::Store { value, address, .. } if value == dimension.index.0 => Some(address),
                    _ => None,
                });
                variable.is_some_and(|variable| ops().filter(|op| sets(op, variable)).count() > 1)
            };
            let kept = 1 + nest.dimensions[1..].iter().take_while(|it| !is_set_again(it)).count();
            for dropped in nest.dimensions.split_off(kept) {
                for &inst in &insts {
                    if let Op::Store { value, .. } = &mut self.module[inst].op
                        && *value == dropped.index.0
                    {
                        *value = dropped.start;
                    }
                }
            }
        }
        let depth = nest.dimensions.len();
        for clause in nest.levels[0].clauses.iter_mut() {
            match clause {
                Clause::Collapse(collapsed) => *collapsed = (depth as u32).min(*collapsed),
                Clause::Tile(sizes) => sizes.truncate(depth),
                _ => {}
            }
        }
    }
}

/// Whether `op` stores to `variable`, or is a loop with a copy of it.
fn sets(op: &Op, variable: Value) -> bool {
    match op {
        Op::Store { address, .. } => *address == variable,
        Op::Loop(nest) => {
            nest.levels[0].clauses.all(key::Private).any(|copy| copy.original.address == variable)
        }
        _ => false,
    }
}

/// The variable of the index, if these are the clauses that flang gives to a plain DO.
fn plain_index(clauses: &Clauses) -> Option<Value> {
    match clauses[..] {
        [Clause::Private(index), Clause::Auto | Clause::Seq] => Some(index.original.address),
        _ => None,
    }
}
