//! An array's memory, borrowed through Python's buffer protocol.

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::slice;

use omplower_embed::Number;
use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;

/// PyO3's own type refuses arrays of no dimensions, and those of `ctypes`.
pub struct Buffer<'py> {
    /// It may point into itself, so it must not move.
    view: Box<ffi::Py_buffer>,
    _attached: Python<'py>,
}

impl<'py> Buffer<'py> {
    pub fn of(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let mut view = Box::new(ffi::Py_buffer::new());
        // SAFETY: Both pointers are valid, and the thread is attached.
        match unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), &mut *view, ffi::PyBUF_RECORDS_RO) }
        {
            0 => Ok(Self { view, _attached: object.py() }),
            _ => Err(match PyErr::fetch(object.py()) {
                error if error.is_instance_of::<PyTypeError>(object.py()) => {
                    PyTypeError::new_err(format!("expected an array, not {}", object.get_type()))
                }
                error => error,
            }),
        }
    }

    pub fn addresses(&self) -> Range<u64> {
        let start = self.view.buf as u64;
        start..start + self.view.len as u64
    }

    pub fn shape(&self) -> &[isize] {
        if self.view.ndim == 0 {
            return &[];
        }
        // SAFETY: The flags asked for an extent for each dimension, which lasts as long as the view.
        unsafe { slice::from_raw_parts(self.view.shape, self.view.ndim as usize) }
    }

    pub fn is_read_only(&self) -> bool {
        self.view.readonly != 0
    }

    pub fn is_contiguous(&self) -> bool {
        // SAFETY: The view has been filled.
        unsafe { ffi::PyBuffer_IsContiguous(&*self.view, b'C' as c_char) != 0 }
    }

    /// The type of the elements in the notation of `struct`, without a mark of native byte order.
    pub fn format(&self) -> &[u8] {
        if self.view.format.is_null() {
            return b"B";
        }
        // SAFETY: It is a C string that lasts as long as the view.
        match unsafe { CStr::from_ptr(self.view.format) }.to_bytes() {
            [b'@' | b'=' | b'<', format @ ..] | format => format,
        }
    }

    /// Whether the elements are Python's objects, or records with such a field.
    pub fn has_objects(&self) -> bool {
        // The name of a field stands between two colons.
        self.format().split(|&it| it == b':').step_by(2).any(|types| types.contains(&b'O'))
    }

    /// The type of the elements, with signs forgotten, and how many of it each has.
    pub fn element(&self) -> Option<(Number, usize)> {
        let bits = 8 * self.view.itemsize as u32;
        Some(match self.format() {
            b"?" => (Number::Bool, 1),
            b"P" => (Number::Address, 1),
            [code] if b"cbBhHiIlLqQnN".contains(code) => {
                (Number::Int { bits, is_unsigned: false }, 1)
            }
            b"e" | b"f" | b"d" => (Number::Float { bits }, 1),
            b"Zf" | b"Zd" => (Number::Float { bits: bits / 2 }, 2),
            _ => return None,
        })
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: The view has been filled, and the thread is attached.
        unsafe { ffi::PyBuffer_Release(&mut *self.view) }
    }
}
