//! The FIR types that remain on OpenACC's operations.

use omplower_ir::{Build, CastOp, FloatKind, IntPredicate, Module, Type, TypeData, Value};

use crate::mlir::importer::Importer;
use crate::syntax::Attr;

/// What a FIR type such as `!fir.ref<!fir.box<!fir.heap<!fir.array<?xf32>>>>` says of a variable.
pub(super) struct Layers<'a> {
    /// Its address is that of a descriptor.
    pub is_described: bool,
    pub is_allocatable: bool,
    /// Those of an array, the one that varies fastest first, where they are constant.
    pub extents: Vec<Option<u64>>,
    pub element: &'a str,
}

impl<'a> Layers<'a> {
    pub fn of(mut text: &'a str) -> Self {
        let mut peel = |wrapper: &str| {
            let inner = text.strip_prefix(wrapper).and_then(|rest| rest.strip_suffix('>'));
            inner.map(|inner| text = inner.trim_end_matches(", volatile")).is_some()
        };
        let _ = peel("!fir.ref<") || peel("!fir.heap<") || peel("!fir.ptr<");
        let is_described = peel("!fir.box<");
        let is_allocatable = peel("!fir.heap<");
        peel("!fir.ptr<");
        let mut extents = Vec::new();
        if peel("!fir.array<") {
            while let Some((extent, rest)) = text.split_once('x')
                && (extent == "?" || extent.parse::<u64>().is_ok())
            {
                extents.push(extent.parse().ok());
                text = rest;
            }
        }
        Self { is_described, is_allocatable, extents, element: text }
    }
}

/// The form in memory of one of Fortran's numeric or logical types.
pub fn intrinsic_type(module: &mut Module, text: &str) -> Option<Type> {
    if text.starts_with("!fir.logical<") {
        return Type::int(Attr::new(text).inner().int::<u32>().ok()?.checked_mul(8)?);
    }
    if text.starts_with("complex<") {
        let part = float_type(Attr::new(text).inner().text())?;
        return Some(module.struct_type(&[part; 2]));
    }
    let bits = text.strip_prefix('i').and_then(|bits| bits.parse().ok());
    bits.and_then(Type::int).or_else(|| float_type(text))
}

fn float_type(text: &str) -> Option<Type> {
    let types = [Type::F16, Type::BF16, Type::F32, Type::F64, Type::F80, Type::F128];
    let names = ["f16", "bf16", "f32", "f64", "f80", "f128"];
    names.iter().position(|&name| name == text).map(|position| types[position])
}

impl Importer<'_> {
    /// Converts `value` as Fortran does when it assigns to the variable of type `reference`.
    pub fn assigned_to(&mut self, reference: &str, value: Value) -> Value {
        let element = Layers::of(reference).element;
        match intrinsic_type(&mut self.module, element) {
            Some(ty) if ty == self.ty(value) => value,
            Some(ty) if element.starts_with("!fir.logical") => {
                let holds = self.icmp(IntPredicate::Ne, value, 0);
                self.resize(holds, ty)
            }
            Some(ty) => self.convert_number(value, ty),
            None => value,
        }
    }

    fn convert_number(&mut self, value: Value, to: Type) -> Value {
        let parts = match self.ty(value).is_scalar() {
            true => [value, self.module.zero(self.ty(value))],
            false => [0, 1].map(|part| self.extract(value, part)),
        };
        let TypeData::Struct { ref fields, .. } = self.module[to] else {
            return self.convert_real(parts[0], to);
        };
        let part = fields[0];
        let parts = parts.map(|it| self.convert_real(it, part));
        self.aggregate(to, &parts)
    }

    fn convert_real(&mut self, value: Value, to: Type) -> Value {
        let bits = |ty: Type| ty.float_kind().map(FloatKind::bits);
        let op = match (bits(self.ty(value)), bits(to)) {
            _ if self.ty(value) == to => return value,
            (None, None) => return self.resize(value, to),
            (None, Some(_)) => CastOp::Sitofp,
            (Some(_), None) => CastOp::Fptosi,
            (Some(from), Some(to)) if from < to => CastOp::Fpext,
            (Some(_), Some(_)) => CastOp::Fptrunc,
        };
        self.cast(op, value, to)
    }
}
