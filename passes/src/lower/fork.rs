//! Starts the team of a `parallel`, as its `if`, `num_threads` and `proc_bind` ask.

use omplower_ir::{Build, Clauses, Directive, Op, ProcBind, Region, Type, key};
use omplower_runtime_abi::{self as abi};

use super::Lowerer;
use super::team::Microtask;
use crate::nesting::children;

impl Lowerer<'_> {
    pub(super) fn start_team(
        &mut self,
        clauses: &mut Clauses,
        microtask: &Microtask,
        in_league: bool,
    ) {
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
            this.fork(abi::FORK_CALL, microtask);
        };
        match clauses.take(key::If) {
            None => fork(self),
            Some(condition) => self.if_else(condition, fork, |this| {
                this.runtime(abi::SERIALIZED_PARALLEL, args![]);
                this.run_here(microtask);
                this.runtime(abi::END_SERIALIZED_PARALLEL, args![]);
            }),
        }
    }

    /// Whether `body` shares a loop among teams, and so must have been called from one.
    pub(super) fn distributes(&self, body: Region) -> bool {
        children(self.module, body).into_iter().any(|inst| {
            matches!(&self.module[inst].op, Op::Loop(nest) if nest.level(Directive::Distribute).is_some())
        })
    }
}

fn proc_bind_number(policy: ProcBind) -> i64 {
    match policy {
        ProcBind::Primary => abi::proc_bind::PRIMARY,
        ProcBind::Close => abi::proc_bind::CLOSE,
        ProcBind::Spread => abi::proc_bind::SPREAD,
    }
}
