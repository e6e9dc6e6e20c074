//! Maps, and the other ways in which values enter the region of a device construct.

use omplower_ir::{
    Alias, Clause, ClauseKind, Code, Directive, Map, MapKind, MapModifiers, Type, TypeData, Value,
    Variable,
};
use rustc_hash::FxHashSet;

use super::clauses::Header;
use super::groups::Group;
use super::sharing::Inside;
use crate::error::Result;
use crate::flang::descriptor;
use crate::mlir::ignored::is_ignored_map_flag;
use crate::mlir::importer::Importer;
use crate::syntax::{Name, Operation};

/// The content of an `omp.map.info`.
#[derive(Clone, Copy)]
pub struct MapInfo {
    ty: Type,
    modifiers: MapModifiers,
    to: bool,
    from: bool,
    delete: bool,
    /// The only sign that a scalar is firstprivate.
    by_copy: bool,
    /// It is a part of another entry's variable, or the data that its descriptor points to.
    is_member: bool,
}

impl MapInfo {
    /// flang gives a descriptor a direction of its own, which its directive may not allow.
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

impl<'a> Importer<'a> {
    /// Notes how a variable is mapped, and gives its address.
    pub(super) fn map_info(&mut self, op: &Operation<'a>) -> Result<Value> {
        let ([&[variable], _data_field, members, bounds], Some(result)) =
            (op.exact_groups()?, op.result)
        else {
            return Err(op.malformed("takes one variable, and has a result"));
        };
        let ty = self.type_attribute(op, "var_type")?;
        // flang asks for a copy of a character variable too, which OpenMP does not count as scalar.
        let is_scalar = bounds.is_empty() && !matches!(self.module[ty], TypeData::Array { .. });
        let mut info = MapInfo {
            ty,
            modifiers: MapModifiers::empty(),
            to: false,
            from: false,
            delete: false,
            by_copy: op.require("map_capture_type")?.word() == "ByCopy" && is_scalar,
            is_member: false,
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

        for member in members {
            self.omp.maps.entry(*member).and_modify(|member| member.is_member = true);
        }
        self.omp.maps.insert(result, info);
        self.lookup(variable)
    }

    pub(super) fn maps(&mut self, header: &mut Header<'a>) -> Result<()> {
        // Each of these is among the maps too.
        self.lookup_all(header.groups.get(Group::IsDevicePtr))?;
        if header.groups.get(Group::Map).is_empty() {
            return Ok(());
        }
        // flang maps a private variable too, for its recipe to read.
        let privates = self.lookup_all(header.groups.get(Group::Private))?;
        let mut has_role = FxHashSet::from_iter(privates);
        let is_deferred = header.clauses.has(ClauseKind::Nowait);
        for &name in header.groups.get(Group::Map) {
            let (info, address) = (self.find_map(name)?, self.lookup(name)?);
            let is_first = !info.is_member && has_role.insert(address);
            let variable = Variable::plain(info.ty, address);
            let (modifiers, kind) = (info.modifiers, info.kind(header.directive));
            let map = Map { modifiers, kind, variable, inside: None };
            if header.directive != Directive::Target {
                header.clauses.extend(is_first.then_some(Clause::Map(map)));
                continue;
            }
            // A deferred task may outlive the frame, and the descriptors made for it there.
            let is_transient = is_deferred
                && self.temporaries.slots.contains(&address)
                && descriptor::refers_to_data(&self.module, info.ty);
            let binding = self.binding(variable);
            header.clauses.push(match is_first {
                false => Clause::Capture(Alias { outside: address, inside: binding.copy }),
                true if info.by_copy || is_transient => Clause::Firstprivate(binding),
                true => Clause::Map(Map { inside: Some(binding.copy), ..map }),
            });
            header.arguments.push(Inside::Value(binding.copy.0));
        }
        Ok(())
    }

    /// Converts a group of operands that have another name inside, and the same value.
    pub(super) fn aliases(
        &mut self,
        header: &mut Header<'a>,
        group: Group,
        clause: fn(Alias) -> Clause,
    ) -> Result<()> {
        for outside in self.lookup_all(header.groups.get(group))? {
            let inside = self.namesake(outside);
            header.clauses.push(clause(Alias { outside, inside }));
            header.arguments.push(Inside::Value(inside.0));
        }
        Ok(())
    }

    fn find_map(&self, name: Name) -> Result<MapInfo> {
        self.omp
            .maps
            .get(&name)
            .copied()
            .ok_or_else(|| self.misused(Code::Syntax, name, "is not an `omp.map.info`"))
    }
}
