//! OpenACC. Gangs are like the teams of a league: nothing makes them wait for one another.

use omplower_ir::ClauseKind::{Gang, Vector, Worker};
use omplower_ir::Directive::*;
use omplower_ir::{
    self as ir, ClauseKind, DefaultSharing, DeviceType, Directive, GangArgument, Value,
};

use super::Generator;
use super::devices::alias;
use super::loops::Style;
use super::scope::{Crew, Scope};
use crate::dice::Dice;
use crate::model::{Callee, Clause, Copy, Home, Operand, Stmt, has, hole};

const LEVELS: &[ClauseKind] = &[Gang, Worker, Vector];

/// The clause of that kind that lists addresses.
fn data_clause(kind: ClauseKind) -> Option<fn(Vec<Value>) -> ir::Clause> {
    use ir::Clause::*;
    let all: [fn(Vec<Value>) -> ir::Clause; 14] = [
        Copy,
        AccCopyin,
        Copyout,
        Create,
        NoCreate,
        Present,
        Deviceptr,
        DeviceResident,
        Link,
        Attach,
        AccDetach,
        Delete,
        Host,
        AccDevice,
    ];
    all.into_iter().find(|make| make(Vec::new()).kind() == kind)
}

fn level_clause(level: ClauseKind) -> Clause {
    match level {
        Gang => ir::Clause::Gang(Vec::new()).into(),
        Worker => ir::Clause::Worker(None).into(),
        _ => ir::Clause::Vector(None).into(),
    }
}

/// Sometimes ends `clauses` with one that only another kind of device heeds.
fn for_other_devices(dice: Dice, clause: ir::Clause, clauses: &mut Vec<Clause>) {
    if dice.one_in("device type", 6) {
        clauses
            .extend([ir::Clause::DeviceType(vec![DeviceType::Nvidia]), clause].map(Clause::from));
    }
}

/// A directive, and a wait for it if it has joined a queue.
fn awaited(
    dice: Dice,
    directive: Directive,
    mut clauses: Vec<Clause>,
    body: Vec<Stmt>,
) -> Vec<Stmt> {
    if directive.groups_by_device() && directive.clauses().contains(&ClauseKind::DeviceType) {
        for_other_devices(dice, ir::Clause::Async(None), &mut clauses);
    }
    let wait = has(&clauses, ClauseKind::Async).then(|| Stmt::standalone(AccWait, Vec::new()));
    [Stmt::block(directive, clauses, body)].into_iter().chain(wait).collect()
}

impl Generator {
    pub fn acc_tuning_clause(&mut self, dice: Dice, kind: ClauseKind) -> Option<Clause> {
        use ir::Clause as C;
        let mut number =
            |make: fn(Value) -> C, values| Clause::with(make, self.number(dice, values));
        Some(match kind {
            ClauseKind::OnSelf => self.condition(dice, |holds| C::OnSelf(Some(holds))),
            ClauseKind::Async => number(|queue| C::Async(Some(queue)), &[1, 2]),
            ClauseKind::Wait => number(|queue| C::Wait(vec![queue]), &[1, 2]),
            ClauseKind::DefaultAsync => number(C::DefaultAsync, &[1, 2]),
            ClauseKind::DeviceNum => number(C::DeviceNum, &[0]),
            ClauseKind::NumGangs => number(|count| C::NumGangs(vec![count]), &[2, 1, 3, 6]),
            ClauseKind::NumWorkers => number(C::NumWorkers, &[2, 1]),
            ClauseKind::VectorLength => number(C::VectorLength, &[4, 32]),
            ClauseKind::Finalize => C::Finalize.into(),
            ClauseKind::IfPresent => C::IfPresent.into(),
            _ => return None,
        })
    }

    /// One of the data clauses of `directive`.
    fn data(&mut self, dice: Dice, directive: Directive, scope: &Scope) -> Option<Clause> {
        let kinds: Vec<_> =
            directive.clauses().iter().filter_map(|&kind| data_clause(kind)).collect();
        let (var, clause) =
            (self.address(dice, scope)?, dice.pick("data clause", &kinds)(vec![hole()]));
        let fits = clause.kind() != ClauseKind::Link || self.variables[var].home == Home::Global;
        fits.then(|| Clause::Plain(clause, vec![Operand::Outside(var)]))
    }

    pub fn acc_compute(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let directive = dice.pick("directive", &[AccParallel, AccParallel, AccKernels, AccSerial]);
        let crew = if directive == AccParallel { Crew::League } else { Crew::One };
        let mut inner = Scope { acc_levels: Some(LEVELS), ..self.new_crew(scope, crew) };
        inner.forbids = |directive| !directive.is_acc();
        let mut clauses = self.tuning(dice, directive, scope);
        let copies = self.copies(dice, directive, scope, &mut inner);
        let copies = copies.into_iter().map(|copy| Copy { allocation: None, ..copy }).collect();
        if dice.one_in("data", 2) {
            clauses.extend(self.data(dice, directive, &inner));
        }
        clauses.extend(default(dice));
        let mut body = self.open_all(dice, copies, &mut clauses, &mut inner);
        body.extend(self.block(dice.at("body"), &mut inner));
        Some(awaited(dice, directive, clauses, body))
    }

