//! Reduces just the element or section of an array that a clause lists.
//!
//! ```text
//! reduction(+: %a -> %own)                 reduction(+: %a(j:j) -> %own)
//!   USE %own(%i)                    =>       USE (%i == j ? %own(%i) : %a(%i))
//! ```
//!
//! flang sends every access to one copy, however many parts are listed. For OpenMP it also drops
//! the subscripts, and so reduces the whole array.

mod accesses;
mod openacc;
mod openmp;
mod recipe;
mod subscripts;

use super::program::Program;
use crate::error::{Error, Result};
use crate::flang::hlfir::tree::{Op, Value};

/// The first and last subscript in each dimension, as `index`es. None is the array's own bound.
type Section = Vec<[Option<Value>; 2]>;

pub fn run(p: &mut Program<'_, '_>) -> Result<()> {
    // What an inner construct takes for the original is an access for the one around it.
    for construct in p.everything().into_iter().rev() {
        match p.tree[construct].name.split_once('.') {
            Some(("omp", _)) => openmp::narrow(p, construct)?,
            Some(("acc", _)) => openacc::route(p, construct)?,
            _ => {}
        }
    }
    Ok(())
}

fn refusal(p: &Program<'_, '_>, op: Op, array: &str) -> Error {
    let message = format!("flang cannot tell the reduced parts of `{array}` from the rest here");
    p.refuse(op, message, "reduce a variable of its own for each part, and assign it afterwards")
}
