//! Calls an entry with Python's numbers and arrays.

use omplower_embed::{self as embed, Array, Entry, Layout, Number, Passing};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

use crate::buffer::Buffer;

type Words = SmallVec<[u64; 16]>;
type Code = unsafe extern "C" fn(*mut u64);

/// A function that has yet to be loaded.
#[derive(Clone)]
#[pyclass(frozen, module = "omplower._native")]
pub struct Export(pub embed::Export);

#[pymethods]
impl Export {
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn symbol(&self) -> Option<&str> {
        self.0.entry.as_ref().ok().map(|entry| &*entry.symbol)
    }

    /// `address` is that of the symbol, which must stay loaded for ever.
    fn bind(&self, address: usize) -> Function {
        let embed::Export { name, entry } = self.0.clone();
        Function { name, entry, address }
    }
}

/// A compiled function. A call checks its arguments, and runs without the GIL.
#[pyclass(frozen, module = "omplower")]
pub struct Function {
    name: String,
    entry: Result<Entry, &'static str>,
    address: usize,
}

#[pymethods]
impl Function {
    #[pyo3(signature = (*args))]
    fn __call__(&self, py: Python<'_>, args: &Bound<'_, PyTuple>) -> PyResult<Py<PyAny>> {
        let Self { name, entry, address } = self;
        let Entry { parameters, result, .. } = entry.as_ref().map_err(|obstacle| {
            PyTypeError::new_err(format!("{name}() cannot be called from Python: {obstacle}"))
        })?;
        if args.len() != parameters.len() {
            let (wanted, given) = (parameters.len(), args.len());
            let message = format!("{} takes {wanted} arguments, not {given}", self.signature());
            return Err(PyTypeError::new_err(message));
        }
        let mut arguments = Arguments::default();
        for (parameter, arg) in parameters.iter().zip(args.iter_borrowed()) {
            arguments.push(&parameter.passing, &arg).map_err(|error| {
                let (parameter, complaint) = (&parameter.name, error.value(py));
                let message = format!("{name}(), argument {parameter}: {complaint}");
                PyErr::from_type(error.get_type(py), message)
            })?;
        }
        let words = &mut arguments.words;
        words.push(0);
        // SAFETY: `bind` was given the entry's address. The words are those that it reads, with one
        // more for a result, and the arrays stay borrowed. What the code does is up to its author.
        py.detach(|| unsafe { std::mem::transmute::<usize, Code>(*address)(words.as_mut_ptr()) });
        result.map_or(Ok(py.None()), |result| to_python(py, result, words[0]))
    }

    #[getter]
    fn __name__(&self) -> &str {
        &self.name
    }

    fn __repr__(&self) -> String {
        format!("<omplower.Function {}>", self.signature())
    }
}

impl Function {
    fn signature(&self) -> String {
        let Ok(Entry { parameters, result, .. }) = &self.entry else { return self.name.clone() };
        let parameters = parameters.iter().map(|it| format!("{}: {}", it.name, it.passing));
        let result = result.map(|result| format!(" -> {result}")).unwrap_or_default();
        format!("{}({}){result}", self.name, Vec::from_iter(parameters).join(", "))
    }
}

#[derive(Default)]
struct Arguments<'a, 'py> {
    words: Words,
    arrays: SmallVec<[(&'a Array, Buffer<'py>); 4]>,
}

impl<'a, 'py> Arguments<'a, 'py> {
    fn push(&mut self, passing: &'a Passing, arg: &Bound<'py, PyAny>) -> PyResult<()> {
        match passing {
            Passing::Number(number) => self.words.push(to_word(*number, arg)?),
            Passing::Array(wanted) => {
                let buffer = Buffer::of(arg)?;
                check_types(wanted, &buffer)?;
                self.check_memory(wanted, &buffer)?;
                self.push_array(&wanted.layout, &buffer);
                self.arrays.push((wanted, buffer));
            }
            Passing::Unknown => {
                return Err(PyTypeError::new_err(
                    "the function does not show what type it points to; say so in `signatures`, \
                     as with `f64*` or `memref<?xf64>`, or with `void*` for any array",
                ));
            }
        }
        Ok(())
    }

