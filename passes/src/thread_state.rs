//! The words that each thread of a program keeps for our own protocols.
//!
//! ```text
//! address(Field::Narrow)   =>   %state = omp.threadprivate @omp.thread_state
//!                               gep i8, %state, 32
//! ```
//!
//! They are not thread-local, since most JITs cannot load that. libomp keeps the copies.

use omplower_ir::{
    Build, Constant, Definition, Global, Linkage, Linking, Module, Op, Symbol, Type, Value,
};

use crate::externals;

const NAME: &str = "omp.thread_state";

/// `acc_async_noval`.
pub(crate) const INITIAL_ACC_QUEUE: i64 = -1;

/// Each stands for the index of its first `i64`. Separately compiled modules must agree on them.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    /// The three words of the task cut-off.
    TaskQueue = 0,
    /// The address of the word that says whose turn it is in the league, or null.
    LeagueTurn = 3,
    /// Whether the thread is in a narrow region of a league.
    Narrow = 4,
    AccQueue = 5,
    AccDevice = 6,
    /// A gang's position, and the length of its row, in each of three dimensions.
    AccGrid = 7,
    /// The address of the thread's seat in the innermost `parallel` that shows one, or null.
    Seat = 13,
}

/// Some words are spare, so that a new field changes no size.
const WORDS: usize = 16;

/// The address of the current thread's `field`.
pub(crate) fn address(b: &mut impl Build, field: Field) -> Value {
    let global = global(b.module_mut());
    let state = b.value(Op::Threadprivate { global });
    field.within(b, state)
}

impl Field {
    pub fn within(self, b: &mut impl Build, state: Value) -> Value {
        b.offset(state, 8 * self as u64)
    }
}

pub(crate) fn global(module: &mut Module) -> Symbol {
    let mut words = [0; WORDS];
    words[Field::AccQueue as usize] = INITIAL_ACC_QUEUE;
    // Outside compute regions there is one gang.
    words[Field::AccGrid as usize..][..6].copy_from_slice(&[0, 1, 0, 1, 0, 1]);
    let words = words.map(|word| module.int(Type::I64, word)).to_vec();
    let ty = module.array_type(Type::I64, WORDS as u64);
    let initialiser = Some(module.constant(ty, Constant::Aggregate(words)));
    let state = Global { linking: linking(), initialiser, align: Some(64), ..Global::new(ty) };
    externals::claim(module, NAME, is_global, || Definition::Global(state))
}

/// Whether `symbol` is what [`global`] gives.
pub(crate) fn is_global(module: &Module, symbol: Symbol) -> bool {
    module[symbol].name() == NAME
        && module.global(symbol).is_some_and(|global| {
            global.linking == linking() && module.layout(global.ty).size == 8 * WORDS as u64
        })
}

fn linking() -> Linking {
    Linking { comdat: true, ..Linkage::LinkonceOdr.into() }
}
