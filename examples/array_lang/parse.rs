//! Turns text into a syntax tree, by recursive descent.

use omplower::Diagnostic;
use omplower::ir::Code;

use crate::ast::{Block, Expr, Function, Kind, Place, Range, Statement, Token};

/// The binary operators, loosest first.
const PRECEDENCE: &[&[&str]] =
    &[&["<", "<=", ">", ">=", "==", "!="], &["+", "-"], &["*", "/", "%"]];

type Parsed<T> = Result<T, Diagnostic>;

pub fn parse<'s>(source: &'s str, path: &'s str) -> Parsed<Vec<Function<'s>>> {
    let mut parser = Parser { tokens: tokens(source), position: 0, path };
    let mut functions = Vec::new();
    while !parser.eat("") {
        functions.push(parser.function()?);
    }
    Ok(functions)
}

/// The tokens of `source`, then an empty one. A `#` starts a comment.
fn tokens(source: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut end = Token { text: "", line: 1, column: 1 };
    for (whole, line) in source.lines().zip(1..) {
        let mut rest = whole.trim_start();
        while !rest.is_empty() && !rest.starts_with('#') {
            let column = whole[..whole.len() - rest.len()].chars().count() as u32 + 1;
            let (text, after) = rest.split_at(token_length(rest));
            tokens.push(Token { text, line, column });
            end = Token { text: "", line, column };
            rest = after.trim_start();
        }
    }
    tokens.push(end);
    tokens
}

fn token_length(text: &str) -> usize {
    let is_word = |at: usize, c: char| {
        c.is_alphanumeric() || c == '_' || (c == '.' && !text[at..].starts_with(".."))
    };
    match text.char_indices().find(|&(at, c)| !is_word(at, c)) {
        Some((0, _))
            if ["..", "->", "<=", ">=", "==", "!="].iter().any(|s| text.starts_with(s)) =>
        {
            2
        }
        Some((0, sign)) => sign.len_utf8(),
        Some((end, _)) => end,
        None => text.len(),
    }
}

struct Parser<'s> {
    tokens: Vec<Token<'s>>,
    position: usize,
    path: &'s str,
}

impl<'s> Parser<'s> {
    fn function(&mut self) -> Parsed<Function<'s>> {
        let name = self.expect("fn")?.name()?;
        let params = self.list(|p| Ok((p.name()?, p.expect(":")?.kind()?)))?;
        let result = if self.eat("->") { Some(self.kind()?) } else { None };
        Ok(Function { name, params, result, body: self.block()? })
    }

    fn kind(&mut self) -> Parsed<Kind> {
        let kinds = [("int", Kind::Int), ("real", Kind::Real), ("array", Kind::Array)];
        let found = kinds.into_iter().find(|(word, _)| self.eat(word));
        found.map(|(_, kind)| kind).ok_or_else(|| self.expected("a type"))
    }

    fn block(&mut self) -> Parsed<Block<'s>> {
        self.expect("{")?;
        let mut block = Vec::new();
        while !self.eat("}") {
            block.push((self.peek(), self.statement()?));
        }
        Ok(block)
    }

    fn statement(&mut self) -> Parsed<Statement<'s>> {
        let first = self.name()?;
        let simple = match first.text {
            "if" => {
                let (condition, then) = (self.expr()?, self.block()?);
                let otherwise = if self.eat("else") { self.block()? } else { Vec::new() };
                return Ok(Statement::If(condition, then, otherwise));
            }
            "while" => return Ok(Statement::While(self.expr()?, self.block()?)),
            "for" => {
                let mut ranges = vec![self.range()?];
                while self.eat(",") {
                    ranges.push(self.range()?);
                }
                return Ok(Statement::For(ranges, self.block()?));
            }
            "try" => {
                return Ok(Statement::Try(
                    self.block()?,
                    self.expect("catch")?.name()?,
                    self.block()?,
                ));
            }
            "spawn" => return Ok(Statement::Spawn(self.block()?)),
            "team" => return Ok(Statement::Team(self.block()?)),
            "let" => Statement::Let(self.name()?, self.expect("=")?.expr()?),
            "print" => Statement::Print(self.expr()?),
            "return" => Statement::Return(self.expr()?),
            "raise" => Statement::Raise(self.expr()?),
            _ if self.peek().text == "(" => Statement::Call(first, self.list(Self::expr)?),
            _ => Statement::Assign(self.place(first)?, self.expect("=")?.expr()?),
        };
        self.expect(";")?;
        Ok(simple)
    }

    fn range(&mut self) -> Parsed<Range<'s>> {
        let index = self.name()?;
        Ok(Range { index, start: self.expect("in")?.expr()?, end: self.expect("..")?.expr()? })
    }

    fn place(&mut self, name: Token<'s>) -> Parsed<Place<'s>> {
        let index = if self.eat("[") { Some(Box::new(self.expr_before("]")?)) } else { None };
        Ok(Place { name, index })
    }

    fn expr(&mut self) -> Parsed<Expr<'s>> {
        self.binary(PRECEDENCE)
    }

    fn expr_before(&mut self, closing: &str) -> Parsed<Expr<'s>> {
        let expr = self.expr()?;
        self.expect(closing)?;
        Ok(expr)
    }

    fn binary(&mut self, levels: &[&[&str]]) -> Parsed<Expr<'s>> {
        let [operators, tighter @ ..] = levels else { return self.operand() };
        let mut expr = self.binary(tighter)?;
        while operators.contains(&self.peek().text) {
            expr = Expr::Binary(self.next(), Box::new([expr, self.binary(tighter)?]));
        }
        Ok(expr)
    }

    fn operand(&mut self) -> Parsed<Expr<'s>> {
        let text = self.peek().text;
        if self.eat("(") {
            return self.expr_before(")");
        }
        if text.starts_with(|c: char| c.is_ascii_digit()) {
            let number = text.parse().map(Expr::Int).or_else(|_| text.parse().map(Expr::Real));
            let number = number.map_err(|_| self.expected("a number"))?;
            self.next();
            return Ok(number);
        }
        let name = self.name()?;
        Ok(match name.text {
            "sum" | "min" | "max" => {
                let range = Box::new(self.range()?);
                Expr::Reduce(name, range, Box::new(self.expect("{")?.expr_before("}")?))
            }
            _ if self.peek().text == "(" => Expr::Call(name, self.list(Self::expr)?),
            _ => Expr::Read(self.place(name)?),
        })
    }

    /// Items in parentheses, with commas between them.
    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.eat(")") {
            items.push(item(if items.is_empty() { self } else { self.expect(",")? })?);
        }
        Ok(items)
    }

    fn name(&mut self) -> Parsed<Token<'s>> {
        let is_name = self.peek().text.starts_with(char::is_alphabetic);
        if is_name { Ok(self.next()) } else { Err(self.expected("a name")) }
    }

    fn expect(&mut self, text: &str) -> Parsed<&mut Self> {
        if self.eat(text) { Ok(self) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek().text == text;
        self.position += usize::from(found);
        found
    }

    fn next(&mut self) -> Token<'s> {
        self.position += 1;
        self.tokens[self.position - 1]
    }

    fn peek(&self) -> Token<'s> {
        self.tokens[self.position]
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let location = self.peek().location(self.path);
        Diagnostic::error(Code::Syntax, format!("expected {what}")).at(location)
    }
}
