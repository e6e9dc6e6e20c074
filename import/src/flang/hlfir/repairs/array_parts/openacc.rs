//! OpenACC's clauses keep their subscripts, and `flang/acc` touches only that part of a copy.

use super::{Section, accesses, refusal};
use crate::error::Result;
use crate::flang::hlfir::clauses::BOUNDS;
use crate::flang::hlfir::repairs::program::Program;
use crate::flang::hlfir::tree::{Op, Tree};
use crate::flang::hlfir::variables::DECLARE;

pub fn route(p: &mut Program<'_, '_>, construct: Op) -> Result<()> {
    let tree = &p.tree;
    let Some(&entry) = tree[construct].regions.first().and_then(|it| it.first()) else {
        return Ok(());
    };
    let declarations = tree[entry].ops.iter().filter(|&&it| tree[it].name == DECLARE);
    let mut parts: Vec<_> = declarations.filter_map(|&it| Some((it, clause(tree, it)?))).collect();
    parts.retain(|&(_, clause)| !tree.group(clause, BOUNDS).is_empty());
    while let Some(&(first, _)) = parts.first() {
        let name = |it: Op| p.tree[it].text("uniq_name");
        let namesakes: Vec<_> = parts.extract_if(.., |it| name(it.0) == name(first)).collect();
        route_array(p, construct, &namesakes)?;
    }
    Ok(())
}

/// The reduction of a part that makes `copy`.
fn clause(tree: &Tree<'_>, copy: Op) -> Option<Op> {
    let mut op = tree.definer(tree[copy].operands[0])?;
    loop {
        let operand = match tree[op].name {
            "acc.reduction" => return Some(op),
            "fir.box_addr" | "fir.convert" => 0,
            // The choice between the copy and an absent argument.
            "arith.select" => 1,
            _ => return None,
        };
        op = tree.definer(tree[op].operands[operand])?;
    }
}

/// `parts` are the copies of one array, each with its clause.
fn route_array(p: &mut Program<'_, '_>, construct: Op, parts: &[(Op, Op)]) -> Result<()> {
    let copies: Vec<Op> = parts.iter().map(|it| it.0).collect();
    let Some(original) = p.tree.original(construct, copies[0]) else { return Ok(()) };
    let mut routed = Vec::new();
    for op in accesses::users(&p.tree, construct, &copies) {
        if accesses::has_subscripts(&p.tree, op) {
            routed.push(op);
        } else if parts.len() > 1 && p.tree[op].name != "fir.box_dims" {
            // The reductions of a loop inside name their parts again.
            let own = same_part(&p.tree, op, parts);
            let own = own.ok_or_else(|| refusal(p, op, p.tree.source_name(original)))?;
            let renamed = copies.iter().flat_map(|&it| p.tree.renaming(it, own)).collect();
            p.tree.rename(&[op], &renamed);
        }
    }
    let sections: Vec<_> = parts.iter().map(|it| section(&mut p.tree, it.1)).collect();
    if let Some(access) = accesses::spanning(&p.tree, &routed, &sections) {
        return Err(refusal(p, access, p.tree.source_name(original)));
    }
    let parts: Vec<_> = copies.into_iter().zip(&sections).collect();
    let original = p.tree[original].results[0];
    accesses::route(&mut p.tree, construct, &routed, original, &parts);
    Ok(())
}

/// The copy that is spelt like the inner reduction that `op` is, or describes a part for.
fn same_part(tree: &Tree<'_>, op: Op, parts: &[(Op, Op)]) -> Option<Op> {
    let later = tree[tree[op].parent?].ops.iter().skip_while(|&&it| it != op);
    let inner = *later.take(2).find(|&&it| tree[it].name == "acc.reduction")?;
    parts.iter().find(|it| tree[it.1].text("name") == tree[inner].text("name")).map(|it| it.0)
}

/// `acc.bounds` count from 0, and give the subscript of that.
fn section(tree: &mut Tree<'_>, clause: Op) -> Section {
    let dimensions = tree.group(clause, BOUNDS);
    let limits = |bounds| {
        let Some(bounds) = tree.definer(bounds) else { return [None; 2] };
        let groups = tree.groups(bounds);
        let mut b = tree.before(clause);
        [0, 1].map(|limit| {
            let [position, origin] =
                [groups[limit].first()?, groups[4].first()?].map(|&it| b.convert(it, "index"));
            Some(b.index("arith.addi", position, origin))
        })
    };
    dimensions.into_iter().map(limits).collect()
}
