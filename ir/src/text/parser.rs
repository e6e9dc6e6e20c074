//! The parser's state: a cursor over tokens, and the errors that it gives.

use std::borrow::Cow;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::infer::Unresolved;
use super::layout::Role;
use super::lex::{self, Kind, Token};
use super::scope::Scopes;
use super::{Syntax, syntax::LINE};
use crate::{
    AliasClass, Code, Diagnostic, Directive, File, Holds, Loc, Location, Module, Shape, SourceType,
    SourceVariable, Type, Value,
};

/// The error is boxed to keep the frames of the recursive descent small.
pub(crate) type Parsed<T> = Result<T, Box<Diagnostic>>;

/// Something that could have stood at the current token.
#[derive(Clone, Copy)]
enum Wanted {
    Token(&'static str),
    OneOf(&'static [&'static str]),
    Described(&'static str),
}

pub(crate) struct Parser<'s> {
    pub(super) module: Module,
    pub(super) tokens: Vec<Token<'s>>,
    pub(super) position: usize,
    pub(super) scopes: Scopes<'s>,
    pub(super) unresolved: Unresolved,
    pub(super) type_aliases: FxHashMap<Cow<'s, str>, Type>,
    pub(super) alias_classes: FxHashMap<Cow<'s, str>, AliasClass>,
    /// Each type of the source, with its first mention until it has been defined.
    pub(super) source_types: IndexMap<Cow<'s, str>, (SourceType, Option<Token<'s>>), FxBuildHasher>,
    pub(super) described: Vec<(Value, Holds, SourceVariable)>,
    /// The directive that was met last, to which any clause belongs.
    pub(super) directive: Option<Directive>,
    file: File,
    wanted: Vec<Wanted>,
}

impl<'s> Parser<'s> {
    pub(super) fn new(source: &'s str, file_name: &str) -> Self {
        let mut module = Module::new();
        Self {
            file: module.file(file_name),
            module,
            tokens: lex::tokens(source),
            position: 0,
            scopes: Scopes::default(),
            unresolved: Unresolved::default(),
            type_aliases: FxHashMap::default(),
            alias_classes: FxHashMap::default(),
            source_types: IndexMap::default(),
            described: Vec::new(),
            directive: None,
            wanted: Vec::new(),
        }
    }

    pub fn parse<T: Syntax>(&mut self) -> Parsed<T> {
        T::parse(self)
    }

