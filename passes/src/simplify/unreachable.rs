//! Drops the blocks that nothing leads to, and puts each other one after those that dominate it.

use omplower_ir::{Module, Walk};

use crate::analysis::{Analyses, Changed};
use crate::findings::Findings;

pub(crate) fn run(module: &mut Module, analyses: &Analyses, _: &mut Findings) -> Changed {
    let (mut regions, mut changed) = (vec![analyses.body], Changed::Nothing);
    while let Some(region) = regions.pop() {
        if module[region].blocks.len() > 1 {
            let cfg = analyses.cfg(module, region);
            if module[region].blocks != cfg.blocks() {
                module[region].blocks = cfg.blocks().to_vec();
                // The graph never held the others.
                changed = Changed::Placement;
            }
        }
        let ops = module.insts(region).map(|inst| &module[inst].op);
        regions.extend(ops.filter(|op| op.is_construct()).flat_map(Walk::regions));
    }
    changed
}
