//! Errors, which point at a slice of the input until they leave the crate.

use omplower_ir::{Code, Diagnostic, Location};

pub type Result<T> = std::result::Result<T, Error>;

/// Boxed, so that results stay small in deep recursion.
pub struct Error(Box<Details>);

struct Details {
    diagnostic: Diagnostic,
    /// The address of the guilty text.
    address: usize,
}

/// The hint for input that came from the wrong stage of flang, or in the wrong form.
const HOW_TO_PRODUCE: &str = "compile the Fortran with `omplower fc`, or run `flang -fc1 \
    -emit-llvm -fopenmp -save-temps=cwd -mmlir --mlir-print-op-generic -mmlir \
    --mlir-print-debuginfo x.f90` and use `x-llvmir.mlir`";

impl Error {
    /// An error about `text`, which is a slice of the input.
    pub fn new(code: Code, text: &str, message: impl Into<String>) -> Self {
        let diagnostic = Diagnostic::error(code, message);
        Self(Box::new(Details { diagnostic, address: text.as_ptr().addr() }))
    }

    /// `text` is not valid MLIR.
    pub fn malformed(text: &str, message: impl Into<String>) -> Self {
        Self::new(Code::Syntax, text, message)
    }

    /// `text` may be valid MLIR, and has no counterpart here.
    pub fn unsupported(text: &str, message: impl Into<String>) -> Self {
        Self::new(Code::Unsupported, text, message)
    }

    /// The operation or type `text` belongs to an earlier stage of flang.
    pub fn leftover_fir(text: &str) -> Self {
        let message = format!("`{}` has not been lowered to the `llvm` dialect", excerpt(text));
        Self::unsupported(text, message).hint(HOW_TO_PRODUCE)
    }

    /// The operation `name` is written in its dialect's own syntax.
    pub fn custom_form(name: &str) -> Self {
        let message = format!("`{}` is not an operation in MLIR's generic form", excerpt(name));
        let convert = "convert custom form with `mlir-opt --mlir-print-op-generic`";
        Self::malformed(name, message).hint(&format!("{convert}; or {HOW_TO_PRODUCE}"))
    }

    /// Says how to mend it.
    pub fn hint(mut self, hint: &str) -> Self {
        self.0.diagnostic.hint = Some(hint.into());
        self
    }

    /// Points at `text` instead.
    pub fn pointing_at(mut self, text: &str) -> Self {
        self.0.address = text.as_ptr().addr();
        self
    }

    /// Gives the error the location of an operation, unless one inside has done so.
    pub fn within(mut self, location: Location) -> Self {
        self.0.diagnostic.location.get_or_insert(location);
        self
    }

    /// Leads with the Fortran location if there is one, and notes the place in the input.
    pub fn into_diagnostic(self, source: &str, file_name: &str) -> Diagnostic {
        let Details { diagnostic, address } = *self.0;
        let before = source.get(..address.wrapping_sub(source.as_ptr().addr())).unwrap_or("");
        let (line, start) = (1..).zip(before.split('\n')).last().unwrap_or((1, ""));
        let column = start.chars().count() as u32 + 1;
        let place = Location { file: file_name.to_owned(), line, column };
        match &diagnostic.location {
            Some(fortran) if fortran.file != file_name => diagnostic.note(place, "in this MLIR"),
            _ => diagnostic.at(place),
        }
    }
}

/// As much of `text` as a message should quote.
pub fn excerpt(text: &str) -> &str {
    let line = text.lines().next().unwrap_or("");
    &line[..line.floor_char_boundary(60)]
}
