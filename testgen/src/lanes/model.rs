//! What a kernel is made of.

use std::ops::Range;

use omplower_ir::{BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate, Operator, Type, UnaryOp};

/// How many of the first variables are the kernel's arguments.
pub const ARGUMENTS: usize = 4;

/// A loop construct, and the inputs that it is run on. `{:?}` shows it as `.omp` text.
#[derive(Clone, PartialEq)]
pub struct Kernel {
    pub(super) variables: Vec<Variable>,
    pub(super) construct: Construct,
    pub(super) body: Vec<Statement>,
    pub(super) runs: Vec<Run>,
}

#[derive(Clone, PartialEq)]
pub struct Construct {
    pub directive: Directive,
    pub schedule: &'static str,
    pub safelen: Option<usize>,
    pub index_type: Type,
    pub start: i64,
    pub step: i64,
    /// The length of an outer dimension that is collapsed with it.
    pub planes: Option<i64>,
    /// Its last level also has this clause.
    pub extra: &'static str,
    /// The compiler cannot tell its start, nor perhaps its step.
    pub hides_start: bool,
    pub hides_step: bool,
    /// The region around it has the reductions.
    pub reduces_outside: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Directive {
    Simd,
    For,
    ForSimd,
    /// `for order(concurrent)`.
    Concurrent,
    /// OpenACC's `gang vector`.
    Gangs,
    Taskloop,
    /// `distribute simd`.
    Teams,
    Serial,
}

impl Directive {
    pub fn promises_independence(self) -> bool {
        !matches!(self, Self::For | Self::Taskloop | Self::Serial)
    }
}

#[derive(Clone, PartialEq)]
pub struct Run {
    /// The value of each [`Input`], up to the indices.
    pub inputs: [i64; 5],
    pub seed: i64,
    /// The second argument points so many elements into the first.
    pub overlap: Option<i64>,
    /// Its iterations depend on one another, so its team has one thread.
    pub is_alone: bool,
    pub windows: Vec<Window>,
}

/// The elements of an argument that exist. Beyond one end, the next byte faults.
#[derive(Clone, PartialEq)]
pub struct Window {
    pub elements: Range<i64>,
    pub faults_above: bool,
}

/// A number that the body cannot assign, of the index's type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    Trips,
    InnerTrips,
    Pitch,
    Stride,
    Shift,
    Index,
    Plane,
}

#[derive(Clone, PartialEq)]
pub struct Variable {
    pub ty: Type,
    pub home: Home,
    pub shape: Shape,
}

#[derive(Clone, PartialEq)]
pub enum Shape {
    Scalar { initial: i64 },
    Array { elements: Range<i64>, has_fixed_size: bool },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    Argument,
    Global,
    /// The function's stack.
    Frame,
    /// A `private` clause of the region around the loop.
    Thread,
    /// One of the loop itself.
    Private,
    /// An `alloca` in the body.
    Iteration,
    /// A `malloc` in the body.
    Heap,
    Lastprivate,
    Linear(i64),
    Reduction(Operator),
    /// A reduction whose value depends on the order, and so is not known to the oracle.
    RoundedSum,
}

impl Home {
    /// Whether nothing is left of the variable after the loop.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::Thread | Self::Private | Self::Iteration | Self::Heap)
    }
}

#[derive(Clone, PartialEq)]
pub enum Statement {
    Assign(Place, Expr),
    /// An `and` or `or` in the condition takes its second operand only if that matters.
    If(Expr, Vec<Statement>, Vec<Statement>),
    /// The first arm is the default, and any other is for its position.
    Switch {
        selector: Expr,
        arms: Vec<Vec<Statement>>,
        /// This arm goes on into the next.
        falling: Option<usize>,
    },
    Loop(Loop),
    /// A function that takes the variables by reference. It counts as a loop of one iteration.
    Call(Vec<Statement>),
    /// Leaves the loop that is so many further out than the innermost.
    Exit(usize),
    /// Ends that loop's iteration.
    Cycle(usize),
    /// Adds to an `i64` indivisibly.
    Tally(Place, Expr, Means),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Means {
    Atomic,
    UnknownFunction,
}

#[derive(Clone, PartialEq)]
pub struct Loop {
    pub counter: usize,
    pub start: Expr,
    pub end: Expr,
    pub step: i64,
    /// Those of the addition of the step.
    pub flags: Flags,
    pub form: Form,
    pub body: Vec<Statement>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Its end is computed once.
    Do,
    /// The same, and it counts down the iterations that are left, as flang's loops do.
    Countdown,
    /// Its end is computed before each iteration.
    While,
    /// The same, and each `Cycle` goes straight back to the test.
    Restart,
    /// Its end is computed after each iteration.
    Repeat,
    /// An `omp.canonical`, which assigns the counter only as an iteration starts.
    Construct,
}

#[derive(Clone, PartialEq)]
pub enum Place {
    Scalar(usize),
    Element(usize, Box<Expr>),
    /// So many elements after where a pointer points, which is in one of the first two arguments.
    Behind(Box<Expr>, i64),
}

#[derive(Clone, PartialEq)]
pub struct Expr {
    pub ty: Type,
    pub kind: Kind,
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    Number(i64),
    Input(Input),
    Load(Place),
    Address(Place),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Flags, Box<[Expr; 2]>),
    Icmp(IntPredicate, Box<[Expr; 2]>),
    Fcmp(FloatPredicate, Box<[Expr; 2]>),
    Cast(CastOp, Box<Expr>),
    Select(Box<[Expr; 3]>),
    Fma(Box<[Expr; 3]>),
}
