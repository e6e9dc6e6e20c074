//! Builds the calls that catch. The support code throws by forced unwinding, for which C's
//! personality routine stops at every `try`.

use omplower_ir::{Build, IntPredicate, Op, Try};

use super::Emitter;
use crate::model::{Stmt, Var};

impl Emitter<'_> {
    pub fn attempt(&mut self, call: &Stmt, caught: Var, handler: &[Stmt], resumes: bool) {
        let personality = self.module.symbol("__gcc_personality_v0");
        let function = self.module.function_mut(self.function.symbol).expect("it is being built");
        function.personality = Some(personality);

        self.statement(call);
        let last = self.module[self.cursor.block].insts.pop().expect("a call has been built");
        let Op::Call(call) = self.module.take_op(last) else { unreachable!("the call comes last") };
        let tried = self.value(Op::Try(Box::new(Try { call: *call, catches: Vec::new() })));
        let outcome = self.extract(tried, Try::OUTCOME);
        let has_thrown = self.icmp(IntPredicate::Ne, outcome, 0);
        self.if_then(has_thrown, |b| {
            let exception = b.extract(tried, Try::EXCEPTION);
            let pointer = b.extract(exception, 0);
            let number = b.ask("number_of", &[pointer]);
            b.bind(caught, number);
            b.statements(handler);
            if resumes {
                b.emit(Op::Resume { exception });
                b.emit(Op::Unreachable);
            } else {
                b.support("free", &[pointer]);
            }
        });
    }
}
