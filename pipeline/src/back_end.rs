//! Verifies and prints each unit as it leaves the passes.

use omplower_codegen::{self as codegen, Assembler, Fragment};
use omplower_ir::{Diagnostics, Module, Placement};

use crate::{Emit, blame_passes, libraries};

pub(crate) struct BackEnd {
    pub form: Emit,
    pub text: Text,
    pub options: codegen::Options,
}

/// How the caller takes LLVM assembly.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Text {
    Whole,
    InPieces,
}

pub(crate) struct Piece {
    fragment: Option<Fragment>,
    calls_for_atomics: bool,
}

pub(crate) struct Joined {
    /// Only for [`Emit::Ll`].
    pub assembler: Option<Assembler>,
    /// The text that has been taken from the assembler.
    pub pieces: Vec<String>,
    pub calls_for_atomics: bool,
}

impl omplower_passes::BackEnd for BackEnd {
    type Piece = Piece;
    type Joined = Joined;

    fn piece(&self, unit: &Module) -> Result<Piece, Diagnostics> {
        let mut fragment = None;
        if let Emit::Lowered | Emit::Ll = self.form {
            let lowered = unit.verify_lowered(&self.options.target).map_err(blame_passes)?;
            fragment = (self.form == Emit::Ll).then(|| Fragment::new(lowered, &self.options));
        }
        Ok(Piece { fragment, calls_for_atomics: libraries::has_atomics_without_instruction(unit) })
    }

    fn start(&self, whole: &Module, units: usize) -> Joined {
        let at_once = if self.text == Text::Whole { units } else { 1 };
        let assembler =
            (self.form == Emit::Ll).then(|| Assembler::new(whole, at_once, &self.options));
        Joined { assembler, pieces: Vec::new(), calls_for_atomics: false }
    }

    fn join(&self, joined: &mut Joined, piece: Piece, linked: &Module, places: &Placement) {
        joined.calls_for_atomics |= piece.calls_for_atomics;
        if let (Some(assembler), Some(fragment)) = (&mut joined.assembler, piece.fragment) {
            assembler.append(&fragment, linked, places);
            if self.text == Text::InPieces {
                joined.pieces.push(assembler.take_text());
            }
        }
    }
}
