//! The machines that omplower compiles for.

use std::str::FromStr;

use target_lexicon::{Aarch64Architecture, Architecture, Environment, OperatingSystem, Triple};

use crate::{Code, Diagnostic, Function, aarch64, x86};

const NATIVE: &str = "native";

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

/// A supported target triple, perhaps with a processor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    arch: Arch,
    os: Os,
    triple: String,
    cpu: Option<String>,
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

    /// The same, for one processor: a name that clang's `-march` takes on x86-64 or its `-mcpu` on
    /// AArch64, or `native` for this machine's. The code may not run on any other.
    ///
    /// ```
    /// # use omplower_ir::Target;
    /// let target: Target = "x86_64-unknown-linux-gnu".parse()?;
    /// assert_eq!(target.clone().with_cpu("znver4")?.cpu(), Some("znver4"));
    /// assert!(target.with_cpu("apple-m1").is_err());
    /// # Ok::<(), omplower_ir::Diagnostic>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If LLVM 22 knows no such processor of this family, or `native` is of another family.
    pub fn with_cpu(self, cpu: &str) -> Result<Self, Diagnostic> {
        let (family, is_known, examples) = match self.arch {
            Arch::X86_64 => ("x86-64", x86::is_processor(cpu), "`x86-64-v3` or `znver4`"),
            Arch::Aarch64 => ("AArch64", aarch64::is_processor(cpu), "`neoverse-v2` or `apple-m1`"),
        };
        if is_known || cpu == NATIVE && Self::host().is_ok_and(|host| host.arch == self.arch) {
            return Ok(Self { cpu: Some(cpu.to_owned()), ..self });
        }
        let message = if cpu == NATIVE {
            format!("`native` means this machine's processor, which is no {family} one")
        } else {
            format!("unknown {family} processor `{}`", cpu.escape_debug())
        };
        let hint = format!("name one as clang does, such as {examples}");
        Err(Diagnostic::error(Code::UnsupportedTarget, message).hint(hint))
    }

    /// The processor as it was named. There is none by default.
    pub fn cpu(&self) -> Option<&str> {
        self.cpu.as_deref()
    }

    /// LLVM's name for the processor that `function` is compiled for, if one is named.
    ///
    /// Its own setting comes first, unless that is the baseline, which front ends write unasked.
    #[doc(hidden)]
    pub fn cpu_for<'a>(&'a self, function: Option<&'a Function>) -> Option<&'a str> {
        let own = function.and_then(|it| it.setting("target-cpu"));
        own.filter(|own| !["", "x86-64", "generic"].contains(own)).or_else(|| {
            match (self.cpu()?, self.arch) {
                (NATIVE, Arch::X86_64) => Some(x86::host_level()),
                (NATIVE, Arch::Aarch64) => None,
                (name, _) => Some(name),
            }
        })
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
        Ok(Self { arch, os, triple: triple.to_owned(), cpu: None, features: String::new() })
    }
}
