//! Finds the runtime libraries that a lowered program needs.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use clap::Args;
use omplower::ir::{Arch, Code, Os};
use omplower::{Diagnostic, Target};

use crate::plan::Plan;
use crate::report::Context;
use crate::{Result, libomp_version};

#[derive(Args)]
#[command(next_help_heading = "Tools")]
pub struct Libraries {
    /// The OpenMP runtime to link with, such as /opt/llvm/lib/libomp.so
    #[arg(long, env = "OMPLOWER_LIBOMP", value_name = "FILE")]
    libomp: Option<PathBuf>,
    /// The Fortran runtime to link with, libflang_rt.runtime.a
    #[arg(long, env = "OMPLOWER_FLANG_RT", value_name = "FILE")]
    flang_rt: Option<PathBuf>,
}

/// A library, with the names that its file may have and the way to get it.
pub struct Library {
    names: &'static [&'static str],
    hint: &'static str,
}

const LIBOMP: Library = Library {
    names: &["libomp.so", "libomp.so.5", "libomp.dylib", "libomp.a"],
    hint: "install it (on Debian, `apt install libomp-22-dev`), \
           or name the file with --libomp or OMPLOWER_LIBOMP",
};
const FLANG_RT: Library = Library {
    names: &["libflang_rt.runtime.a"],
    hint: "install it (on Debian, `apt install libflang-22-dev`), \
           or name the file with --flang-rt or OMPLOWER_FLANG_RT",
};
/// Tells ThreadSanitizer how libomp synchronises, without which it sees races everywhere.
pub const ARCHER: Library = Library {
    names: &["libarcher.so", "libarcher.dylib"],
    hint: "install it (on Debian, `apt install libomp-22-dev`), and use the clang of its version",
};

/// Where to look for the libraries of one target.
pub struct Search<'a> {
    pub target: &'a Target,
    pub folders: Vec<PathBuf>,
}

impl Libraries {
    /// The linker's arguments for libomp, if it is new enough for the files in `inputs`.
    pub fn libomp(&self, search: &Search, inputs: &[impl AsRef<Path>]) -> Result<Vec<OsString>> {
        let file = self.libomp.clone().map_or_else(|| search.find(&LIBOMP), Ok)?;
        libomp_version::check(&file, inputs)?;
        search.link(&LIBOMP, Some(&file))
    }

    /// The linker's arguments for flang's runtime.
    pub fn flang_rt(&self, search: &Search) -> Result<Vec<OsString>> {
        search.link(&FLANG_RT, self.flang_rt.as_deref())
    }
}

impl<'a> Search<'a> {
    /// The folders in which `driver` has its linker look, for a program that uses OpenMP.
    pub fn like(driver: &Path, target: &'a Target, scratch: &Path) -> Result<Self> {
        let args = ["-fopenmp".to_owned(), "-lm".to_owned()].into_iter().chain(target_flag(target));
        let plan = Plan::new(driver, &args.collect::<Vec<_>>(), scratch)?;
        Ok(Self {
            target,
            folders: plan.jobs.iter().flat_map(|job| job.library_folders()).collect(),
        })
    }

    /// The linker's arguments for `library`, with which the program also finds it when it starts.
    pub fn link(&self, library: &Library, named: Option<&Path>) -> Result<Vec<OsString>> {
        let file = named.map_or_else(|| self.find(library), |file| Ok(file.to_owned()))?;
        let file =
            file.metadata().and_then(|_| path::absolute(&file)).cannot("link with", &file)?;
        let mut args = vec![file.clone().into()];
        if file.extension().is_none_or(|extension| extension != "a") {
            args.extend(["-rpath".into(), file.with_file_name("").into()]);
        }
        Ok(args)
    }

    fn find(&self, library: &Library) -> Result<PathBuf> {
        let arch = match self.target.arch() {
            Arch::X86_64 => "x86_64",
            Arch::Aarch64 => "aarch64",
        };
        // For another machine, a driver still lists the host's folders beside the target's.
        let suits =
            |folder: &&PathBuf| is_host(self.target) || folder.to_string_lossy().contains(arch);
        let folders = self.folders.iter().filter(suits);
        let mut files =
            folders.flat_map(|folder| library.names.iter().map(|name| folder.join(name)));
        files.find(|file| file.is_file()).ok_or_else(|| {
            let message = format!("cannot find {} for {}", library.names[0], self.target.triple());
            Diagnostic::error(Code::Tool, message).hint(library.hint).into()
        })
    }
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
