//! The literals that stand for integers and floats.

use crate::{FloatKind, Type};

/// The bits that `literal` stands for in `ty`, if that type can hold it.
pub(super) fn read(literal: &str, ty: Type) -> Option<u128> {
    match ty.float_kind() {
        Some(kind) => read_float(literal, kind),
        None => read_int(literal, ty.int_bits()?),
    }
}

/// An integer may be written with its signed or its unsigned reading.
fn read_int(literal: &str, bits: u32) -> Option<u128> {
    let digits = literal.strip_prefix('-').unwrap_or(literal);
    let magnitude = match digits.strip_prefix("0x") {
        Some(digits) => u128::from_str_radix(digits, 16).ok()?,
        None => digits.parse().ok()?,
    };
    if digits == literal {
        (magnitude <= u128::MAX >> (128 - bits)).then_some(magnitude)
    } else {
        (magnitude <= 1 << (bits - 1)).then_some(magnitude.wrapping_neg())
    }
}

fn read_float(literal: &str, kind: FloatKind) -> Option<u128> {
    let infinities = [f64::INFINITY, f64::NEG_INFINITY].map(|value| kind.encode(value));
    match literal {
        "inf" => Some(infinities[0]),
        "-inf" => Some(infinities[1]),
        // The quiet NaN has the bits of infinity, and the first of the fraction as 1.5 has.
        "nan" => Some(infinities[0] | kind.encode(1.5)),
        _ if literal.starts_with("0x") => read_int(literal, kind.bits()),
        _ if literal.contains('x') => None,
        _ => kind.parse(literal).filter(|bits| !infinities.contains(bits)),
    }
}

/// A literal that [`read`] turns into these very bits.
pub(super) fn write_float(bits: u128, kind: FloatKind) -> String {
    let decimal = match kind {
        FloatKind::F32 => Some(format!("{:?}", f32::from_bits(bits as u32)).to_lowercase()),
        FloatKind::F64 => Some(format!("{:?}", f64::from_bits(bits as u64)).to_lowercase()),
        _ => None,
    };
    let exact = decimal.filter(|literal| read_float(literal, kind) == Some(bits));
    exact.unwrap_or_else(|| format!("0x{bits:00$X}", kind.bits() as usize / 4))
}

/// The type of a literal whose place implies none.
pub(super) fn default_type(literal: &str) -> Type {
    let digits = literal.strip_prefix('-').unwrap_or(literal);
    let is_int = digits.starts_with("0x") || digits.bytes().all(|byte| byte.is_ascii_digit());
    if is_int { Type::I64 } else { Type::F64 }
}
