//! Types. The same few spellings recur throughout a file, so each is read once.

use omplower_ir::{Module, Param, Signature, Type, TypeData};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::syntax::Attr;

/// The form in memory of a type of the producer's own dialect, if it is one.
pub type OwnType = fn(&mut Module, &str) -> Option<Type>;

pub struct Types<'a> {
    known: FxHashMap<&'a str, Type>,
    own_type: OwnType,
}

impl<'a> Types<'a> {
    pub fn new(own_type: OwnType) -> Self {
        Self { known: FxHashMap::default(), own_type }
    }

    pub fn parse(&mut self, module: &mut Module, text: &'a str) -> Result<Type> {
        Ok(match text {
            "!llvm.ptr" | "ptr" => Type::PTR,
            "i1" => Type::I1,
            "i8" => Type::I8,
            "i16" => Type::I16,
            "i32" => Type::I32,
            "i64" => Type::I64,
            "i128" => Type::I128,
            "f16" => Type::F16,
            "bf16" => Type::BF16,
            "f32" => Type::F32,
            "f64" => Type::F64,
            "f80" => Type::F80,
            "f128" => Type::F128,
            _ => match self.known.get(text) {
                Some(&known) => known,
                None => {
                    let data = self.compound_type(module, text)?;
                    *self.known.entry(text).or_insert(module.intern_type(data))
                }
            },
        })
    }

    fn compound_type(&mut self, module: &mut Module, text: &'a str) -> Result<TypeData> {
        let whole = Attr::new(text.strip_prefix("!llvm.").unwrap_or(text));
        match whole.text().split_once('<') {
            Some(("array", _)) => {
                let (length, element) = self.counted(module, whole)?;
                Ok(TypeData::Array { element, length })
            }
            Some(("vector", shape)) if shape.starts_with('[') => {
                Err(whole.unsupported("scalable vector"))
            }
            Some(("vector", _)) => {
                let (lanes, element) = self.counted(module, whole)?;
                Ok(TypeData::Vector { element, lanes })
            }
            Some(("struct", _)) => {
                // The body follows the name, if there is one.
                let (name, body) = whole.inner().text().split_at(name_length(whole));
                let body = Attr::new(body.strip_prefix(',').unwrap_or(body));
                if !body.text().ends_with(')') {
                    return Err(Error::unsupported(name, "this struct has no list of fields"));
                }
                let fields = body.items().map(|field| self.parse(module, field.text()));
                let fields = fields.collect::<Result<_>>()?;
                Ok(TypeData::Struct { fields, packed: body.text().starts_with("packed") })
            }
            _ if let Some(ty) = (self.own_type)(module, text) => Ok(module[ty].clone()),
            _ if text.starts_with("!fir.") => Err(Error::not_lowered(text)),
            _ => Err(Attr::new(text).unsupported("type")),
        }
    }

    /// The two halves of `array<4 x f32>`.
    fn counted<N: std::str::FromStr>(
        &mut self,
        module: &mut Module,
        whole: Attr<'a>,
    ) -> Result<(N, Type)> {
        let halves = whole.inner().text().split_once('x');
        let (count, element) = halves.ok_or_else(|| whole.expected("a length and a type"))?;
        Ok((Attr::new(count).int()?, self.parse(module, element.trim_ascii())?))
    }

    /// Reads `!llvm.func<result (parameter, ...)>`.
    pub fn signature(&mut self, module: &mut Module, attr: Attr<'a>) -> Result<Signature> {
        if !attr.text().starts_with("!llvm.func<") {
            return Err(attr.expected("a function type"));
        }
        let result = attr.inner().untyped();
        let mut signature = Signature::default();
        if result != "void" {
            signature.result = Some(self.parse(module, result)?.into());
        }
        for param in Attr::new(&attr.inner().text()[result.len()..]).items() {
            match param.text() {
                "..." => signature.variadic = true,
                text => signature.params.push(Param::from(self.parse(module, text)?)),
            }
        }
        Ok(signature)
    }
}

/// How much of what `struct<..>` encloses is its quoted name.
fn name_length(whole: Attr<'_>) -> usize {
    let first = whole.inner().untyped();
    if first.starts_with('"') { first.len() } else { 0 }
}
