//! Private copies, and what a body may do with each kind.

use omplower_ir::{ClauseKind, Directive, ReductionModifier, Type};

use super::callees::any_callee;
use super::scope::{Grant, Scope, Uses};
use super::{Generator, observe};
use crate::dice::Dice;
use crate::model::{
    Allocation, Clause, Copy, Expr, Home, Place, Role, Shape, Stmt, Var, Variable, ZERO,
};

impl Role {
    fn clause(self) -> ClauseKind {
        match self {
            Self::Private => ClauseKind::Private,
            Self::First => ClauseKind::Firstprivate,
            Self::Last | Self::FirstAndLast | Self::ConditionalLast => ClauseKind::Lastprivate,
            Self::Linear(_) => ClauseKind::Linear,
            Self::Reduction(_) => ClauseKind::Reduction,
            Self::InReduction => ClauseKind::InReduction,
        }
    }

    pub fn suits(self, directive: Directive) -> bool {
        use Directive::{For, Parallel, Scope, Sections, Simd};
        directive.clauses().contains(&self.clause())
            && match self {
                Self::FirstAndLast => directive.clauses().contains(&ClauseKind::Firstprivate),
                Self::ConditionalLast => matches!(directive, For | Simd | Sections),
                Self::Reduction(Some(ReductionModifier::Task)) => {
                    matches!(directive, Parallel | For | Sections | Scope)
                }
                _ => true,
            }
    }

    /// The rights that the clause needs to its original, and what it does to it.
    fn demands(self) -> (Uses, Uses) {
        let both = |uses| (uses, uses);
        match self {
            Self::Private => both(Uses::empty()),
            Self::First => (Uses::READ, Uses::CAPTURE),
            Self::Reduction(None | Some(ReductionModifier::Task)) => both(Uses::UPDATE),
            Self::Reduction(Some(ReductionModifier::Inscan)) => both(Uses::OWN),
            Self::InReduction => both(Uses::JOIN),
            _ => both(Uses::READ | Uses::WRITE),
        }
    }

    fn fits(self, variable: &Variable) -> bool {
        let (shape, ty) = (variable.shape, variable.cells[0]);
        match self {
            Self::ConditionalLast => shape == Shape::Scalar,
            Self::Linear(_) => {
                let steps = matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::PTR);
                shape == Shape::Scalar && steps && !variable.is_logical()
            }
            _ => true,
        }
    }

    /// Whether a body must give the copy a value before it reads it.
    pub fn starts_undefined(self) -> bool {
        matches!(self, Self::Private | Self::Last)
    }
}

/// The roles that a construct tries to fill, one variable each.
pub fn any_roles(dice: Dice) -> impl Iterator<Item = (Dice, Role)> {
    use Role::*;
    let step = dice.pick("step", &[1, 3, -2]);
    let odds = [
        (InReduction, 1),
        (Reduction(None), 2),
        (First, 3),
        (Last, 4),
        (Reduction(None), 6),
        (Private, 6),
        (Linear(step), 2),
        (ConditionalLast, 8),
        (FirstAndLast, 8),
        (Reduction(Some(ReductionModifier::Task)), 10),
    ];
    let lots =
        odds.into_iter().enumerate().map(move |(slot, lot)| (dice.at("copy").nth(slot), lot));
    lots.filter(|(dice, (_, odds))| dice.one_in("wanted", *odds))
        .map(|(dice, (role, _))| (dice, role))
}

pub fn any_allocation(dice: Dice) -> Allocation {
    Allocation {
        allocator: dice.one_in("allocator", 2).then_some(Expr::Const(1)),
        align: dice.maybe("align", &[128, 4096]),
    }
}

impl Generator {
    /// Takes a variable that is `eligible` for `role` in `outer` out of `inner`.
    pub fn original(
        &mut self,
        dice: Dice,
        role: Role,
        (outer, inner): (&Scope, &mut Scope),
        eligible: impl Fn(&Grant) -> bool,
    ) -> Option<Var> {
        let (needs, does) = role.demands();
        let unnamed = |var| inner.grants.iter().any(|grant| grant.var == var);
        let Grant { var, .. } = outer.choose(dice, needs, |grant| {
            let whole = grant.cell.is_none() && self.is_addressed(grant);
            whole && unnamed(grant.var) && role.fits(&self.variables[grant.var]) && eligible(grant)
        })?;
        inner.grants.retain(|grant| grant.var != var);
        self.uses.push((var, does));
        Some(var)
    }

