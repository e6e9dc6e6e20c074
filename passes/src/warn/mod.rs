//! Warns of mistakes in valid programs. A warning must be sure, so whatever is in doubt passes.

mod certain;
mod collectives;
mod divergence;
mod races;

use omplower_ir::{
    Code, Diagnostic, DiagnosticLevel, Directive, Inst, Location, Module, Op, Region, Value,
    ValueDef, Walk, key,
};
use omplower_runtime_abi::Role;

use self::collectives::Collectives;
use crate::analysis::{Calls, Memory, callee, parallel_functions, role_of};

/// Finds definite races, and barriers and worksharing that only some threads reach.
///
/// The module must have been through [`normalise`](crate::normalise) and [`simplify`](crate::simplify).
pub fn warnings(module: &Module) -> Vec<Diagnostic> {
    let (calls, collectives, mut found) =
        (Calls::new(module), &Collectives::new(module), Vec::new());
    for (function, body) in parallel_functions(module) {
        let memory = Memory::new(module, &calls, function);
        Checker { module, memory: &memory, collectives, found: &mut found }.region(body, None);
    }
    found
}

struct Checker<'a> {
    module: &'a Module,
    memory: &'a Memory<'a>,
    collectives: &'a Collectives,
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
        let is_target = team.clauses.get(key::Origin) == Some(&Directive::Target);
        !is_target && !is(team.clauses.get(key::NumThreads), 1) && !is(team.clauses.get(key::If), 0)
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
    callee(module, inst).is_some_and(|callee| role_of(module, callee) == Some(Role::ThreadNumber))
}
