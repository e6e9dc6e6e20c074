//! Whether constants fit their types. Each is examined once, and reported where it is first used.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Check;
use super::inventory::{declared, known};
use super::names::type_name;
use super::types::Types;
use crate::limits::CONSTANT_MEMBERS;
use crate::{Constant, Module, Symbol, Type, TypeData, Value};

/// What is known of the constants in use.
#[derive(Default)]
pub(super) struct Constants {
    facts: SecondaryMap<Value, Option<Facts>>,
    /// The symbols whose addresses are used.
    pub addressed: EntitySet<Symbol>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    /// How many members it has when written out, other than those of a zero.
    members: u64,
    /// It holds an address that differs between threads.
    pub is_thread_local: bool,
    /// It holds the address of one of LLVM's intrinsics.
    pub is_intrinsic: bool,
    /// It holds something other than zeros and `undef`.
    pub has_set_bits: bool,
}

impl Constants {
    pub fn facts(&self, value: Value) -> Facts {
        self.facts[value].unwrap_or_default()
    }

    /// Checks the constant `value` and its members. Each member's type is part of that of the
    /// whole, which bounds the recursion.
    pub fn check(
        &mut self,
        module: &Module,
        types: &Types,
        defined: &EntitySet<Symbol>,
        value: Value,
    ) -> Check {
        let ty = module.ty(value);
        if self.facts[value].is_some() || !types.is_valid(module, ty) {
            return Ok(());
        }
        self.facts[value] = Some(Facts::default());
        let constant = module.as_constant(value).expect("only constants are checked");
        fits(module, ty, constant)?;

        let mut whole = Facts::default();
        let (members, times) = match constant {
            Constant::Aggregate(members) => (&members[..], 1),
            Constant::Splat(member) => (std::slice::from_ref(member), length(module, ty)),
            _ => (&[][..], 0),
        };
        for (&member, index) in members.iter().zip(0..) {
            is_member(module, ty, index, member)?;
            self.check(module, types, defined, member)?;
            let member = self.facts(member);
            // Zeros are written out only beside other members.
            let each = member.members.max(matches!(constant, Constant::Aggregate(_)).into());
            whole.members = whole.members.saturating_add(each.saturating_mul(times));
            whole.is_thread_local |= member.is_thread_local;
            whole.is_intrinsic |= member.is_intrinsic;
            whole.has_set_bits |= member.has_set_bits;
        }
        match *constant {
            Constant::Address { symbol, .. } => {
                declared(module, defined, symbol)?;
                let name = module[symbol].name();
                require!(
                    module.recipe(symbol).is_none(),
                    SymbolKind,
                    "recipe `@{name}` has no address"
                );
                self.addressed.insert(symbol);
                let is_thread_local =
                    module.global(symbol).is_some_and(|global| global.thread_local);
                let is_intrinsic =
                    module.function(symbol).is_some() && module.intrinsic(symbol).is_some();
                whole = Facts { members: 1, is_thread_local, is_intrinsic, has_set_bits: true };
            }
            Constant::Bytes(ref bytes) => {
                whole.members = bytes.len() as u64;
                whole.has_set_bits = bytes.iter().any(|&byte| byte != 0);
            }
            Constant::Bits(1..) => (whole.members, whole.has_set_bits) = (1, true),
            Constant::Undef => whole.members = 1,
            _ => {}
        }
        require!(
            whole.members <= CONSTANT_MEMBERS,
            Limit,
            "a constant has more than {CONSTANT_MEMBERS} members, and is not zero"
        );
        self.facts[value] = Some(whole);
        Ok(())
    }
}

/// How many members a value of type `ty` has.
fn length(module: &Module, ty: Type) -> u64 {
    match &module[ty] {
        TypeData::Array { length, .. } => *length,
        TypeData::Vector { lanes, .. } => (*lanes).into(),
        TypeData::Struct { fields, .. } => fields.len() as u64,
        TypeData::Int(_) | TypeData::Float(_) | TypeData::Ptr => 0,
    }
}

fn fits(module: &Module, ty: Type, constant: &Constant) -> Check {
    let is_array = matches!(module[ty], TypeData::Array { .. });
    let (fits, what) = match constant {
        Constant::Zero | Constant::Undef => return Ok(()),
        Constant::Bits(_) => (ty.is_int() || ty.is_float(), "a number"),
        Constant::Address { .. } => (ty == Type::PTR || ty == Type::I64, "an address"),
        Constant::Bytes(bytes) => {
            (is_array && bytes.len() as u64 == module.layout(ty).size, "a string of that length")
        }
        Constant::Aggregate(members) => {
            (!ty.is_scalar() && members.len() as u64 == length(module, ty), "a list of that length")
        }
        Constant::Splat(_) => (is_array || module.lane_type(ty) != ty, "a splat"),
    };
    require!(fits, InvalidConstant, "{what} cannot have type {}", type_name(module, ty));
    Ok(())
}

fn is_member(module: &Module, whole: Type, index: usize, member: Value) -> Check {
    known(module.values.is_valid(member), "a value")?;
    let expected = match module[whole] {
        TypeData::Struct { ref fields, .. } => fields[index],
        TypeData::Array { element, .. } => element,
        _ => module.lane_type(whole),
    };
    require!(
        module.as_constant(member).is_some() && module.ty(member) == expected,
        InvalidConstant,
        "member {index} must be a constant of type {}",
        type_name(module, expected)
    );
    Ok(())
}