    /// A copy that is not in scope yet. Those of a task reduction are the runtime's to allocate.
    pub fn copy_of(&mut self, dice: Dice, role: Role, original: Var) -> Copy {
        let copy = self.hidden(Variable { home: Home::Stack, ..self.variables[original].clone() });
        Copy {
            role,
            original,
            copy,
            allocation: (role != Role::InReduction && dice.one_in("allocate", 12))
                .then(|| any_allocation(dice)),
        }
    }

    /// The copies of a construct that is not a loop.
    pub fn copies(
        &mut self,
        dice: Dice,
        directive: Directive,
        outer: &Scope,
        inner: &mut Scope,
    ) -> Vec<Copy> {
        let mut copies = Vec::new();
        for (dice, role) in any_roles(dice).filter(|(_, role)| role.suits(directive)) {
            let is_shared = |grant: &Grant| role == Role::Private || grant.private_to.is_none();
            let original = self.original(dice, role, (outer, inner), is_shared);
            copies.extend(original.map(|original| self.copy_of(dice, role, original)));
        }
        copies
    }

    /// Brings a copy into the scope of a body that runs once for it, and starts that body.
    pub fn open(&mut self, dice: Dice, copy: &Copy, scope: &mut Scope) -> Vec<Stmt> {
        let rights = match copy.role {
            Role::Reduction(Some(ReductionModifier::Task)) => Uses::ACCUMULATE | Uses::JOIN,
            Role::Reduction(_) | Role::InReduction => Uses::ACCUMULATE,
            _ => Uses::OWN,
        };
        let mut start = Vec::new();
        if let Some(Allocation { align: Some(align), .. }) = copy.allocation
            && copy.role != Role::ConditionalLast
        {
            start.extend(observe(Expr::Misalignment(copy.copy, align), scope));
        }
        if copy.role.starts_undefined() {
            start.push(Stmt::Fill(copy.copy, self.fixed(dice.at("start"), scope)));
        }
        let grant = self.admit(dice, copy.copy, rights, scope);
        if copy.role == Role::First && dice.one_in("look", 2) {
            start.extend(observe(Expr::Digest(copy.copy), scope));
        }
        if rights.intersection(Uses::OWN) == Uses::ACCUMULATE && dice.keep("contribute") {
            start.extend(self.by_each(dice, scope, |this, scope| {
                let allowed = scope.choose(dice, Uses::UPDATE, |other| other.var == grant.var);
                allowed.and_then(|grant| this.update_of(dice, &grant, scope)).unwrap_or_default()
            }));
        }
        start
    }

    /// Like [`Self::open`], for an iteration or section, of which a copy may serve any number.
    pub fn open_unit(&mut self, dice: Dice, copy: &Copy, scope: &mut Scope) -> Vec<Stmt> {
        let dice = dice.at(copy.role.clause().name());
        match copy.role {
            Role::First | Role::Linear(_) => {
                self.admit(dice, copy.copy, Uses::READ, scope);
                let seen = observe(Expr::Digest(copy.copy), scope);
                Vec::from_iter(seen.filter(|_| dice.one_in("look", 2)))
            }
            // The other cells keep the values that they start with.
            Role::FirstAndLast => {
                vec![Stmt::Assign(Place::first(copy.copy), self.expression(dice, scope))]
            }
            Role::ConditionalLast => {
                let store = self.store_by_any_way(dice, copy.copy, scope);
                vec![Stmt::when(self.fixed_condition(dice, scope), store)]
            }
            _ => self.open(dice, copy, scope),
        }
    }

    /// Assigns to a scalar by its name, through another pointer, or in a callee.
    fn store_by_any_way(&mut self, dice: Dice, var: Var, scope: &Scope) -> Vec<Stmt> {
        let mark = self.mark();
        self.uses.push((var, Uses::WRITE));
        let store = Stmt::Assign(Place::first(var), self.expression(dice, scope));
        match dice.below("way", 3) {
            0 => vec![store],
            1 => vec![Stmt::Obscure(var, self.read(ZERO)), store],
            _ => vec![self.in_function(any_callee(dice), mark, vec![store])],
        }
    }

    /// [Opens](Self::open) each copy, and adds its clause.
    pub fn open_all(
        &mut self,
        dice: Dice,
        copies: Vec<Copy>,
        clauses: &mut Vec<Clause>,
        scope: &mut Scope,
    ) -> Vec<Stmt> {
        let mut start = Vec::new();
        for copy in copies {
            start.extend(self.open(dice.at(copy.role.clause().name()), &copy, scope));
            clauses.push(Clause::Copy(copy));
        }
        start
    }
}
