//! Changes regions by emptying each block and filling it again, which takes linear time.

use omplower_ir::{Block, Build, Builder, Inst, Loc, Module, Op, Region};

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
