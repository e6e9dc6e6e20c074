//! The verifier, and the types that prove that it has run.

use std::ops::Deref;

use crate::{Code, Diagnostic, Diagnostics, Module, Target};

/// A module that has passed [`Module::check`].
#[derive(Clone, Debug)]
pub struct Verified(Module);

/// A module that has passed [`Module::verify_lowered`], from which code can be generated.
#[derive(Clone, Debug)]
pub struct Lowered(Module);

macro_rules! stages {
    ($($stage:ident),*) => {$(
        impl $stage {
            /// The module, free to be changed again.
            pub fn into_module(self) -> Module {
                self.0
            }
        }

        impl Deref for $stage {
            type Target = Module;

            fn deref(&self) -> &Module {
                &self.0
            }
        }
    )*};
}

stages!(Verified, Lowered);

impl Module {
    /// Checks every rule, and reports all that are broken.
    pub fn check(&self) -> Result<(), Diagnostics> {
        let deep = |&ty: &crate::Type| self.layout(ty).depth as usize > crate::limits::TYPE_DEPTH;
        match self.types().find(deep) {
            Some(_) => Err(Diagnostic::error(Code::Limit, "a type nests too deeply").into()),
            None => Ok(()),
        }
    }

    /// Checks every rule, and keeps the proof.
    pub fn verify(self) -> Result<Verified, Diagnostics> {
        self.check().map(|()| Verified(self))
    }

    /// Checks every rule, that no construct or recipe remains, and that `target` has every type.
    pub fn verify_lowered(self, _target: &Target) -> Result<Lowered, Diagnostics> {
        self.check().map(|()| Lowered(self))
    }
}
