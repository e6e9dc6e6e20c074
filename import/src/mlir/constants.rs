//! Constants, from attributes and from the code that initialises a global.
//!
//! The type that a constant must have rules: its attribute's own may differ.

use omplower_ir::limits::NUMBER_LENGTH;
use omplower_ir::{Code, Constant, Op, Type, TypeData, Value};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::mlir::importer::Importer;
use crate::syntax::{Attr, Operation};

/// One insertion into a uniform array spells out all of it. This many members may arise that way
/// in one file, on top of [`MEMBERS_PER_NAME`] for each of its values.
const SPARE_MEMBERS: u64 = 1 << 23;
const MEMBERS_PER_NAME: u64 = 16;

/// A value that takes the place of the member at a path.
type Insertion = (Vec<u32>, Value);

impl<'a> Importer<'a> {
    pub fn constant(&mut self, attr: Attr<'a>, ty: Type) -> Result<Value> {
        let constant = match attr.text().as_bytes() {
            b"#llvm.zero" => Constant::Zero,
            b"#llvm.undef" | b"#llvm.poison" => Constant::Undef,
            [b'@', ..] => Constant::Address { symbol: self.symbol(attr)?, offset: 0 },
            [b'"', ..] => Constant::Bytes(attr.bytes()?.into_owned()),
            [b'[', ..] => {
                let member = |(index, item)| match self.module.member(ty, index) {
                    Some((ty, _)) => self.constant(item, ty),
                    None => Err(attr.expected("as many members as the type has")),
                };
                Constant::Aggregate((0..).zip(attr.items()).map(member).collect::<Result<_>>()?)
            }
            [b'd', b'e', b'n', b's', b'e', b'<', ..] => return self.dense(attr, ty),
            _ => Constant::Bits(number(attr, ty)?),
        };
        Ok(self.module.constant(ty, constant))
    }

    /// Reads `dense<..>` as the nest of arrays `ty`, whose elements are numbers or complex pairs.
    fn dense(&mut self, attr: Attr<'a>, ty: Type) -> Result<Value> {
        let mut element = ty;
        while let TypeData::Array { element: inner, .. } | TypeData::Vector { element: inner, .. } =
            self.module[element]
        {
            element = inner;
        }
        let scalar = self.module.member(element, 0).map_or(element, |(first, _)| first);
        let image = self.dense_image(attr, scalar)?;
        let size = |ty| self.module.layout(ty).size;
        if image.len() as u64 != size(element) && image.len() as u64 != size(ty) {
            Err(attr.expected("one element, or as many as the type has"))
        } else if image.iter().all(|&byte| byte == 0) {
            Ok(self.module.zero(ty))
        } else if element == scalar
            && image.len() as u64 != size(element)
            && matches!(self.module[ty], TypeData::Array { .. })
        {
            Ok(self.module.constant(ty, Constant::Bytes(image)))
        } else {
            Ok(self.module.decode(ty, &image))
        }
    }

    /// The numbers of `dense<..>`, one after another as they lie in memory.
    pub fn dense_image(&mut self, attr: Attr<'a>, scalar: Type) -> Result<Vec<u8>> {
        let bits = scalar.int_bits().or(scalar.float_kind().map(|kind| kind.bits()));
        let bits = bits.ok_or_else(|| attr.expected("a type of numbers"))?;
        let size = self.module.layout(scalar).size as usize;
        let (elements, mut image) = (attr.inner(), Vec::new());
        if elements.text().starts_with('"') {
            // MLIR does not pad an 80-bit float.
            for number in elements.hex_bytes()?.chunks(bits.div_ceil(8) as usize) {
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

    /// The constant that `value`, in a region of `op`, always is.
    ///
    /// Scalars are folded as they are converted. Aggregates are not, because a long chain of
    /// insertions would then be copied once for each link.
    pub fn evaluate(&mut self, op: &Operation<'a>, value: Value) -> Result<Value> {
        self.evaluate_chain(op, value, &mut FxHashMap::default())
    }

    fn evaluate_chain(
        &mut self,
        op: &Operation<'a>,
        last: Value,
        known: &mut FxHashMap<Value, Value>,
    ) -> Result<Value> {
        let (mut base, mut insertions) = (last, Vec::new());
        while !known.contains_key(&base)
            && let Some(Op::Insert { aggregate, value, path }) = self.module.defining_op(base)
        {
            insertions.push((path.clone(), *value));
            base = *aggregate;
        }
        let base = known.get(&base).copied().unwrap_or(base);
        if self.module.as_constant(base).is_none() {
            return Err(op.unsupported("has an initialiser that is not a constant"));
        }
        insertions.reverse();
        for (_, value) in &mut insertions {
            *value = self.evaluate_chain(op, *value, known)?;
        }
        let constant = self.insert_all(op, base, &mut insertions, 0)?;
        known.insert(last, constant);
        Ok(constant)
    }

    /// Applies `insertions`, whose first `depth` indices lead to `base`, in order.
    fn insert_all(
        &mut self,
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
        let ty = self.module.ty(base);
        let allowed = SPARE_MEMBERS + MEMBERS_PER_NAME * self.file.names.len() as u64;
        if self.module.member(ty, allowed.saturating_sub(self.listed_members)).is_some() {
            let message = format!("the initialisers list more than {allowed} members");
            return Err(Error::new(Code::Limit, op.name, message));
        }
        let mut members: Vec<_> =
            (0..).map_while(|index| self.module.constant_member(base, index)).collect();
        self.listed_members += members.len() as u64;
        insertions.sort_by_key(|(path, _)| path[depth]);
        for group in insertions.chunk_by_mut(|a, b| a.0[depth] == b.0[depth]) {
            let member = members.get_mut(group[0].0[depth] as usize);
            let member = member.ok_or_else(|| op.malformed("has an ill-typed initialiser"))?;
            *member = self.insert_all(op, *member, group, depth + 1)?;
        }
        Ok(self.module.constant(ty, Constant::Aggregate(members)))
    }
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
