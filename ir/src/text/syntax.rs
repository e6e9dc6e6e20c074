//! What it takes to be a field of a template, and the fields that are plain data.

use bitflags::Flags;

use super::layout::Role;
use super::lex::{self, Kind};
use super::{Parsed, Parser, Printer};
use crate::{AtomicKind, Clause, ClauseKind, Clauses, Code};

/// In a template, starts a new line.
pub(super) const LINE: &str = "\n";

/// Something with a text form. The macros in `define.rs` derive it from a template.
pub(crate) trait Syntax: Sized + PartialEq {
    fn print(&self, p: &mut Printer<'_>);

    /// Whether the next token starts one.
    fn starts(p: &mut Parser<'_>) -> bool;

    fn parse(p: &mut Parser<'_>) -> Parsed<Self>;

    /// The value that is written as nothing at all, if there is one.
    fn absent() -> Option<Self> {
        None
    }
}

/// A field that can follow a bracketed token, which stands unless the field has its default.
pub(crate) trait Guarded: Default + PartialEq {
    fn print_present(&self, p: &mut Printer<'_>);

    fn parse_present(p: &mut Parser<'_>) -> Parsed<Self>;

    fn print_after(&self, guard: &'static str, p: &mut Printer<'_>) {
        if *self != Self::default() {
            self.print_present(p.template_token(guard));
        }
    }

    fn parse_after(guard: &'static str, p: &mut Parser<'_>) -> Parsed<Self> {
        if p.eat(guard) { Self::parse_present(p) } else { Ok(Self::default()) }
    }
}

impl Guarded for bool {
    fn print_present(&self, _: &mut Printer<'_>) {}

    fn parse_present(_: &mut Parser<'_>) -> Parsed<Self> {
        Ok(true)
    }
}

impl<T: Syntax> Guarded for Option<T> {
    fn print_present(&self, p: &mut Printer<'_>) {
        self.iter().for_each(|item| item.print(p));
    }

    fn parse_present(p: &mut Parser<'_>) -> Parsed<Self> {
        T::parse(p).map(Some)
    }
}

impl<T: Syntax> Guarded for Vec<T> {
    fn print_present(&self, p: &mut Printer<'_>) {
        self.print(p);
    }

    fn parse_present(p: &mut Parser<'_>) -> Parsed<Self> {
        p.list(|_| true, T::parse)
    }
}

impl<T: Syntax> Syntax for Option<T> {
    fn print(&self, p: &mut Printer<'_>) {
        if let Some(item) = self {
            p.mark(Role::Wrap).print(item);
        }
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        T::starts(p)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        if !T::starts(p) {
            return Ok(None);
        }
        p.mark(Role::Wrap);
        T::parse(p).map(Some)
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

impl<T: Syntax> Syntax for Vec<T> {
    fn print(&self, p: &mut Printer<'_>) {
        p.list(self, |p, item| item.print(p));
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        T::starts(p)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        p.list(T::starts, T::parse)
    }

    fn absent() -> Option<Self> {
        Some(Self::new())
    }
}

impl<T: Syntax> Syntax for Box<T> {
    fn print(&self, p: &mut Printer<'_>) {
        T::print(self, p);
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        T::starts(p)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        T::parse(p).map(Box::new)
    }
}

impl Syntax for String {
    fn print(&self, p: &mut Printer<'_>) {
        p.token(&lex::quote(self.as_bytes()));
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        p.at_kind(Kind::String)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        let token = p.expect_kind(Kind::String)?;
        p.text(token)
    }
}

macro_rules! numbers {
    ($($ty:ident)*) => {$(
        impl Syntax for $ty {
            fn print(&self, p: &mut Printer<'_>) {
                p.token(&self.to_string());
            }

            fn starts(p: &mut Parser<'_>) -> bool {
                p.at_kind(Kind::Number)
            }

            fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
                let token = p.expect_kind(Kind::Number)?;
                token.text.parse().map_err(|_| {
                    let (min, max) = (Self::MIN, Self::MAX);
                    let message = format!("expected an integer from {min} to {max}, found {token}");
                    p.error(Code::Syntax, token, message).into()
                })
            }
        }
    )*};
}

numbers!(u32 u64 i64);

impl Syntax for Clauses {
    fn print(&self, p: &mut Printer<'_>) {
        for clause in self.iter() {
            p.mark(Role::Wrap).print(clause);
        }
    }

    fn starts(p: &mut Parser<'_>) -> bool {
        Clause::starts(p)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Self> {
        let mut clauses = Self::default();
        while Clause::starts(p) {
            p.mark(Role::Wrap);
            clauses.push(p.parse()?);
        }
        Ok(clauses)
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }
}

impl Printer<'_> {
    /// Prints `inner` in parentheses, unless it is absent.
    pub fn parenthesised<T: Syntax>(&mut self, inner: &T) {
        if T::absent().as_ref() != Some(inner) {
            self.token("(").print(inner).token(")");
        }
    }

    pub fn flags<T: Flags>(&mut self, flags: &T) {
        for (name, _) in flags.iter_names() {
            self.mark(Role::Wrap).token(&name.to_ascii_lowercase());
        }
    }
}

impl Parser<'_> {
    /// Parses something in parentheses, which may be left out if it can be absent.
    pub fn parenthesised<T: Syntax>(&mut self) -> Parsed<T> {
        if !self.eat("(") {
            return T::absent().ok_or_else(|| self.unexpected());
        }
        let inner = self.parse()?;
        self.expect(")")?;
        Ok(inner)
    }

    /// Whether a clause is next. `update` also ends the clauses of an atomic, with no `(` after it.
    pub fn at_clause(&mut self) -> bool {
        self.at_a("a clause", |p| {
            ClauseKind::starts(p) && (p.peek_second() == "(" || !AtomicKind::starts(p))
        })
    }

    /// Parses the word of a clause. Some, like `copyin`, mean what their directive takes them for.
    pub fn clause_kind(&mut self) -> Parsed<ClauseKind> {
        let first: ClauseKind = self.parse()?;
        let mut allowed = self.directive.iter().flat_map(|directive| directive.clauses()).copied();
        Ok(allowed.find(|kind| kind.name() == first.name()).unwrap_or(first))
    }

    /// The flag that is next, if one is.
    pub fn at_flag<T: Flags + Copy>(&mut self) -> Option<T> {
        let word = self.peek().text;
        let is_named = |name: &str| name.bytes().map(|c| c.to_ascii_lowercase()).eq(word.bytes());
        let flag = T::FLAGS.iter().find(|flag| is_named(flag.name())).map(|flag| *flag.value());
        self.at_a("a flag", |_| flag.is_some());
        flag
    }

    pub fn flags<T: Flags + Copy>(&mut self) -> T {
        let mut flags = T::empty();
        while let Some(flag) = self.at_flag() {
            self.mark(Role::Wrap);
            self.bump();
            flags.insert(flag);
        }
        flags
    }
}
