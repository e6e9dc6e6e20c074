//! The scalars of a module that `declare` names. They are shared, yet flang makes them firstprivate.
//!
//! Only the file that defines such a variable says that it is declared. So that file also defines
//! a marker, and a region in another file that may write the variable asks whether there is one.

use omplower_ir::{
    Build, Constant, Definition, Global, IntPredicate, Linkage, Op, Region, Symbol, Type, Value,
    Walk,
};
use rustc_hash::FxHashMap;

use super::copies::Copy;
use crate::mlir::importer::Importer;
use crate::syntax::Operation;

impl<'a> Importer<'a> {
    /// Defines the marker of the global that `op` defines, if that is declared.
    pub fn mark_if_declared(&mut self, op: &Operation<'a>, symbol: Symbol) {
        let is_defined = self.module.global(symbol).is_some_and(|it| it.initialiser.is_some());
        if is_defined && op.get("acc.declare").is_some() {
            let initialiser = Some(self.int(Type::I8, 0));
            self.marker(symbol, Linkage::WeakOdr, initialiser);
        }
    }

    /// Whether `op` is the implicit copy of a variable that is known to be declared.
    pub(super) fn is_declared(&self, op: &Operation<'a>) -> bool {
        let global =
            self.implicitly_copied(op).and_then(|it| self.symbols.get(self.module[it].name()));
        global.is_some_and(|global| global.get("acc.declare").is_some())
    }

    /// The global of another file of which `op` is the implicit copy.
    pub(super) fn foreign_global(&self, op: &Operation<'a>) -> Option<Symbol> {
        let is_foreign =
            |&it: &Symbol| self.module.global(it).is_some_and(|it| it.initialiser.is_none());
        self.implicitly_copied(op).filter(is_foreign)
    }

    /// Makes `body` use the original of each of `copies` that it may write, if that has a marker.
    pub(super) fn share_if_declared(&mut self, copies: &[Copy], body: Region) {
        let doubtful = copies.iter().filter_map(|it| Some((it.clause.binding()?, it.foreign?)));
        let mut doubtful: FxHashMap<Value, _> = doubtful
            .map(|(binding, global)| (binding.copy.0, (binding.original.address, global)))
            .collect();
        if doubtful.is_empty() {
            return;
        }
        let (insts, mut written) = (self.module.nested_insts(body), Vec::new());
        for op in insts.iter().map(|&inst| &self.module[inst].op) {
            if !matches!(op, Op::Load { .. }) {
                op.each_use(|value| written.extend(doubtful.remove_entry(&value)));
            }
        }

        let entry = self.module.entry(body);
        let rest = std::mem::take(&mut self.module[entry].insts);
        let chosen: FxHashMap<Value, Value> = self.inside(body, |this| {
            let choose = |(copy, (original, global))| {
                let marker = this.marker(global, Linkage::ExternWeak, None);
                let null = this.module.zero(Type::PTR);
                let is_declared = this.icmp(IntPredicate::Ne, marker, null);
                (copy, this.select(is_declared, original, copy))
            };
            written.into_iter().map(choose).collect()
        });
        self.module[entry].insts.extend(rest);
        for inst in insts {
            self.module[inst].op.map_uses(|value| chosen.get(&value).copied().unwrap_or(value));
        }
    }

    fn implicitly_copied(&self, op: &Operation<'a>) -> Option<Symbol> {
        let address = self.lookup(*op.operands.first()?).ok()?;
        let &Constant::Address { symbol, .. } = self.module.as_constant(address)? else {
            return None;
        };
        (op.name == "acc.firstprivate" && op.flag("implicit")).then_some(symbol)
    }

    fn marker(&mut self, global: Symbol, linkage: Linkage, initialiser: Option<Value>) -> Value {
        let symbol = self.module.symbol(&format!("{}.declared", self.module[global].name()));
        if matches!(self.module[symbol].definition, Definition::Missing) {
            let marker = Global { linking: linkage.into(), initialiser, ..Global::new(Type::I8) };
            self.module.define(symbol, self.cursor.loc, Definition::Global(marker));
        }
        self.module.address(symbol)
    }
}
