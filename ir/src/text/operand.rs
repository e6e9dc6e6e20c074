//! Operands: names, symbols and constants.

use super::implied::Place;
use super::lex::{self, Kind, Token};
use super::printer::Style;
use super::{Parsed, Parser, Printer, Syntax, number, types};
use crate::{Code, Constant, Def, Diagnostic, Module, Symbol, Type, TypeData, Value, limits};

impl Syntax for Value {
    fn print(&self, p: &mut Printer<'_>) {
        let value = p.module.resolve(*self);
        let (ty, place) = (p.module.ty(value), p.places.next().unwrap_or(Place::Any));
        let is_type_implied = match (p.module.as_constant(value), literal(p.module, value)) {
            (None, _) => true,
            _ if p.style == Style::Canonical => false,
            (_, Some(literal)) => place.type_of(&literal) == Some(ty),
            (Some(Constant::Address { .. } | Constant::Zero), _) => ty == Type::PTR,
            (Some(constant), _) => matches!(constant, Constant::Bits(_)) && ty == Type::I1,
        };
        if !is_type_implied {
            p.print(&ty);
        }
        p.constant(value);
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        p.at_a("a value", |p| match p.peek() {
            // Otherwise it is the result of the next instruction.
            Token { kind: Kind::Local, .. } => p.peek_second() != "=",
            token => is_literal(token) || own_type(token).is_some() || Type::starts(p),
        })
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        match p.peek() {
            _ if !Self::starts(p) => Err(p.unexpected()),
            Token { kind: Kind::Local, .. } => p.use_name(),
            token if is_literal(token) => Ok(p.postpone()),
            _ => p.typed_constant(),
        }
    }
}

impl Syntax for Def {
    fn print(&self, p: &mut Printer<'_>) {
        p.local(self.0);
        let ty = p.module.ty(self.0);
        if ty != Type::PTR {
            p.token(":").print(&ty);
        }
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        p.at_kind(Kind::Local)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        let name = p.expect_kind(Kind::Local)?;
        let ty = if p.eat(":") { p.parse()? } else { Type::PTR };
        let value = p.module.new_param(ty);
        p.define_name(name, value)?;
        Ok(Self(value))
    }
}

impl Syntax for Symbol {
    fn print(&self, p: &mut Printer<'_>) {
        let name = p.module[*self].name();
        let token = if p.style != Style::Canonical {
            format!("@{}", lex::spell(name))
        } else if p.anonymous.contains(self)
            || p.summaries.anonymous_functions.contains(self)
            || p.module.recipe(*self).is_some()
        {
            format!("@{}", p.anonymous.insert_full(*self).0)
        } else {
            format!("@{}", lex::quote(name.as_bytes()))
        };
        p.token(&token);
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        p.at_kind(Kind::Symbol)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        let position = p.position;
        let token = p.expect_kind(Kind::Symbol)?;
        let symbol = p.module.symbol(&p.name(token)?);
        p.unresolved.first_mentions.entry(symbol).or_insert(position);
        Ok(symbol)
    }
}

/// Whether `token` is a whole constant that needs a type from elsewhere.
fn is_literal(token: Token<'_>) -> bool {
    token.kind == Kind::Number || matches!(token.text, "zero" | "undef")
}

/// The type of the constant that starts with `token`, if that tells.
fn own_type(token: Token<'_>) -> Option<Type> {
    match (token.kind, token.text) {
        (Kind::Symbol, _) | (_, "null") => Some(Type::PTR),
        (_, "true" | "false") => Some(Type::I1),
        _ => None,
    }
}

/// The number that `value` is written as, if it is one.
pub(super) fn literal(module: &Module, value: Value) -> Option<String> {
    let &Constant::Bits(bits) = module.as_constant(value)? else { return None };
    match (module.ty(value), module.ty(value).float_kind()) {
        (Type::I1, _) => None,
        (_, Some(kind)) => Some(number::write_float(bits, kind)),
        _ => Some(module.as_int(value).unwrap_or(bits as i128).to_string()),
    }
}

