//! The clauses of every directive but `acc.loop` and `acc.routine`.

use omplower_ir::{Build, Clause, DefaultSharing, DeviceType, Directive, Value};

use super::header::{Device, Header, device, devices};
use crate::error::Result;
use crate::mlir::body::Body;
use crate::syntax::{Attr, Name, Operation};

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

pub(super) fn header<'a>(
    b: &mut Body<'_, 'a>,
    directive: Directive,
    op: &'a Operation<'a>,
) -> Result<Header> {
    let groups = groups_of(directive).ok_or_else(|| op.unknown())?;
    let mut header = Header::default();
    for (&group, names) in groups.iter().zip(op.groups(groups.len())?) {
        operand_group(b, &mut header, op, group, names)?;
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
    // `default(none)` is about the source, and would forbid the producer's own temporaries.
    if op.get("defaultAttr").is_some_and(|sharing| sharing.word() == "present") {
        header.push(None, Clause::Default(DefaultSharing::Present));
    }
    let named = devices(op, "device_types")?.into_iter().chain(op.read("device_type", device)?);
    let named: Vec<DeviceType> = named.flatten().collect();
    if !named.is_empty() {
        header.push(None, Clause::DeviceType(named));
    }
    Ok(header)
}

fn operand_group<'a>(
    b: &mut Body<'_, 'a>,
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
            return each_device(b, header, op, "asyncOperands", names, |it| {
                Clause::Async(Some(it))
            });
        }
        Group::NumWorkers => {
            return each_device(b, header, op, "numWorkers", names, Clause::NumWorkers);
        }
        Group::VectorLength => {
            return each_device(b, header, op, "vectorLength", names, Clause::VectorLength);
        }
        Group::NumGangs => {
            let lists = device_lists(b, op, "numGangs", names)?;
            lists.into_iter().for_each(|(device, it)| header.push(device, Clause::NumGangs(it)));
            return Ok(());
        }
        Group::Wait => return waits(b, header, op, names),
        Group::Copies => return header.list_copies(b, names),
        Group::Data => {
            return names.iter().try_for_each(|&name| data_clause(b, header, name));
        }
    };
    b.lookup_all(names)?.into_iter().for_each(|value| header.push(None, single(value)));
    Ok(())
}

/// Adds a `clause` for each of the operands called `stem`, each of which is for one device.
pub(super) fn each_device<'a>(
    b: &Body<'_, 'a>,
    header: &mut Header,
    op: &Operation<'a>,
    stem: &str,
    names: &[Name],
    clause: fn(Value) -> Clause,
) -> Result<()> {
    for (&name, attr) in names.iter().zip(op.list(&format!("{stem}DeviceType"), names.len())?) {
        header.push(device(attr)?, clause(b.lookup(name)?));
    }
    Ok(())
}

/// The operands called `stem`, cut into a list for each device.
pub(super) fn device_lists<'a>(
    b: &Body<'_, 'a>,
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
    devices.into_iter().zip(lists).map(|(device, it)| Ok((device, b.lookup_all(it)?))).collect()
}

fn waits<'a>(
    b: &Body<'_, 'a>,
    header: &mut Header,
    op: &Operation<'a>,
    names: &'a [Name],
) -> Result<()> {
    let mut starts_with_device = op.get("hasWaitDevnum").into_iter().flat_map(Attr::items);
    for (device, mut queues) in device_lists(b, op, "waitOperands", names)? {
        if starts_with_device.next().is_some_and(Attr::is_set) && !queues.is_empty() {
            queues.remove(0);
        }
        header.push(device, Clause::Wait(queues));
    }
    Ok(())
}

fn data_clause<'a>(b: &mut Body<'_, 'a>, header: &mut Header, name: Name) -> Result<()> {
    let (op, address) = (b.described(name)?, b.lookup(name)?);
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
            header.push(None, Clause::UseDevice(b.alias(address)));
            return Ok(());
        }
        _ => return Err(kind.unsupported("data clause")),
    };
    header.push(None, clause(vec![address]));
    Ok(())
}
