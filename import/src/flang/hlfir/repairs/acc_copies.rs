//! Puts OpenACC's private and reduction copies in the forms that `flang/acc` converts, and makes
//! each region use its own.
//!
//! ```text
//! %own = acc.private %a bounds(..) recipe(@long)        %own = acc.private (fir.embox %a) bounds(..) recipe(@short)
//! acc.loop private(%own) { USE %a }                =>   acc.loop private(%own) { %b = declare (fir.box_addr %own); USE %b }
//! ```
//!
//! A copy is either of a whole variable of fixed size, or of what a descriptor describes. Its
//! recipe says no more than the type and the operator, since flang cannot lower many of its own.
//! An absent argument stays absent.

use rustc_hash::FxHashMap;

use super::program::Program;
use super::shared_data::drop_unused_scopes;
use crate::error::Result;
use crate::flang::hlfir::clauses::{ACC_COPIES, BOUNDS};
use crate::flang::hlfir::tree::{Def, Op, Renaming, Tree, Value};
use crate::flang::hlfir::variables::{DECLARE, LENGTHS, SHAPE};
use crate::flang::types::{Layers, pointee};

const RECIPES: &[&str] = &["acc.private.recipe", "acc.firstprivate.recipe", "acc.reduction.recipe"];

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    let mut recipes = FxHashMap::default();
    for construct in p.all(&["acc.parallel", "acc.serial", "acc.kernels", "acc.loop"]) {
        let operands = p.tree[construct].operands.iter().filter_map(|&it| p.tree.definer(it));
        let clauses: Vec<Op> =
            operands.filter(|&it| ACC_COPIES.contains(&p.tree[it].name)).collect();
        for clause in clauses {
            rebind(&mut p.tree, construct, clause);
            let text = recipe(p, clause);
            let name = *recipes.entry(text).or_insert_with_key(|text: &String| {
                let name = format!("@{}", p.fresh_name("recipe"));
                p.tree.define(&text.replace("@NAME", &name));
                p.tree.keep(name)
            });
            p.tree[clause].set("recipe", name);
        }
    }
    if !recipes.is_empty() {
        p.all(RECIPES).into_iter().for_each(|recipe| p.tree.detach(recipe));
        drop_unused_scopes(p);
    }
    Ok(())
}

fn rebind(tree: &mut Tree<'_>, construct: Op, clause: Op) {
    let (named, copy) = (tree[clause].operands[0], tree[clause].results[0]);
    let Some(variable) = tree.declaration(named) else {
        return tree.rename(&tree.inside(construct), &Renaming::from_iter([(named, copy)]));
    };
    undeclare(tree, construct, copy, variable);

    let (address, is_optional) = (tree[variable].results[1], tree.is(variable, "optional"));
    let (address_type, layers) = (tree.ty(address), Layers::of(tree.ty(named)));
    let is_partial = !tree.group(clause, BOUNDS).is_empty();
    let has_address = !Layers::of(address_type).is_described && !layers.extents.is_empty();
    let mut b = tree.before(clause);
    let is_present = is_optional.then(|| b.is_present(variable));
    let mut source = named;
    if has_address && (layers.is_described || is_partial || is_optional) {
        let (shape, lengths) = (b.tree.group(variable, SHAPE), b.tree.group(variable, LENGTHS));
        let lengths = if layers.element.ends_with(",?>") { &lengths[..] } else { &[] };
        source =
            b.describe(address, &shape, lengths, &format!("!fir.box<{}>", pointee(address_type)));
    } else if let Some(is_present) = is_present {
        source = b.or_spare(is_present, named);
    }
    let ty = tree.ty(source);
    tree[clause].operands[0] = source;
    tree[clause].set("varType", if ty.starts_with("!fir.box<") { ty } else { pointee(ty) });
    tree.redefine(copy, ty, Def::Result(clause));

    let users = tree.inside(construct);
    let mut b = tree.at_start(tree.entry(construct));
    let mut own = if has_address && ty.starts_with("!fir.box<") { b.data(copy) } else { copy };
    own = b.convert(own, address_type);
    if let Some(is_present) = is_present {
        own = b.or_absent(is_present, own);
    }
    let declaration = b.redeclare(variable, own);
    tree.rename(&users, &tree.renaming(variable, declaration));
}

/// Takes away flang's own declaration of `copy`, so that the region uses `variable` throughout.
fn undeclare(tree: &mut Tree<'_>, construct: Op, copy: Value, variable: Op) {
    let mut views = vec![copy];
    for op in tree[tree.entry(construct)].ops.clone() {
        if tree[op].operands.first().is_some_and(|it| views.contains(it)) {
            match tree[op].name {
                DECLARE => tree.rename(&tree.inside(construct), &tree.renaming(op, variable)),
                "fir.box_addr" | "fir.convert" => views.push(tree[op].results[0]),
                _ => continue,
            }
            tree.detach(op);
        }
    }
}

/// The text of a recipe for `clause`, which is called `@NAME`.
fn recipe(p: &Program<'_, '_>, clause: Op) -> String {
    let tree = &p.tree;
    let (kind, ty) = (tree[clause].name, tree.ty(tree[clause].operands[0]));
    let content = pointee(ty);
    let init = if Layers::of(ty).is_described || content == ty {
        format!("acc.yield %original : {ty}")
    } else {
        format!("%own = fir.alloca {content}\nacc.yield %own : !fir.ref<{content}>")
    };
    let init = format!("init {{\n^bb0(%original: {ty}):\n{init}\n}}");
    let pair = format!("^bb0(%first: {ty}, %second: {ty}):");
    match (kind, p.symbol(tree[clause].text("recipe"))) {
        ("acc.reduction", Some(old)) => {
            let operator = tree[old].get("reductionOperator").map_or("", |it| it.word());
            let mut flags = tree.inside(old).into_iter().flat_map(|it| tree[it].list("fastmath"));
            let is_finite = flags.any(|flag| matches!(flag, "fast" | "ninf"));
            let attributes = if is_finite { "attributes {fir.finite}" } else { "" };
            format!(
                "{kind}.recipe @NAME : {ty} {attributes} reduction_operator <{operator}> {init}
                combiner {{\n{pair}\nacc.yield %first : {ty}\n}}"
            )
        }
        ("acc.firstprivate", _) => {
            format!("{kind}.recipe @NAME : {ty} {init} copy {{\n{pair}\nacc.terminator\n}}")
        }
        _ => format!("{kind}.recipe @NAME : {ty} {init}"),
    }
}
