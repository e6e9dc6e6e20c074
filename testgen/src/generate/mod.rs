//! Makes a model from random decisions: blocks, and the choice of each statement.

mod accelerator;
mod callees;
mod cancel;
mod clauses;
mod copies;
mod data;
mod devices;
mod dimensions;
mod exceptions;
mod iterations;
mod kernels;
mod leagues;
mod loops;
mod outliving;
mod recursion;
mod scope;
mod stack;
mod sums;
mod sweeps;
mod tasks;
mod teams;

use omplower_ir::{Directive, Type};

use self::scope::{Claim, Crew, Grant, Scope, Uses, Wait};
use self::teams::straggler;
use crate::dice::Dice;
use crate::model::{Expr, Program, Stmt, Var, Variable};

pub fn generate(dice: Dice) -> Program {
    let mut generator = Generator::default();
    let mut scope = Scope {
        grants: Vec::new(),
        claims: Vec::new(),
        crew: Crew::One,
        first_local: 0,
        forbids: |_| false,
        size: 14,
        runs: 1,
        repeated: false,
        doomed: false,
        in_target: false,
        in_league: false,
        outermost: true,
        orphaned: false,
        team_size: Some(1),
        acc_levels: None,
    };
    generator.variables.push(Variable::value(Type::I64));
    let mut body = generator.first_variables(dice.at("variables"), &mut scope);
    body.extend(generator.closed_block(dice, &mut scope));
    let results = scope.grants.iter().filter(|grant| {
        generator.uses.iter().any(|&(var, uses)| var == grant.var && uses != Uses::READ)
            && dice.keyed(grant.key).keep("result")
    });
    body.extend(results.map(|grant| Stmt::Count(Expr::Digest(grant.var))));
    Program { variables: generator.variables, body }
}

#[derive(Default)]
struct Generator {
    variables: Vec<Variable>,
    /// Every use of a variable so far, in order.
    uses: Vec<(Var, Uses)>,
}

/// A point in the making of a program.
#[derive(Clone, Copy)]
struct Mark {
    variables: usize,
    uses: usize,
}

/// Makes one kind of statement, with any that must go with it, if the scope has room for it.
type Maker = fn(&mut Generator, Dice, &mut Scope) -> Option<Vec<Stmt>>;

/// Statements without a body, each with its weight.
const LEAVES: &[(usize, Maker)] = &[
    (10, Generator::assignment),
    (14, Generator::update),
    (5, Generator::observation),
    (3, Generator::declaration),
    (2, Generator::atomic),
    (1, Generator::hint),
    (1, Generator::obscure),
    (2, Generator::taskwait),
    (2, Generator::query),
    (1, Generator::unreached_frame),
];

/// What one thread can start by itself.
const SOLO: &[(usize, Maker)] = &[
    (20, Generator::parallel),
    (10, Generator::kernel),
    (2, Generator::task_tree),
    (2, Generator::nested_sums),
    (3, Generator::repeated_sum),
    (2, Generator::tally),
    (2, Generator::errand),
    (4, Generator::task_graph),
    (4, Generator::teams),
    (2, Generator::uneven_league),
    (6, Generator::acc_compute),
    (2, Generator::acc_data),
    (1, Generator::orphans),
    (7, Generator::task),
    (4, Generator::taskgroup),
    (5, Generator::solo_loop),
    (2, Generator::target),
    (1, Generator::target_data),
    (1, Generator::allocate),
    (1, Generator::dispatch),
    (2, Generator::branch),
    (2, Generator::repeat),
    (3, Generator::call),
    (3, Generator::attempt),
];

/// What a gang of OpenACC can start, alone or with the others.
const ON_GANGS: &[(usize, Maker)] = &[
    (8, Generator::acc_loop),
    (2, Generator::acc_routine),
    (1, Generator::branch),
    (1, Generator::repeat),
];

/// What all members of a team or league take part in.
const COLLECTIVE: &[(usize, Maker)] = &[
    (18, Generator::shared_loop),
    (8, Generator::single),
    (3, Generator::masked),
    (3, Generator::sections),
    (1, Generator::scope),
    (2, Generator::barrier),
    (3, Generator::handover),
    (1, Generator::branch),
    (2, Generator::repeat),
    (2, Generator::call),
];

