//! Types and alias classes, both of which a `!name` can stand for.

use super::lex::{Kind, Token};
use super::printer::Style;
use super::{Parsed, Parser, Printer, Syntax};
use crate::{AliasClass, Code, Diagnostic, FloatKind, Module, Type, TypeData, limits};

/// A struct of at most this many scalars is printed in place. Others get an alias.
const INLINE_FIELDS: usize = 4;

/// How many fields of a struct a message shows.
const MESSAGE_FIELDS: usize = 16;

impl Syntax for Type {
    fn print(&self, p: &mut Printer<'_>) {
        match &p.module[*self] {
            _ if is_too_deep(p.module, *self) => p.token("..."),
            TypeData::Struct { .. }
                if p.style == Style::Canonical
                    && let Some(digest) = p.summaries.of_type(p.module, *self).stand_in() =>
            {
                p.token(&digest)
            }
            TypeData::Struct { fields, .. }
                if fields.len() > INLINE_FIELDS || !fields.iter().all(|ty| ty.is_scalar()) =>
            {
                let (index, is_new) = p.type_aliases.insert_full(*self);
                let alias = format!("!t{index}");
                if is_new && p.style != Style::Message {
                    p.in_preamble(|p| {
                        _ = p.token("type").token(&alias).token("=").structure(*self)
                    });
                }
                p.token(&alias)
            }
            _ => p.structure(*self),
        };
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        let Token { kind, text, .. } = p.peek();
        let is_compound = kind == Kind::Alias || matches!(text, "[" | "<" | "{" | "packed");
        p.at_a("a type", |_| is_compound || scalar(text).is_some())
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        p.type_at_depth(1)
    }
}

/// The scalar type that `word` names.
pub(crate) fn scalar(word: &str) -> Option<Type> {
    Some(match word {
        "i1" => Type::I1,
        "i8" => Type::I8,
        "i16" => Type::I16,
        "i32" => Type::I32,
        "i64" => Type::I64,
        "i128" => Type::I128,
        "ptr" => Type::PTR,
        _ => match FloatKind::from_name(word)? {
            FloatKind::F16 => Type::F16,
            FloatKind::Bf16 => Type::BF16,
            FloatKind::F32 => Type::F32,
            FloatKind::F64 => Type::F64,
            FloatKind::F80 => Type::F80,
            FloatKind::F128 => Type::F128,
        },
    })
}

pub(super) fn is_too_deep(module: &Module, ty: Type) -> bool {
    module.layout(ty).depth as usize > limits::TYPE_DEPTH
}

impl Printer<'_> {
    /// Prints the outermost level of `ty` in full.
    fn structure(&mut self, ty: Type) -> &mut Self {
        match &self.module[ty] {
            TypeData::Int(bits) => self.token(&format!("i{bits}")),
            TypeData::Float(kind) => self.print(kind),
            TypeData::Ptr => self.token("ptr"),
            TypeData::Array { element, length } => {
                self.token("[").print(length).token("x").print(element).token("]")
            }
            TypeData::Vector { element, lanes } => {
                self.token("<").print(lanes).token("x").print(element).token(">")
            }
            TypeData::Struct { fields, packed } => {
                if *packed {
                    self.token("packed");
                }
                let shown = if self.style == Style::Message { MESSAGE_FIELDS } else { usize::MAX };
                self.token("{").list(fields.iter().take(shown), |p, field| _ = p.print(field));
                if fields.len() > shown {
                    self.token(",").token("...");
                }
                self.token("}")
            }
        }
    }
}

