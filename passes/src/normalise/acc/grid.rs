//! A gang's place among the others, for the loops that cannot simply be shared by the team.
//!
//! It is kept in the [thread's state](thread_state), so that a routine in another file finds it.
//! Outside compute regions it says that there is one gang.

use omplower_ir::{Build, Builder, IntPredicate, Op, Question, Region, Type, Value};

use crate::rewrite::absorb;
use crate::thread_state::{self, Field};

const DIMENSIONS: usize = 3;

/// One dimension of the grid, as a gang sees it. Both are `i64`s.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub position: Value,
    pub length: Value,
}

pub(super) struct Grid {
    rows: [Row; DIMENSIONS],
    /// Whether the thread is a gang at all, if it may not be.
    takes_part: Option<Value>,
}

impl Row {
    /// The current gang's row along `dimension`, which counts from 1.
    pub fn current(b: &mut Builder, dimension: u32) -> Self {
        let grid = thread_state::address(b, Field::AccGrid);
        Self::load(b, grid, dimension)
    }

    fn load(b: &mut Builder, grid: Value, dimension: u32) -> Self {
        let [position, length] = places(b, grid, dimension).map(|it| b.load(Type::I64, it));
        Self { position, length }
    }

    fn store(self, b: &mut Builder, grid: Value, dimension: u32) {
        let [position, length] = places(b, grid, dimension);
        b.store(self.position, position);
        b.store(self.length, length);
    }

    fn of_one(b: &mut Builder) -> Self {
        Self { position: b.int(Type::I64, 0), length: b.int(Type::I64, 1) }
    }
}

impl Grid {
    pub fn of_one(b: &mut Builder) -> Self {
        Self { rows: [Row::of_one(b); DIMENSIONS], takes_part: None }
    }

    /// Arranges the current team in a grid of at most `counts`, favouring the outer dimensions.
    pub fn of_team(b: &mut Builder, counts: &[Value]) -> Self {
        let (mut number, mut threads) =
            (b.query(Question::ThreadNumber), b.query(Question::TeamSize));
        let mut grid = Self::of_one(b);
        if counts.len() < 2 {
            grid.rows[0] = Row { position: number, length: threads };
            return grid;
        }
        for (row, &count) in grid.rows.iter_mut().zip(counts).rev() {
            let length = b.smin(count, threads);
            *row = Row { position: b.urem(number, length), length };
            (number, threads) = (b.udiv(number, length), b.udiv(threads, length));
        }
        Self { takes_part: Some(b.icmp(IntPredicate::Eq, number, 0)), ..grid }
    }

    /// Appends the blocks of `body`, during which this is the current grid.
    pub fn run(self, b: &mut Builder, body: Region) {
        let run = |b: &mut Builder| {
            let grid = thread_state::address(b, Field::AccGrid);
            let outer: Vec<Row> =
                (1..=DIMENSIONS as u32).map(|it| Row::load(b, grid, it)).collect();
            self.rows
                .into_iter()
                .zip(1..)
                .for_each(|(row, dimension)| row.store(b, grid, dimension));
            let done = b.block("gang.done", &[]);
            absorb(b, body, &Op::Jump { to: done.into(), hints: None });
            b.switch_to(done);
            outer.into_iter().zip(1..).for_each(|(row, dimension)| row.store(b, grid, dimension));
        };
        match self.takes_part {
            Some(takes_part) => b.if_then(takes_part, run),
            None => run(b),
        }
    }
}

/// The addresses of the position and length of the row along `dimension`.
fn places(b: &mut Builder, grid: Value, dimension: u32) -> [Value; 2] {
    [0, 1].map(|field| b.offset(grid, 8 * (2 * u64::from(dimension - 1) + field)))
}
