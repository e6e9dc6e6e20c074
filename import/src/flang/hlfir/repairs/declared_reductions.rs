//! Applies a declared reduction to each element of an array, and to allocatables and pointers.
//!
//! ```text
//! omp.declare_reduction @peak : i32              omp.declare_reduction @peak.array : ref<box<array<?xi32>>>
//! reduction(@peak %array)                  =>    reduction(@peak.array %array)
//! ```
//!
//! flang applies the steps for a scalar to the descriptor. It also keeps only the first declaration
//! of a name in a file, so a use that needs a later one is refused.

use std::fmt::Write;

use omplower_ir::Location;
use rustc_hash::FxHashMap;

use super::program::Program;
use crate::error::{Error, Result};
use crate::flang::hlfir::build::data_type;
use crate::flang::hlfir::source::split;
use crate::flang::hlfir::tree::{Op, Renaming};
use crate::flang::types::{Layers, pointee};
use crate::mlir::omp::Group;

const CLAUSES: [(Group, &str); 3] = [
    (Group::Reduction, "reduction_syms"),
    (Group::InReduction, "in_reduction_syms"),
    (Group::TaskReduction, "task_reduction_syms"),
];

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    let mut made = FxHashMap::default();
    for (op, (group, key)) in p.everything().into_iter().flat_map(|op| CLAUSES.map(|it| (op, it))) {
        let mut symbols = p.tree[op].list(key);
        if symbols.is_empty() {
            continue;
        }
        for (symbol, variable) in symbols.iter_mut().zip(p.tree.clause(op, group)) {
            let ty = p.tree.ty(variable);
            let Some(declared) = p.symbol(symbol) else { continue };
            let (element, layers) = (p.tree[declared].text("type"), Layers::of(ty));
            if element.starts_with("!fir.ref<") {
                continue;
            }
            if element != layers.element || is_superseded(p, op, declared) {
                let name = p.tree[declared].string("sym_name");
                let message =
                    format!("flang keeps only the first declaration of the reduction `{name}`");
                let hint = "give each `declare reduction` a name of its own";
                return Err(match last_declaration(p, op, name) {
                    Some(location) => Error::at(location, message).hint(hint),
                    None => p.refuse(op, message, hint),
                });
            }
            if layers.is_described {
                let define = || define_for_descriptor(p, declared, pointee(ty));
                *symbol = *made.entry((declared, ty)).or_insert_with(define);
            }
        }
        if symbols != p.tree[op].list(key) {
            p.tree.set_list(op, key, &symbols);
        }
    }
    Ok(())
}

/// Where the reduction called `name` is last declared before `op`.
fn last_declaration(p: &mut Program<'_, '_>, op: Op, name: &str) -> Option<Location> {
    let (place, start) = (p.location(op)?, format!("!$ompdeclarereduction({name}:"));
    let mut statements = p.whole_file(op).iter();
    let found = statements.rfind(|it| it.last_line < place.line && it.text.starts_with(&start))?;
    Some(Location { line: found.first_line, ..place })
}

/// Whether the procedure of `op` declares the reduction again before it, in other words.
fn is_superseded(p: &mut Program<'_, '_>, op: Op, declared: Op) -> bool {
    let is_users = p
        .tree
        .find(declared, &["hlfir.declare"])
        .iter()
        .any(|&it| p.tree[it].string("uniq_name") == "omp_out");
    let function = p.tree.ancestors(op).find(|&it| p.tree[it].name == "func.func");
    let lines = function.and_then(|it| p.location(it)).zip(p.location(op));
    let (true, Some((start, end))) = (is_users, lines) else { return false };
    let name = p.tree[declared].string("sym_name");
    let mut namesakes = p.whole_file(op).iter().filter_map(|statement| {
        let &declaration = statement.arguments("!$ompdeclarereduction").first()?;
        let [declares, types, ..] = split(declaration, ':')[..] else { return None };
        (declares == name).then_some((types, statement))
    });
    let Some((first_types, first)) = namesakes.next() else { return false };
    namesakes.any(|(types, it)| {
        types == first_types
            && it.text != first.text
            && (start.line..end.line).contains(&it.last_line)
    })
}

