//! Clauses. MLIR gives each operand the device type that it is for, where we group them.

use std::collections::BTreeMap;

use omplower_ir::{
    Alias, Build, Clause, Clauses, Code, Def, DefaultSharing, DeviceType, Directive, Value,
};

use super::copies::Copy;
use crate::error::Result;
use crate::mlir::importer::{Importer, unknown};
use crate::syntax::{Attr, Name, Operation};

/// The clauses of one operation.
#[derive(Default)]
pub(super) struct Header {
    /// Those for every device come first, under `None`.
    groups: BTreeMap<Device, Vec<Clause>>,
    pub copies: Vec<Copy>,
}

pub(super) type Device = Option<DeviceType>;

/// A group of operands.
#[derive(Clone, Copy)]
enum Group {
    If,
    OnSelf,
    /// With a device type for each.
    Async,
    Wait,
    NumGangs,
    NumWorkers,
    VectorLength,
    /// For every device.
    OneQueue,
    Queues,
    /// The device whose queues are meant. There is only one.
    QueueDevice,
    DeviceNum,
    DefaultAsync,
    Copies,
    Data,
}

fn groups_of(directive: Directive) -> Option<&'static [Group]> {
    use Group::*;
    Some(match directive {
        Directive::AccParallel | Directive::AccKernels => &[
            Async,
            Wait,
            NumGangs,
            NumWorkers,
            VectorLength,
            If,
            OnSelf,
            Copies,
            Copies,
            Copies,
            Data,
        ],
        Directive::AccSerial => &[Async, Wait, If, OnSelf, Copies, Copies, Copies, Data],
        Directive::AccData | Directive::AccUpdate => &[If, Async, Wait, Data],
        Directive::AccEnterData | Directive::AccExitData => {
            &[If, OneQueue, QueueDevice, Queues, Data]
        }
        Directive::AccHostData => &[If, Data],
        Directive::AccDeclare => &[Data],
        Directive::AccWait => &[Queues, OneQueue, DeviceNum, If],
        Directive::AccInit | Directive::AccShutdown => &[DeviceNum, If],
        Directive::AccSet => &[DefaultAsync, DeviceNum, If],
        _ => return None,
    })
}

impl Header {
    pub fn push(&mut self, device: Device, clause: Clause) {
        self.groups.entry(device).or_default().push(clause);
    }

    /// Adds `clause` for each device that the attribute `key` of `op` lists.
    pub fn flag(&mut self, op: &Operation<'_>, key: &str, clause: &Clause) -> Result<()> {
        devices(op, key)?.into_iter().for_each(|device| self.push(device, clause.clone()));
        Ok(())
    }

    pub fn into_clauses(self) -> Clauses {
        let mut clauses = Clauses(self.copies.into_iter().map(|copy| copy.clause).collect());
        for (device, group) in self.groups {
            clauses.extend(device.map(|device| Clause::DeviceType(vec![device])));
            clauses.extend(group);
        }
        clauses
    }
}

/// The device types that the attribute `key` of `op` lists.
pub(super) fn devices(op: &Operation<'_>, key: &str) -> Result<Vec<Device>> {
    op.get(key).into_iter().flat_map(Attr::items).map(device).collect()
}

fn device(attr: Attr<'_>) -> Result<Device> {
    attr.keyword(|word| match word {
        "none" => Some(None),
        "star" => Some(Some(DeviceType::Other)),
        _ => DeviceType::from_name(word).map(Some),
    })
}

impl<'a> Importer<'a> {
    pub(super) fn acc_header(
        &mut self,
        directive: Directive,
        op: &'a Operation<'a>,
    ) -> Result<Header> {
        let groups = groups_of(directive).ok_or_else(|| unknown(op))?;
        let mut header = Header::default();
        for (&group, names) in groups.iter().zip(op.groups(groups.len())?) {
            self.operand_group(&mut header, op, group, names)?;
        }
        header.flag(op, "asyncOnly", &Clause::Async(None))?;
        header.flag(op, "waitOnly", &Clause::Wait(Vec::new()))?;
        for (key, clause) in [
            ("async", Clause::Async(None)),
            ("wait", Clause::Wait(Vec::new())),
            ("selfAttr", Clause::OnSelf(None)),
            ("finalize", Clause::Finalize),
            ("ifPresent", Clause::IfPresent),
        ] {
            if op.flag(key) {
                header.push(None, clause);
            }
        }
        // flang has checked `default(none)`, against the source rather than its own temporaries.
        if op.get("defaultAttr").is_some_and(|sharing| sharing.word() == "present") {
            header.push(None, Clause::Default(DefaultSharing::Present));
        }
        let named = devices(op, "device_types")?.into_iter().chain(op.read("device_type", device)?);
        let named: Vec<DeviceType> = named.flatten().collect();
        if !named.is_empty() {
            header.push(None, Clause::DeviceType(named));
        }
        op.get("combined");
        Ok(header)
    }

