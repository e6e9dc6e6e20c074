//! Finalises a `private` copy at the end of its region, as OpenMP does.
//!
//! ```text
//! omp.private @own : !fir.type<t> init { .. }   =>   omp.private @own : !fir.type<t> init { .. } dealloc { DESTROY }
//! ```
//!
//! flang does so only if the variable is allocatable or has allocatable components.

use super::copies::{ANY_DESCRIPTOR, DESTROY, destroy};
use super::program::Program;
use crate::error::Result;
use crate::flang::hlfir::tree::Op;
use crate::flang::types::Layers;

/// Among the regions of an `omp.private`.
const DEALLOC: usize = 2;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    for privatizer in p.all(&["omp.private"]) {
        if !is_left_unfinalised(p, privatizer) {
            continue;
        }
        p.declare(DESTROY, ANY_DESCRIPTOR);
        let (ty, tree) = (p.tree[privatizer].text("type"), &mut p.tree);
        if tree[privatizer].regions[DEALLOC].is_empty() {
            tree[privatizer].regions.pop();
            let block = tree.add_region(privatizer, &[tree.keep(format!("!fir.ref<{ty}>"))]);
            tree.at_start(block).op("omp.yield", &[], &[], &[]);
        }
        let block = tree[privatizer].regions[DEALLOC][0];
        let (own, mut b) = (tree[block].arguments[0], tree.at_start(block));
        let descriptor = if Layers::of(ty).is_described {
            b.load(own)
        } else {
            b.describe(own, &[], &[], &format!("!fir.box<{ty}>"))
        };
        destroy(&mut b, descriptor);
    }
    Ok(())
}

fn is_left_unfinalised(p: &Program<'_, '_>, privatizer: Op) -> bool {
    let (tree, layers) = (&p.tree, Layers::of(p.tree[privatizer].text("type")));
    let name = layers
        .element
        .strip_prefix("!fir.type<")
        .and_then(|it| it.split(['{', '(', '>', ',']).next());
    let description = name.and_then(|it| p.symbol(&format!("@{it}")));
    let calls = tree.find(privatizer, &["fir.call"]);
    description.is_some_and(|it| tree[it].get("no_final").is_none())
        && !tree[privatizer].text("data_sharing_type").contains("firstprivate")
        && !(layers.is_pointer || layers.is_allocatable)
        && (layers.is_described || layers.extents.is_empty())
        && !calls.iter().any(|&it| tree[it].text("callee").contains(DESTROY))
}