    pub fn acc_loop(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        let (mut free, on_gangs) = (scope.acc_levels?, scope.crew == Crew::League);
        // Where every gang runs the loop by itself, the compiler must not choose its level.
        let may_choose = on_gangs || !scope.repeated;
        if !may_choose {
            free = free.strip_prefix(&[Gang]).unwrap_or(free);
        }
        let is_taken =
            |&level: &ClauseKind| level == Gang && on_gangs || dice.one_in(level.name(), 2);
        let taken: Vec<ClauseKind> = free.iter().copied().filter(is_taken).collect();
        let (mut clauses, mut style) = (
            Vec::new(),
            dice.pick("style", &[Style::Plain, Style::Plain, Style::Collapsed, Style::Tiled]),
        );
        if !on_gangs && (dice.one_in("in order", 3) || taken.is_empty() && !may_choose) {
            let auto = may_choose && dice.one_in("auto", 2);
            clauses.push(if auto { ir::Clause::Auto } else { ir::Clause::Seq }.into());
            // A loop that is proved independent may take any level.
            free = if auto { &[] } else { free };
            style = Style::Sequential;
        } else {
            free = taken
                .last()
                .map_or(&[], |last| LEVELS.rsplit(|level| level == last).next().unwrap_or(&[]));
            clauses.extend(taken.iter().map(|&level| level_clause(level)));
            if taken.first() == Some(&Gang) && dice.one_in("static", 4) {
                let gang = ir::Clause::Gang(vec![GangArgument::Static { chunk: Some(hole()) }]);
                clauses[0] = Clause::Plain(gang, vec![self.number(dice, &[1, 2, 5])]);
            }
            clauses.extend(
                (!on_gangs || dice.one_in("independent", 3))
                    .then(|| ir::Clause::Independent.into()),
            );
        }
        let (mark, inner) = (self.mark(), Scope { acc_levels: Some(free), ..scope.clone() });
        let mut nest = self.nest(dice, &[AccLoop], style, &inner);
        if dice.one_in("cache", 8) {
            let list = self.address(dice, scope).map(Operand::Outside);
            let list = list.map(|var| Clause::with(|at| ir::Clause::List(vec![at]), var));
            nest.body.splice(..0, list.map(|list| Stmt::standalone(AccCache, vec![list])));
        }
        nest.levels[0].1.extend(clauses);
        for_other_devices(dice, ir::Clause::Seq, &mut nest.levels[0].1);
        if on_gangs {
            self.lag(mark, scope);
        }
        Some(vec![Stmt::Loop(nest)])
    }

    pub fn acc_routine(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        let free = scope.acc_levels?;
        let levels =
            if scope.crew == Crew::One { free.strip_prefix(&[Gang]).unwrap_or(free) } else { free };
        let mut clauses =
            vec![levels.first().map_or(ir::Clause::Seq.into(), |&level| level_clause(level))];
        clauses.extend(dice.one_in("nohost", 4).then(|| ir::Clause::Nohost.into()));
        for_other_devices(dice, ir::Clause::Seq, &mut clauses);
        let (mark, inner) =
            (self.mark(), Scope { orphaned: true, acc_levels: Some(levels), ..scope.clone() });
        let (mut body, claims) = self.nested(dice.at("body"), &inner, false);
        scope.claims = claims;
        body.insert(0, Stmt::standalone(AccRoutine, clauses));
        Some(vec![self.in_function(Callee::default(), mark, body)])
    }

    /// A directive that manages data or devices, which changes nothing where memory is shared.
    pub fn acc_data(&mut self, dice: Dice, scope: &mut Scope) -> Option<Vec<Stmt>> {
        scope.outermost.then_some(())?;
        let directives = [
            AccData,
            AccData,
            AccDeclare,
            AccEnterData,
            AccExitData,
            AccUpdate,
            AccHostData,
            AccWait,
            AccInit,
            AccShutdown,
            AccSet,
        ];
        let (mark, directive) = (self.mark(), dice.pick("directive", &directives));
        let mut clauses = self.tuning(dice, directive, scope);
        match directive {
            AccWait => {}
            AccInit | AccShutdown | AccSet => {
                clauses.push(ir::Clause::DeviceType(vec![DeviceType::Host]).into())
            }
            AccHostData => clauses.push(alias(ir::Clause::UseDevice, self.address(dice, scope)?)),
            _ => clauses.push(self.data(dice, directive, scope)?),
        }
        let mut body = Vec::new();
        if directive == AccDeclare {
            let routine = Clause::with(|it| ir::Clause::List(vec![it]), Operand::Function("count"));
            let routine = Stmt::standalone(AccRoutine, vec![routine, ir::Clause::Seq.into()]);
            return Some(vec![self.in_function(
                Callee::default(),
                mark,
                vec![Stmt::standalone(directive, clauses), routine],
            )]);
        } else if directive == AccData {
            clauses.extend(default(dice));
            let mut inner = Scope { outermost: true, ..self.enter(scope) };
            body = self.acc_compute(dice.at("body"), &mut inner)?;
        }
        Some(awaited(dice, directive, clauses, body))
    }
}

fn default(dice: Dice) -> Option<Clause> {
    dice.one_in("default", 6).then(|| ir::Clause::Default(DefaultSharing::Present).into())
}
