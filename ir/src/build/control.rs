//! Branches and loops built by one closure.
//!
//! [`Build::if_else`] and [`Build::while_loop`] take two, which cannot both borrow a front end's
//! own state mutably.

use crate::{Block, Build, Builder, Value};

impl Builder<'_> {
    /// Appends an `if` with an `else`. `arm` builds one when given `true`, and then the other.
    pub fn either(&mut self, condition: Value, arm: impl FnMut(&mut Self, bool)) {
        two_arms(self, condition, arm);
    }

    /// Runs `body` over and over, until it jumps to the block that it is given.
    ///
    /// ```
    /// use omplower_ir::{Build, Module, Signature, Type};
    ///
    /// let mut module = Module::new();
    /// let step = module.declare_function("step", Signature::new(&[], Some(Type::I1)));
    /// module.define_function("run", Signature::new(&[], None), |b, _| {
    ///     b.repeat(|b, exit| {
    ///         let goes_on = b.call(step, &[]).unwrap();
    ///         b.jump_unless(goes_on, exit);
    ///     });
    /// });
    /// module.verify()?;
    /// # Ok::<(), omplower_ir::Diagnostics>(())
    /// ```
    pub fn repeat(&mut self, body: impl FnOnce(&mut Self, Block)) {
        let (again, done) = (self.block("repeat", &[]), self.block("done", &[]));
        self.jump(again, &[]);
        self.switch_to(again);
        body(self, done);
        self.fall_into(again);
        self.switch_to(done);
    }

    /// Goes on if `condition` holds, or else jumps to `block`.
    pub fn jump_unless(&mut self, condition: Value, block: Block) {
        let next = self.block("next", &[]);
        self.branch(condition, next, block);
        self.switch_to(next);
    }
}

pub(super) fn two_arms<B: Build>(b: &mut B, condition: Value, mut arm: impl FnMut(&mut B, bool)) {
    let [yes, no, done] = ["then", "else", "endif"].map(|name| b.block(name, &[]));
    b.branch(condition, yes, no);
    for (block, holds) in [(yes, true), (no, false)] {
        b.switch_to(block);
        arm(b, holds);
        b.fall_into(done);
    }
    b.switch_to(done);
}