impl Printer<'_> {
    /// Prints the name of a value that is no constant.
    pub(super) fn local(&mut self, value: Value) -> &mut Self {
        let is_canonical = self.style == Style::Canonical;
        let token =
            self.values.token('%', value, self.module.name(value).filter(|_| !is_canonical));
        self.token(&token);
        if is_canonical {
            // Nothing else would tell the type of a value from outside a region.
            self.print(&self.module.ty(value));
        }
        self
    }

    /// Prints a constant without its type.
    pub(super) fn constant(&mut self, value: Value) -> &mut Self {
        let (module, ty) = (self.module, self.module.ty(value));
        match module.as_constant(value) {
            None => self.local(value),
            _ if types::is_too_deep(module, ty) => self.token("..."),
            Some(Constant::Bits(bits)) => match literal(module, value) {
                Some(literal) => self.token(&literal),
                None => self.token(if *bits == 0 { "false" } else { "true" }),
            },
            Some(Constant::Zero) => self.token(if ty == Type::PTR { "null" } else { "zero" }),
            Some(Constant::Undef) => self.token("undef"),
            Some(Constant::Address { symbol, offset: 0 }) => self.print(symbol),
            Some(Constant::Address { symbol, offset }) => {
                self.print(symbol).token("+").print(offset)
            }
            Some(Constant::Bytes(bytes)) => self.token(&lex::quote(bytes)),
            Some(Constant::Splat(element)) => self.token("splat").member(ty, *element),
            Some(Constant::Aggregate(members)) => {
                let (open, close) = brackets(&module[ty]);
                self.token(open).list(members, |p, &it| _ = p.member(ty, it)).token(close)
            }
        }
    }

    fn member(&mut self, whole: Type, member: Value) -> &mut Self {
        // Only in a module that the verifier refuses is a member as deep as the whole.
        let depth = |ty| self.module.layout(ty).depth;
        if depth(self.module.ty(member)) < depth(whole) {
            self.constant(member)
        } else {
            self.token("...")
        }
    }
}

fn brackets(ty: &TypeData) -> (&'static str, &'static str) {
    if matches!(ty, TypeData::Struct { .. }) { ("{", "}") } else { ("[", "]") }
}

impl<'s> Parser<'s> {
    /// Parses a constant that gives its own type.
    pub(super) fn typed_constant(&mut self) -> Parsed<Value> {
        let ty = match self.peek() {
            token if token.kind == Kind::String => {
                self.module.array_type(Type::I8, self.bytes(token)?.len() as u64)
            }
            token => own_type(token).map_or_else(|| self.parse(), Ok)?,
        };
        self.constant(ty)
    }

    /// Parses a constant of type `ty`, whose depth bounds the recursion.
    pub(super) fn constant(&mut self, ty: Type) -> Parsed<Value> {
        if types::scalar(self.peek().text) == Some(ty) {
            self.bump();
        }
        let constant = match (self.peek().text, &self.module[ty]) {
            ("splat", &(TypeData::Array { element, .. } | TypeData::Vector { element, .. })) => {
                self.bump();
                Constant::Splat(self.constant(element)?)
            }
            (text, data) if !ty.is_scalar() && text == brackets(data).0 => self.members(ty)?,
            _ => self.flat_constant(ty)?,
        };
        Ok(self.module.constant(ty, constant))
    }

    fn members(&mut self, ty: Type) -> Parsed<Constant> {
        let close = brackets(&self.module[ty]).1;
        let mut indices = 0..;
        self.bump();
        let members = self.list(
            |p| !p.at(close),
            |p| match indices.next().and_then(|index| p.module.member(ty, index)) {
                Some((member, _)) => p.constant(member),
                None => Err(p.misfit(p.peek(), "is one member too many for", ty)),
            },
        )?;
        self.expect(close)?;
        Ok(Constant::Aggregate(members))
    }

    fn flat_constant(&mut self, ty: Type) -> Parsed<Constant> {
        let token = self.peek();
        let constant = match (token.kind, token.text) {
            (Kind::Symbol, _) => {
                let symbol = self.parse()?;
                let offset = if self.eat("+") { self.parse()? } else { 0 };
                return Ok(Constant::Address { symbol, offset });
            }
            (Kind::Number, text) if text.len() > limits::NUMBER_LENGTH => {
                let message =
                    format!("a number has more than {} characters", limits::NUMBER_LENGTH);
                return Err(self.error(Code::Limit, token, message).into());
            }
            (Kind::Number, text) => number::read(text, ty).map(Constant::Bits),
            (Kind::String, _) => Some(Constant::Bytes(self.bytes(token)?)),
            (_, "true" | "false") => {
                (ty == Type::I1).then_some(Constant::Bits((token.text == "true").into()))
            }
            (_, "null") => (ty == Type::PTR).then_some(Constant::Zero),
            (_, "zero") => Some(Constant::Zero),
            (_, "undef") => Some(Constant::Undef),
            (kind, _) => {
                self.at_a("a constant", |_| false);
                let mut error = self.unexpected();
                error.hint =
                    (kind == Kind::Local).then(|| "no type stands before a `%name`".into());
                return Err(error);
            }
        };
        self.bump();
        constant.ok_or_else(|| self.misfit(token, "is not a value of", ty))
    }

    fn misfit(&self, token: Token<'s>, how: &str, ty: Type) -> Box<Diagnostic> {
        let message = format!("{token} {how} type `{}`", self.module.display_type(ty));
        self.error(Code::Literal, token, message).into()
    }
}
