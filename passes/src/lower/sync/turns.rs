//! Turns that the teams of a league take, and waiting for a word that another thread sets.
//!
//! The first thread of each team keeps the address of the league's word, so that a construct in a
//! callee finds it.
//!
//! ```text
//! of_league(BODY)   =>   while load %turn != team number: yield
//!                        BODY
//!                        store (team number + 1) mod teams, %turn
//! ```

use omplower_ir::{Build, IntPredicate, Op, Ordering, Type, Value};
use omplower_runtime_abi as abi;

use crate::lower::lowerer::Lowerer;
use crate::lower::query;
use crate::lower::sharing::threadprivate;
use crate::lower::support::atomically;
use crate::thread_state::Field;

/// The word that says whose turn it is, before the league starts.
pub fn first(b: &mut Lowerer) -> Value {
    let first = b.i64(0);
    b.spill(first)
}

/// Runs a team's whole `part` in the league whose word is at `turn`.
pub fn in_league(b: &mut Lowerer, turn: Value, part: impl FnOnce(&mut Lowerer)) {
    let (own, null) = (threadprivate::state(b, Field::LeagueTurn), b.module.zero(Type::PTR));
    b.store(turn, own);
    part(b);
    b.store(null, own);
}

/// Runs `body` on each team in the order of their numbers. In a league that foreign code has
/// started, or in none, it just runs it.
pub fn of_league(b: &mut Lowerer, body: impl FnOnce(&mut Lowerer)) {
    let (own, null) = (threadprivate::state(b, Field::LeagueTurn), b.module.zero(Type::PTR));
    let (turn, team) = (b.load(Type::PTR, own), query::team_rank(b));
    let has_turns = b.icmp(IntPredicate::Ne, turn, null);
    b.if_then(has_turns, |b| yield_while(b, turn, IntPredicate::Ne, team.number));
    body(b);
    b.if_then(has_turns, |b| {
        let next = b.add(team.number, 1);
        let value = b.urem(next, team.count);
        b.emit(Op::Store { value, address: turn, access: atomically(Ordering::Release) });
    });
}

/// Waits while the `i64` at `address`, which another thread releases, compares so with `number`.
pub fn yield_while(b: &mut Lowerer, address: Value, predicate: IntPredicate, number: Value) {
    let must_wait = |b: &mut Lowerer| {
        let seen =
            b.value(Op::Load { ty: Type::I64, address, access: atomically(Ordering::Acquire) });
        b.icmp(predicate, seen, number)
    };
    b.while_loop(must_wait, |b| b.runtime(abi::YIELD, args![]));
}
