//! `parallel` and `teams`: a microtask, and the fork that runs it.

use omplower_ir::{
    Build, CastOp, ClauseKind, Clauses, Directive, IntPredicate, NumTeams, Op, Param, ParamFlags,
    ProcBind, Region, Signature, Symbol, Type, Value, key,
};
use omplower_runtime_abi::{self as abi, Entry, ident};

use super::Lowerer;
use super::reduction::Among;
use crate::nesting::children;
use crate::runtime::Arg;

/// An outlined region, and the words that follow its two thread id parameters.
struct Microtask {
    function: Symbol,
    captures: Vec<Value>,
}

impl Lowerer<'_> {
    pub(super) fn parallel(&mut self, clauses: &mut Clauses, body: Region) {
        let copyins = self.primary_copies(clauses);
        let needs_barrier = clauses.take_flag(ClauseKind::CopyBarrier) || !copyins.is_empty();
        let origin = clauses.take(key::Origin);
        let in_league = self.shared.in_league || self.distributes(body);
        let role = if origin == Some(Directive::Target) { "target" } else { "parallel" };
        let microtask = self.microtask(role, |this| {
            this.copy_in(&copyins);
            this.with_copies(clauses, Among::Team, |this| {
                if needs_barrier {
                    this.barrier(ident::BARRIER_IMPLICIT);
                }
                this.team_body(body);
            });
        });
        if origin == Some(Directive::Target) {
            return self.run_as_initial_thread(&microtask);
        }

        let (mut threads, policy) = (clauses.take(key::NumThreads), clauses.take(key::ProcBind));
        // In a region that it has serialised, libomp loses track of the team's place in its league.
        if in_league && let Some(condition) = clauses.take(key::If) {
            let wanted = threads.unwrap_or_else(|| self.int(Type::I32, 0));
            threads = Some(self.select(condition, wanted, 1));
        }
        let fork = |this: &mut Self| {
            if let Some(threads) = threads {
                this.runtime(abi::PUSH_NUM_THREADS, args![threads]);
            }
            if let Some(policy) = policy {
                this.runtime(abi::PUSH_PROC_BIND, args![proc_bind_number(policy)]);
            }
            this.fork(abi::FORK_CALL, &microtask);
        };
        match clauses.take(key::If) {
            None => fork(self),
            Some(condition) => self.if_else(condition, fork, |this| {
                this.runtime(abi::SERIALIZED_PARALLEL, args![]);
                this.run_here(&microtask);
                this.runtime(abi::END_SERIALIZED_PARALLEL, args![]);
            }),
        }
    }

    pub(super) fn teams(&mut self, clauses: &mut Clauses, body: Region) {
        let outside = std::mem::replace(&mut self.shared.in_league, true);
        let (start, end) = (self.note_address(), self.note_address());
        let microtask = self.microtask("teams", |this| {
            this.note_acquire(start);
            this.with_copies(clauses, Among::Anyone, |this| this.inline(body));
            this.note_release(end);
        });
        self.shared.in_league = outside;
        let default = self.int(Type::I32, 0);
        let mut range = match clauses.take(key::NumTeams) {
            Some(NumTeams { count, upper }) => [count, upper.unwrap_or(count)],
            None => [default; 2],
        };
        if let Some(condition) = clauses.take(key::If) {
            range = range.map(|count| self.select(condition, count, 1));
        }
        let limit = clauses.take(key::ThreadLimit);
        self.note_release(start);
        self.runtime(abi::PUSH_NUM_TEAMS, args![range[0], range[1], limit]);
        self.fork(abi::FORK_TEAMS, &microtask);
        self.note_acquire(end);
    }

    /// Whether `body` shares a loop among teams, and so must have been called from one.
    fn distributes(&self, body: Region) -> bool {
        children(self.module, body).into_iter().any(|inst| {
            matches!(&self.module[inst].op, Op::Loop(nest) if nest.level(Directive::Distribute).is_some())
        })
    }

    /// A target region binds to no construct around it. Outside all teams it is an initial
    /// thread already, and one more level would show in `omp_get_level` and the nested settings.
    fn run_as_initial_thread(&mut self, microtask: &Microtask) {
        let needs_team = if self.shared.open_dispatches > 0 {
            self.int(Type::I1, 1)
        } else {
            let level = self.ask(abi::LEVEL, args![]);
            self.icmp(IntPredicate::Ne, level, 0)
        };
        self.when(needs_team, |this| this.runtime(abi::SERIALIZED_PARALLEL, args![]));
        self.run_here(microtask);
        self.when(needs_team, |this| this.runtime(abi::END_SERIALIZED_PARALLEL, args![]));
    }

    fn microtask(&mut self, role: &str, body: impl FnOnce(&mut Self)) -> Microtask {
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

    fn fork(&mut self, entry: Entry, microtask: &Microtask) {
        let function = self.module.address(microtask.function);
        let mut args = args![microtask.captures.len() as i64, function].to_vec();
        args.extend(microtask.captures.iter().copied().map(Arg::from));
        self.runtime(entry, &args);
    }

    fn run_here(&mut self, microtask: &Microtask) {
        let ids = [self.thread(), self.int(Type::I32, 0)].map(|id| self.spill(id));
        self.call(microtask.function, &[&ids[..], &microtask.captures].concat());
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

fn proc_bind_number(policy: ProcBind) -> i64 {
    match policy {
        ProcBind::Primary => abi::proc_bind::PRIMARY,
        ProcBind::Close => abi::proc_bind::CLOSE,
        ProcBind::Spread => abi::proc_bind::SPREAD,
    }
}
