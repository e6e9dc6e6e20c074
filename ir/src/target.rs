//! The machines that omplower compiles for.

use std::str::FromStr;

use target_lexicon::{Aarch64Architecture, Architecture, Environment, OperatingSystem, Triple};

use crate::{Code, Diagnostic};

/// A processor family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Arch {
    X86_64,
    Aarch64,
}

/// An operating system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Os {
    Linux,
    MacOs,
}

/// A supported target triple.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    arch: Arch,
    os: Os,
    triple: String,
    features: String,
}

impl Target {
    /// The machine that omplower itself runs on, if it is supported.
    pub fn host() -> Result<Self, Diagnostic> {
        target_lexicon::HOST.to_string().parse()
    }

    /// The processor family.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// The operating system.
    pub fn os(&self) -> Os {
        self.os
    }

    /// The triple as it was written.
    pub fn triple(&self) -> &str {
        &self.triple
    }

    /// The same, for code that clang will compile with these `features`, such as `"+avx,+fma"`.
    ///
    /// On x86-64 they decide how C passes wide vectors.
    pub fn with_features(self, features: &str) -> Self {
        Self { features: features.to_owned(), ..self }
    }

    /// The features of the processor, in LLVM's spelling. There are none by default.
    pub fn features(&self) -> &str {
        &self.features
    }

    /// Whether code for one target runs on the other, however their triples are spelt.
    pub fn has_abi_of(&self, other: &Self) -> bool {
        (self.arch, self.os) == (other.arch, other.os)
    }
}

impl FromStr for Target {
    type Err = Diagnostic;

    fn from_str(triple: &str) -> Result<Self, Diagnostic> {
        let unsupported = || {
            Diagnostic::error(Code::UnsupportedTarget, format!("unsupported target `{triple}`"))
                .hint("use x86_64 or aarch64, with `-unknown-linux-gnu` or `-apple-darwin`")
        };
        let parsed = Triple::from_str(triple).map_err(|_| unsupported())?;
        let arch = match parsed.architecture {
            Architecture::X86_64 => Arch::X86_64,
            Architecture::Aarch64(Aarch64Architecture::Aarch64) => Arch::Aarch64,
            _ => return Err(unsupported()),
        };
        let os = match (parsed.operating_system, parsed.environment) {
            (
                OperatingSystem::Linux,
                Environment::Gnu | Environment::Musl | Environment::Unknown,
            ) => Os::Linux,
            (OperatingSystem::Darwin(_) | OperatingSystem::MacOSX(_), _) => Os::MacOs,
            _ => return Err(unsupported()),
        };
        Ok(Self { arch, os, triple: triple.to_owned(), features: String::new() })
    }
}