impl<'s> Parser<'s> {
    fn type_at_depth(&mut self, depth: usize) -> Parsed<Type> {
        let first = self.peek();
        if !Type::starts(self) {
            return Err(self.unexpected());
        } else if depth > limits::TYPE_DEPTH {
            return Err(self.too_deep(first));
        } else if first.kind == Kind::Alias {
            return self.alias("type", |p, name| p.type_aliases.get(name).copied());
        } else if let Some(ty) = scalar(self.bump().text) {
            return Ok(ty);
        }
        let data = match first.text {
            "[" => TypeData::Array { length: self.parse()?, element: self.element(depth, "]")? },
            "<" => TypeData::Vector { lanes: self.parse()?, element: self.element(depth, ">")? },
            _ => self.fields(depth, first.text == "packed")?,
        };
        let ty = self.module.intern_type(data);
        if is_too_deep(&self.module, ty) { Err(self.too_deep(first)) } else { Ok(ty) }
    }

    fn element(&mut self, depth: usize, close: &'static str) -> Parsed<Type> {
        self.expect("x")?;
        let element = self.type_at_depth(depth + 1)?;
        self.expect(close)?;
        Ok(element)
    }

    fn fields(&mut self, depth: usize, packed: bool) -> Parsed<TypeData> {
        if packed {
            self.expect("{")?;
        }
        let fields = self.list(Type::starts, |p| p.type_at_depth(depth + 1))?;
        self.expect("}")?;
        Ok(TypeData::Struct { fields, packed })
    }

    fn too_deep(&self, at: Token<'s>) -> Box<Diagnostic> {
        let message = format!("types nest more than {} deep", limits::TYPE_DEPTH);
        self.error(Code::Limit, at, message).into()
    }

    /// Parses a `!name` that an earlier item, which starts with `keyword`, has defined.
    fn alias<T>(&mut self, keyword: &str, find: fn(&Self, &str) -> Option<T>) -> Parsed<T> {
        let token = self.expect_kind(Kind::Alias)?;
        find(self, &self.name(token)?).ok_or_else(|| {
            let error = self.undefined(token);
            error.hint(format!("define it with `{keyword}` before its first use")).into()
        })
    }

    /// Parses `!name = type`.
    pub(super) fn type_alias(&mut self) -> Parsed<()> {
        let token = self.expect_kind(Kind::Alias)?;
        self.expect("=")?;
        let ty = self.parse()?;
        match self.type_aliases.insert(self.name(token)?, ty) {
            Some(_) => Err(self.redefined(token).into()),
            None => Ok(()),
        }
    }

    /// Parses `!name = "text" in !parent`.
    pub(super) fn alias_class(&mut self) -> Parsed<()> {
        let token = self.expect_kind(Kind::Alias)?;
        self.expect("=")?;
        let text: String = self.parse()?;
        let parent = if self.eat("in") { Some(self.parse()?) } else { None };
        match self.alias_classes.insert(self.name(token)?, self.module.alias_class(&text, parent)) {
            Some(_) => Err(self.redefined(token).into()),
            None => Ok(()),
        }
    }
}

impl Syntax for AliasClass {
    fn print(&self, p: &mut Printer<'_>) {
        let module = p.module;
        if p.style == Style::Canonical
            && let Some(digest) = p.summaries.of_class(module, *self).stand_in()
        {
            p.token(&digest);
            return;
        }
        let ancestry = std::iter::successors(Some(*self), |&it| module.alias_class_data(it).1);
        let new: Vec<_> = ancestry.take_while(|class| !p.alias_classes.contains(class)).collect();
        for class in new.into_iter().rev() {
            p.alias_classes.insert(class);
            let (name, parent) = module.alias_class_data(class);
            p.in_preamble(|p| {
                p.token("alias").print(&class).token("=").print(&name.to_owned());
                if let Some(parent) = parent {
                    p.token("in").print(&parent);
                }
            });
        }
        let index = p.alias_classes.insert_full(*self).0;
        p.token(&format!("!a{index}"));
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        p.at_kind(Kind::Alias)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        p.alias("alias", |p, name| p.alias_classes.get(name).copied())
    }
}

impl Module {
    /// `ty` as the text form spells it, for a message. A large struct is abridged.
    pub fn display_type(&self, ty: Type) -> String {
        let mut printer = Printer::new(self, Style::Message);
        printer.structure(ty);
        printer.out.finish().trim_end().to_owned()
    }
}
