//! All of a directive but its body, and how a region's arguments get their values.

use omplower_ir::{Build, Clauses, Directive, Type, Value};

use super::groups::Groups;
use crate::error::Result;
use crate::mlir::body::Body;
use crate::syntax::{Name, Operation, Region};

pub struct Header<'a> {
    pub op: &'a Operation<'a>,
    pub directive: Directive,
    pub groups: Groups<'a>,
    pub clauses: Clauses,
    /// What each argument of its region stands for.
    pub arguments: Vec<Argument>,
    /// The arguments of the wrappers around that have no value until a body starts.
    pub outer: Vec<(Name, Argument)>,
}

#[derive(Clone, Copy)]
pub enum Argument {
    Value(Value),
    /// The value in this slot: a region may take a copy by value, and clauses take addresses.
    Spilled {
        ty: Type,
        slot: Value,
    },
}

impl Argument {
    /// Appends its value, at the start of a body.
    pub fn enter(self, b: &mut impl Build) -> Value {
        match self {
            Self::Value(value) => value,
            Self::Spilled { ty, slot } => b.load(ty, slot),
        }
    }
}

impl<'a> Header<'a> {
    /// Binds the arguments of `region`, in which no instruction may stand. Gives those that must
    /// wait for a body, with those of the wrappers around.
    pub fn bind_wrapper(
        &self,
        b: &mut Body<'_, 'a>,
        region: &Region<'a>,
    ) -> Result<Vec<(Name, Argument)>> {
        if region.arguments().len() != self.arguments.len() {
            return Err(self.op.malformed("has a region with the wrong arguments"));
        }
        let mut waiting = self.outer.clone();
        for (declared, &argument) in region.arguments().iter().zip(&self.arguments) {
            match argument {
                Argument::Value(value) => b.scope.bind(declared.name, value)?,
                Argument::Spilled { .. } => waiting.push((declared.name, argument)),
            }
        }
        Ok(waiting)
    }
}
