//! Splats, which LLVM wants member by member, so that one line can ask for gigabytes.

use omplower_ir::limits::SPLAT_TEXT;
use omplower_ir::{Code, Diagnostic, Loc, Module, Type, TypeData, Value};

use crate::Emitter;
use crate::constants::Typed;
use crate::references::Reference;

/// It is written out only in the whole file, whose limit it counts against.
pub(crate) struct Splat {
    pub member: String,
    pub length: u64,
    pub loc: Loc,
}

/// The error for the splat at `loc`, with which the module passes its limit.
pub(crate) fn too_long(module: &Module, loc: Loc) -> Diagnostic {
    let message =
        format!("the module's splats come to more than {} MiB of LLVM assembly", SPLAT_TEXT >> 20);
    let hint = "start with `zero`, and fill the array when the program runs";
    Diagnostic::error(Code::Limit, message).at(module.location(loc)).hint(hint)
}

impl Emitter<'_> {
    /// Prints the array or vector `ty`, which is not empty, with `member` in every place.
    pub(crate) fn splat(&mut self, ty: Type, member: Value) {
        let (open, length, close) = match self.module[ty] {
            TypeData::Array { length, .. } => ("[", length, "]"),
            TypeData::Vector { lanes, .. } => ("<", lanes.into(), ">"),
            _ => unreachable!("only arrays and vectors are splats"),
        };
        let member = self.capture(|this| put!(this, Typed(member)));
        put!(self, open, Reference::Splat(self.splats.len() as u32), close);
        self.splats.push(Splat { member, length, loc: self.loc });
    }
}
