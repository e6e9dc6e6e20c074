//! The syntax tree.

use omplower::ir::Location;

/// A name, number or sign, and where it stands.
#[derive(Clone, Copy)]
pub struct Token<'s> {
    pub text: &'s str,
    pub line: u32,
    pub column: u32,
}

impl Token<'_> {
    pub fn location(self, path: &str) -> Location {
        Location { file: path.to_owned(), line: self.line, column: self.column }
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    Int,
    Real,
    /// A reference to reals, which last until the program ends.
    Array,
}

/// `fn name(x: int, xs: array) -> real { ... }`
pub struct Function<'s> {
    pub name: Token<'s>,
    pub params: Vec<(Token<'s>, Kind)>,
    pub result: Option<Kind>,
    pub body: Block<'s>,
}

/// Statements, each with its first token.
pub type Block<'s> = Vec<(Token<'s>, Statement<'s>)>;

pub enum Statement<'s> {
    /// `let x = 1;`
    Let(Token<'s>, Expr<'s>),
    /// `x = 1;` or `xs[i] = 1.0;`
    Assign(Place<'s>, Expr<'s>),
    /// `f(x);`
    Call(Token<'s>, Vec<Expr<'s>>),
    /// `print x;`
    Print(Expr<'s>),
    /// `return x;`
    Return(Expr<'s>),
    /// `if x < 1 { ... } else { ... }`
    If(Expr<'s>, Block<'s>, Block<'s>),
    /// `while x < 1 { ... }`
    While(Expr<'s>, Block<'s>),
    /// `for i in 0..n { ... }`, whose iterations run in parallel. In `for i in 0..n, j in i + 1..n`,
    /// a bound may be an earlier index, or that plus something.
    For(Vec<Range<'s>>, Block<'s>),
    /// `raise 3;` goes to the function's nearest `catch`, or else ends the program.
    Raise(Expr<'s>),
    /// `try { ... } catch code { ... }`
    Try(Block<'s>, Token<'s>, Block<'s>),
    /// `spawn { ... }` runs each statement as a task, and waits for them all.
    Spawn(Block<'s>),
    /// `team { ... }` has threads stand by for the tasks that its statements spawn.
    Team(Block<'s>),
}

pub enum Expr<'s> {
    Int(i64),
    Real(f64),
    Read(Place<'s>),
    /// A function of the program, or `array(n)`, `len(xs)`, `real(i)` or `sqrt(x)`.
    Call(Token<'s>, Vec<Expr<'s>>),
    Binary(Token<'s>, Box<[Expr<'s>; 2]>),
    /// `sum i in 0..n { xs[i] }`, or `min` or `max`: a parallel reduction of reals.
    Reduce(Token<'s>, Box<Range<'s>>, Box<Expr<'s>>),
}

/// `x` or `xs[i]`. The index is not checked.
pub struct Place<'s> {
    pub name: Token<'s>,
    pub index: Option<Box<Expr<'s>>>,
}

/// `i in 0..n`, which leaves out `n`.
pub struct Range<'s> {
    pub index: Token<'s>,
    pub start: Expr<'s>,
    pub end: Expr<'s>,
}

/// Whether an error can leave `block`.
pub fn raises(block: &Block<'_>) -> bool {
    block.iter().any(|(_, statement)| match statement {
        Statement::Raise(_) => true,
        Statement::If(_, then, otherwise) => raises(then) || raises(otherwise),
        Statement::While(_, inner) | Statement::For(_, inner) | Statement::Try(_, _, inner) => {
            raises(inner)
        }
        _ => false,
    })
}
