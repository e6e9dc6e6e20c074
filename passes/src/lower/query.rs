//! Questions about the current thread's place. Most are asked once, in the function's prologue.
//!
//! ```text
//! %n = omp.query thread_number   =>   %n = sext (call @__kmpc_bound_thread_num(..))
//! ```

use omplower_ir::{Build, IntPredicate, Question, Rank, Type, Value};
use omplower_runtime_abi as abi;

use super::lowerer::Lowerer;

/// The answer to `question`, as an `i64`.
pub fn answer(b: &mut Lowerer, question: Question) -> Value {
    let answer = match question {
        Question::ThreadNumber => b.ask_once(abi::THREAD_NUM, "thread"),
        Question::TeamSize => b.ask_once(abi::NUM_THREADS, "threads"),
        Question::TeamNumber => b.ask_once(abi::TEAM_NUM, "team"),
        Question::LeagueSize => b.ask_once(abi::NUM_TEAMS, "teams"),
        Question::Level => b.ask(abi::LEVEL, args![]),
        Question::MaxThreads => b.ask(abi::MAX_THREADS, args![]),
    };
    b.resize(answer, Type::I64)
}

pub fn thread_rank(b: &mut Lowerer) -> Rank {
    Rank { number: answer(b, Question::ThreadNumber), count: answer(b, Question::TeamSize) }
}

pub fn team_rank(b: &mut Lowerer) -> Rank {
    Rank { number: answer(b, Question::TeamNumber), count: answer(b, Question::LeagueSize) }
}

/// Whether `cancel` has any effect in this run of the program.
pub fn can_cancel(b: &mut Lowerer) -> Value {
    let answer = b.ask_once(abi::CAN_CANCEL, "cancellation");
    b.icmp(IntPredicate::Ne, answer, 0)
}
