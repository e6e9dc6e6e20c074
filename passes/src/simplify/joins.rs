//! Gives a choice of stack slots a slot of its own, so that none of them escapes.
//!
//! ```text
//!   branch %c, ^join(%a), ^other          memcpy %p, %a
//! ^join(%p: ptr):                    =>   branch %c, ^join, ^other
//!   %data = load ptr, %p                ^join:
//!                                         %data = load ptr, %p
//! ```
//!
//! flang so chooses between the descriptors of an array and of its copy. The slots are of one small
//! type. The parameter is only read from, before anything in its block could write them.

use indexmap::IndexMap;
use omplower_ir::{Block, Build, Builder, BulkOp, Module, Op, Region, Type, Value, Walk};
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::analysis::{Analyses, SMALL_FRAME, Uses, base_of};
use crate::rewrite::remove_params;

/// A block with more ways in is left alone.
const MOST_WAYS: usize = 4;

struct Choice {
    region: Region,
    param: Value,
    ty: Type,
    /// Each block that leads to the join, with the slot that it gives.
    ways: Vec<(Block, Value)>,
}

/// Tells whether any parameter has gone.
pub(super) fn copy_before_joins(module: &mut Module, analyses: &Analyses) -> bool {
    let inner = analyses.constructs(module).iter().flat_map(|&(_, inst)| module[inst].op.regions());
    let choices: Vec<Choice> =
        inner.chain([analyses.body]).flat_map(|region| choices(module, analyses, region)).collect();
    let mut terminators = FxHashSet::default();
    for &Choice { region, param, ty, ref ways } in &choices {
        let loc = module[analyses.function].loc;
        let b = &mut Builder::new(module, region, loc);
        let (own, bytes) = (b.prepend(region, |b| b.alloca(ty)), b.module().layout(ty).size);
        for &(block, slot) in ways {
            let last = b.module_mut()[block].insts.pop().expect("a block ends in a terminator");
            b.switch_to(block);
            b.cursor().loc = b.module()[last].loc;
            b.memcpy(own, slot, bytes as i64);
            b.append(last);
            terminators.insert(last);
        }
        module.replace_value(param, own);
    }
    let params: FxHashSet<Value> = choices.iter().map(|choice| choice.param).collect();
    remove_params(module, &Vec::from_iter(terminators), &|param| params.contains(&param));
    module.settle_region(analyses.body);
    !choices.is_empty()
}

fn choices(module: &Module, analyses: &Analyses, region: Region) -> Vec<Choice> {
    let mut given: IndexMap<(Block, Value), Vec<(Block, Value)>, FxBuildHasher> =
        IndexMap::default();
    for &block in &module[region].blocks {
        for edge in module.terminator(block).into_iter().flat_map(Op::edges) {
            let pairs = module[edge.block].params.iter().zip(&edge.args);
            for (&param, &arg) in pairs.filter(|(param, _)| module.ty(**param) == Type::PTR) {
                given.entry((edge.block, param)).or_default().push((block, arg));
            }
        }
    }
    let choice = |((join, param), ways): ((Block, Value), Vec<(Block, Value)>)| {
        let ty = slot_type(module, ways[0].1)?;
        let fits = ways.len() <= MOST_WAYS
            && ways.iter().all(|way| slot_type(module, way.1) == Some(ty) && way.0 != join)
            && ways.windows(2).all(|pair| pair[0].0 != pair[1].0)
            && is_only_read(module, analyses.uses(module), join, param, &ways);
        fits.then_some(Choice { region, param, ty, ways })
    };
    let mut added = 0;
    let has_room = |choice: &Choice| {
        added += module.layout(choice.ty).size;
        added <= SMALL_FRAME
    };
    given.into_iter().filter_map(choice).take_while(has_room).collect()
}

fn slot_type(module: &Module, value: Value) -> Option<Type> {
    let &Op::Alloca { ty, count: None, align } = module.defining_op(value)? else { return None };
    let layout = module.layout(ty);
    let is_aligned_as_usual = align.is_none_or(|align| u64::from(align) <= layout.align);
    (!ty.is_scalar() && layout.size <= SMALL_FRAME && is_aligned_as_usual).then_some(ty)
}

fn is_only_read(
    module: &Module,
    uses: &Uses,
    join: Block,
    param: Value,
    ways: &[(Block, Value)],
) -> bool {
    let is_another_slot =
        |address| slot_type(module, address).is_some() && ways.iter().all(|way| way.1 != address);
    let mut unseen = uses.of(param);
    for &inst in &module[join].insts {
        let address = match module[inst].op {
            Op::Gep { base, .. } => base,
            Op::Load { address, access, .. } if access.is_plain() => address,
            Op::Bulk { op: BulkOp::Memcpy, to, source, access, .. }
                if access.is_plain() && is_another_slot(to) =>
            {
                source
            }
            Op::Store { address, access, .. } if access.is_plain() && is_another_slot(address) => {
                continue;
            }
            ref op if op.is_pure() => continue,
            _ => break,
        };
        if base_of(module, address) == param {
            let derived = module[inst].result.filter(|_| matches!(module[inst].op, Op::Gep { .. }));
            unseen = unseen - 1 + derived.map_or(0, |it| uses.of(it));
        }
    }
    unseen == 0
}
