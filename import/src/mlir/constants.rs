//! Constants, from attributes and from the code that initialises a global.
//!
//! The type that a constant must have rules: its attribute's own may differ.

use omplower_ir::limits::NUMBER_LENGTH;
use omplower_ir::{Code, Constant, Module, Op, Type, TypeData, Value};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::mlir::body::Body;
use crate::syntax::{Attr, Operation};

/// One insertion into a uniform array spells out all of it. This many members may arise that way
/// in one file, on top of [`MEMBERS_PER_NAME`] for each of its values.
const SPARE_MEMBERS: u64 = 1 << 23;
const MEMBERS_PER_NAME: u64 = 16;

/// A value that takes the place of the member at a path.
type Insertion = (Vec<u32>, Value);

pub fn constant<'a>(b: &mut Body<'_, 'a>, attr: Attr<'a>, ty: Type) -> Result<Value> {
    let constant = match attr.text().as_bytes() {
        b"#llvm.zero" => Constant::Zero,
        b"#llvm.undef" | b"#llvm.poison" => Constant::Undef,
        [b'@', ..] => Constant::Address { symbol: b.symbol(attr)?, offset: 0 },
        [b'"', ..] => Constant::Bytes(attr.bytes()?.into_owned()),
        [b'[', ..] => {
            let member = |(index, item)| match b.module.member(ty, index) {
                Some((ty, _)) => constant(b, item, ty),
                None => Err(attr.expected("as many members as the type has")),
            };
            Constant::Aggregate((0..).zip(attr.items()).map(member).collect::<Result<_>>()?)
        }
        _ if attr.text().starts_with("dense") => return dense(b, attr, ty),
        _ => Constant::Bits(number(attr, ty)?),
    };
    Ok(b.module.constant(ty, constant))
}

/// Reads `dense<..>` as the nest of arrays and vectors `ty`, whose elements are numbers or complex
/// pairs.
fn dense<'a>(b: &mut Body<'_, 'a>, attr: Attr<'a>, ty: Type) -> Result<Value> {
    let (mut element, mut count, mut has_vectors) = (ty, 1u64, false);
    loop {
        let length;
        (element, length) = match b.module[element] {
            TypeData::Array { element, length } => (element, length),
            TypeData::Vector { element, lanes } => {
                has_vectors = true;
                (element, lanes.into())
            }
            _ => break,
        };
        count = count.saturating_mul(length);
    }
    let scalar = b.module.member(element, 0).map_or(element, |(first, _)| first);
    let (mut image, size) = (dense_image(b, attr, scalar)?, b.module.layout(element).size);
    let is_hexadecimal = attr.inner().text().starts_with('"');
    if scalar == Type::I1 && is_hexadecimal && image.len() as u64 == count.div_ceil(8) {
        image = (0..count as usize).map(|bit| image[bit / 8] >> (bit % 8) & 1).collect();
    }
    if image.len() as u64 != size && image.len() as u64 != size.saturating_mul(count) {
        Err(attr.expected("one element, or as many as the type has"))
    } else if image.iter().all(|&byte| byte == 0) {
        Ok(b.module.zero(ty))
    } else if element == scalar && image.len() as u64 != size && !has_vectors {
        Ok(b.module.constant(ty, Constant::Bytes(image)))
    } else {
        Ok(unpack(b.module, ty, element, &image))
    }
}

/// The constant whose `element`s are in `image` with no padding, or which repeats the one there.
fn unpack(module: &mut Module, ty: Type, element: Type, image: &[u8]) -> Value {
    let (member, length) = match module[ty] {
        TypeData::Array { element, length } => (element, length as usize),
        TypeData::Vector { element, lanes } => (element, lanes as usize),
        _ => return module.decode(ty, image),
    };
    let constant = if image.len() as u64 == module.layout(element).size {
        Constant::Splat(unpack(module, member, element, image))
    } else {
        let parts = image.chunks(image.len() / length);
        Constant::Aggregate(parts.map(|part| unpack(module, member, element, part)).collect())
    };
    module.constant(ty, constant)
}

/// The numbers of `dense<..>`, one after another as they lie in memory.
pub fn dense_image<'a>(b: &mut Body<'_, 'a>, attr: Attr<'a>, scalar: Type) -> Result<Vec<u8>> {
    let bits = scalar.int_bits().or(scalar.float_kind().map(|kind| kind.bits()));
    let bits = bits.ok_or_else(|| attr.expected("a type of numbers"))?;
    let size = b.module.layout(scalar).size as usize;
    let (elements, mut image) = (attr.inner(), Vec::new());
    if let Some(bytes) = raw_bytes(b, attr)? {
        // MLIR does not pad an 80-bit float.
        for number in bytes.chunks(bits.div_ceil(8) as usize) {
            image.extend(number.iter().copied().chain(std::iter::repeat(0)).take(size));
        }
    } else {
        let pieces = elements.text().split(['[', ']', '(', ')', ',']).map(Attr::new);
        for piece in pieces.filter(|piece| !piece.text().is_empty()) {
            image.extend(&number(piece, scalar)?.to_le_bytes()[..size]);
        }
    }
    Ok(image)
}