    fn check_memory(&self, wanted: &Array, buffer: &Buffer<'_>) -> PyResult<()> {
        let own = buffer.addresses();
        let clashes = |(other, its): &(&Array, Buffer<'_>)| {
            (wanted.is_exclusive || other.is_exclusive)
                && (wanted.is_written || other.is_written)
                && own.start.max(its.addresses().start) < own.end.min(its.addresses().end)
        };
        let complaint = if !buffer.is_contiguous() {
            "the array is not contiguous in C's order; copy it with numpy.ascontiguousarray".into()
        } else if wanted.is_written && buffer.is_read_only() {
            "the array is read-only, and the function may write to it".into()
        } else if !own.is_empty() && !own.start.is_multiple_of(wanted.align) {
            format!(
                "the array is not aligned to {} bytes, which the module counts on",
                wanted.align
            )
        } else if own.end - own.start < wanted.least_bytes {
            let (bytes, least) = (own.end - own.start, wanted.least_bytes);
            format!("the array has {bytes} bytes, but the parameter is `dereferenceable {least}`")
        } else if self.arrays.iter().any(clashes) {
            "the array overlaps another, and one of the two is `noalias`".into()
        } else {
            return Ok(());
        };
        Err(PyValueError::new_err::<String>(complaint))
    }

    fn push_array(&mut self, layout: &Layout, buffer: &Buffer<'_>) {
        let (address, shape) = (buffer.addresses().start, buffer.shape());
        let extents = shape.iter().map(|&extent| extent as u64);
        self.words.push(address);
        match layout {
            Layout::Pointer => {}
            Layout::Extents(_) => self.words.extend(extents),
            Layout::Memref(_) => {
                let stride = |axis| extents.clone().skip(axis + 1).product();
                let strides = (0..shape.len()).map(stride);
                self.words.extend([address, 0].into_iter().chain(extents.clone()).chain(strides));
            }
        }
    }
}

fn check_types(wanted: &Array, buffer: &Buffer<'_>) -> PyResult<()> {
    let (given, shape) = (buffer.element(), buffer.shape());
    if buffer.has_objects() {
        return Err(PyTypeError::new_err("an array of objects cannot be used without the GIL"));
    }
    if let Some(element) = wanted.element {
        // A complex number is two floats, unless elements are counted.
        let suits =
            |(given, parts)| given == element && (parts == 1 || wanted.layout == Layout::Pointer);
        if !given.is_some_and(suits) {
            let given = match given {
                Some((given, 1)) => given.to_string(),
                _ => format!("the format '{}'", buffer.format().escape_ascii()),
            };
            return Err(PyTypeError::new_err(format!(
                "expected an array of {element}, not of {given}"
            )));
        }
    }
    let fits = match &wanted.layout {
        Layout::Pointer => true,
        Layout::Extents(rank) => shape.len() == *rank,
        Layout::Memref(extents) => {
            let agrees =
                |(fixed, &given): (&Option<usize>, _)| fixed.is_none_or(|it| it as isize == given);
            shape.len() == extents.len() && extents.iter().zip(shape).all(agrees)
        }
    };
    if !fits {
        let wanted = Passing::Array(wanted.clone());
        return Err(PyTypeError::new_err(format!("expected {wanted}, not the shape {shape:?}")));
    }
    Ok(())
}

fn to_word(number: Number, arg: &Bound<'_, PyAny>) -> PyResult<u64> {
    Ok(match number {
        Number::Bool => arg.extract::<bool>()?.into(),
        Number::Float { bits: 32 } => arg.extract::<f32>()?.to_bits().into(),
        Number::Float { .. } => arg.extract::<f64>()?.to_bits(),
        Number::Address => arg.extract()?,
        Number::Int { bits, .. } => {
            let value = arg.extract::<i64>().map(i128::from).or_else(|_| arg.extract())?;
            // The type has no sign, so either range will do.
            if !(-1 << (bits - 1)..1 << bits).contains(&value) {
                return Err(PyOverflowError::new_err(format!("{value} does not fit in {number}")));
            }
            value as u64
        }
    })
}

/// The bytes of `word` beyond the `number` mean nothing.
fn to_python(py: Python<'_>, number: Number, word: u64) -> PyResult<Py<PyAny>> {
    let spare = 64 - 8 * number.bytes();
    match number {
        Number::Bool => (word & 1 == 1).into_py_any(py),
        Number::Float { bits: 32 } => f32::from_bits(word as u32).into_py_any(py),
        Number::Float { .. } => f64::from_bits(word).into_py_any(py),
        Number::Int { is_unsigned: false, .. } => ((word << spare) as i64 >> spare).into_py_any(py),
        Number::Int { .. } | Number::Address => (word << spare >> spare).into_py_any(py),
    }
}
