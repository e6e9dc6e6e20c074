//! The proptest strategy, which shrinks a program by muting the decisions that made it.

use std::fmt::Debug;

use proptest::prelude::Rng;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::Program;
use crate::dice::{Dice, Tape};
use crate::generate::generate;

/// Any program. Every step of shrinking gives a race-free program again.
pub fn programs() -> impl Strategy<Value = Program> {
    Generated(generate)
}

/// Whatever a function makes of its dice.
#[derive(Debug)]
pub struct Generated<T>(pub fn(Dice) -> T);

impl<T: Clone + Debug + PartialEq> Strategy for Generated<T> {
    type Tree = Shrinker<T>;
    type Value = T;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let (generate, seed) = (self.0, runner.rng().next_u64());
        let current = Attempt::new(generate, seed, Tape::default());
        Ok(Shrinker { generate, seed, current, previous: None, next: 0, tried: Vec::new() })
    }
}

struct Attempt<T> {
    tape: Tape,
    program: T,
}

impl<T> Attempt<T> {
    fn new(generate: fn(Dice) -> T, seed: u64, tape: Tape) -> Self {
        Self { program: generate(Dice::new(seed, &tape)), tape }
    }
}

/// Mutes each decision in turn, and goes round again for as long as that helps.
pub struct Shrinker<T> {
    generate: fn(Dice) -> T,
    seed: u64,
    current: Attempt<T>,
    /// What to go back to if `current` passes, and the `tried` that belongs to it.
    previous: Option<(Attempt<T>, Vec<u64>)>,
    /// Where in the tape to go on.
    next: usize,
    /// The decisions that `current` needs in order to fail.
    tried: Vec<u64>,
}

impl<T> Shrinker<T> {
    fn untried(&mut self) -> Option<u64> {
        let taken = self.current.tape.taken.borrow();
        let mut positions = (self.next..taken.len()).chain(0..taken.len());
        self.next = positions.find(|&position| !self.tried.contains(&taken[position]))?;
        Some(taken[self.next])
    }
}

impl<T: Clone + Debug + PartialEq> ValueTree for Shrinker<T> {
    type Value = T;

    fn current(&self) -> T {
        self.current.program.clone()
    }

    fn simplify(&mut self) -> bool {
        self.previous = None;
        while let Some(decision) = self.untried() {
            self.tried.push(decision);
            let mut muted = self.current.tape.muted.clone();
            muted.insert(decision);
            let simpler = Attempt::new(self.generate, self.seed, Tape { muted, ..Tape::default() });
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
