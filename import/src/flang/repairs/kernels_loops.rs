//! Takes over what flang has made of the `workshare` that `array-assignments` puts in `kernels`.
//!
//! ```text
//! acc.kernels { omp.single { CODE }; omp.for %i { BODY }; omp.barrier }
//!   =>   acc.kernels { CODE; acc.loop %i auto { BODY } }
//! ```

use omplower_ir::{Build, Clause, ClauseKind, Directive, Op};

use super::function::Function;
use crate::edit::{Editor, Site, constructs, replace_exits};
use crate::error::Result;

pub fn run(f: &mut Function<'_, '_>) -> Result<()> {
    let regions = f.having(Directive::AccKernels);
    for kernels in &regions {
        let Op::Construct(construct) = &f.b.module[kernels.inst].op else { continue };
        let sites = construct.body.map_or_else(Vec::new, |body| constructs(f.b.module, body));
        // From the end, since the rest of a block moves when a `single` is opened.
        for site in sites.into_iter().rev() {
            take_over(&mut f.b, site);
        }
    }
    if !regions.is_empty() {
        f.constructs = constructs(f.b.module, f.body);
    }
    Ok(())
}

fn take_over(b: &mut Editor<'_>, site: Site) {
    match &mut b.module[site.inst].op {
        Op::Loop(nest) if nest.levels[0].directive == Directive::For => {
            let level = &mut nest.levels[0];
            level.directive = Directive::AccLoop;
            level.clauses.take_flag(ClauseKind::Nowait);
            level.clauses.push(Clause::Auto);
        }
        Op::Construct(construct) if construct.directive == Directive::Barrier => {
            b.module[site.block].insts.retain(|&inst| inst != site.inst);
        }
        Op::Construct(construct) if construct.directive == Directive::Single => {
            let Some(body) = construct.body else { return };
            let (first, rest) = (b.module.entry(body), b.module.new_block(&[]));
            replace_exits(b, body, |b, _| b.jump(rest, &[]));
            for block in b.module.take_blocks(body).into_iter().chain([rest]) {
                b.module.place_block(site.region, block);
            }
            let insts = &mut b.module[site.block].insts;
            let position = insts.iter().take_while(|&&inst| inst != site.inst).count();
            b.module[rest].insts = insts.split_off(position + 1);
            b.module[site.inst].op = Op::Jump { to: first.into(), hints: None };
        }
        _ => {}
    }
}