impl Generator {
    fn mark(&self) -> Mark {
        Mark { variables: self.variables.len(), uses: self.uses.len() }
    }

    /// Each use since `mark` of a variable that is older.
    fn uses_since(&self, mark: Mark) -> impl Iterator<Item = (Var, Uses)> {
        self.uses[mark.uses..].iter().copied().filter(move |&(var, _)| var < mark.variables)
    }

    /// Each older variable that has been used since `mark`, with all its uses.
    fn free_since(&self, mark: Mark) -> Vec<(Var, Uses)> {
        let mut free = std::collections::BTreeMap::new();
        for (var, uses) in self.uses_since(mark) {
            *free.entry(var).or_insert(uses) |= uses;
        }
        free.into_iter().collect()
    }

    /// The scope of a construct's body, in which nothing can wait for earlier work.
    fn enter(&self, scope: &Scope) -> Scope {
        let mut inner = scope.clone();
        inner.absorb(|_| true);
        Scope { first_local: self.variables.len(), outermost: false, ..inner }
    }

    /// Records that the other members of the crew may still be at the statements since `mark`.
    fn lag(&self, mark: Mark, scope: &mut Scope) {
        let shared = |var| scope.grants.iter().any(|g| g.var == var && g.private_to.is_none());
        let uses = self.uses_since(mark).filter(|&(var, _)| shared(var));
        scope.claims.extend(uses.map(|(var, uses)| Claim { var, uses, until: Wait::Barrier }));
    }

    /// Statements whose work may outlast them, unless it uses a variable that does not.
    fn block(&mut self, dice: Dice, scope: &mut Scope) -> Vec<Stmt> {
        let first_local = scope.first_local;
        self.block_ending(dice, scope, |claim| claim.var >= first_local)
    }

    /// Statements whose work ends with them.
    fn closed_block(&mut self, dice: Dice, scope: &mut Scope) -> Vec<Stmt> {
        self.block_ending(dice, scope, |_| true)
    }

    fn block_ending(
        &mut self,
        dice: Dice,
        scope: &mut Scope,
        must_end: impl Fn(&Claim) -> bool,
    ) -> Vec<Stmt> {
        let (grants, size, earlier) = (scope.grants.len(), scope.size, scope.claims.clone());
        let length = 1 + dice.at("length").key() as usize % size.clamp(1, 3);
        scope.size = size.saturating_sub(1) / length;
        let mut body = Vec::new();
        for dice in (0..length).map(|position| dice.nth(position)) {
            if dice.keep("statement") {
                let mark = self.mark();
                body.extend(self.statement(dice, scope));
                body.extend(self.sequel(dice.at("sequel"), mark, scope));
            }
        }
        scope.grants.truncate(grants);
        scope.size = size;
        let mut waits = scope.claims.iter().filter(|claim| must_end(claim)).map(|c| c.until);
        if waits.clone().next().is_none() {
            body
        } else if scope.has_barriers() {
            [body, self.barrier(dice, scope).unwrap_or_default()].concat()
        } else if waits.all(|until| until <= Wait::Taskwait) {
            scope.claims.retain(|claim| claim.until > Wait::Taskwait);
            [body, vec![Stmt::standalone(Directive::Taskwait, Vec::new())]].concat()
        } else {
            scope.claims.retain(|claim| claim.until == Wait::Barrier || earlier.contains(claim));
            vec![Stmt::block(Directive::Taskgroup, Vec::new(), body)]
        }
    }

    fn statement(&mut self, dice: Dice, scope: &mut Scope) -> Vec<Stmt> {
        let compound = scope.size > 0 && !dice.one_in("leaf", 1 + scope.size as u64 * 2);
        if compound && !dice.keep("wrapper") {
            return self.block(dice.at("body"), scope);
        }
        let [solo, collective] =
            if scope.acc_levels.is_some() { [ON_GANGS; 2] } else { [SOLO, COLLECTIVE] };
        if compound
            && scope.crew != Crew::One
            && !dice.one_in("alone", 5)
            && let Some(made) = self.any_of(collective, dice, scope)
        {
            return [straggler(dice, scope), made].concat();
        }
        self.by_each(dice, scope, |this, scope| {
            let made = compound.then(|| this.any_of(solo, dice, scope)).flatten();
            made.or_else(|| this.any_of(LEAVES, dice, scope)).unwrap_or_default()
        })
    }

