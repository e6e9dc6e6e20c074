//! Large frames, of which a stack has room for one and not for several.
//!
//! As written, a program fits in 512 KiB on each worker and in 2 MiB on the first thread.

use omplower_ir::BinaryOp::Add;
use omplower_ir::Type;

use super::Generator;
use super::callees::any_callee;
use super::scope::{Scope, Uses};
use crate::dice::Dice;
use crate::model::{Clause, Copy, Expr, Home, Place, Role, Shape, Stmt, Var, Variable, ZERO};

/// The bytes that any thread can spare once, but a worker not twice.
pub const FOR_ONE_REGION: u64 = 300 << 10;
/// The bytes that only the first thread can spare.
const FOR_FIRST_THREAD: u64 = 600 << 10;
/// The bytes that no thread can spare.
const FOR_NOBODY: u64 = 1 << 30;

/// What makes a construct heavy.
#[derive(Default)]
pub struct Ballast {
    /// Statements that go before the construct.
    pub before: Vec<Stmt>,
    pub clauses: Vec<Clause>,
    /// Statements that go in its body.
    pub body: Vec<Stmt>,
}

impl Generator {
    /// A large variable in a construct's body, or a large private copy.
    pub fn ballast(&mut self, dice: Dice, bytes: u64) -> Ballast {
        if dice.one_in("copied", 2) {
            return self.copied_ballast(dice, bytes);
        }
        let var = self.padded(dice.pick("home", &[Home::Stack, Home::Stack, Home::Dynamic]), bytes);
        let body = vec![Stmt::Declare(var, 7.into()), Stmt::Notice(self.weigh(var))];
        Ballast { body, ..Ballast::default() }
    }

    /// A large private copy of a global.
    pub fn copied_ballast(&mut self, dice: Dice, bytes: u64) -> Ballast {
        let (original, copy) = (self.padded(Home::Global, bytes), self.padded(Home::Stack, bytes));
        let role = dice.pick("role", &[Role::Private, Role::Private, Role::First]);
        let fill = role.starts_undefined().then(|| Stmt::Fill(copy, 5.into()));
        Ballast {
            before: vec![Stmt::Declare(original, 3.into())],
            clauses: vec![Clause::Copy(Copy { role, original, copy, allocation: None })],
            body: fill.into_iter().chain([Stmt::Notice(self.weigh(copy))]).collect(),
        }
    }

    /// A call that only the first thread has the stack for. It changes `total`, and nothing else.
    pub fn heavy_call(&mut self, dice: Dice, total: Var) -> Stmt {
        let mark = self.mark();
        self.uses.push((total, Uses::READ | Uses::WRITE));
        let var = self.padded(Home::Stack, FOR_FIRST_THREAD);
        let raised = Stmt::Assign(Place::first(total), self.weigh(var).then(Add, 1));
        self.in_function(any_callee(dice), mark, vec![Stmt::Declare(var, Expr::of(total)), raised])
    }

    /// An `alloca` that would overflow any stack, in code that does not run.
    pub fn unreached_frame(&mut self, _: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.may_call_runtime().then_some(())?;
        let var = self.padded(Home::Dynamic, FOR_NOBODY);
        let body = vec![Stmt::Declare(var, 7.into()), Stmt::Notice(self.weigh(var))];
        Some(vec![Stmt::when(self.read(ZERO), body)])
    }

    fn padded(&mut self, home: Home, bytes: u64) -> Var {
        self.hidden(Variable { shape: Shape::Padded(bytes), home, ..Variable::value(Type::I64) })
    }

    /// Reads the cell by an index that no compiler knows, so the padding has to stay.
    fn weigh(&mut self, var: Var) -> Expr {
        Expr::Read(Place::at(var, self.read(ZERO)))
    }
}