/// Defines the reduction of what a descriptor of type `ty` describes, and gives its symbol.
fn define_for_descriptor<'a>(p: &mut Program<'_, 'a>, declared: Op, ty: &str) -> &'a str {
    let (init, combine) = (step_by_reference(p, declared, 1), step_by_reference(p, declared, 2));
    let (layers, name) = (Layers::of(ty), p.fresh_name("reduction"));
    let (rank, element, data) = (layers.extents.len(), layers.element, data_type(ty));
    let (slot, place) = (format!("!fir.ref<{ty}>"), format!("!fir.ref<{element}>"));
    let list = |item: &dyn Fn(usize) -> String| (0..rank).map(item).collect::<Vec<_>>().join(", ");

    // Each step loads the descriptor `%b`, and does nothing more unless that has data.
    let mut if_allocated = format!(
        "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index
        %address = fir.box_addr %b : ({ty}) -> {data}
        %number = fir.convert %address : ({data}) -> index
        %is_allocated = arith.cmpi ne, %number, %c0 : index\nfir.if %is_allocated {{\n"
    );
    let mut loops = String::new();
    for it in (0..rank).rev() {
        _ = writeln!(
            if_allocated,
            "%n{it} = arith.constant {it} : index
            %d{it}:3 = fir.box_dims %b, %n{it} : ({ty}, index) -> (index, index, index)"
        );
        _ = writeln!(loops, "fir.do_loop %i{it} = %c1 to %d{it}#1 step %c1 {{");
    }
    let each_pair = |function: &str| {
        let [a, b] = ["a", "b"].map(|array| match rank {
            0 => format!(
                "%{array}.data = fir.box_addr %{array} : ({ty}) -> {data}
                %{array}.element = fir.convert %{array}.data : ({data}) -> {place}"
            ),
            _ => format!(
                "%{array}.element = fir.array_coor %{array} {} : ({ty}, {}) -> {place}",
                list(&|it| format!("%i{it}")),
                list(&|_| "index".to_owned())
            ),
        });
        let ends = "}\n".repeat(rank);
        format!(
            "{loops}{a}\n{b}\nfir.call @{function}(%a.element, %b.element) : ({place}, {place}) -> ()\n{ends}"
        )
    };
    let allocation = match rank {
        0 => format!(
            "%new = fir.allocmem {element}
            %data = fir.convert %new : (!fir.heap<{element}>) -> {data}
            %a = fir.embox %data : ({data}) -> {ty}"
        ),
        _ => {
            let array = format!("!fir.array<{}{element}>", "?x".repeat(rank));
            format!(
                "%new = fir.allocmem {array}, {}
                %data = fir.convert %new : (!fir.heap<{array}>) -> {data}
                %shape = fir.shape_shift {} : ({}) -> !fir.shapeshift<{rank}>
                %a = fir.embox %data(%shape) : ({data}, !fir.shapeshift<{rank}>) -> {ty}",
                list(&|it| format!("%d{it}#1")),
                list(&|it| format!("%d{it}#0, %d{it}#1")),
                list(&|_| "index, index".to_owned())
            )
        }
    };
    let (initialise, fold) = (each_pair(&init), each_pair(&combine));
    p.tree.define(&format!(
        "omp.declare_reduction @{name} : {slot} attributes {{byref_element_type = {element}}} alloc {{
          %own = fir.alloca {ty}
          omp.yield(%own : {slot})
        }} init {{
        ^bb0(%original: {slot}, %own: {slot}):
          %b = fir.load %original : {slot}
          fir.store %b to %own : {slot}
          {if_allocated}{allocation}
            fir.store %a to %own : {slot}
          {initialise}}}
          omp.yield(%own : {slot})
        }} combiner {{
        ^bb0(%into: {slot}, %from: {slot}):
          %a = fir.load %into : {slot}
          %b = fir.load %from : {slot}
          {if_allocated}{fold}}}
          omp.yield(%into : {slot})
        }} cleanup {{
        ^bb0(%own: {slot}):
          %b = fir.load %own : {slot}
          {if_allocated}%memory = fir.convert %address : ({data}) -> !fir.heap<i8>
            fir.freemem %memory : !fir.heap<i8>
          }}
          omp.yield
        }}"
    ));
    p.tree.keep(format!("@{name}"))
}

/// Defines a subroutine that runs a region of `declared` on two addresses, and changes the first.
fn step_by_reference(p: &mut Program<'_, '_>, declared: Op, region: usize) -> String {
    let name = p.fresh_name("step");
    let tree = &mut p.tree;
    let place = tree.keep(format!("!fir.ref<{}>", tree[declared].text("type")));
    let (function, addresses) = tree.define_subroutine(&name, &[place; 2], declared);
    let (step, end) = (tree[declared].regions[region][0], tree[tree.entry(function)].ops[0]);
    let (arguments, ops) = (tree[step].arguments.clone(), tree[step].ops.clone());
    let mut b = tree.before(end);
    // An initialiser takes only the original.
    let given = arguments.into_iter().rev().zip(addresses.iter().rev());
    let mut renamed: Renaming =
        given.map(|(argument, &address)| (argument, b.load(address))).collect();
    for op in ops {
        match b.tree[op].operands[..] {
            [result] if b.tree[op].name == "omp.yield" => b.store(renamed[&result], addresses[0]),
            _ => _ = b.copy(op, &mut renamed),
        }
    }
    name
}
