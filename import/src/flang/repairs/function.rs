//! What a repair works on.

use omplower_ir::{Directive, Inst, Loop, Module, Op, Region, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::edit::{Editor, Site, constructs};
use crate::flang::marks::Marks;
use crate::mlir::{self, Unit};
use crate::syntax::Operation;

pub struct Function<'m, 'a> {
    pub b: Editor<'m>,
    pub unit: &'m mut Unit<'a>,
    pub op: &'a Operation<'a>,
    pub body: Region,
    /// Each before those inside it. A repair that adds or moves one brings this up to date.
    pub constructs: Vec<Site>,
    pub marks: Marks,
    /// The operation behind each OpenACC copy, and behind the first index of each `acc.loop`.
    pub origins: FxHashMap<Value, &'a Operation<'a>>,
    /// The variables to which `plain-loops` has given a final value.
    pub indices: FxHashSet<Value>,
}

impl<'m, 'a> Function<'m, 'a> {
    pub fn new(
        module: &'m mut Module,
        unit: &'m mut Unit<'a>,
        converted: &mlir::Function<'a>,
        has_marks: bool,
    ) -> Self {
        let (body, origins) = (converted.body, converted.origins.iter().copied().collect());
        let constructs = constructs(module, body);
        let marks = if has_marks { Marks::take(module, &constructs) } else { Marks::default() };
        let (b, indices) = (Editor::new(module, body), FxHashSet::default());
        Self { b, unit, op: converted.op, body, constructs, marks, origins, indices }
    }

    /// The constructs that have `directive`, as their own or as a level.
    pub fn having(&self, directive: Directive) -> Vec<Site> {
        self.such_that(|op| op.has(directive))
    }

    pub fn such_that(&self, holds: impl Fn(&Op) -> bool) -> Vec<Site> {
        self.constructs.iter().copied().filter(|it| holds(&self.b.module[it.inst].op)).collect()
    }

    /// Runs `edit` on each loop for which `holds` does. Meanwhile its instruction is blank.
    pub fn edit_loops(
        &mut self,
        holds: impl Fn(&Op) -> bool,
        mut edit: impl FnMut(&mut Editor<'m>, Site, &mut Loop),
    ) {
        for site in self.such_that(|op| matches!(op, Op::Loop(_)) && holds(op)) {
            let mut op = self.b.module.take_op(site.inst);
            if let Op::Loop(nest) = &mut op {
                edit(&mut self.b, site, nest);
            }
            self.b.module[site.inst].op = op;
        }
    }
}

pub fn is_openmp_loop(op: &Op) -> bool {
    !op.has(Directive::AccLoop) && !op.has(Directive::Canonical)
}

/// The instruction of `value`, if it is a stack slot that flang has made for itself.
pub fn temporary(module: &Module, value: Value) -> Option<Inst> {
    match module.def(value) {
        omplower_ir::ValueDef::Result(inst) if matches!(module[inst].op, Op::Alloca { .. }) => {
            module.name(value).is_none().then_some(inst)
        }
        _ => None,
    }
}
