//! Changes to code that has been converted already.

use omplower_ir::{Block, Build, CastOp, Cursor, Inst, Loop, Module, Op, Region, Value, Walk};
use rustc_hash::FxHashMap;

/// A builder that appends no instruction whose result is known.
pub struct Editor<'m> {
    pub module: &'m mut Module,
    pub cursor: Cursor,
}

impl<'m> Editor<'m> {
    /// An editor at the end of the entry block of `region`.
    pub fn new(module: &'m mut Module, region: Region) -> Self {
        let cursor = Cursor { region, block: module.entry(region), loc: Default::default() };
        Self { module, cursor }
    }

    /// Runs `edit` with the cursor before the instruction at `site`.
    pub fn before<T>(&mut self, site: Site, edit: impl FnOnce(&mut Self) -> T) -> T {
        self.at(site, 0, edit)
    }

    /// Runs `edit` with the cursor after the instruction at `site`.
    pub fn after<T>(&mut self, site: Site, edit: impl FnOnce(&mut Self) -> T) -> T {
        self.at(site, 1, edit)
    }

    fn at<T>(&mut self, site: Site, skipped: usize, edit: impl FnOnce(&mut Self) -> T) -> T {
        let Site { region, block, inst } = site;
        let insts = &mut self.module[block].insts;
        let position = insts.iter().position(|&it| it == inst).expect("it is at its site");
        let rest = insts.split_off(position + skipped);
        self.cursor = Cursor { region, block, loc: self.module[inst].loc };
        let result = edit(self);
        self.module[block].insts.extend(rest);
        result
    }
}

impl Build for Editor<'_> {
    fn module(&self) -> &Module {
        self.module
    }
    fn module_mut(&mut self) -> &mut Module {
        self.module
    }
    fn cursor(&mut self) -> &mut Cursor {
        &mut self.cursor
    }
    fn value(&mut self, op: Op) -> Value {
        fold_or_emit(self, op)
    }
}

pub fn fold_or_emit(b: &mut impl Build, op: Op) -> Value {
    b.module_mut().fold(&op).or_else(|| b.emit(op)).expect("the operation has a result")
}

/// An instruction, and where it stands.
#[derive(Clone, Copy)]
pub struct Site {
    pub region: Region,
    pub block: Block,
    pub inst: Inst,
}

/// The constructs under `region`, each before those inside it.
pub fn constructs(module: &Module, region: Region) -> Vec<Site> {
    fn collect(module: &Module, region: Region, found: &mut Vec<Site>) {
        for &block in &module[region].blocks {
            for &inst in &module[block].insts {
                if module[inst].op.is_construct() {
                    found.push(Site { region, block, inst });
                    for inner in module[inst].op.regions() {
                        collect(module, inner, found);
                    }
                }
            }
        }
    }
    let mut found = Vec::new();
    collect(module, region, &mut found);
    found
}

/// Makes the instructions under `region` use the value of each key of `renamed` in its place.
pub fn rename(module: &mut Module, region: Region, renamed: &FxHashMap<Value, Value>) {
    if !renamed.is_empty() {
        for inst in module.nested_insts(region) {
            module[inst].op.map_uses(|value| renamed.get(&value).copied().unwrap_or(value));
        }
    }
}

/// Like [`Build::prepend`], and the rest of `region` then uses the values as `fill` has renamed them.
pub fn prepend_renaming<B: Build>(
    b: &mut B,
    region: Region,
    fill: impl FnOnce(&mut B) -> FxHashMap<Value, Value>,
) {
    let insts = b.module().nested_insts(region);
    let renamed = b.prepend(region, fill);
    for inst in insts {
        b.module_mut()[inst].op.map_uses(|value| renamed.get(&value).copied().unwrap_or(value));
    }
}

/// Takes the terminator off `block`, and hands it to `append` with the cursor in its place.
pub fn reopen<B: Build>(b: &mut B, block: Block, append: impl FnOnce(&mut B, Op)) {
    let terminator = b.module_mut()[block].insts.pop().expect("a converted block has ended");
    let (outer, loc) = (*b.cursor(), b.module()[terminator].loc);
    *b.cursor() = Cursor { block, loc, ..outer };
    let op = b.module_mut().take_op(terminator);
    append(b, op);
    *b.cursor() = outer;
}

/// Replaces each exit of `region` by what `append` makes of it.
pub fn replace_exits<B: Build>(b: &mut B, region: Region, mut append: impl FnMut(&mut B, Op)) {
    for block in b.module()[region].blocks.clone() {
        if b.module().terminator(block).is_some_and(Op::is_region_exit) {
            reopen(b, block, &mut append);
        }
    }
}

/// The dimension of `nest` whose index `value` is.
pub fn dimension_of(module: &Module, nest: &Loop, value: Value) -> Option<usize> {
    let index = untruncated(module, value);
    nest.dimensions.iter().position(|dimension| dimension.index.0 == index)
}

/// Indices are as wide as the widest loop variable, and are cut down for the others.
pub fn untruncated(module: &Module, value: Value) -> Value {
    match module.defining_op(value) {
        Some(&Op::Cast { op: CastOp::Trunc, value: wide, .. }) => wide,
        _ => value,
    }
}

/// Moves each instruction under `body` that has a home to the start of that region.
pub fn move_to_entries(module: &mut Module, body: Region, homes: &FxHashMap<Inst, Region>) {
    if homes.is_empty() {
        return;
    }
    let inner = constructs(module, body).into_iter().flat_map(|it| module[it.inst].op.regions());
    let mut arrivals: FxHashMap<Region, Vec<Inst>> = FxHashMap::default();
    for region in [body].into_iter().chain(inner).collect::<Vec<_>>() {
        for block in module[region].blocks.clone() {
            for inst in module[block].insts.extract_if(.., |inst| homes.contains_key(inst)) {
                arrivals.entry(homes[&inst]).or_default().push(inst);
            }
        }
    }
    for (region, insts) in arrivals {
        let entry = module.entry(region);
        module[entry].insts.splice(..0, insts);
    }
}