    fn operand_group(
        &mut self,
        header: &mut Header,
        op: &'a Operation<'a>,
        group: Group,
        names: &'a [Name],
    ) -> Result<()> {
        let single: fn(Value) -> Clause = match group {
            Group::If => Clause::If,
            Group::OnSelf => |condition| Clause::OnSelf(Some(condition)),
            Group::OneQueue => |queue| Clause::Async(Some(queue)),
            Group::Queues => |queue| Clause::Wait(vec![queue]),
            Group::DeviceNum => Clause::DeviceNum,
            Group::DefaultAsync => Clause::DefaultAsync,
            Group::QueueDevice => return Ok(()),
            Group::Async => {
                return self
                    .each_device(header, op, "asyncOperands", names, |it| Clause::Async(Some(it)));
            }
            Group::NumWorkers => {
                return self.each_device(header, op, "numWorkers", names, Clause::NumWorkers);
            }
            Group::VectorLength => {
                return self.each_device(header, op, "vectorLength", names, Clause::VectorLength);
            }
            Group::NumGangs => {
                let lists = self.device_lists(op, "numGangs", names)?;
                lists
                    .into_iter()
                    .for_each(|(device, it)| header.push(device, Clause::NumGangs(it)));
                return Ok(());
            }
            Group::Wait => return self.waits(header, op, names),
            Group::Copies => return self.list_copies(header, names),
            Group::Data => {
                return names.iter().try_for_each(|&name| self.data_clause(header, name));
            }
        };
        self.lookup_all(names)?.into_iter().for_each(|value| header.push(None, single(value)));
        Ok(())
    }

    /// Adds a `clause` for each of the operands called `stem`, each of which is for one device.
    pub(super) fn each_device(
        &self,
        header: &mut Header,
        op: &Operation<'a>,
        stem: &str,
        names: &[Name],
        clause: fn(Value) -> Clause,
    ) -> Result<()> {
        for (&name, attr) in names.iter().zip(op.list(&format!("{stem}DeviceType"), names.len())?) {
            header.push(device(attr)?, clause(self.lookup(name)?));
        }
        Ok(())
    }

    /// The operands called `stem`, cut into a list for each device.
    pub(super) fn device_lists(
        &self,
        op: &Operation<'a>,
        stem: &str,
        names: &'a [Name],
    ) -> Result<Vec<(Device, Vec<Value>)>> {
        let devices = devices(op, &format!("{stem}DeviceType"))?;
        let sizes = format!("{stem}Segments");
        if op.get(&sizes).is_none() && names.is_empty() {
            return Ok(Vec::new());
        }
        let lists = op.split(names, &sizes, devices.len())?;
        devices
            .into_iter()
            .zip(lists)
            .map(|(device, it)| Ok((device, self.lookup_all(it)?)))
            .collect()
    }

    fn waits(&self, header: &mut Header, op: &Operation<'a>, names: &'a [Name]) -> Result<()> {
        let mut starts_with_device = op.get("hasWaitDevnum").into_iter().flat_map(Attr::items);
        for (device, mut queues) in self.device_lists(op, "waitOperands", names)? {
            if starts_with_device.next().is_some_and(Attr::is_set) && !queues.is_empty() {
                queues.remove(0);
            }
            header.push(device, Clause::Wait(queues));
        }
        Ok(())
    }

    pub(super) fn list_copies(&mut self, header: &mut Header, names: &[Name]) -> Result<()> {
        for &name in names {
            match self.acc.copies.remove(&name) {
                Some(copy) => header.copies.push(copy),
                None if self.is_declared(self.described(name)?) => {}
                None => return Err(self.misused(Code::Syntax, name, "is no copy")),
            }
        }
        Ok(())
    }

    fn data_clause(&mut self, header: &mut Header, name: Name) -> Result<()> {
        let (op, variable) = (self.described(name)?, self.lookup(name)?);
        let address = self.address_in(variable).ok_or_else(|| op.malformed("needs an address"))?;
        let kind = op.require("dataClause")?;
        let word = kind.word().trim_start_matches("acc_");
        let clause = match word.trim_end_matches("_readonly").trim_end_matches("_zero") {
            "copy" | "reduction" => Clause::Copy,
            "copyin" => Clause::AccCopyin,
            "copyout" => Clause::Copyout,
            "create" => Clause::Create,
            "no_create" => Clause::NoCreate,
            "present" => Clause::Present,
            "deviceptr" => Clause::Deviceptr,
            "attach" => Clause::Attach,
            "detach" => Clause::AccDetach,
            "delete" => Clause::Delete,
            "update_host" | "update_self" => Clause::Host,
            "update_device" => Clause::AccDevice,
            "declare_device_resident" => Clause::DeviceResident,
            "declare_link" => Clause::Link,
            "use_device" => {
                let inside = Def(self.module.new_param(self.ty(address)));
                header.push(None, Clause::UseDevice(Alias { outside: address, inside }));
                return Ok(());
            }
            _ => return Err(kind.unsupported("data clause")),
        };
        header.push(None, clause(vec![address]));
        Ok(())
    }
}
