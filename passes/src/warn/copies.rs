//! Finds private copies that are read before they are set, and updates of copies that are lost.
//!
//! It looks at the program as it was written, since simplifying would remove both.

use indexmap::IndexMap;
use omplower_ir::{
    Clause, Code, Diagnostic, DiagnosticLevel, Inst, Module, Op, Properties, Region, Storage,
    Value, Walk,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::analysis::{Analyses, Changed};
use crate::findings::{Findings, variable_name};

/// What has been seen of the copy of a scalar.
struct Copy {
    construct: Inst,
    original: Value,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It is private, and nothing has used it. The construct stands so many constructs deep.
    Unset {
        depth: usize,
    },
    /// This load comes before anything else, and its result has not yet been used.
    Read(Inst),
    ReadAndUsed(Inst),
    /// It is a gang's firstprivate, whose value has gone nowhere else. A loop has this update.
    Unobserved {
        update: Option<Inst>,
    },
    Harmless,
}

/// Where an instruction stands.
#[derive(Clone, Copy, Default)]
struct Position {
    depth: usize,
    /// It is sure to run whenever a construct at this depth, or deeper, runs its body.
    certain_from: usize,
    in_loop: bool,
}

struct Walker<'a> {
    module: &'a Module,
    analyses: &'a Analyses,
    copies: IndexMap<Value, Copy, FxBuildHasher>,
    /// The values that follow from what a copy holds, each with the copy.
    derived: FxHashMap<Value, Value>,
}

pub(crate) fn run(module: &mut Module, analyses: &Analyses, findings: &mut Findings) -> Changed {
    let mut walker =
        Walker { module, analyses, copies: IndexMap::default(), derived: FxHashMap::default() };
    walker.region(analyses.body, Position::default());
    for (&address, copy) in &walker.copies {
        let name = variable_name(module, copy.original).or(variable_name(module, address));
        let name = name.map_or("a variable".into(), |name| format!("`{name}`"));
        let (code, inst, message, hint) = match copy.state {
            State::ReadAndUsed(load) => (
                Code::UnsetCopy,
                load,
                format!("this reads the private copy of {name} before it has a value"),
                "make it `firstprivate`, or leave it out of the `private` clause",
            ),
            State::Unobserved { update: Some(store) } => (
                Code::LostUpdate,
                store,
                format!("this update of {name} is lost, as each gang has a copy of it"),
                "name it in a `reduction` clause",
            ),
            _ => continue,
        };
        let location = |inst: Inst| module.location(module[inst].loc);
        let warning = Diagnostic::new(DiagnosticLevel::Warning, code, message).at(location(inst));
        let warning = warning.note(location(copy.construct), "the copy is made here");
        findings.diagnostics.push(warning.hint(hint));
    }
    Changed::Nothing
}

impl Walker<'_> {
    /// Takes each definition before its uses, once there is anything to follow.
    fn region(&mut self, region: Region, mut position: Position) {
        let module = self.module;
        let cfg = (!self.copies.is_empty() && module[region].blocks.len() > 1)
            .then(|| self.analyses.cfg(module, region));
        for &block in cfg.as_ref().map_or(&module[region].blocks[..], |cfg| cfg.blocks()) {
            for &inst in &module[block].insts {
                if !self.copies.is_empty() {
                    self.follow(inst, position);
                }
                if module[inst].op.is_construct() {
                    self.construct(inst, position);
                }
            }
            position.certain_from = position.depth;
        }
    }

    fn construct(&mut self, construct: Inst, position: Position) {
        let op = &self.module[construct].op;
        for clause in op.clauses() {
            let (binding, state) = match clause {
                Clause::Private(it) => (it, State::Unset { depth: position.depth }),
                Clause::Firstprivate(it) if op.is(Properties::COMPUTE) => {
                    (it, State::Unobserved { update: None })
                }
                _ => continue,
            };
            if matches!(binding.original.storage, Storage::Type(ty) if ty.is_scalar()) {
                let original = binding.original.address;
                self.copies.insert(binding.copy.0, Copy { construct, original, state });
            }
        }
        let depth = position.depth + 1;
        let in_loop = position.in_loop || matches!(op, Op::Loop(_));
        for region in op.regions() {
            self.region(region, Position { depth, in_loop, ..position });
        }
    }

    fn follow(&mut self, inst: Inst, position: Position) {
        let (op, result) = (&self.module[inst].op, self.module[inst].result);
        match *op {
            Op::Load { address, .. } if self.copies.contains_key(&address) => {
                let state = &mut self.copies[&address].state;
                if let State::Unset { depth } = *state {
                    let is_certain = position.certain_from <= depth;
                    *state = if is_certain { State::Read(inst) } else { State::Harmless };
                }
                self.derived.extend(result.map(|loaded| (loaded, address)));
            }
            Op::Store { value, address, .. }
                if self.derived.get(&value) == Some(&address)
                    && let State::Unobserved { update } = &mut self.copies[&address].state =>
            {
                if position.in_loop {
                    update.get_or_insert(inst);
                }
            }
            Op::Store { value, address, .. } if self.copies.contains_key(&address) => {
                self.observe(value, None);
                let state = &mut self.copies[&address].state;
                if let State::Unset { .. } = state {
                    *state = State::Harmless;
                }
            }
            _ => op.each_use(|value| self.observe(value, result.filter(|_| op.is_pure()))),
        }
    }

    /// Notes a use of `value`, which may be only to compute a `result`.
    fn observe(&mut self, value: Value, result: Option<Value>) {
        if let Some(Copy {
            state: state @ (State::Unset { .. } | State::Unobserved { .. }), ..
        }) = self.copies.get_mut(&value)
        {
            *state = State::Harmless;
        }
        let Some(&copy) = self.derived.get(&value) else { return };
        let state = &mut self.copies[&copy].state;
        match *state {
            State::Read(load) if self.module[load].result == Some(value) => {
                *state = State::ReadAndUsed(load)
            }
            State::Unobserved { .. } => {
                // A result can stand for only one copy.
                let followed = result.map(|result| *self.derived.entry(result).or_insert(copy));
                if followed != Some(copy) {
                    *state = State::Harmless;
                }
            }
            _ => {}
        }
    }
}
