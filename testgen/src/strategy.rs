//! The proptest strategy, which shrinks a program by muting the decisions that made it.

use proptest::prelude::Rng;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::Program;
use crate::dice::{Dice, Tape};
use crate::generate::generate;

/// Any program. Every step of shrinking gives a race-free program again.
pub fn programs() -> impl Strategy<Value = Program> {
    Programs
}

#[derive(Debug)]
struct Programs;

impl Strategy for Programs {
    type Tree = Shrinker;
    type Value = Program;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let seed = runner.rng().next_u64();
        let current = Attempt::new(seed, Tape::default());
        Ok(Shrinker { seed, current, previous: None, next: 0, tried: Vec::new() })
    }
}

struct Attempt {
    tape: Tape,
    program: Program,
}

impl Attempt {
    fn new(seed: u64, tape: Tape) -> Self {
        Self { program: generate(Dice::new(seed, &tape)), tape }
    }
}

/// Mutes each decision in turn, and goes round again for as long as that helps.
struct Shrinker {
    seed: u64,
    current: Attempt,
    /// What to go back to if `current` passes, and the `tried` that belongs to it.
    previous: Option<(Attempt, Vec<u64>)>,
    /// Where in the tape to go on.
    next: usize,
    /// The decisions that `current` needs in order to fail.
    tried: Vec<u64>,
}

impl Shrinker {
    fn untried(&mut self) -> Option<u64> {
        let taken = self.current.tape.taken.borrow();
        let mut positions = (self.next..taken.len()).chain(0..taken.len());
        self.next = positions.find(|&position| !self.tried.contains(&taken[position]))?;
        Some(taken[self.next])
    }
}

impl ValueTree for Shrinker {
    type Value = Program;

    fn current(&self) -> Program {
        self.current.program.clone()
    }

    fn simplify(&mut self) -> bool {
        self.previous = None;
        while let Some(decision) = self.untried() {
            self.tried.push(decision);
            let mut muted = self.current.tape.muted.clone();
            muted.insert(decision);
            let simpler = Attempt::new(self.seed, Tape { muted, ..Tape::default() });
            if simpler.program != self.current.program {
                let current = std::mem::replace(&mut self.current, simpler);
                self.previous = Some((current, std::mem::take(&mut self.tried)));
                return true;
            }
        }
        false
    }

    fn complicate(&mut self) -> bool {
        let Some(previous) = self.previous.take() else { return false };
        (self.current, self.tried) = previous;
        self.simplify()
    }
}
