//! The ways in which passes change regions. A block is emptied and filled again, in linear time.

use omplower_ir::{
    Atomic, AtomicKind, Binding, Block, Build, Builder, Clause, ClauseKind, Clauses, Def,
    Directive, Inst, InstData, Loc, Module, Op, Region, Type, Value, Variable, Walk,
};
use rustc_hash::FxHashMap;

/// Offers each instruction of `region` itself to `replace`, which appends it or something else.
///
/// The builder is where the instruction stood, and may add blocks.
pub(crate) fn rewrite(
    module: &mut Module,
    region: Region,
    mut replace: impl FnMut(&mut Builder, Inst),
) {
    let blocks = module[region].blocks.clone();
    let mut builder = Builder::new(module, region, Loc::default());
    for block in blocks {
        builder.switch_to(block);
        for inst in std::mem::take(&mut builder.module_mut()[block].insts) {
            builder.module_mut().settle_inst(inst);
            builder.cursor().loc = builder.module()[inst].loc;
            replace(&mut builder, inst);
        }
    }
}

/// Moves the blocks of `region` into the builder's, and ends the current block by entering them.
///
/// Where they left `region`, they now do `exit`.
pub(crate) fn absorb(builder: &mut Builder, region: Region, exit: &Op) {
    let blocks: Vec<Block> = builder.module_mut().take_blocks(region);
    builder.jump(blocks[0], &[]);
    for block in blocks {
        builder.switch_to(block);
        let module = builder.module_mut();
        let last = *module[block].insts.last().expect("a block ends in a terminator");
        if module[last].op.is_region_exit() {
            module[last].op = exit.clone();
        }
    }
}

/// Hands each instruction under `body` that has an edit to `apply`, in place of appending it.
///
/// Inner regions come first, so an edit may move or clone a region whose own edits are done.
pub(crate) fn apply_edits<E>(
    module: &mut Module,
    body: Region,
    mut edits: FxHashMap<Inst, E>,
    mut apply: impl FnMut(&mut Builder, Inst, E),
) -> bool {
    if edits.is_empty() {
        return false;
    }
    let inner =
        constructs(module, body).into_iter().rev().flat_map(|(_, inst)| module[inst].op.regions());
    for region in inner.chain([body]).collect::<Vec<_>>() {
        if module.insts(region).any(|inst| edits.contains_key(&inst)) {
            rewrite(module, region, |b, inst| match edits.remove(&inst) {
                Some(edit) => apply(b, inst, edit),
                None => b.append(inst),
            });
        }
    }
    true
}

/// Each construct under `body`, before those inside it, with the region that holds it.
pub(crate) fn constructs(module: &Module, body: Region) -> Vec<(Region, Inst)> {
    fn collect(module: &Module, region: Region, found: &mut Vec<(Region, Inst)>) {
        for inst in module.insts(region).filter(|&inst| module[inst].op.is_construct()) {
            found.push((region, inst));
            module[inst].op.regions().into_iter().for_each(|inner| collect(module, inner, found));
        }
    }
    let mut found = Vec::new();
    collect(module, body, &mut found);
    found
}

/// Appends a copy of the plain instruction `inst`, with its operands and result as `renamed` has them.
pub(crate) fn append_copy(b: &mut Builder, inst: Inst, renamed: &mut FxHashMap<Value, Value>) {
    let InstData { mut op, result, loc } = b.module()[inst].clone();
    op.map_uses(|value| renamed.get(&value).copied().unwrap_or(value));
    let outside = std::mem::replace(&mut b.cursor().loc, loc);
    if let Some((old, new)) = result.zip(b.emit(op)) {
        if let Some(name) = b.module().name(old).map(str::to_owned) {
            b.named(&name, new);
        }
        renamed.insert(old, new);
    }
    b.cursor().loc = outside;
}

/// Appends a construct that makes `copies` and runs `body`, and does nothing else.
pub(crate) fn holder(
    b: &mut Builder,
    origin: Directive,
    copies: impl IntoIterator<Item = Clause>,
    body: Region,
) {
    let clauses = [Clause::Nowait, Clause::Origin(origin)].into_iter().chain(copies);
    b.construct(Directive::Scope, clauses, Some(body));
}

/// Appends a relaxed `omp.atomic` that stores what `update` makes of the old value.
pub(crate) fn atomic_update(
    b: &mut Builder,
    ty: Type,
    address: Value,
    update: impl FnOnce(&mut Builder, Value) -> Value,
) {
    let old = b.module_mut().new_param(ty);
    let body = b.region(Op::Unreachable, |b| {
        let value = Some(update(b, old));
        b.emit(Op::Yield { value });
    });
    let kind = AtomicKind::Update { capture: None, old: Def(old), body };
    let (directive, clauses) = (Directive::Atomic, Clauses::default());
    b.emit(Op::Atomic(Box::new(Atomic { directive, ty, address, clauses, kind })));
}

/// The clause that gives a [`holder`] fresh memory, at the parameter `address`.
pub(crate) fn scratch(b: &mut Builder, ty: Type, count: Option<Value>, address: Value) -> Clause {
    let original = Variable { count, ..Variable::plain(ty, b.module_mut().zero(Type::PTR)) };
    Clause::Private(Binding { original, copy: Def(address), allocate: None })
}

/// Takes its closing barrier from the worksharing construct `inst`, and puts that after whatever
/// `fill` appends.
pub(crate) fn before_barrier(b: &mut Builder, inst: Inst, fill: impl FnOnce(&mut Builder)) {
    let clauses = team_clauses(&mut b.module_mut()[inst].op);
    let waits = !clauses.take_flag(ClauseKind::Nowait);
    clauses.push(Clause::Nowait);
    fill(b);
    if waits {
        b.construct(Directive::Barrier, [], None);
    }
}

/// The clauses of a construct, or of the `for` level of a loop.
pub(crate) fn team_clauses(op: &mut Op) -> &mut Clauses {
    let clauses = match op {
        Op::Construct(construct) => Some(&mut construct.clauses),
        Op::Loop(nest) => nest
            .levels
            .iter_mut()
            .find(|it| it.directive == Directive::For)
            .map(|it| &mut it.clauses),
        _ => None,
    };
    clauses.expect("the operation is a construct of a team")
}

/// Puts the straight-line code that `fill` appends at the start of `region`.
pub(crate) fn prepend(b: &mut Builder, region: Region, fill: impl FnOnce(&mut Builder)) {
    let entry = b.module().entry(region);
    let rest = std::mem::take(&mut b.module_mut()[entry].insts);
    b.inside(region, fill);
    b.module_mut()[entry].insts.extend(rest);
}
