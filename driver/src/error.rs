//! Why a build fails.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use omplower_ir::{Code, Diagnostic, Diagnostics, Target};
use omplower_pipeline::Library;

use crate::{Result, Tool, libraries};

/// Why a build failed. As [`Diagnostics`], it also says what to do about it.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Error {
    /// An input is invalid, or cannot be lowered.
    Invalid(Diagnostics),
    /// The file at `path` is Fortran, which only [`Toolchain::fc`](crate::Toolchain::fc) takes.
    Fortran { path: PathBuf },
    /// Writing to `path` would destroy an input.
    OutputIsInput { path: PathBuf },
    /// The operating system would not `verb` the file at `path`.
    File { verb: &'static str, path: PathBuf, cause: io::Error },
    /// `tool` is not installed, or not where it was `named`.
    MissingTool { tool: Tool, named: Option<PathBuf> },
    /// The program at `path` is no version of `tool` that we can use.
    UnsuitableTool { tool: Tool, path: PathBuf },
    /// `program` failed. The [`Observer`](crate::Observer) has had its messages.
    ToolFailed { program: PathBuf, cause: String },
    /// `library` is not installed for the target with this `triple`.
    MissingLibrary { library: Library, triple: String },
    /// The libomp at `path` is older than the `version` that `feature` needs.
    OldLibomp { path: PathBuf, feature: &'static str, version: u32 },
    /// A program for the target with this `triple` cannot run on this machine.
    ForeignTarget { triple: String },
}

impl Error {
    pub(crate) fn failed(program: impl AsRef<Path>, cause: impl fmt::Display) -> Self {
        Self::ToolFailed { program: program.as_ref().to_owned(), cause: cause.to_string() }
    }

    pub(crate) fn foreign(target: &Target) -> Self {
        Self::ForeignTarget { triple: target.triple().to_owned() }
    }

    fn code(&self) -> Code {
        match self {
            Self::Fortran { .. } | Self::OutputIsInput { .. } | Self::File { .. } => Code::File,
            Self::ForeignTarget { .. } => Code::UnsupportedTarget,
            _ => Code::Tool,
        }
    }

    fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Fortran { .. } => "compile it with `omplower fc -fopenmp`".into(),
            Self::MissingTool { tool, .. } | Self::UnsuitableTool { tool, .. } => tool.hint(),
            Self::MissingLibrary { library, .. } => installation_hint(*library)?.into(),
            Self::OldLibomp { .. } => {
                "install a newer one, and name the file with --libomp or OMPLOWER_LIBOMP".into()
            }
            Self::ForeignTarget { .. } => {
                "make it with `omplower build`, and run it under an emulator such as qemu".into()
            }
            _ => return None,
        })
    }
}

fn installation_hint(library: Library) -> Option<&'static str> {
    Some(match library {
        Library::Libomp => {
            "install it (on Debian, `apt install libomp-22-dev`), \
             or name the file with --libomp or OMPLOWER_LIBOMP"
        }
        Library::FlangRt => {
            "install it (on Debian, `apt install libflang-22-dev`), \
             or name the file with --flang-rt or OMPLOWER_FLANG_RT"
        }
        Library::Archer => {
            "install it (on Debian, `apt install libomp-22-dev`), and use the clang of its version"
        }
        _ => return None,
    })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Invalid(errors) => errors.fmt(f),
            Self::Fortran { path } => write!(f, "`{}` is Fortran", path.display()),
            Self::OutputIsInput { path } => {
                write!(f, "the output `{}` is also an input", path.display())
            }
            Self::File { verb, path, cause } => {
                write!(f, "cannot {verb} `{}`: {cause}", path.display())
            }
            Self::MissingTool { tool, named: None } => write!(f, "cannot find {tool}"),
            Self::MissingTool { tool, named: Some(path) } => {
                write!(f, "cannot find the {} `{}`", tool.name(), path.display())
            }
            Self::UnsuitableTool { tool, path } => write!(f, "`{}` is not {tool}", path.display()),
            Self::ToolFailed { program, cause } => {
                write!(f, "`{}` failed ({cause})", program.display())
            }
            Self::MissingLibrary { library, triple } => {
                write!(f, "cannot find {} for {triple}", libraries::file_names(*library)[0])
            }
            Self::OldLibomp { path, feature, version } => {
                let path = path.display();
                write!(f, "{feature} needs libomp {version} or later, and `{path}` is older")
            }
            Self::ForeignTarget { triple } => write!(f, "a program for {triple} cannot run here"),
        }
    }
}

impl std::error::Error for Error {}

impl From<Diagnostics> for Error {
    fn from(errors: Diagnostics) -> Self {
        Self::Invalid(errors)
    }
}

impl From<Diagnostic> for Error {
    fn from(error: Diagnostic) -> Self {
        Self::Invalid(error.into())
    }
}

impl From<Error> for Diagnostics {
    fn from(error: Error) -> Self {
        if let Error::Invalid(errors) = error {
            return errors;
        }
        let mut diagnostic = Diagnostic::error(error.code(), error.to_string());
        diagnostic.hint = error.hint().map(Into::into);
        diagnostic.into()
    }
}

/// Turns a failure of the operating system into an error that names the file.
pub(crate) trait Context<T> {
    fn cannot(self, verb: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn cannot(self, verb: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::File { verb, path: path.as_ref().to_owned(), cause })
    }
}
