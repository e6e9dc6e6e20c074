//! The parser's second phase, which gives results and bare literals their types.
//!
//! That must wait for the end of the file, as values, blocks and functions may be used before
//! they are defined. Until then such an operand is a stand-in, an id that no module reaches.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::implied::{self, Place};
use super::{Parsed, Parser};
use crate::{Code, Definition, Inst, Op, Region, Symbol, Type, Value, ValueDef, Walk};

const FIRST_STAND_IN: u32 = 1 << 31;

/// What the first phase leaves to the second. Positions count tokens.
#[derive(Default)]
pub(super) struct Unresolved {
    pub first_mentions: IndexMap<Symbol, usize, FxBuildHasher>,
    /// The type of what each region returns or yields.
    pub exit_types: SecondaryMap<Region, Option<Type>>,
    /// The region and position of every instruction.
    pub insts: PrimaryMap<Inst, (Region, usize)>,
    stand_ins: Vec<StandIn>,
}

#[derive(Clone, Copy)]
enum StandIn {
    /// The literal at this position.
    Token(usize),
    Bound(Value),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    #[default]
    Untouched,
    AwaitsOperands,
    Typed,
}

impl Unresolved {
    /// Makes `stand_in`, which was a name, mean `value`.
    pub fn bind(&mut self, stand_in: Value, value: Value) {
        self.stand_ins[(stand_in.as_u32() - FIRST_STAND_IN) as usize] = StandIn::Bound(value);
    }

    fn meaning(&self, operand: Value) -> StandIn {
        let index = operand.as_u32().checked_sub(FIRST_STAND_IN);
        index.map_or(StandIn::Bound(operand), |index| self.stand_ins[index as usize])
    }

    pub fn value(&self, operand: Value) -> Option<Value> {
        if let StandIn::Bound(value) = self.meaning(operand) { Some(value) } else { None }
    }
}

impl Parser<'_> {
    /// Moves past the current token, and gives an operand that stands in for it.
    pub(super) fn postpone(&mut self) -> Value {
        let stand_in = Value::from_u32(FIRST_STAND_IN + self.unresolved.stand_ins.len() as u32);
        self.unresolved.stand_ins.push(StandIn::Token(self.position));
        self.bump();
        stand_in
    }

    /// Types every instruction, each after those whose results it uses.
    pub(super) fn infer(&mut self) -> Parsed<()> {
        for (&symbol, &position) in &self.unresolved.first_mentions {
            if matches!(self.module[symbol].definition, Definition::Missing) {
                return Err(self.undefined(self.tokens[position]).into());
            }
        }
        let mut progress = SecondaryMap::<Inst, Progress>::new();
        let mut stack: Vec<_> = self.unresolved.insts.keys().rev().map(|it| (it, false)).collect();
        while let Some((inst, has_operands)) = stack.pop() {
            match progress[inst] {
                Progress::Untouched => {
                    progress[inst] = Progress::AwaitsOperands;
                    stack.push((inst, true));
                    self.module[inst].op.each_use(|operand| {
                        let def = self.unresolved.value(operand).map(|it| self.module.def(it));
                        if let Some(ValueDef::Result(source)) = def {
                            stack.push((source, false));
                        }
                    });
                }
                Progress::AwaitsOperands if has_operands => {
                    progress[inst] = Progress::Typed;
                    self.type_inst(inst)?;
                }
                Progress::AwaitsOperands => {
                    let name = self.tokens[self.unresolved.insts[inst].1];
                    let message = format!("{name} is defined in terms of itself");
                    let error = self.error(Code::UndefinedName, name, message);
                    return Err(error.hint("carry it round the loop as a block parameter").into());
                }
                Progress::Typed => {}
            }
        }
        Ok(())
    }

    fn type_inst(&mut self, inst: Inst) -> Parsed<()> {
        let (region, position) = self.unresolved.insts[inst];
        let mut op = self.module.take_op(inst);
        op.map_uses(|operand| self.unresolved.value(operand).unwrap_or(operand));
        self.type_literals(&mut op, self.unresolved.exit_types[region])?;
        match (self.module.result_type(&op), self.module[inst].result) {
            (Some(ty), named) => {
                let result = named.unwrap_or_else(|| self.new_result(inst));
                self.module.values[result].ty = ty;
            }
            (None, Some(_)) => {
                let name = self.tokens[position];
                let message = match &op {
                    Op::Call(call) if self.module.call_signature(call).is_none() => {
                        format!("a call through a pointer needs a signature to give {name} a type")
                    }
                    _ => format!("this instruction has no result to name {name}"),
                };
                return Err(self.error(Code::Syntax, name, message).into());
            }
            (None, None) => {}
        }
        self.module[inst].op = op;
        Ok(())
    }

    /// Gives `inst` a result, whose type is yet to be set.
    pub(super) fn new_result(&mut self, inst: Inst) -> Value {
        let result = self.module.new_param(Type::I1);
        self.module.values[result].def = ValueDef::Result(inst);
        *self.module[inst].result.insert(result)
    }

    fn type_literals(&mut self, op: &mut Op, exit_type: Option<Type>) -> Parsed<()> {
        let known = |operand| self.unresolved.value(operand).map(|value| self.module.ty(value));
        let mut places = implied::places(&self.module, op, exit_type, known).into_iter();
        let mut error = None;
        op.map_uses(|operand| {
            let place = places.next().unwrap_or(Place::Any);
            match self.unresolved.meaning(operand) {
                StandIn::Token(position) if error.is_none() => self
                    .literal_at(position, place)
                    .map_err(|it| error = Some(it))
                    .unwrap_or(operand),
                _ => operand,
            }
        });
        error.map_or(Ok(()), Err)
    }

    fn literal_at(&mut self, position: usize, place: Place) -> Parsed<Value> {
        self.position = position;
        let literal = self.peek();
        let Some(ty) = place.type_of(literal.text) else {
            let message = format!("nothing here implies the type of {literal}");
            let example =
                if Place::Any.type_of(literal.text) == Some(Type::F64) { "f64" } else { "i32" };
            let error = self.error(Code::Literal, literal, message);
            return Err(error
                .hint(format!("write its type before it, such as `{example}`"))
                .into());
        };
        self.constant(ty)
    }
}
