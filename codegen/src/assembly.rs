//! Inline assembly.

use omplower_ir::Asm;

use crate::Emitter;
use crate::names::Quoted;

impl Emitter<'_> {
    pub(crate) fn assembly(&mut self, asm: &Asm) {
        put!(self, "call");
        self.result(asm.result.map(Into::into));
        put!(self, " asm ", (!asm.pure).then_some("sideeffect "));
        put!(self, Quoted(&asm.text), ", ", Quoted(&asm.constraints), "(");
        let takes_operand = |it: &&str| !it.starts_with('=') || it.starts_with("=*");
        let constraints = asm.constraints.split(',').filter(takes_operand);
        self.list(asm.args.iter().zip(constraints), |this, (&arg, constraint)| {
            let pointee = constraint.contains('*').then_some(" elementtype(i8)");
            put!(this, this.module.ty(arg), pointee, " ", arg);
        });
        put!(self, ") nounwind", asm.pure.then_some(" willreturn memory(none)"));
    }
}
