//! Steers round the faults of libomp's task queues.

pub mod detach;
pub mod guests;
pub mod idle;
