//! `parallel`: a microtask, and the fork that runs it.

use omplower_ir::{
    Build, CastOp, ClauseKind, Clauses, Effects, Function, Param, ParamFlags, Region, Signature,
    Symbol, Type, Value,
};
use omplower_runtime_abi::{Entry, ident};

use super::Lowerer;
use super::frame::Team;
use super::reduction::Participants;
use crate::runtime::{self, Arg};

/// An outlined region, and the words that follow its two thread id parameters.
pub(super) struct Microtask {
    function: Symbol,
    captures: Vec<Value>,
}

impl Lowerer<'_> {
    pub(super) fn parallel(&mut self, clauses: &mut Clauses, body: Region) {
        let copyins = self.primary_copies(clauses);
        let needs_barrier = clauses.take_flag(ClauseKind::CopyBarrier) || !copyins.is_empty();
        let has_tasks_before_turns =
            self.effects.contains(Effects::TASKS) && self.reduces_together(clauses);
        let has_push = clauses.has(ClauseKind::If)
            || clauses.has(ClauseKind::NumThreads)
            || clauses.has(ClauseKind::ProcBind);
        let finished = self.count_finished(body);
        let microtask = self.microtask("parallel", |this| {
            this.frame.team = Team::Own;
            if has_push {
                this.keep_region();
            }
            this.copy_in(&copyins);
            this.with_copies(clauses, Participants::Team, |this| {
                if needs_barrier {
                    this.barrier(ident::BARRIER_IMPLICIT);
                }
                this.team_body(body, finished);
                // A thread that waits for its turn runs no tasks, so those come first.
                if has_tasks_before_turns {
                    this.barrier(ident::BARRIER_IMPLICIT);
                }
            });
        });
        self.start_team(clauses, &microtask);
    }

    /// Linked with clang's code, LLVM deletes a region that does nothing, and leaves what was
    /// pushed for it to the next.
    pub(super) fn keep_region(&mut self) {
        let effect = runtime::declare(self.module, "llvm.sideeffect", Function::default);
        self.call(effect, &[]);
    }

    pub(super) fn microtask(&mut self, role: &str, body: impl FnOnce(&mut Self)) -> Microtask {
        let id_pointer = Param { flags: ParamFlags::NOALIAS, ..Type::PTR.into() };
        let signature = Signature { params: vec![id_pointer; 2], ..Signature::default() };
        let mut captured = Vec::new();
        let function = self.outline(
            role,
            signature,
            |this, params| {
                let (pointer, _) =
                    (this.named("gtid.ptr", params[0]), this.named("tid.ptr", params[1]));
                let thread = this.in_prologue(|this| this.load(Type::I32, pointer));
                this.named("gtid", thread);
                this.frame.set_thread(thread);
                body(this);
            },
            |this, value| {
                captured.push(value);
                this.receive_word(this.ty(value))
            },
        );
        let captures = captured.into_iter().map(|value| self.pack_word(value)).collect();
        Microtask { function, captures }
    }

    pub(super) fn fork(&mut self, entry: Entry, microtask: &Microtask) {
        let function = self.module.address(microtask.function);
        let mut args = args![microtask.captures.len() as i64, function].to_vec();
        args.extend(microtask.captures.iter().copied().map(Arg::from));
        self.runtime(entry, &args);
    }

    /// The runtime moves each capture as one integer register. What does not fit goes by address.
    fn pack_word(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        match word_bits(ty) {
            _ if ty == Type::PTR => value,
            Some(bits) => {
                let bits = if ty == bits { value } else { self.cast(CastOp::Bitcast, value, bits) };
                self.resize(bits, Type::I64)
            }
            None => self.spill(value),
        }
    }

    /// Adds a parameter, and undoes [`Self::pack_word`] on it.
    fn receive_word(&mut self, ty: Type) -> Value {
        let Some(bits) = word_bits(ty) else {
            let address = self.add_param(Type::PTR.into());
            return if ty == Type::PTR { address } else { self.load(ty, address) };
        };
        let word = self.add_param(Type::I64.into());
        let value = self.resize(word, bits);
        if ty == bits { value } else { self.cast(CastOp::Bitcast, value, ty) }
    }
}

/// The integer type with the bits of a number that fits a word.
fn word_bits(ty: Type) -> Option<Type> {
    let bits = ty.int_bits().or(ty.float_kind().map(|kind| kind.bits()))?;
    Type::int(bits).filter(|_| bits <= 64)
}
