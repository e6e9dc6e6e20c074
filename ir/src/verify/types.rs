//! Which types are valid, and what numbers they hold. Each is examined once.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Check;
use super::inventory::known;
use crate::limits::{OBJECT_SIZE, TYPE_DEPTH, TYPE_MENTIONS, VECTOR_LANES};
use crate::{Arch, Module, Target, Type, TypeData};

/// What is known of each type of a module.
pub(super) struct Types {
    facts: SecondaryMap<Type, Facts>,
    has_f80: bool,
    /// A faulty type is reported only where it is first used.
    reported: EntitySet<Type>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    /// The gravest fault of the type or its members, and the type that has it.
    fault: Option<(Fault, Type)>,
    mentions: u64,
    pub holds_floats: bool,
    pub holds_pointers: bool,
}

/// In rising order, as the second walk relies on the limits and must not miss a broken one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Form,
    Limit,
}

impl Types {
    pub fn new(module: &Module, target: Option<&Target>) -> Self {
        let has_f80 = target.is_none_or(|target| target.arch() == Arch::X86_64);
        let mut types = Self { facts: SecondaryMap::new(), has_f80, reported: EntitySet::new() };
        for ty in module.types() {
            let (holds_floats, holds_pointers) = (ty.is_float(), ty == Type::PTR);
            let mut whole = Facts { fault: None, mentions: 1, holds_floats, holds_pointers };
            for member in members(&module[ty]).iter().map(|&member| types.facts[member]) {
                whole.fault = whole.fault.max(member.fault);
                whole.mentions = whole.mentions.saturating_add(member.mentions);
                whole.holds_floats |= member.holds_floats;
                whole.holds_pointers |= member.holds_pointers;
            }
            types.facts[ty] = whole;
            if types.limits(module, ty).is_err() {
                types.facts[ty].fault = Some((Fault::Limit, ty));
            } else if whole.fault.is_none() && types.form(module, ty).is_err() {
                types.facts[ty].fault = Some((Fault::Form, ty));
            }
        }
        types
    }

    pub fn facts(&self, ty: Type) -> Facts {
        self.facts[ty]
    }

    #[inline]
    pub fn is_valid(&self, module: &Module, ty: Type) -> bool {
        (ty.0 as usize) < module.types().len() && self.facts[ty].fault.is_none()
    }

    #[inline]
    pub fn check(&mut self, module: &Module, ty: Type) -> Check {
        known((ty.0 as usize) < module.types().len(), "a type")?;
        match self.facts[ty].fault {
            Some((_, culprit)) if self.reported.insert(culprit) => {
                self.limits(module, culprit).and(self.form(module, culprit))
            }
            _ => Ok(()),
        }
    }

    fn limits(&self, module: &Module, ty: Type) -> Check {
        // A type is interned after its members, so none can contain itself.
        known(members(&module[ty]).iter().all(|&member| member < ty), "a type")?;
        let layout = module.layout(ty);
        require!(
            layout.depth as usize <= TYPE_DEPTH,
            Limit,
            "types nest more than {TYPE_DEPTH} deep"
        );
        require!(layout.size <= OBJECT_SIZE, Limit, "a type has more than {OBJECT_SIZE} bytes");
        let mentions = self.facts[ty].mentions;
        require!(mentions <= TYPE_MENTIONS, Limit, "a type has more than {TYPE_MENTIONS} parts");
        match module[ty] {
            TypeData::Array { length, .. } if length > OBJECT_SIZE => {
                Err(error!(Limit, "an array has more than {OBJECT_SIZE} elements"))
            }
            TypeData::Vector { lanes, .. } if lanes > VECTOR_LANES => {
                Err(error!(Limit, "a vector has more than {VECTOR_LANES} lanes"))
            }
            _ => Ok(()),
        }
    }

    fn form(&self, module: &Module, ty: Type) -> Check {
        match module[ty] {
            TypeData::Int(bits) if !ty.is_int() => {
                Err(error!(InvalidType, "there is no `i{bits}`")
                    .hint("integers have 1, 8, 16, 32, 64 or 128 bits"))
            }
            TypeData::Vector { element, lanes } if lanes == 0 || !element.is_scalar() => {
                Err(error!(InvalidType, "a vector needs one or more integers, floats or pointers"))
            }
            TypeData::Vector { element: Type::F80, .. } => {
                Err(error!(InvalidType, "a vector cannot hold `f80`"))
            }
            _ if ty == Type::F80 && !self.has_f80 => {
                Err(error!(UnsupportedTarget, "only x86-64 has `f80`"))
            }
            _ => Ok(()),
        }
    }
}

fn members(data: &TypeData) -> &[Type] {
    match data {
        TypeData::Array { element, .. } | TypeData::Vector { element, .. } => {
            std::slice::from_ref(element)
        }
        TypeData::Struct { fields, .. } => fields,
        TypeData::Int(_) | TypeData::Float(_) | TypeData::Ptr => &[],
    }
}
