//! What passes have to tell the user: errors, warnings and remarks.

use std::borrow::Cow;

use omplower_ir::{
    Clauses, Code, Diagnostic, DiagnosticLevel, Directive, Inst, Loc, Module, Op, Symbol,
    Treatment, Value,
};

use crate::analysis::callee;

/// How far back from an address its name is sought.
const MOST_STEPS: usize = 16;

#[derive(Default)]
pub(crate) struct Findings {
    /// Errors and warnings.
    pub diagnostics: Vec<Diagnostic>,
    remarks: Vec<(Loc, Cow<'static, str>, Option<Obstacle>)>,
}

/// Why a transformation does not apply.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Obstacle {
    /// The end of a sentence.
    reason: &'static str,
    /// The source's name for the function or variable that is in the way.
    culprit: Option<String>,
}

impl From<&'static str> for Obstacle {
    fn from(reason: &'static str) -> Self {
        Self { reason, culprit: None }
    }
}

impl Obstacle {
    /// Names the callee of `inst`, if it is a direct call.
    pub fn at(module: &Module, inst: Inst, reason: &'static str) -> Self {
        Self { reason, culprit: callee(module, inst).map(|it| module[it].source_name().to_owned()) }
    }

    /// Names the variable that `inst` writes or makes, or else its callee.
    pub fn of_write(module: &Module, inst: Inst, reason: &'static str) -> Self {
        let mut written = None;
        module[inst].op.accesses(module, |access| {
            if access.writes {
                written.get_or_insert(access.address);
            }
        });
        let slot = module[inst].result.filter(|_| matches!(module[inst].op, Op::Alloca { .. }));
        match written.or(slot) {
            Some(address) => Self::of_variable(module, address, reason),
            None => Self::at(module, inst, reason),
        }
    }

    /// Names `value`, if it has a name.
    pub fn of_value(module: &Module, value: Value, reason: &'static str) -> Self {
        Self { reason, culprit: module.name(value).map(str::to_owned) }
    }

    /// Names the variable that `address` lies in, if it has a name.
    pub fn of_variable(module: &Module, address: Value, reason: &'static str) -> Self {
        Self { reason, culprit: variable_name(module, address).map(str::to_owned) }
    }
}

impl Findings {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|it| it.level == DiagnosticLevel::Error)
    }

    /// Runs `find` on `function`, and names that in each new diagnostic whose place is unknown.
    pub fn in_function<T>(
        &mut self,
        module: &mut Module,
        function: Symbol,
        find: impl FnOnce(&mut Module, &mut Self) -> T,
    ) -> T {
        let known = self.diagnostics.len();
        let result = find(module, self);
        self.attribute(module, function, known);
        result
    }

    /// Names `function` in each diagnostic from number `first` on whose place is unknown.
    pub fn attribute(&mut self, module: &Module, function: Symbol, first: usize) {
        for diagnostic in &mut self.diagnostics[first..] {
            if diagnostic.location.as_ref().is_some_and(|it| *it == module.location(Loc::default()))
            {
                diagnostic.place_in_words(Some(module[function].name()), None);
            }
        }
    }

    /// Adds what was found in a unit of the module.
    pub fn append(&mut self, mut other: Self) {
        self.diagnostics.append(&mut other.diagnostics);
        self.remarks.append(&mut other.remarks);
    }

    /// Adds what could not be done to a copy that has been dropped.
    pub fn append_obstacles(&mut self, other: Self) {
        self.remarks.extend(other.remarks.into_iter().filter(|remark| remark.2.is_some()));
    }

    pub fn did(&mut self, loc: Loc, what: impl Into<Cow<'static, str>>) {
        self.remarks.push((loc, what.into(), None));
    }

    pub fn did_not(&mut self, loc: Loc, what: &'static str, obstacle: Obstacle) {
        self.remarks.push((loc, what.into(), Some(obstacle)));
    }

    /// Reports what is valid, and cannot be lowered.
    pub fn refuse(&mut self, module: &Module, loc: Loc, message: String) {
        self.diagnostics
            .push(Diagnostic::error(Code::Unsupported, message).at(module.location(loc)));
    }

    /// Refuses each clause that a pass has left untaken, so that none is dropped in silence.
    pub fn refuse_untaken(
        &mut self,
        module: &Module,
        loc: Loc,
        directive: Directive,
        clauses: Clauses,
    ) {
        for kind in clauses.into_iter().map(|clause| clause.kind()) {
            if kind.treatment() != Treatment::Hint {
                self.refuse(module, loc, format!("cannot lower `{kind}` on this `{directive}`"));
            }
        }
    }

    /// The remarks so far, by source line.
    pub fn take_remarks(&mut self, module: &Module) -> Vec<Diagnostic> {
        let mut remarks = std::mem::take(&mut self.remarks);
        let place = |loc: &Loc| (loc.file, loc.line, loc.column);
        remarks.sort_by(|a, b| (place(&a.0), &a.1, &a.2).cmp(&(place(&b.0), &b.1, &b.2)));
        remarks.dedup();
        let diagnostic = |(loc, what, obstacle): (Loc, Cow<str>, Option<Obstacle>)| {
            let (code, message) = match obstacle {
                None => (Code::Optimised, what.into_owned()),
                Some(Obstacle { reason, culprit }) => {
                    let culprit = culprit.map(|name| format!(" (`{name}`)")).unwrap_or_default();
                    (Code::NotOptimised, format!("{what}: {reason}{culprit}"))
                }
            };
            Diagnostic::new(DiagnosticLevel::Remark, code, message).at(module.location(loc))
        };
        remarks.into_iter().map(diagnostic).collect()
    }
}

/// The name of the variable that `address` lies in, or whose descriptor leads there.
pub(crate) fn variable_name(module: &Module, address: Value) -> Option<&str> {
    let sources = std::iter::successors(Some(address), |&it| match *module.defining_op(it)? {
        Op::Gep { base, .. } | Op::Load { address: base, .. } => Some(base),
        _ => None,
    });
    sources.take(MOST_STEPS).find_map(|source| match module.as_constant(source) {
        Some(&omplower_ir::Constant::Address { symbol, .. }) => Some(module[symbol].source_name()),
        _ if matches!(module.defining_op(source), Some(Op::Gep { .. })) => None,
        _ => module.name(source),
    })
}
