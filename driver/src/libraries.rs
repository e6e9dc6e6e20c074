//! Finds the runtime libraries that a lowered program needs.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use omplower_ir::{Arch, Os, Target};
use omplower_pipeline::Library;

use crate::error::Context;
use crate::plan::Plan;
use crate::session::Session;
use crate::{Error, Result, Tool, Toolchain};

impl Toolchain {
    /// The file that is named for `library`, or else the one that a program for `target` would be
    /// linked with. A JIT can load it.
    ///
    /// The linker finds libm and libatomic by name, and this may not.
    pub fn find_library(&self, library: Library, target: &Target) -> Result<PathBuf> {
        let observer = &mut ();
        let session = &mut Session::new(self, observer)?;
        let mut search = Search { target, folders: Vec::new() };
        if self.named(library).is_none() {
            let tool = if library == Library::FlangRt { Tool::Flang } else { Tool::Clang };
            search = Search::like(&self.find(tool)?, target, session)?;
        }
        search.find(library, session)
    }

    fn named(&self, library: Library) -> Option<PathBuf> {
        match library {
            Library::Libomp => self.libomp.clone(),
            Library::FlangRt => self.flang_rt.clone(),
            _ => None,
        }
    }
}

/// The names that the file of `library` may have, the best first.
pub fn file_names(library: Library) -> Vec<String> {
    let extensions: &[&str] = match library {
        Library::FlangRt => &["a"],
        Library::Libomp => &["so", "so.5", "dylib", "a"],
        Library::Libmvec => &["so.1", "so", "a"],
        _ => &["so", "dylib"],
    };
    extensions.iter().map(|extension| format!("lib{}.{extension}", library.name())).collect()
}

/// Where to look for the libraries of one target.
pub struct Search<'a> {
    pub target: &'a Target,
    pub folders: Vec<PathBuf>,
}

impl<'a> Search<'a> {
    /// The folders in which `driver` has its linker look, for a program that uses OpenMP.
    pub fn like(driver: &Path, target: &'a Target, session: &mut Session) -> Result<Self> {
        Self::with_args(driver, target, &[], session)
    }

    /// The same, when it is given `args` too.
    pub fn with_args(
        driver: &Path,
        target: &'a Target,
        args: &[OsString],
        session: &mut Session,
    ) -> Result<Self> {
        let mut all = vec![OsString::from("-fopenmp"), "-lm".into()];
        all.extend(target_flag(target).map(OsString::from));
        all.extend_from_slice(args);
        let plan = Plan::new(driver, &all, session)?;
        Ok(Self {
            target,
            folders: plan.jobs.iter().flat_map(|job| job.library_folders()).collect(),
        })
    }

    /// The file that the user has named for `library`, or else the first in the folders.
    pub fn find(&self, library: Library, session: &Session) -> Result<PathBuf> {
        let Some(file) = session.toolchain.named(library).or_else(|| self.first(library)) else {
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
        let names = file_names(library);
        let mut files = folders.flat_map(|folder| names.iter().map(|name| folder.join(name)));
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
