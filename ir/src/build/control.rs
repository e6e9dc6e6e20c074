//! Branches built by one closure.
//!
//! [`Build::if_else`] takes two, which cannot both borrow a front end's
//! own state mutably.

use crate::{Block, Build, Builder, Value};

impl Builder<'_> {
    /// Appends an `if` with an `else`. `arm` builds one when given `true`, and then the other.
    pub fn either(&mut self, condition: Value, arm: impl FnMut(&mut Self, bool)) {
        two_arms(self, condition, arm);
    }

    /// Appends a `switch` on the integer `value`. `arm` builds the code for each of the `cases`
    /// when given its place among them, and then that for any other value when given `None`.
    pub fn cases(
        &mut self,
        value: Value,
        cases: &[i64],
        mut arm: impl FnMut(&mut Self, Option<usize>),
    ) {
        let blocks: Vec<Block> = cases.iter().map(|_| self.block("case", &[])).collect();
        let (default, done) = (self.block("default", &[]), self.block("endswitch", &[]));
        self.switch(value, default, cases.iter().copied().zip(blocks.iter().copied()));
        let arms = blocks.into_iter().enumerate().map(|(place, block)| (block, Some(place)));
        for (block, place) in arms.chain([(default, None)]) {
            self.switch_to(block);
            arm(self, place);
            self.fall_into(done);
        }
        self.switch_to(done);
    }

    /// Goes on if `condition` holds, or else jumps to `block`.
    pub fn jump_unless(&mut self, condition: Value, block: Block) {
        let next = self.block("next", &[]);
        self.branch(condition, next, block);
        self.switch_to(next);
    }
}

pub(super) fn two_arms<B: Build>(b: &mut B, condition: Value, mut arm: impl FnMut(&mut B, bool)) {
    let [yes, no, done] = ["then", "else", "endif"].map(|name| b.block(name, &[]));
    b.branch(condition, yes, no);
    for (block, holds) in [(yes, true), (no, false)] {
        b.switch_to(block);
        arm(b, holds);
        b.fall_into(done);
    }
    b.switch_to(done);
}
