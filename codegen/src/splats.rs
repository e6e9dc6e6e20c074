//! Splats, which LLVM wants member by member, so that one line can ask for gigabytes.

use omplower_ir::limits::SPLAT_TEXT;
use omplower_ir::{Code, Diagnostic, Loc, Module, Type, TypeData, Value};

use crate::Emitter;
use crate::constants::Typed;

/// The text that the module's splats have needed so far.
#[derive(Default)]
pub(crate) struct Splats {
    bytes: u64,
    /// Where that passed the limit. From there on, none is written out.
    excess: Option<Loc>,
}

impl Splats {
    pub fn check(&self, module: &Module) -> Result<(), Diagnostic> {
        let Some(loc) = self.excess else { return Ok(()) };
        let message = format!(
            "the module's splats come to more than {} MiB of LLVM assembly",
            SPLAT_TEXT >> 20
        );
        let hint = "start with `zero`, and fill the array when the program runs";
        Err(Diagnostic::error(Code::Limit, message).at(module.location(loc)).hint(hint))
    }
}

impl Emitter<'_> {
    /// Prints the array or vector `ty`, which is not empty, with `member` in every place.
    pub(crate) fn splat(&mut self, ty: Type, member: Value) {
        let (open, length, close) = match self.module[ty] {
            TypeData::Array { length, .. } => ("[", length, "]"),
            TypeData::Vector { lanes, .. } => ("<", lanes.into(), ">"),
            _ => unreachable!("only arrays and vectors are splats"),
        };
        put!(self, open);
        let start = self.out.len();
        put!(self, Typed(member), ", ");
        let rest = ((self.out.len() - start) as u64).saturating_mul(length - 1);
        self.splats.bytes = self.splats.bytes.saturating_add(rest);
        if self.splats.bytes > SPLAT_TEXT {
            self.splats.excess.get_or_insert(self.loc);
            return;
        }
        let end = self.out.len() + rest as usize;
        self.out.reserve(rest as usize);
        while self.out.len() < end {
            let bytes = (self.out.len() - start).min(end - self.out.len());
            self.out.extend_from_within(start..start + bytes);
        }
        self.out.truncate(end - ", ".len());
        put!(self, close);
    }
}