/// The bytes of `dense<"0x..">`, or of the resource that `dense_resource<..>` names.
fn raw_bytes<'a>(b: &Body<'_, 'a>, attr: Attr<'a>) -> Result<Option<Vec<u8>>> {
    const ALIGNMENT_BYTES: usize = 4;
    let inner = attr.inner();
    if !attr.text().starts_with("dense_resource") {
        return inner.text().starts_with('"').then(|| inner.hex_bytes()).transpose();
    }
    let resource = b.unit.file.resources.get(inner.text());
    let bytes = resource.ok_or_else(|| inner.expected("a resource of this file"))?.hex_bytes()?;
    Ok(Some(bytes.get(ALIGNMENT_BYTES..).unwrap_or_default().to_vec()))
}

/// The constant that `value`, in a region of `op`, always is.
///
/// Scalars are folded as they are converted. Aggregates are not, because a long chain of
/// insertions would then be copied once for each link.
pub fn evaluate<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>, value: Value) -> Result<Value> {
    evaluate_chain(b, op, value, &mut FxHashMap::default())
}

fn evaluate_chain<'a>(
    b: &mut Body<'_, 'a>,
    op: &Operation<'a>,
    last: Value,
    known: &mut FxHashMap<Value, Value>,
) -> Result<Value> {
    let (mut base, mut insertions) = (last, Vec::new());
    while !known.contains_key(&base)
        && let Some(Op::Insert { aggregate, value, path }) = b.module.defining_op(base)
    {
        insertions.push((path.clone(), *value));
        base = *aggregate;
    }
    let base = known.get(&base).copied().unwrap_or(base);
    if b.module.as_constant(base).is_none() {
        return Err(op.unsupported("has an initialiser that is not a constant"));
    }
    insertions.reverse();
    for (_, value) in &mut insertions {
        *value = evaluate_chain(b, op, *value, known)?;
    }
    let constant = insert_all(b, op, base, &mut insertions, 0)?;
    known.insert(last, constant);
    Ok(constant)
}

/// Applies `insertions`, whose first `depth` indices lead to `base`, in order.
fn insert_all<'a>(
    b: &mut Body<'_, 'a>,
    op: &Operation<'a>,
    mut base: Value,
    mut insertions: &mut [Insertion],
    depth: usize,
) -> Result<Value> {
    if let Some(whole) = insertions.iter().rposition(|(path, _)| path.len() == depth) {
        base = insertions[whole].1;
        insertions = &mut insertions[whole + 1..];
    }
    if insertions.is_empty() {
        return Ok(base);
    }
    let ty = b.module.ty(base);
    let allowed = SPARE_MEMBERS + MEMBERS_PER_NAME * b.unit.file.names.len() as u64;
    if b.module.member(ty, allowed.saturating_sub(b.unit.listed_members)).is_some() {
        let message = format!("the initialisers list more than {allowed} members");
        return Err(Error::new(Code::Limit, op.name, message));
    }
    let mut members: Vec<_> =
        (0..).map_while(|index| b.module.constant_member(base, index)).collect();
    b.unit.listed_members += members.len() as u64;
    insertions.sort_by_key(|(path, _)| path[depth]);
    for group in insertions.chunk_by_mut(|a, b| a.0[depth] == b.0[depth]) {
        let member = members.get_mut(group[0].0[depth] as usize);
        let member = member.ok_or_else(|| op.malformed("has an ill-typed initialiser"))?;
        *member = insert_all(b, op, *member, group, depth + 1)?;
    }
    Ok(b.module.constant(ty, Constant::Aggregate(members)))
}

/// The bits of a number. A float may be given by its bits, in hexadecimal.
fn number(attr: Attr<'_>, ty: Type) -> Result<u128> {
    let text = attr.untyped();
    let bits = match (text.strip_prefix("0x"), ty.float_kind()) {
        _ if text.len() > NUMBER_LENGTH || !(ty.is_int() || ty.is_float()) => None,
        (Some(digits), _) => u128::from_str_radix(digits, 16).ok(),
        (None, Some(kind)) => kind.parse(text),
        (None, None) => match text {
            "true" => Some(1),
            "false" => Some(0),
            _ => text.parse().map(i128::cast_unsigned).or_else(|_| text.parse()).ok(),
        },
    };
    bits.ok_or_else(|| attr.expected("a constant of the result's type"))
}
