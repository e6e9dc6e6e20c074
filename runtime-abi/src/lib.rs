//! The entry points, flags and struct layouts of libomp, as data.
