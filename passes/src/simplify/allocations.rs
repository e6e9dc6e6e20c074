//! Puts small blocks of the heap on the stack, where they can be split into values.
//!
//! ```text
//! %t = call @malloc(24)   =>   %t = alloca [3 x i64] align 16
//! ..                           ..
//! call @free(%t)
//! ```
//!
//! flang allocates a temporary for most assignments to a private array. The size is a constant, and
//! the address is only accessed, compared and freed. The function is not recursive.

use omplower_ir::{Build, Inst, Module, Op, Region, Type, Value, Walk};
use rustc_hash::FxHashMap;

use crate::analysis::{Analyses, Changed, SMALL_FRAME, base_of, calls_allocator};
use crate::findings::Findings;
use crate::inline::forget_content;
use crate::rewrite::apply_edits;

/// What `malloc` gives.
const ALIGNMENT: u32 = 16;

#[derive(Clone, Copy)]
enum Edit {
    Allocate { bytes: u64 },
    Drop,
}

pub(crate) fn run(module: &mut Module, analyses: &Analyses, _: &mut Findings) -> Changed {
    if module.find_symbol("malloc").is_none() || analyses.calls.is_recursive(analyses.function) {
        return Changed::Nothing;
    }
    let insts = module.nested_insts(analyses.body);
    let mut blocks: FxHashMap<Value, Vec<(Inst, Edit)>> = FxHashMap::default();
    for &inst in insts.iter().filter(|&&inst| calls_allocator(module, inst, "malloc")) {
        if let (Op::Call(call), Some(address)) = (&module[inst].op, module[inst].result)
            && let Some(Ok(bytes @ ..=SMALL_FRAME)) = module.as_int(call.args[0]).map(u64::try_from)
        {
            blocks.insert(address, vec![(inst, Edit::Allocate { bytes })]);
        }
    }
    if blocks.is_empty() {
        return Changed::Nothing;
    }
    let homes = homes(module, analyses);
    insts.iter().for_each(|&inst| note_uses(module, inst, &homes, &mut blocks));

    let (mut room, mut edits) = (SMALL_FRAME, FxHashMap::default());
    for own in insts.iter().filter_map(|&inst| blocks.get(&module[inst].result?)) {
        if let [(_, Edit::Allocate { bytes }), _freed, ..] = own[..]
            && let Some(left) = room.checked_sub(bytes)
        {
            room = left;
            edits.extend(own.iter().copied());
        }
    }
    let changed = apply_edits(module, analyses.body, edits, |b, inst, edit| {
        if let (Edit::Allocate { bytes }, Some(address)) = (edit, b.module()[inst].result) {
            let ty = b.module_mut().array_type(Type::I64, bytes.div_ceil(8));
            let slot = b.value(Op::Alloca { ty, count: None, align: Some(ALIGNMENT) });
            forget_content(b, slot);
            b.module_mut().replace_value(address, slot);
        }
    });
    Changed::Everything.only_if(changed)
}

/// The region that each instruction stands in.
fn homes(module: &Module, analyses: &Analyses) -> FxHashMap<Inst, Region> {
    let inner = analyses.constructs(module).iter().flat_map(|&(_, inst)| module[inst].op.regions());
    inner
        .chain([analyses.body])
        .flat_map(|region| module.insts(region).map(move |inst| (inst, region)))
        .collect()
}

/// Records that `inst` frees a block, and forgets any block that it lets out of sight. A use in
/// another region could be a task's, which may outlive the frame.
fn note_uses(
    module: &Module,
    inst: Inst,
    homes: &FxHashMap<Inst, Region>,
    blocks: &mut FxHashMap<Value, Vec<(Inst, Edit)>>,
) {
    let op = &module[inst].op;
    op.each_use(|value| {
        let base = base_of(module, value);
        let Some(own) = blocks.get_mut(&base) else { return };
        let is_in_sight = match *op {
            Op::Gep { .. } => module[inst].result.is_some_and(|it| base_of(module, it) == base),
            Op::Store { value: stored, .. } => stored != value,
            Op::Load { .. } | Op::Bulk { .. } | Op::Icmp { .. } => true,
            _ if value == base && calls_allocator(module, inst, "free") => {
                own.push((inst, Edit::Drop));
                true
            }
            _ => false,
        };
        if !is_in_sight || homes.get(&inst) != homes.get(&own[0].0) {
            blocks.remove(&base);
        }
    });
}
