//! Starts the team of a `parallel`, as its `if`, `num_threads` and `proc_bind` ask.
//!
//! A false `if` asks for one thread. libomp has an entry for serialised regions too, but in those
//! it loses track of the team's place in a league, which any caller may have started.

use omplower_ir::{Build, Clauses, ProcBind, Type, key};
use omplower_runtime_abi as abi;

use super::Lowerer;
use super::team::Microtask;

impl Lowerer<'_> {
    pub(super) fn start_team(&mut self, clauses: &mut Clauses, microtask: &Microtask) {
        let mut threads = clauses.take(key::NumThreads);
        if let Some(condition) = clauses.take(key::If) {
            let wanted = threads.unwrap_or_else(|| self.int(Type::I32, 0));
            threads = Some(self.select(condition, wanted, 1));
        }
        let policy = clauses.take(key::ProcBind);
        self.around_team(threads, |this| {
            if let Some(threads) = threads {
                this.runtime(abi::PUSH_NUM_THREADS, args![threads]);
            }
            if let Some(policy) = policy {
                this.runtime(abi::PUSH_PROC_BIND, args![proc_bind_number(policy)]);
            }
            this.fork(abi::FORK_CALL, microtask);
        });
        self.after_join();
    }
}

fn proc_bind_number(policy: ProcBind) -> i64 {
    match policy {
        ProcBind::Primary => abi::proc_bind::PRIMARY,
        ProcBind::Close => abi::proc_bind::CLOSE,
        ProcBind::Spread => abi::proc_bind::SPREAD,
    }
}
