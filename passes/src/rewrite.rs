//! The ways in which passes change regions. A block is emptied and filled again, in linear time.

use omplower_ir::{
    Atomic, AtomicKind, Binding, Block, Build, Builder, Clause, Clauses, Def, Directive, Inst,
    InstData, IntPredicate, Loc, Module, Op, Reduction, Region, Type, Value, Variable, Walk,
};
use omplower_runtime_abi::device;
use rustc_hash::FxHashMap;

use crate::analysis::{constructs, has_small_frame};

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
        let insts = &mut builder.module_mut()[block].insts;
        for inst in std::mem::replace(insts, Vec::with_capacity(insts.len())) {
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

/// Appends a copy of the plain instruction `inst`, with its operands and result as `renamed` has them.
pub(crate) fn append_copy(b: &mut Builder, inst: Inst, renamed: &mut FxHashMap<Value, Value>) {
    let InstData { mut op, result, loc } = b.module()[inst].clone();
    op.map_uses(|value| renamed.get(&value).copied().unwrap_or(value));
    let outside = std::mem::replace(&mut b.cursor().loc, loc);
    if let Some((old, new)) = result.zip(b.emit(op)) {
        if let Some(name) = b.module().name(old).map(str::to_owned) {
            b.named(&name, new);
        }
        b.module_mut().share_descriptions(old, new);
        renamed.insert(old, new);
    }
    b.cursor().loc = outside;
}

/// An empty block like `old`, whose parameters stand for those of that in `renamed`.
pub(crate) fn twin(
    module: &mut Module,
    old: Block,
    renamed: &mut FxHashMap<Value, Value>,
) -> Block {
    let params = module[old].params.clone();
    let new = module.new_block(&params.iter().map(|&param| module.ty(param)).collect::<Vec<_>>());
    module[new].name = module[old].name.clone();
    renamed.extend(params.into_iter().zip(module[new].params.iter().copied()));
    new
}

/// Appends an `omp.block`, which makes the copies that `clauses` ask for and runs `body`.
pub(crate) fn block(b: &mut Builder, clauses: impl IntoIterator<Item = Clause>, body: Region) {
    b.construct(Directive::Block, clauses, Some(body));
}

/// Like [`block`], for a `body` that would have been outlined. If its frame may be large it still
/// is, as that would otherwise add to those around it.
pub(crate) fn former_function(b: &mut Builder, mut clauses: Clauses, body: Region) {
    if !has_small_frame(b.module(), body) {
        clauses.push(Clause::OwnFrame);
    }
    block(b, clauses, body);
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

/// The clause that gives a [`block`] fresh memory, at the parameter `address`.
pub(crate) fn scratch(
    b: &mut impl Build,
    ty: Type,
    count: Option<Value>,
    address: Value,
) -> Clause {
    let original = Variable { count, ..Variable::plain(ty, b.module_mut().zero(Type::PTR)) };
    Clause::Private(Binding { original, copy: Def(address), allocate: None })
}

/// Takes any closing barrier from the construct `inst`, and puts it after what `fill` appends.
pub(crate) fn before_barrier(b: &mut Builder, inst: Inst, fill: impl FnOnce(&mut Builder)) {
    let op = &mut b.module_mut()[inst].op;
    let waits = op.ends_in_barrier();
    if waits {
        team_clauses(op).push(Clause::Nowait);
    }
    fill(b);
    if waits {
        b.construct(Directive::Barrier, [], None);
    }
}

/// The clauses of a construct, or of the `for` level of a loop.
pub(crate) fn team_clauses(op: &mut Op) -> &mut Clauses {
    let is_loop = matches!(op, Op::Loop(_));
    let found = op.directives_mut().find(|(directive, _)| !is_loop || *directive == Directive::For);
    found.expect("the operation is a construct of a team").1
}

/// Drops the instructions under `body` for which `is_doomed` holds.
pub(crate) fn remove_insts(
    module: &mut Module,
    body: Region,
    is_doomed: &impl Fn(&Module, Inst) -> bool,
) {
    for block in module[body].blocks.clone() {
        let mut insts = std::mem::take(&mut module[block].insts);
        insts.retain(|&inst| !is_doomed(module, inst));
        for &inst in &insts {
            if module[inst].op.is_construct() {
                for inner in module[inst].op.regions() {
                    remove_insts(module, inner, is_doomed);
                }
            }
        }
        module[block].insts = insts;
    }
}

/// Drops the parameters for which `is_doomed` holds, of the blocks that any of `insts` lead to.
pub(crate) fn remove_params(
    module: &mut Module,
    insts: &[Inst],
    is_doomed: &impl Fn(Value) -> bool,
) {
    let mut targets = Vec::new();
    for &inst in insts {
        if module[inst].op.edges().all(|edge| edge.args.is_empty()) {
            continue;
        }
        let mut op = module.take_op(inst);
        for edge in op.edges_mut() {
            let mut params = module[edge.block].params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| !is_doomed(param)));
            targets.push(edge.block);
        }
        module[inst].op = op;
    }
    targets.sort_unstable();
    targets.dedup();
    for block in targets {
        module[block].params.retain(|param| !is_doomed(*param));
    }
}

/// Appends the value of a linear variable, so many `iterations` after it was `start`.
pub(crate) fn linear_value(
    b: &mut impl Build,
    start: Value,
    step: Option<Value>,
    iterations: Value,
) -> Value {
    let is_pointer = b.ty(start) == Type::PTR;
    let ty = if is_pointer { Type::I64 } else { b.ty(start) };
    let mut advance = b.resize(iterations, ty);
    if let Some(step) = step {
        let step = b.resize(step, ty);
        advance = b.mul(advance, step);
    }
    if is_pointer { b.gep(Type::I8, start, advance) } else { b.add(start, advance) }
}

/// The body of every function, and every step of a recipe.
pub(crate) fn all_bodies(module: &Module) -> Vec<Region> {
    module.symbols().iter().flat_map(|&symbol| module[symbol].definition.regions()).collect()
}

/// Appends a test of whether the device with that `number` is the host.
pub(crate) fn is_host(b: &mut impl Build, number: Value) -> Value {
    let number = b.resize(number, Type::I64);
    let [initial, host] =
        [device::INITIAL, device::HOST].map(|it| b.icmp(IntPredicate::Eq, number, it));
    b.or(initial, host)
}

/// Has `reduction` go into a new copy, and gives the reduction of that copy into the original.
pub(crate) fn split_off(module: &mut Module, reduction: &mut Reduction) -> Reduction {
    let (original, copy) = (reduction.binding.original, Def(module.new_param(Type::PTR)));
    reduction.binding.original.address = copy.0;
    Reduction { binding: Binding { original, copy, allocate: None }, ..*reduction }
}

/// The member of a struct, or the lane of a vector, with that `index`.
pub(crate) fn member(b: &mut impl Build, whole: Value, index: u32) -> Value {
    if b.module().lane_type(b.ty(whole)) == b.ty(whole) {
        return b.extract(whole, index);
    }
    let lane = b.int(Type::I64, index.into());
    b.value(Op::ExtractLane { vector: whole, lane })
}

/// `whole`, with `value` as that [`member`].
pub(crate) fn with_member(b: &mut impl Build, whole: Value, index: u32, value: Value) -> Value {
    if b.module().lane_type(b.ty(whole)) == b.ty(whole) {
        return b.value(Op::Insert { aggregate: whole, value, path: [index].into() });
    }
    let lane = b.int(Type::I64, index.into());
    b.value(Op::InsertLane { vector: whole, value, lane })
}
