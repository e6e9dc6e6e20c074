//! Loops whose iterations wait for one another. The runtime sees positions, never indices.
//!
//! ```text
//! omp.doacross sink(-1)   =>   call @__kmpc_doacross_wait(.., [position - 1 / step])
//! omp.doacross source     =>   call @__kmpc_doacross_post(.., [position])
//! ```

use omplower_ir::{Build, ClauseKind, Clauses, IntPredicate, Region, Type, Value, key};
use omplower_runtime_abi as abi;

use super::nest::{self, Nest, Order};
use crate::lower::lowerer::{Lowerer, Place};
use crate::lower::memory::heap;
use crate::lower::query;

/// Runs `body`, and in a doacross loop, has the runtime record the iterations of `nest` meanwhile.
pub fn around(b: &mut Lowerer, nest: &Nest, order: Order, body: impl FnOnce(&mut Lowerer)) {
    if order != Order::Doacross {
        return body(b);
    }
    let (zero, one) = (b.i64(0), b.i64(1));
    let mut bounds = Vec::new();
    for axis in &nest.axes {
        let last = b.sub(axis.trips, 1);
        bounds.extend([zero, b.smax(last, 0), one]);
    }
    let bounds = b.spill_words(&bounds);
    // The runtime keeps a bit for each iteration, unless the team is of one thread.
    let (iterations, threads) = (nest::product(b, &nest.axes), query::thread_rank(b).count);
    let (bytes, is_shared) = (b.udiv(iterations, 8), b.icmp(IntPredicate::Sgt, threads, 1));
    b.if_then(is_shared, |b| heap::check_room(b, bytes, |_| one));
    b.runtime(abi::DOACROSS_INIT, args![nest.axes.len() as i64, bounds]);
    body(b);
    b.runtime(abi::DOACROSS_FINI, args![]);
}

pub fn iteration(b: &mut Lowerer, places: Vec<Place>, body: Region) {
    let outer = std::mem::replace(&mut b.frame.doacross, places);
    b.inline(body);
    // An iteration that has skipped its `source` would keep its sinks waiting for ever.
    post(b);
    b.frame.doacross = outer;
}

pub fn lower(b: &mut Lowerer, clauses: &mut Clauses) {
    if b.frame.doacross.is_empty() {
        return b.refuse("`omp.doacross` must be in the body of its `ordered(n)` loop".into());
    }
    for offsets in clauses.take_all(key::Sink) {
        wait(b, &offsets);
    }
    if clauses.take_flag(ClauseKind::Source) {
        post(b);
    }
}

fn post(b: &mut Lowerer) {
    let positions: Vec<Value> = b.frame.doacross.iter().map(|place| place.position).collect();
    let iteration = b.spill_words(&positions);
    b.runtime(abi::DOACROSS_POST, args![iteration]);
}

fn wait(b: &mut Lowerer, offsets: &[i64]) {
    let (places, outside) = (b.frame.doacross.clone(), b.i64(-1));
    let position = |(place, &offset): (&Place, &i64)| {
        if offset == 0 {
            return place.position;
        }
        // An offset that the step does not divide names no iteration, like one out of bounds.
        let (offset, step) = (b.i64(offset), b.resize(place.axis.step, Type::I64));
        let (steps, rest) = (b.sdiv(offset, step), b.srem(offset, step));
        let (exists, position) = (b.icmp(IntPredicate::Eq, rest, 0), b.add(place.position, steps));
        b.select(exists, position, outside)
    };
    let positions: Vec<Value> = places.iter().zip(offsets).map(position).collect();
    let iteration = b.spill_words(&positions);
    b.runtime(abi::DOACROSS_WAIT, args![iteration]);
}