    /// The current token.
    pub fn peek(&self) -> Token<'s> {
        self.tokens[self.position]
    }

    /// The text of the token after the current one.
    pub fn peek_second(&self) -> &'s str {
        self.tokens.get(self.position + 1).map_or("", |token| token.text)
    }

    /// Moves past the current token, which is not the end, and gives it.
    pub fn bump(&mut self) -> Token<'s> {
        self.wanted.clear();
        self.position += 1;
        self.tokens[self.position - 1]
    }

    /// Tells the formatter what the current token is.
    pub(super) fn mark(&mut self, role: Role) {
        self.tokens[self.position].role = role;
    }

    /// Whether `token` is next. Like the other tests, it leaves a trace for the error message.
    pub fn at(&mut self, token: &'static str) -> bool {
        self.wanted.push(Wanted::Token(token));
        self.peek().text == token
    }

    pub fn at_one_of(&mut self, words: &'static [&'static str]) -> bool {
        self.wanted.push(Wanted::OneOf(words));
        words.contains(&self.peek().text)
    }

    /// Applies `test`, of which an error message will say only `description`.
    pub fn at_a(&mut self, description: &'static str, test: impl Fn(&mut Self) -> bool) -> bool {
        let before = self.wanted.len();
        let found = test(self);
        self.wanted.truncate(before);
        self.wanted.push(Wanted::Described(description));
        found
    }

    pub(super) fn at_kind(&mut self, kind: Kind) -> bool {
        let description = match kind {
            Kind::Local => "a `%name`",
            Kind::Symbol => "an `@name`",
            Kind::Label => "a `^label`",
            Kind::Alias => "a `!name`",
            Kind::Number => "a number",
            Kind::String => "a string",
            Kind::Fixed | Kind::Unclosed | Kind::End => "the end of the file",
        };
        self.at_a(description, |p| p.peek().kind == kind)
    }

    pub fn at_directive(&mut self, shapes: &[Shape]) -> bool {
        let directive = Directive::from_name(self.peek().text);
        self.directive = directive.or(self.directive);
        self.at_a("a directive", |_| directive.is_some_and(|it| shapes.contains(&it.shape())))
    }

    /// Moves past `token` if it is next.
    pub fn eat(&mut self, token: &'static str) -> bool {
        let found = self.at(token);
        if found {
            self.bump();
        }
        found
    }

    pub fn expect(&mut self, token: &'static str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Moves past one of `words`, and tells which.
    pub fn keyword(&mut self, words: &'static [&'static str]) -> Parsed<usize> {
        self.wanted.push(Wanted::OneOf(words));
        let index = words.iter().position(|&word| word == self.peek().text);
        index.ok_or_else(|| self.unexpected()).inspect(|_| _ = self.bump())
    }

    /// Expects a token of a template, where braces enclose lines.
    pub fn template_token(&mut self, token: &'static str) -> Parsed<()> {
        if token == LINE {
            self.mark(Role::Line);
            return Ok(());
        }
        if let Some(role) = Role::of(token) {
            self.mark(role);
        }
        self.expect(token)
    }

    pub(super) fn expect_kind(&mut self, kind: Kind) -> Parsed<Token<'s>> {
        if self.at_kind(kind) { Ok(self.bump()) } else { Err(self.unexpected()) }
    }

    /// Items with commas between them: none unless `starts` holds.
    pub(super) fn list<T>(
        &mut self,
        starts: impl Fn(&mut Self) -> bool,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        let mut more = starts(self);
        while more {
            items.push(item(self)?);
            more = self.eat(",") && self.peek().text != "...";
            if more {
                self.mark(Role::Wrap);
            }
        }
        Ok(items)
    }

    /// The name that `token` gives after its sigil.
    pub(super) fn name(&self, token: Token<'s>) -> Parsed<Cow<'s, str>> {
        match &token.text[1..] {
            text if text.starts_with('"') => Ok(self.text(Token { text, ..token })?.into()),
            name => Ok(name.into()),
        }
    }

    /// The bytes that a string stands for.
    pub(super) fn bytes(&self, string: Token<'s>) -> Parsed<Vec<u8>> {
        lex::unquote(string.text).ok_or_else(|| {
            let error = self.error(Code::Syntax, string, "unknown escape in this string");
            error.hint(r#"the escapes are `\n`, `\t`, `\0`, `\\`, `\"` and `\xHH`"#).into()
        })
    }

    /// The text that a string stands for.
    pub(super) fn text(&self, string: Token<'s>) -> Parsed<String> {
        String::from_utf8(self.bytes(string)?)
            .map_err(|_| self.error(Code::Syntax, string, "this text must be UTF-8").into())
    }

    pub(super) fn loc(&self, token: Token<'_>) -> Loc {
        Loc { file: self.file, line: token.line, column: token.column }
    }

    pub(super) fn location(&self, token: Token<'_>) -> Location {
        self.module.location(self.loc(token))
    }

    pub(super) fn error(
        &self,
        code: Code,
        at: Token<'_>,
        message: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic::error(code, message).at(self.location(at))
    }

    /// The error that the current token is none of those tested for.
    pub fn unexpected(&self) -> Box<Diagnostic> {
        let mut wanted = indexmap::IndexSet::new();
        for &entry in &self.wanted {
            match entry {
                Wanted::Token(token) => wanted.extend([format!("`{token}`")]),
                Wanted::OneOf(words) => wanted.extend(words.iter().map(|word| format!("`{word}`"))),
                Wanted::Described(description) => wanted.extend([description.to_owned()]),
            }
        }
        let last = wanted.pop().unwrap_or_default();
        let others = Vec::from_iter(wanted).join(", ");
        let or = if others.is_empty() { "" } else { " or " };
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "the end of the file".to_owned(),
            Kind::Unclosed => "a string with no closing quote".to_owned(),
            _ => token.to_string(),
        };
        let message = format!("expected {others}{or}{last}, found {found}");
        self.error(Code::Syntax, token, message).into()
    }
}

/// The token as a message cites it: short, and with nothing that a terminal would act on.
impl std::fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (shown, cut) = self.text.split_at(self.text.floor_char_boundary(60));
        f.write_str("`")?;
        for c in shown.chars() {
            if c.is_ascii_graphic() {
                write!(f, "{c}")
            } else {
                write!(f, "{}", c.escape_debug())
            }?;
        }
        f.write_str(if cut.is_empty() { "`" } else { "...`" })
    }
}
