//! Joins what two modules say of their sources.

use std::sync::Arc;

use cranelift_entity::EntityRef;

use super::source::{Scope, SourceTypeData};
use super::{Counterpart, DebugInfo, Source};
use crate::{FunctionId, Loc, SourceType, VariableId};

impl DebugInfo {
    /// Adds `other`, whose values and symbols are those of this module already.
    ///
    /// A debugger reads a module in one language. So what is said in a second one is left out.
    pub fn append(&mut self, other: Self, moved: impl Fn(Loc) -> Loc) {
        let source = Arc::make_mut(&mut self.source);
        if source.variables.is_empty() {
            source.language = other.source.language;
        } else if source.language != other.source.language {
            return;
        }
        let shift = Shift {
            types: source.types.len(),
            variables: source.variables.len(),
            functions: source.functions.len(),
            moved,
        };
        shift.append(source, Arc::unwrap_or_clone(other.source));
        for (value, mut descriptions) in other.values {
            descriptions.iter_mut().for_each(|it| shift.variable(&mut it.variable));
            self.values.insert(value, descriptions);
        }
        for (symbol, mut counterpart) in other.symbols {
            match &mut counterpart {
                Counterpart::Function(id) | Counterpart::Part(id) => shift.function(id),
                Counterpart::Global(all) => all.iter_mut().for_each(|(id, _)| shift.variable(id)),
            }
            self.symbols.insert(symbol, counterpart);
        }
    }
}

/// How many of each kind come before those that are appended, and what becomes of a location.
struct Shift<F> {
    types: usize,
    variables: usize,
    functions: usize,
    moved: F,
}

impl<F: Fn(Loc) -> Loc> Shift<F> {
    fn append(&self, source: &mut Source, other: Source) {
        source.uses.extend(other.uses);
        for (_, mut data) in other.types {
            match &mut data {
                SourceTypeData::Pointer { to: Some(ty) }
                | SourceTypeData::Typedef { ty, .. }
                | SourceTypeData::Array { element: ty, .. } => self.ty(ty),
                SourceTypeData::Struct { members, .. } => {
                    members.iter_mut().for_each(|member| self.ty(&mut member.ty));
                }
                SourceTypeData::Pointer { to: None }
                | SourceTypeData::Scalar { .. }
                | SourceTypeData::Enum { .. }
                | SourceTypeData::String { .. } => {}
            }
            source.types.push(data);
        }
        for (_, mut entry) in other.variables {
            self.ty(&mut entry.data.ty);
            self.scope(&mut entry.data.scope);
            entry.data.loc = (self.moved)(entry.data.loc);
            entry.owner.iter_mut().for_each(|id| self.function(id));
            source.variables.push(entry);
        }
        for (_, mut entry) in other.functions {
            entry.data.result.iter_mut().for_each(|ty| self.ty(ty));
            entry.statics.iter_mut().for_each(|(id, _)| self.variable(id));
            entry.locals.iter_mut().for_each(|id| self.variable(id));
            self.scope(&mut entry.scope);
            source.functions.push(entry);
        }
    }

    fn ty(&self, ty: &mut SourceType) {
        *ty = SourceType::new(ty.index() + self.types);
    }

    fn variable(&self, id: &mut VariableId) {
        *id = VariableId::new(id.index() + self.variables);
    }

    fn function(&self, id: &mut FunctionId) {
        *id = FunctionId::new(id.index() + self.functions);
    }

    fn scope(&self, scope: &mut Option<Scope>) {
        if let Some(Scope { first, last }) = scope {
            (*first, *last) = ((self.moved)(*first), (self.moved)(*last));
        }
    }
}
