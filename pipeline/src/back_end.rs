//! Verifies and prints each unit as it leaves the passes.

use omplower_codegen::{self as codegen, Assembler, Fragment};
use omplower_ir::{Diagnostics, Module, Placement};

use crate::{Emit, blame_passes, libraries};

pub(crate) struct BackEnd {
    pub form: Emit,
    pub options: codegen::Options,
}

/// What is made of a unit, with a [`Fragment`], or of the whole, with an [`Assembler`].
pub(crate) struct Made<Assembly> {
    /// Only for [`Emit::Ll`].
    pub assembly: Option<Assembly>,
    pub calls_for_atomics: bool,
}

impl omplower_passes::BackEnd for BackEnd {
    type Piece = Made<Fragment>;
    type Joined = Made<Assembler>;

    fn piece(&self, unit: &Module) -> Result<Made<Fragment>, Diagnostics> {
        let mut assembly = None;
        if let Emit::Lowered | Emit::Ll = self.form {
            let lowered = unit.verify_lowered(&self.options.target).map_err(blame_passes)?;
            assembly = (self.form == Emit::Ll).then(|| Fragment::new(lowered, &self.options));
        }
        Ok(Made { assembly, calls_for_atomics: libraries::has_atomics_without_instruction(unit) })
    }

    fn start(&self, whole: &Module, units: usize) -> Made<Assembler> {
        let assembly = (self.form == Emit::Ll).then(|| Assembler::new(whole, units, &self.options));
        Made { assembly, calls_for_atomics: false }
    }

    fn join(
        &self,
        joined: &mut Self::Joined,
        piece: Self::Piece,
        linked: &Module,
        places: &Placement,
    ) {
        joined.calls_for_atomics |= piece.calls_for_atomics;
        if let (Some(assembler), Some(fragment)) = (&mut joined.assembly, piece.assembly) {
            assembler.append(&fragment, linked, places);
        }
    }
}