    fn any_of(
        &mut self,
        makers: &[(usize, Maker)],
        dice: Dice,
        scope: &mut Scope,
    ) -> Option<Vec<Stmt>> {
        let lots: Vec<Maker> = makers.iter().flat_map(|&(n, maker)| vec![maker; n]).collect();
        (0..6).find_map(|attempt| {
            let lot = dice.at("kind").nth(attempt).key() as usize % lots.len();
            lots[lot](self, dice, scope)
        })
    }

    /// Statements that every member of the crew runs by itself.
    fn by_each(
        &mut self,
        dice: Dice,
        scope: &mut Scope,
        make: impl FnOnce(&mut Self, &mut Scope) -> Vec<Stmt>,
    ) -> Vec<Stmt> {
        if scope.crew == Crew::One {
            return make(self, scope);
        }
        let (mark, mut alone) = (self.mark(), scope.each(dice));
        let made = make(self, &mut alone);
        let declared = alone.grants.split_off(scope.grants.len()).into_iter();
        scope.grants.extend(declared.map(|grant| Grant { private_to: Some(scope.crew), ..grant }));
        scope.claims.retain(|claim| claim.until == Wait::Barrier);
        scope.claims.extend(alone.claims);
        self.lag(mark, scope);
        made
    }

    /// Reads what the statement since `mark` wrote, or overwrites what it captured. That shows
    /// whether it ended too early, or captured too late.
    fn sequel(&mut self, dice: Dice, mark: Mark, scope: &mut Scope) -> Vec<Stmt> {
        let used = self.free_since(mark);
        let had = |uses: Uses| {
            let used = &used;
            move |grant: &Grant| used.iter().any(|&(v, u)| v == grant.var && u.intersects(uses))
        };
        self.by_each(dice, scope, |this, scope| {
            let written = scope.choose(dice, Uses::READ, had(!(Uses::READ | Uses::CAPTURE)));
            let captured = scope.choose(dice, Uses::WRITE, had(Uses::CAPTURE));
            let mut sequel = Vec::new();
            if let Some(grant) = captured.filter(|_| dice.one_in("overwrite", 2)) {
                sequel.push(this.overwrite(dice, &grant, scope));
            }
            if let Some(grant) = written.filter(|_| dice.one_in("look", 2)) {
                let value = this.digest(&grant);
                sequel.extend(observe(value, scope));
            }
            sequel
        })
    }

    /// A body of plain control flow, in which waits may end the claims made before it.
    fn nested(&mut self, dice: Dice, scope: &Scope, closed: bool) -> (Vec<Stmt>, Vec<Claim>) {
        let mut inner = Scope { first_local: self.variables.len(), ..scope.clone() };
        let make = if closed { Self::closed_block } else { Self::block };
        (make(self, dice, &mut inner), inner.claims)
    }

    fn branch(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        let condition = self.fixed_condition(dice, scope);
        let half = Scope { size: scope.size / 2 + 1, ..scope.clone() };
        let (then, claims) = self.nested(dice.at("body"), &half, false);
        let (otherwise, more) = self.nested(dice.at("else"), &half, false);
        scope.claims = [claims, more].concat();
        Some(vec![Stmt::If(condition, then, otherwise)])
    }

    fn repeat(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        (scope.runs <= 50 && (scope.crew == Crew::One || scope.has_barriers())).then_some(())?;
        let count = dice.pick("count", &[2, 3, 3, 1, 0]);
        let mut inner = Scope { runs: scope.runs * 3, ..scope.clone() };
        let count = self.constant(dice, count);
        let index = self.grant_value(dice, Type::I64, &mut inner);
        let (body, _) = self.nested(dice.at("body"), &inner, true);
        Some(vec![Stmt::Repeat { index, count, body, until: None }])
    }
}

/// Makes `value` part of the program's result, unless the scope's results are thrown away.
fn observe(value: Expr, scope: &Scope) -> Option<Stmt> {
    let repeated = scope.repeated || scope.crew != Crew::One;
    (!scope.doomed).then_some(if repeated { Stmt::Notice(value) } else { Stmt::Count(value) })
}
