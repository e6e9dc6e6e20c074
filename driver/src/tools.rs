//! Finds the programs that we depend on.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use crate::{Error, Result};

/// The programs and libraries to build with. Each that is not named is looked for when needed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Toolchain {
    /// clang, by its path or by a name on `PATH`.
    pub clang: Option<PathBuf>,
    /// flang, by its path or by a name on `PATH`.
    pub flang: Option<PathBuf>,
    /// The file of the OpenMP runtime.
    pub libomp: Option<PathBuf>,
    /// The file of flang's runtime.
    pub flang_rt: Option<PathBuf>,
}

/// A compiler of LLVM's, which distributions install as `NAME` or `NAME-VERSION`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tool {
    /// clang 16 or later.
    Clang,
    /// flang 22. The MLIR that flang writes changes with each version.
    Flang,
}

impl Toolchain {
    /// What `OMPLOWER_CLANG`, `OMPLOWER_FLANG`, `OMPLOWER_LIBOMP` and `OMPLOWER_FLANG_RT` name.
    pub fn from_env() -> Self {
        let read = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        Self {
            clang: read("OMPLOWER_CLANG"),
            flang: read("OMPLOWER_FLANG"),
            libomp: read("OMPLOWER_LIBOMP"),
            flang_rt: read("OMPLOWER_FLANG_RT"),
        }
    }

    /// The program that is named for `tool`, or else the newest on `PATH`.
    pub fn find(&self, tool: Tool) -> Result<PathBuf> {
        let named = match tool {
            Tool::Clang => &self.clang,
            Tool::Flang => &self.flang,
        };
        if named.is_none()
            && let Some(path) = tool.find_by_version()
        {
            return Ok(path);
        }
        let path = which::which(named.as_deref().unwrap_or(tool.name().as_ref()))
            .map_err(|_| Error::MissingTool { tool, named: named.clone() })?;
        match major_version(&path) {
            Some(version) if tool.versions().contains(&version) => Ok(path),
            _ => Err(Error::UnsuitableTool { tool, path }),
        }
    }
}

impl Tool {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Clang => "clang",
            Self::Flang => "flang",
        }
    }

    pub(crate) fn hint(self) -> String {
        let (name, variable) = (self.name(), self.name().to_uppercase());
        format!(
            "install it (on Debian, `apt install {name}-22`), \
             or name it with --{name} or OMPLOWER_{variable}"
        )
    }

    fn versions(self) -> RangeInclusive<u32> {
        match self {
            Self::Clang => 16..=40,
            Self::Flang => 22..=22,
        }
    }

    fn find_by_version(self) -> Option<PathBuf> {
        let mut versions = self.versions().rev();
        versions.find_map(|version| which::which(format!("{}-{version}", self.name())).ok())
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Clang => "clang 16 or later",
            Self::Flang => "flang 22",
        })
    }
}

fn major_version(driver: &Path) -> Option<u32> {
    let output = Command::new(driver).arg("-dumpversion").output().ok()?;
    str::from_utf8(&output.stdout).ok()?.split('.').next()?.trim().parse().ok()
}
