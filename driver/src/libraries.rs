//! Finds the runtime libraries that a lowered program needs.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use omplower_ir::{Arch, Os, Target};

use crate::error::Context;
use crate::plan::Plan;
use crate::session::Session;
use crate::{Error, Result};

/// A library that the linker may not find by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Library {
    /// LLVM's OpenMP runtime.
    Libomp,
    /// flang's runtime.
    FlangRt,
    /// Tells ThreadSanitizer how libomp synchronises, without which it sees races everywhere.
    Archer,
}

impl Library {
    pub(crate) fn file_names(self) -> &'static [&'static str] {
        match self {
            Self::Libomp => &["libomp.so", "libomp.so.5", "libomp.dylib", "libomp.a"],
            Self::FlangRt => &["libflang_rt.runtime.a"],
            Self::Archer => &["libarcher.so", "libarcher.dylib"],
        }
    }

    pub(crate) fn hint(self) -> &'static str {
        match self {
            Self::Libomp => {
                "install it (on Debian, `apt install libomp-22-dev`), \
                 or name the file with --libomp or OMPLOWER_LIBOMP"
            }
            Self::FlangRt => {
                "install it (on Debian, `apt install libflang-22-dev`), \
                 or name the file with --flang-rt or OMPLOWER_FLANG_RT"
            }
            Self::Archer => {
                "install it (on Debian, `apt install libomp-22-dev`), \
                 and use the clang of its version"
            }
        }
    }
}

/// Where to look for the libraries of one target.
pub struct Search<'a> {
    pub target: &'a Target,
    pub folders: Vec<PathBuf>,
}

impl<'a> Search<'a> {
    /// The folders in which `driver` has its linker look, for a program that uses OpenMP.
    pub fn like(driver: &Path, target: &'a Target, session: &mut Session) -> Result<Self> {
        let args = ["-fopenmp".to_owned(), "-lm".to_owned()].into_iter().chain(target_flag(target));
        let plan = Plan::new(driver, &args.collect::<Vec<_>>(), session)?;
        Ok(Self {
            target,
            folders: plan.jobs.iter().flat_map(|job| job.library_folders()).collect(),
        })
    }

    /// The file that the user has named for `library`, or else the first in the folders.
    pub fn find(&self, library: Library, session: &Session) -> Result<PathBuf> {
        let named = match library {
            Library::Libomp => session.toolchain.libomp.clone(),
            Library::FlangRt => session.toolchain.flang_rt.clone(),
            Library::Archer => None,
        };
        let Some(file) = named.or_else(|| self.first(library)) else {
            return Err(Error::MissingLibrary { library, triple: self.target.triple().to_owned() });
        };
        file.metadata().and_then(|_| path::absolute(&file)).cannot("link with", &file)
    }

    fn first(&self, library: Library) -> Option<PathBuf> {
        let arch = match self.target.arch() {
            Arch::X86_64 => "x86_64",
            Arch::Aarch64 => "aarch64",
        };
        // For another machine, a driver still lists the host's folders beside the target's.
        let suits =
            |folder: &&PathBuf| is_host(self.target) || folder.to_string_lossy().contains(arch);
        let folders = self.folders.iter().filter(suits);
        let mut files =
            folders.flat_map(|folder| library.file_names().iter().map(|name| folder.join(name)));
        files.find(|file| file.is_file())
    }
}

/// The linker's arguments for a library, with which the program also finds it when it starts.
pub fn linker_args(library: &Path) -> Vec<OsString> {
    let mut args = vec![library.into()];
    if library.extension().is_none_or(|extension| extension != "a") {
        args.extend(["-rpath".into(), library.with_file_name("").into()]);
    }
    args
}

/// The linker's argument for the atomics that no instruction does, where the C library lacks them.
pub fn libatomic(target: &Target) -> Option<OsString> {
    (target.os() == Os::Linux).then(|| "-latomic".into())
}

pub fn is_host(target: &Target) -> bool {
    Target::host().is_ok_and(|host| host.has_abi_of(target))
}

/// A driver finds its own libraries only under its own spelling of the host's triple.
pub fn target_flag(target: &Target) -> Option<String> {
    (!is_host(target)).then(|| format!("--target={}", target.triple()))
}
