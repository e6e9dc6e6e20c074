//! A type for each directive and clause, so that the compiler checks which go together.
//!
//! The tables that define directives and clauses call the macros here.

use crate::{
    Clause, Depend, DependKind, Directive, Grain, Module, NumTeams, Operand, Operator, Schedule,
    ScheduleKind, TaskReduction, Type, Value, Variable,
};

/// One of the [`directives`](crate::directives).
pub trait TypedDirective {
    /// What it applies to: one of the [`shapes`].
    type Shape;
    /// The directive that it stands for.
    const DIRECTIVE: Directive;
}

/// One of the [`clauses`](crate::clauses), with its payload.
pub trait TypedClause {
    /// The same clause whatever its payload.
    type Kind;
    /// The clause that it stands for.
    fn into_clause(self, module: &mut Module) -> Clause;
}

/// Says that a directive allows the clause `C`.
#[diagnostic::on_unimplemented(message = "`{Self}` does not allow the clause `{C}`")]
pub trait Allows<C>: TypedDirective {}

/// A type for each [`Shape`](crate::Shape), which decides how a directive is finished.
#[allow(missing_docs)]
pub mod shapes {
    pub enum Standalone {}
    pub enum Block {}
    pub enum Level {}
    pub enum Atomic {}
}

macro_rules! typed_directives {
    ($($(#[$doc:meta])* $name:ident = $word:literal, $shape:ident, [$($clause:ident)*];)*) => {
        /// The directives, for [`Builder::begin`](crate::Builder::begin).
        pub mod directives {
            $(
                #[doc = concat!("`", $word, "`.")]
                $(#[$doc])*
                #[derive(Clone, Copy, Debug)]
                pub struct $name;

                impl crate::TypedDirective for $name {
                    type Shape = crate::shapes::$shape;
                    const DIRECTIVE: crate::Directive = crate::Directive::$name;
                }

                $(impl crate::Allows<crate::clauses::$clause> for $name {})*
            )*
        }
    };
}

macro_rules! typed_clauses {
    ($($(#[$doc:meta])* $name:ident $(($binding:ident: $payload:ty))?;)*) => {
        /// The clauses, for [`Pending::with`](crate::Pending::with).
        ///
        /// Each holds its payload, or a shorter form from [`IntoPayload`](crate::IntoPayload).
        pub mod clauses {
            $(
                $(#[$doc])*
                #[derive(Clone, Copy, Debug)]
                pub struct $name $(<P = ()>(
                    #[doc = concat!("The ", stringify!($binding), ":")]
                    #[doc = concat!("`", stringify!($payload), "`.")]
                    pub P
                ))?;
            )*
        }

        $(typed_clause!($name $($payload)?);)*
    };
}

macro_rules! typed_clause {
    ($name:ident) => {
        impl $crate::TypedClause for clauses::$name {
            type Kind = Self;

            fn into_clause(self, _: &mut $crate::Module) -> Clause {
                Clause::$name
            }
        }
    };
    ($name:ident $payload:ty) => {
        impl<P: $crate::IntoPayload<$payload>> $crate::TypedClause for clauses::$name<P> {
            type Kind = clauses::$name;

            fn into_clause(self, module: &mut $crate::Module) -> Clause {
                Clause::$name(self.0.into_payload(module))
            }
        }
    };
}

/// The payload `P` of a clause, or a shorter way to write a common one.
#[diagnostic::on_unimplemented(message = "this clause takes a `{P}`, and not a `{Self}`")]
pub trait IntoPayload<P> {
    /// The payload in full.
    fn into_payload(self, module: &mut Module) -> P;
}

impl<P> IntoPayload<P> for P {
    fn into_payload(self, _: &mut Module) -> P {
        self
    }
}

macro_rules! short_forms {
    ($(|$short:tt: $from:ty, $module:tt| -> $payload:ty $full:block)*) => {$(
        impl IntoPayload<$payload> for $from {
            fn into_payload(self, $module: &mut Module) -> $payload {
                let $short = self;
                $full
            }
        }
    )*};
}

short_forms! {
    |number: i64, module| -> Value { module.int(Type::I64, number) }
    |number: i64, module| -> Option<Value> { Some(module.int(Type::I64, number)) }
    |value: Value, _| -> Option<Value> { Some(value) }
    |text: &str, _| -> String { text.to_owned() }
    |kind: ScheduleKind, _| -> Schedule {
        Schedule { monotonicity: None, simd: false, kind, chunk: None }
    }
    |(kind, variable): (DependKind, Variable), _| -> Depend {
        Depend::On { kind, address: variable.address }
    }
    |(operator, variable): (Operator, Variable), _| -> TaskReduction {
        TaskReduction { operator: Some(operator), variable }
    }
    |value: Value, _| -> Grain { Grain { strict: false, value } }
    |number: i64, module| -> Grain { module.int(Type::I64, number).into_payload(module) }
    |count: Value, _| -> NumTeams { NumTeams { count, upper: None } }
    |number: i64, module| -> NumTeams { module.int(Type::I64, number).into_payload(module) }
}

/// A kind of schedule, and the size of its chunks.
impl<C: Operand> IntoPayload<Schedule> for (ScheduleKind, C) {
    fn into_payload(self, module: &mut Module) -> Schedule {
        Schedule { chunk: Some(self.1.to_value(module, Type::I64)), ..self.0.into_payload(module) }
    }
}

impl<T: Operand, const N: usize> IntoPayload<Vec<Value>> for [T; N] {
    fn into_payload(self, module: &mut Module) -> Vec<Value> {
        self.map(|operand| operand.to_value(module, Type::I64)).into()
    }
}

/// The addresses of variables.
impl<const N: usize> IntoPayload<Vec<Value>> for [Variable; N] {
    fn into_payload(self, _: &mut Module) -> Vec<Value> {
        self.map(|variable| variable.address).into()
    }
}
