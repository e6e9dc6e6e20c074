//! `teams`: a league, whose teams each run a microtask on their first thread.

use omplower_ir::{Build, Clauses, NumTeams, Region, Type, key};
use omplower_runtime_abi as abi;

use super::Lowerer;
use super::reduction::Participants;

impl Lowerer<'_> {
    pub(super) fn teams(&mut self, clauses: &mut Clauses, body: Region) {
        let (start, end) = (self.note_address(), self.note_address());
        let turn = self.first_turn();
        let microtask = self.microtask("teams", |this| {
            this.frame.league_turn = Some(turn);
            this.note_acquire(start);
            this.with_copies(clauses, Participants::League, |this| this.inline(body));
            this.note_release(end);
        });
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
        self.around_league(|this| {
            this.runtime(abi::PUSH_NUM_TEAMS, args![range[0], range[1], limit]);
            this.fork(abi::FORK_TEAMS, &microtask);
        });
        self.after_join();
        self.note_acquire(end);
    }
}
