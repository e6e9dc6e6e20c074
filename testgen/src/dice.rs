//! Random decisions that can be taken back one by one.
//!
//! A decision depends on the seed and on the path of labels that leads to it, not on the decisions
//! before it. Muting one, which gives it its simplest outcome, therefore leaves the rest of the
//! program as it was.

use std::cell::RefCell;
use std::collections::BTreeSet;

/// The decisions that are muted, and those that could be.
#[derive(Debug, Default)]
pub struct Tape {
    pub muted: BTreeSet<u64>,
    /// Each decision that did not have its simplest outcome, in order.
    pub taken: RefCell<Vec<u64>>,
}

/// A place in the tree of decisions.
#[derive(Clone, Copy)]
pub struct Dice<'a> {
    path: u64,
    tape: &'a Tape,
}

/// Spreads every bit of `value` over the whole word.
pub fn scramble(value: u64) -> u64 {
    let value = (value ^ value >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    (value ^ value >> 32).wrapping_add(1)
}

impl<'a> Dice<'a> {
    pub fn new(seed: u64, tape: &'a Tape) -> Self {
        Self { path: seed, tape }
    }

    /// The decisions about the part called `label`.
    pub fn at(self, label: &str) -> Self {
        label.bytes().fold(self, |dice, byte| dice.nth(byte.into()))
    }

    /// The decisions about one item of a list.
    pub fn nth(self, index: usize) -> Self {
        self.keyed(index as u64)
    }

    /// The decisions about whatever has that [`key`](Self::key).
    pub fn keyed(self, key: u64) -> Self {
        Self { path: scramble(scramble(self.path) ^ key), ..self }
    }

    /// A number that identifies this place.
    pub fn key(self) -> u64 {
        self.path
    }

    fn decide(self, outcome: u64) -> u64 {
        if outcome == 0 || self.tape.muted.contains(&self.path) {
            return 0;
        }
        self.tape.taken.borrow_mut().push(self.path);
        outcome
    }

    /// True unless muted.
    pub fn keep(self, label: &str) -> bool {
        self.at(label).decide(1) == 1
    }

    /// True once in `times`; false if muted.
    pub fn one_in(self, label: &str, times: u64) -> bool {
        let dice = self.at(label);
        dice.decide(dice.path.is_multiple_of(times).into()) == 1
    }

    /// Any number; 0 if muted.
    pub fn number(self, label: &str) -> i64 {
        let dice = self.at(label);
        dice.decide(dice.path) as i64
    }

    /// A number below `limit`; 0 if muted.
    pub fn below(self, label: &str, limit: usize) -> usize {
        let dice = self.at(label);
        dice.decide(dice.path % limit as u64) as usize
    }

    /// One of `choices`; the first if muted.
    pub fn pick<T: Clone>(self, label: &str, choices: &[T]) -> T {
        choices[self.below(label, choices.len())].clone()
    }

    /// One of `choices` half of the time; none if muted.
    pub fn maybe<T: Clone>(self, label: &str, choices: &[T]) -> Option<T> {
        self.one_in(label, 2).then(|| self.at(label).pick("which", choices))
    }
}
