//! The analyses and transformations of omplower.
