//! Maps, and the other ways in which values enter the region of a device construct.

use omplower_ir::{
    Alias, Build, Clause, Directive, Map, MapKind, MapModifiers, Type, TypeData, Value, Variable,
};
use rustc_hash::FxHashSet;

use super::groups::Group;
use super::header::{Argument, Header};
use crate::error::Result;
use crate::mlir::body::Body;
use crate::mlir::ignored::is_ignored_map_flag;
use crate::syntax::Operation;

/// The content of an `omp.map.info`.
#[derive(Clone, Copy)]
struct MapInfo {
    ty: Type,
    modifiers: MapModifiers,
    to: bool,
    from: bool,
    delete: bool,
    /// The only sign that a scalar is firstprivate.
    by_copy: bool,
}

impl MapInfo {
    /// An entry for a part of a variable may have a direction that its directive may not allow.
    fn kind(self, directive: Directive) -> MapKind {
        match (directive, self.to, self.from) {
            (Directive::TargetExitData, ..) if self.delete => MapKind::Delete,
            (Directive::TargetExitData, _, false) => MapKind::Release,
            (Directive::TargetExitData | Directive::TargetUpdate, _, true) => MapKind::From,
            (Directive::TargetUpdate, ..) | (Directive::TargetEnterData, true, _) => MapKind::To,
            (Directive::TargetEnterData, ..) | (_, false, false) => MapKind::Alloc,
            (_, true, false) => MapKind::To,
            (_, false, true) => MapKind::From,
            (_, true, true) => MapKind::Tofrom,
        }
    }
}

/// Keeps `op` for the construct that lists it, and gives the address of its variable.
pub fn map_info<'a>(b: &mut Body<'_, 'a>, op: &'a Operation<'a>) -> Result<Value> {
    let [&[variable], ..] = op.exact_groups::<4>()? else {
        return Err(op.malformed("takes one variable"));
    };
    read_map(b, op)?;
    b.describe(op)?;
    b.lookup(variable)
}

fn read_map<'a>(b: &mut Body<'_, 'a>, op: &Operation<'a>) -> Result<MapInfo> {
    let [_variable, _data_field, _members, bounds] = op.exact_groups()?;
    let ty = b.type_attribute(op, "var_type")?;
    // Only a scalar can be passed by value.
    let is_scalar = bounds.is_empty() && !matches!(b.module[ty], TypeData::Array { .. });
    let mut info = MapInfo {
        ty,
        modifiers: MapModifiers::empty(),
        to: false,
        from: false,
        delete: false,
        by_copy: op.require("map_capture_type")?.word() == "ByCopy" && is_scalar,
    };
    let flags = op.require("map_type")?;
    for flag in flags.word().split('|') {
        match flag {
            "to" => info.to = true,
            "from" => info.from = true,
            "del" => info.delete = true,
            "always" => info.modifiers |= MapModifiers::ALWAYS,
            "close" => info.modifiers |= MapModifiers::CLOSE,
            "present" => info.modifiers |= MapModifiers::PRESENT,
            _ if is_ignored_map_flag(flag) => {}
            _ => return Err(flags.unsupported("map type")),
        }
    }
    Ok(info)
}

pub(super) fn maps<'a>(b: &mut Body<'_, 'a>, header: &mut Header<'a>) -> Result<()> {
    // Each of these is among the maps too.
    b.lookup_all(header.groups.get(Group::IsDevicePtr))?;
    if header.groups.get(Group::Map).is_empty() {
        return Ok(());
    }
    // A private variable is mapped too, for its recipe to read.
    let privates = b.lookup_all(header.groups.get(Group::Private))?;
    let mut has_role = FxHashSet::from_iter(privates);
    let mut members = FxHashSet::default();
    for &name in header.groups.get(Group::Map) {
        members.extend(b.described(name)?.exact_groups::<4>()?[2].iter().copied());
    }
    for &name in header.groups.get(Group::Map) {
        let (info, address) = (read_map(b, b.described(name)?)?, b.lookup(name)?);
        // A member is a part of another entry's variable, or data that this points to.
        let is_first = !members.contains(&name) && has_role.insert(address);
        let variable = Variable::plain(info.ty, address);
        let (modifiers, kind) = (info.modifiers, info.kind(header.directive));
        let map = Map { modifiers, kind, variable, inside: None };
        if header.directive != Directive::Target {
            if is_first {
                header.clauses.push(Clause::Map(map));
            }
            continue;
        }
        let binding = b.binding(variable);
        header.clauses.push(match is_first {
            false => Clause::Capture(Alias { outside: address, inside: binding.copy }),
            true if info.by_copy => Clause::Firstprivate(binding),
            true => Clause::Map(Map { inside: Some(binding.copy), ..map }),
        });
        header.arguments.push(Argument::Value(binding.copy.0));
    }
    Ok(())
}

/// Converts a group of operands that have another name inside, and the same value.
pub(super) fn aliases<'a>(
    b: &mut Body<'_, 'a>,
    header: &mut Header<'a>,
    group: Group,
    clause: fn(Alias) -> Clause,
) -> Result<()> {
    for outside in b.lookup_all(header.groups.get(group))? {
        let alias = b.alias(outside);
        header.clauses.push(clause(alias));
        header.arguments.push(Argument::Value(alias.inside.0));
    }
    Ok(())
}

/// Converts `has_device_addr`, which also lists the variable that holds an `is_device_ptr`. That is copied.
pub(super) fn device_addresses<'a>(b: &mut Body<'_, 'a>, header: &mut Header<'a>) -> Result<()> {
    for &name in header.groups.get(Group::HasDeviceAddr) {
        let outside = b.lookup(name)?;
        let map = b.described(name).ok().filter(|it| has_flag(it, "is_device_ptr"));
        let pointer = map.map(|it| read_map(b, it)).transpose()?;
        let (clause, inside) = match pointer.filter(|it| is_one_word(b, it.ty)) {
            Some(info) => {
                let binding = b.binding(Variable::plain(info.ty, outside));
                (Clause::Firstprivate(binding), binding.copy)
            }
            None => {
                let alias = b.alias(outside);
                (Clause::HasDeviceAddr(alias), alias.inside)
            }
        };
        header.clauses.push(clause);
        header.arguments.push(Argument::Value(inside.0));
    }
    Ok(())
}

fn has_flag(map: &Operation<'_>, flag: &str) -> bool {
    map.require("map_type").is_ok_and(|it| it.word().split('|').any(|it| it == flag))
}

/// Whether `ty` is a pointer, or a struct of nothing else, as Fortran's `c_ptr` is.
fn is_one_word(b: &Body<'_, '_>, ty: Type) -> bool {
    ty == Type::PTR
        || matches!(b.module[ty], TypeData::Struct { .. }) && b.module.layout(ty).size == 8
}
