//! Restates flang's reduction of one array, which may know its size, for an array of any size.

use crate::flang::hlfir::build::{Builder, data_type};
use crate::flang::hlfir::repairs::program::Program;
use crate::flang::hlfir::tree::{Op, Renaming, Value};
use crate::flang::types::{Layers, pointee};

/// The symbol of a reduction like `symbol`, of what a descriptor of type `ty` describes.
pub fn for_part<'a>(p: &mut Program<'_, 'a>, symbol: &'a str, ty: &'a str) -> Option<&'a str> {
    let old = p.symbol(symbol)?;
    if !p.tree[old].text("type").starts_with("!fir.ref<") {
        // It is the user's, which `declared-reductions` applies to any descriptor.
        return Some(symbol);
    }
    let tree = &p.tree;
    let identity = tree[*tree.find(old, &["hlfir.assign"]).first()?].operands[0];
    let is_element = |&op: &Op| tree.made_by(tree[op].operands[0], "fir.array_coor").is_some();
    let loads: Vec<_> = tree.find(old, &["fir.load"]).into_iter().filter(is_element).collect();
    let &[left, right] = &loads[..] else { return None };
    let [left, right] = [left, right].map(|load| tree[load].results[0]);
    let combined = tree[*tree.find(old, &["fir.store"]).last()?].operands[0];

    let name = p.fresh_name("reduction");
    let (tree, slot) = (&mut p.tree, format!("!fir.ref<{ty}>"));
    let slot = tree.keep(slot);
    let attributes = [
        ("sym_name", &*format!("\"{name}\"")),
        ("type", slot),
        ("byref_element_type", pointee(ty)),
    ];
    let new = tree.before(old).op("omp.declare_reduction", &[], &attributes, &[]);
    let [alloc, init, combine, free] = [0, 2, 2, 1].map(|it| tree.add_region(new, &vec![slot; it]));
    tree[new].regions = vec![vec![alloc], vec![init], vec![combine], vec![], vec![free], vec![]];

    let mut b = tree.at_start(alloc);
    let own = b.alloca(ty);
    b.op("omp.yield", &[own], &[], &[]);

    let [original, own] = tree[init].arguments[..] else { return None };
    let mut b = tree.at_start(init);
    let original = b.load(original);
    let (starts, extents) = bounds(&mut b, original);
    let memory = b.allocate(pointee(ty), extents.clone());
    let (data, shape) = (b.convert(memory, &data_type(ty)), shape(&mut b, &starts, &extents));
    let copy = b.describe(data, &[shape], &[], ty);
    b.store(copy, own);
    each_element(&mut b, &extents, &[], &|b, subscripts| {
        let value = recompute(b, identity, &mut Renaming::default());
        let (value, element) =
            (b.convert(value, Layers::of(ty).element), b.element(copy, subscripts));
        b.store(value, element);
    });
    b.op("omp.yield", &[own], &[], &[]);

    let [into, from] = tree[combine].arguments[..] else { return None };
    let mut b = tree.at_start(combine);
    let arrays = [into, from].map(|it| b.load(it));
    let (_, extents) = bounds(&mut b, arrays[0]);
    each_element(&mut b, &extents, &[], &|b, subscripts| {
        let [into, from] = arrays.map(|it| b.element(it, subscripts));
        let mut renamed = Renaming::from_iter([(left, b.load(into)), (right, b.load(from))]);
        let value = recompute(b, combined, &mut renamed);
        b.store(value, into);
    });
    b.op("omp.yield", &[into], &[], &[]);

    let (own, mut b) = (tree[free].arguments[0], tree.at_start(free));
    let copy = b.load(own);
    let data = b.data(copy);
    let memory = b.convert(data, &format!("!fir.heap<{}>", pointee(ty)));
    b.op("fir.freemem", &[memory], &[], &[]);
    b.op("omp.yield", &[], &[], &[]);
    Some(tree.keep(format!("@{name}")))
}

/// The shape with these lower bounds and extents.
pub fn shape(b: &mut Builder<'_, '_>, starts: &[Value], extents: &[Value]) -> Value {
    let pairs: Vec<_> = starts.iter().zip(extents).flat_map(|(&start, &it)| [start, it]).collect();
    b.value("fir.shape_shift", &pairs, &format!("!fir.shapeshift<{}>", starts.len()))
}

/// The lower bounds and the extents in `descriptor`.
fn bounds(b: &mut Builder<'_, '_>, descriptor: Value) -> (Vec<Value>, Vec<Value>) {
    let rank = Layers::of(b.tree.ty(descriptor)).extents.len();
    (0..rank).map(|it| b.bounds(descriptor, it)).map(|[start, extent, _]| (start, extent)).unzip()
}

/// Loops over `extents`. The loops around give the `later` subscripts.
fn each_element(
    b: &mut Builder<'_, '_>,
    extents: &[Value],
    later: &[Value],
    body: &dyn Fn(&mut Builder<'_, '_>, &[Value]),
) {
    let Some((&last, earlier)) = extents.split_last() else { return body(b, later) };
    b.count_to(last, |b, index| each_element(b, earlier, &[&[index], later].concat(), body));
}

/// Computes `value` again here, from the values that are `renamed`.
fn recompute(b: &mut Builder<'_, '_>, value: Value, renamed: &mut Renaming) -> Value {
    if !renamed.contains_key(&value) {
        let op = b.tree.definer(value).expect("it depends on no other argument");
        for operand in b.tree[op].operands.clone() {
            recompute(b, operand, renamed);
        }
        b.copy(op, renamed);
    }
    renamed[&value]
}
