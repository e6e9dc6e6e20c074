//! Warns of mistakes in valid programs. A warning must be sure, so whatever is in doubt passes.

mod certain;
mod divergence;
mod races;

use omplower_ir::{
    Code, Diagnostic, DiagnosticLevel, Directive, Inst, Location, Module, Op, Question, Region,
    Value, ValueDef, Walk, key,
};
use omplower_runtime_abi::Role;

use crate::analysis::{Analyses, Changed, callee, role_of};
use crate::findings::Findings;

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
    Checker { module, analyses, found: &mut findings.diagnostics }.region(analyses.body, None);
    Changed::Nothing
}

struct Checker<'a> {
    module: &'a Module,
    analyses: &'a Analyses,
    found: &'a mut Vec<Diagnostic>,
}

impl Checker<'_> {
    /// `team` is the `parallel` whose body `region` is, or none for a function's own.
    fn region(&mut self, region: Region, team: Option<Inst>) {
        if team.is_none_or(|team| self.may_have_threads(team)) {
            self.divergence(region, team);
            self.calls_by_some(region, None);
            self.races(region, team);
        }
        self.inner_teams(region);
    }

    fn inner_teams(&mut self, region: Region) {
        for inst in self.module.insts(region).filter(|&inst| self.module[inst].op.is_construct()) {
            let op = &self.module[inst].op;
            for inner in op.regions() {
                match op {
                    Op::Construct(it) if it.directive == Directive::Parallel => {
                        self.region(inner, Some(inst))
                    }
                    _ => self.inner_teams(inner),
                }
            }
        }
    }

    fn may_have_threads(&self, team: Inst) -> bool {
        let Op::Construct(team) = &self.module[team].op else { return false };
        let is = |value: Option<&Value>, number| {
            value.and_then(|&it| self.module.as_int(it)) == Some(number)
        };
        !is(team.clauses.get(key::NumThreads), 1) && !is(team.clauses.get(key::If), 0)
    }

    fn warning(&self, code: Code, at: Inst, message: String) -> Diagnostic {
        Diagnostic::new(DiagnosticLevel::Warning, code, message).at(self.location(at))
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
