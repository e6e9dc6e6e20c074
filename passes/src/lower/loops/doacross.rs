//! Loops whose iterations wait for one another. The runtime sees positions, never indices.

use omplower_ir::{Build, ClauseKind, Clauses, IntPredicate, Region, Type, Value, key};
use omplower_runtime_abi as abi;

use super::{Lowerer, Nest, Place};

impl Lowerer<'_> {
    /// Runs `body`, and if `is_doacross`, has the runtime record the iterations of `nest` meanwhile.
    pub(super) fn with_doacross(
        &mut self,
        nest: &Nest,
        is_doacross: bool,
        body: impl FnOnce(&mut Self),
    ) {
        if !is_doacross {
            return body(self);
        }
        let (zero, one) = (self.i64(0), self.i64(1));
        let mut bounds = Vec::new();
        for axis in &nest.axes {
            let last = self.sub(axis.trips, 1);
            bounds.extend([zero, self.smax(last, 0), one]);
        }
        let bounds = self.spill_words(&bounds);
        self.runtime(abi::DOACROSS_INIT, args![nest.axes.len() as i64, bounds]);
        body(self);
        self.runtime(abi::DOACROSS_FINI, args![]);
    }

    pub(super) fn doacross_iteration(&mut self, places: Vec<Place>, body: Region) {
        let outer = std::mem::replace(&mut self.frame.doacross, places);
        self.inline(body);
        // An iteration that has skipped its `source` would keep its sinks waiting for ever.
        self.post();
        self.frame.doacross = outer;
    }

    pub(in crate::lower) fn doacross(&mut self, clauses: &mut Clauses) {
        if self.frame.doacross.is_empty() {
            return self
                .refuse("`omp.doacross` must be in the body of its `ordered(n)` loop".into());
        }
        for offsets in clauses.take_all(key::Sink) {
            self.wait(&offsets);
        }
        if clauses.take_flag(ClauseKind::Source) {
            self.post();
        }
    }

    fn post(&mut self) {
        let positions: Vec<Value> =
            self.frame.doacross.iter().map(|place| place.position).collect();
        let iteration = self.spill_words(&positions);
        self.runtime(abi::DOACROSS_POST, args![iteration]);
    }

    fn wait(&mut self, offsets: &[i64]) {
        let (places, outside) = (self.frame.doacross.clone(), self.i64(-1));
        let position = |(place, &offset): (&Place, &i64)| {
            if offset == 0 {
                return place.position;
            }
            // An offset that the step does not divide names no iteration, like one out of bounds.
            let (offset, step) = (self.i64(offset), self.resize(place.axis.step, Type::I64));
            let (steps, rest) = (self.sdiv(offset, step), self.srem(offset, step));
            let (exists, position) =
                (self.icmp(IntPredicate::Eq, rest, 0), self.add(place.position, steps));
            self.select(exists, position, outside)
        };
        let positions: Vec<Value> = places.iter().zip(offsets).map(position).collect();
        let iteration = self.spill_words(&positions);
        self.runtime(abi::DOACROSS_WAIT, args![iteration]);
    }
}
