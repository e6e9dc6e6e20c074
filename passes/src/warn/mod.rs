//! Warns of mistakes in valid programs. A warning must be sure, so whatever is in doubt passes.

mod certain;
pub(crate) mod copies;
mod dependences;
mod divergence;
mod phases;
mod races;
mod tasks;

use omplower_ir::{
    Clause, Code, Diagnostic, DiagnosticLevel, Directive, Inst, Location, Module, Op, Properties,
    Question, Region, Value, ValueDef, Walk,
};
use omplower_runtime_abi::Role;

use crate::analysis::{Analyses, Callers, Changed, callee, may_have_threads, role_of};
use crate::findings::{Findings, variable_name};

/// Finds definite races, and barriers and worksharing that only some threads reach.
pub(crate) fn run(module: &mut Module, analyses: &Analyses, findings: &mut Findings) -> Changed {
    check(module, analyses, findings)
}

/// The same, of a simplified `copy` of a module that is to stay as it is.
pub(crate) fn of_copy(
    _: &mut Module,
    copy: &Module,
    analyses: &Analyses,
    findings: &mut Findings,
) -> Changed {
    check(copy, analyses, findings)
}

fn check(module: &Module, analyses: &Analyses, findings: &mut Findings) -> Changed {
    let mut checker = Checker { module, analyses, found: &mut findings.diagnostics };
    checker.team(analyses.body, None);
    let may_defer = analyses.calls.callers_of(analyses.function) != Callers::Serial;
    checker.region(analyses.body, Around { may_defer, owns_slots: true });
    Changed::Nothing
}

struct Checker<'a> {
    module: &'a Module,
    analyses: &'a Analyses,
    found: &'a mut Vec<Diagnostic>,
}

/// What a region's place says of the tasks in it.
#[derive(Clone, Copy)]
struct Around {
    /// They may run later, and on another thread.
    may_defer: bool,
    /// Nothing keeps its slots for them: it is the body of a function or a task.
    owns_slots: bool,
}

impl Checker<'_> {
    /// `team` is the `parallel` whose `body` this is, or none for a function's own.
    fn team(&mut self, body: Region, team: Option<Inst>) {
        self.divergence(body, team);
        self.calls_by_some(body, None);
        self.races(body, team);
        if let Some(team) = team {
            self.phases(body, team);
        }
    }

    fn region(&mut self, region: Region, around: Around) {
        let module = self.module;
        let ops = || module.insts(region).map(|inst| &module[inst].op);
        // An event can hold a task's successors back for as long as the program likes.
        let detaches = |op: &Op| op.clauses().any(|clause| matches!(clause, Clause::Detach(_)));
        if around.may_defer && ops().any(|op| op.has(Directive::Task)) && !ops().any(detaches) {
            self.tasks(region);
            if around.owns_slots {
                self.lifetimes(region);
            }
        }
        for inst in module.insts(region).filter(|&inst| module[inst].op.is_construct()) {
            let op = &module[inst].op;
            let mut inside = Around { owns_slots: op.has(Directive::Task), ..around };
            if op.is(Properties::STARTS_TEAM) {
                inside.may_defer = may_have_threads(module, op);
                if inside.may_defer {
                    self.team(op.regions()[0], Some(inst));
                }
            } else if op.clauses().any(|clause| matches!(clause, Clause::Final(_))) {
                inside.may_defer = false;
            }
            if around.may_defer || !op.has(Directive::Taskloop) {
                self.lone_loop(inst);
            }
            op.regions().into_iter().for_each(|inner| self.region(inner, inside));
        }
    }

    fn warning(&self, code: Code, at: Inst, message: String) -> Diagnostic {
        Diagnostic::new(DiagnosticLevel::Warning, code, message).at(self.location(at))
    }

    fn name_of(&self, address: Value) -> String {
        variable_name(self.module, address).map_or("a variable".into(), |name| format!("`{name}`"))
    }

    fn location(&self, inst: Inst) -> Location {
        self.module.location(self.module[inst].loc)
    }
}

fn is_thread_number(module: &Module, value: Value) -> bool {
    let ValueDef::Result(inst) = module.def(value) else { return false };
    module[inst].op == Op::Query { question: Question::ThreadNumber }
        || callee(module, inst)
            .is_some_and(|callee| role_of(module, callee) == Some(Role::ThreadNumber))
}
