//! The model of a program: all that the generator, the oracle and the emitter share.
//!
//! Arithmetic is in wrapping 64-bit integers. A variable converts a number to the type of a cell
//! when it is stored, and back when it is read, so results are exact in every type. Only a variable
//! that [`rounds`](Variable::rounds) is different.

use omplower_ir::{
    self as ir, BinaryOp, Bound, Captured, ClauseKind, Directive, MapKind, MapModifiers, Operator,
    ReductionModifier, ScanKind, Type, Value,
};

/// A race-free parallel program whose result does not depend on how it is run.
///
/// It prints as `.omp` text, without the support code that [`module`](crate::module) adds.
#[derive(Clone, PartialEq)]
pub struct Program {
    pub(crate) variables: Vec<Variable>,
    pub(crate) body: Vec<Stmt>,
}

/// An index into [`Program::variables`]. A private copy is a variable of its own.
pub type Var = usize;

/// The program's parameter. It is zero, which the compiler cannot know.
pub const ZERO: Var = 0;

/// What [`Stmt::Fill`] adds from one cell to the next.
pub const FILL_STEP: i64 = 0x2545_F491_4F6C_DD1D;

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// The scalar type of each cell.
    pub cells: Vec<Type>,
    pub shape: Shape,
    pub home: Home,
    /// The operator of all its updates and reductions, which therefore commute.
    pub operator: Option<Operator>,
    /// What guards concurrent updates. Without a lock, they are atomic.
    pub lock: Option<Lock>,
    /// Its cells are `f64`s that take the top 53 bits of a number, so their sums are rounded.
    /// Reading one gives its bits.
    pub rounds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lock {
    /// A critical section, with an empty name or a hint of 0 for none.
    Critical { name: &'static str, hint: u64 },
    /// The `omp_lock_t` of the support code.
    Routines,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Scalar,
    Array,
    /// An array whose length clauses give at run time.
    Counted,
    Vector,
    Struct,
    /// One cell behind a pointer, which a recipe copies.
    Object,
    /// One cell at the start of this many bytes, all of which a fill writes.
    Padded(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    Stack,
    /// On the stack. Another module keeps its address, and callees get it from there.
    Kept,
    /// On the stack, by an `alloca` whose count is read from memory.
    Dynamic,
    Global,
    Threadprivate,
    /// An SSA value, which never changes.
    Value,
}

/// One cell of a variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub var: Var,
    pub index: Box<Expr>,
    /// The index counts bytes rather than cells.
    pub in_bytes: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Const(i64),
    Read(Place),
    /// A hash of all cells.
    Digest(Var),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// The variable's address modulo an alignment that it must have.
    Misalignment(Var, u32),
    /// Calls the function that an `omp.dispatch` chose: 0 for the base, 1 for the variant.
    Callee(Var),
    TeamSize,
    ThreadNumber,
    Level,
    /// Only differences between two of these are defined.
    TeamNumber,
    /// Whether the current task is explicit. A program asks only where it is not.
    InExplicitTask,
    /// Whether `omp.cancel` has any effect. It never has in the oracle.
    Cancellation,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stmt {
    /// Makes a variable, and fills it.
    Declare(Var, Expr),
    /// Gives every cell a value.
    Fill(Var, Expr),
    Assign(Place, Expr),
    /// Combines a number into a cell with the variable's operator.
    Update(Place, Expr),
    /// Defines `result`, if the access gives one.
    Atomic {
        directive: Directive,
        place: Place,
        access: Access,
        clauses: Vec<Clause>,
        result: Option<Var>,
    },
    /// Makes a number part of the result, each time that it is reached.
    Count(Expr),
    /// Makes a number part of the result, no matter how often it is reached.
    Notice(Expr),
    /// Adds a zero to the address of a variable, so that the rest of the block hides which it is.
    Obscure(Var, Expr),
    /// Makes this thread late.
    Pause,
    /// Calls the routine of that name on the lock of the support code.
    LockRoutine(&'static str),
    /// Runs the statements with this thread rounding upwards.
    RoundingUp(Vec<Stmt>),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// A loop of plain branches.
    Repeat {
        index: Var,
        count: Expr,
        body: Vec<Stmt>,
        /// Ends the loop early if it holds after a pass.
        until: Option<Expr>,
    },
    /// Runs `body` in a function of its own, which takes the variables in `args`.
    Call {
        callee: Callee,
        args: Vec<Var>,
        body: Vec<Stmt>,
    },
    /// Leaves functions, and no construct, until a [`Stmt::Try`] gets the number.
    Throw(Expr),
    /// Makes the [`Stmt::Call`] `call`. If that throws, runs `handler` with the number in `caught`.
    Try {
        call: Box<Stmt>,
        caught: Var,
        handler: Vec<Stmt>,
        /// The handler only cleans up, and the exception goes on.
        resumes: bool,
    },
    /// Calls the function of the innermost [`Stmt::Call`] again. Each pair is a parameter, and what
    /// to pass for it. The function's own variables must be the first of these and all later ones.
    Recurse(Vec<(Var, Var)>),
    Construct {
        directive: Directive,
        clauses: Vec<Clause>,
        body: Vec<Stmt>,
    },
    Loop(Loop),
}

/// What a compiler can know about a function.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Callee {
    pub reach: Reach,
    /// Each address that it takes is `noalias nocapture`, as flang has it. One thread that made no
    /// tasks would keep those promises.
    pub marked: bool,
    pub noinline: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reach {
    #[default]
    Direct,
    Pointer,
    /// It is not in the module of its caller.
    OtherModule,
    /// The same, and it bears the name of a function of the C library.
    Namesake,
}

/// What an atomic does.
#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    Read,
    Write(Expr),
    Update(Expr, Option<Captured>),
    Compare { expected: Expr, new: Expr },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub dimensions: Vec<Dimension>,
    pub levels: Vec<(Directive, Vec<Clause>)>,
    pub body: Vec<Stmt>,
    pub scan: Option<(ScanKind, Vec<Stmt>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dimension {
    pub index: Var,
    pub start: Expr,
    pub bound: Bound,
    pub end: Expr,
    pub step: Option<Expr>,
    /// What is added to the start, and to the end.
    pub slopes: [Option<Slope>; 2],
}

/// A multiple of an outer index of the same nest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slope {
    pub index: Var,
    pub factor: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Clause {
    /// A clause in which each value is a [`hole`], and the operands that fill them in order.
    Plain(ir::Clause, Vec<Operand>),
    Copy(Copy),
    TaskReduction(Var),
    Copyin(Var),
    Copyprivate(Var),
    Map {
        var: Var,
        kind: MapKind,
        modifiers: MapModifiers,
        renames: bool,
    },
    /// A variable of `omp.allocate`.
    Allocated(Var, Option<Allocation>),
    Variant {
        callee: Var,
        needs_context: bool,
    },
    /// An event that the task fulfils itself.
    Detach,
}

/// Stands for a value in [`Clause::Plain`].
pub fn hole() -> Value {
    Value::from_u32(0)
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    Number(Type, Expr),
    /// The address of a variable in memory, or else its value.
    Outside(Var),
    /// What stands for the variable in the construct's region.
    Inside(Var),
    /// A function of the support code.
    Function(&'static str),
    /// An SSA value that the clause defines.
    Defined(Var),
}

/// A private copy.
#[derive(Clone, Debug, PartialEq)]
pub struct Copy {
    pub role: Role,
    pub original: Var,
    pub copy: Var,
    pub allocation: Option<Allocation>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Private,
    First,
    Last,
    FirstAndLast,
    ConditionalLast,
    Linear(i64),
    Reduction(Option<ReductionModifier>),
    InReduction,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Allocation {
    pub allocator: Option<Expr>,
    pub align: Option<u32>,
}

impl Variable {
    /// An SSA value of a scalar type.
    pub fn value(ty: Type) -> Self {
        Self {
            cells: vec![ty],
            shape: Shape::Scalar,
            home: Home::Value,
            operator: None,
            lock: None,
            rounds: false,
        }
    }

    /// A scalar on the stack.
    pub fn slot(ty: Type) -> Self {
        Self { home: Home::Stack, ..Self::value(ty) }
    }

    /// An `f64` on the stack, to which additions are rounded.
    pub fn rounded() -> Self {
        Self { operator: Some(Operator::Add), rounds: true, ..Self::slot(Type::F64) }
    }

    /// Whether it has one address that all threads agree on.
    pub fn is_addressed(&self) -> bool {
        !matches!(self.home, Home::Threadprivate | Home::Value)
    }

    /// Whether the index of a cell may be computed.
    pub fn is_indexable(&self) -> bool {
        self.home != Home::Value
            && matches!(self.shape, Shape::Array | Shape::Counted | Shape::Vector)
    }

    /// Whether it only ever holds 0 or 1, so that combining it with an identity changes nothing.
    pub fn is_logical(&self) -> bool {
        matches!(self.operator, Some(Operator::LogicalAnd | Operator::LogicalOr))
    }

    /// Whether an update that is repeated has no further effect.
    pub fn is_idempotent(&self) -> bool {
        !matches!(self.operator, Some(Operator::Add | Operator::Mul | Operator::Xor))
    }
}

impl Place {
    /// The first cell.
    pub fn first(var: Var) -> Self {
        Self::at(var, Expr::Const(0))
    }

    pub fn at(var: Var, index: Expr) -> Self {
        Self { var, index: Box::new(index), in_bytes: false }
    }

    /// The cell, or if the index is computed, one of the same type.
    pub fn cell(&self) -> usize {
        if let Expr::Const(cell) = *self.index { cell as usize } else { 0 }
    }
}

impl Dimension {
    /// From 0 up to `end`.
    pub fn below(index: Var, end: Expr) -> Self {
        Self { index, start: 0.into(), bound: Bound::Exclusive, end, step: None, slopes: [None; 2] }
    }
}

impl From<i64> for Expr {
    fn from(value: i64) -> Self {
        Self::Const(value)
    }
}

impl Expr {
    /// Reads the first cell.
    pub fn of(var: Var) -> Self {
        Self::Read(Place::first(var))
    }

    /// Applies `op`, unless it would change nothing.
    pub fn then(self, op: BinaryOp, rhs: impl Into<Self>) -> Self {
        use BinaryOp::{Add, Mul, Sub, Udiv};
        match (self, op, rhs.into()) {
            (kept, Add | Sub, Self::Const(0))
            | (Self::Const(0), Add, kept)
            | (kept, Mul | Udiv, Self::Const(1)) => kept,
            (Self::Const(0), Mul, _) => Self::Const(0),
            (lhs, op, rhs) => Self::Binary(op, Box::new(lhs), Box::new(rhs)),
        }
    }
}

impl Stmt {
    pub fn block(directive: Directive, clauses: Vec<Clause>, body: Vec<Self>) -> Self {
        Self::Construct { directive, clauses, body }
    }

    pub fn standalone(directive: Directive, clauses: Vec<Clause>) -> Self {
        Self::block(directive, clauses, Vec::new())
    }

    pub fn when(condition: Expr, then: Vec<Self>) -> Self {
        Self::If(condition, then, Vec::new())
    }

    pub fn unless(condition: Expr, otherwise: Vec<Self>) -> Self {
        Self::If(condition, Vec::new(), otherwise)
    }
}

impl Loop {
    /// A loop of one dimension.
    pub fn flat(
        dimension: Dimension,
        levels: Vec<(Directive, Vec<Clause>)>,
        body: Vec<Stmt>,
    ) -> Self {
        Self { dimensions: vec![dimension], levels, body, scan: None }
    }
}

impl From<ir::Clause> for Clause {
    fn from(clause: ir::Clause) -> Self {
        Self::Plain(clause, Vec::new())
    }
}

impl Clause {
    /// A clause that holds one operand.
    pub fn with(make: fn(Value) -> ir::Clause, operand: Operand) -> Self {
        Self::Plain(make(hole()), vec![operand])
    }

    pub fn as_copy(&self) -> Option<&Copy> {
        if let Self::Copy(copy) = self { Some(copy) } else { None }
    }
}

/// The operands of the plain clause of that kind.
pub fn operands(clauses: &[Clause], kind: ClauseKind) -> Option<&[Operand]> {
    clauses.iter().find_map(|clause| match clause {
        Clause::Plain(clause, operands) if clause.kind() == kind => Some(&operands[..]),
        _ => None,
    })
}

/// Whether there is a plain clause of that kind.
pub fn has(clauses: &[Clause], kind: ClauseKind) -> bool {
    operands(clauses, kind).is_some()
}
