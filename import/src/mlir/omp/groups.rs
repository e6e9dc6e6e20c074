//! Which directive each operation is, and what its operands mean.

use omplower_ir::Directive;

use crate::error::Result;
use crate::syntax::{Name, Operation};

/// A run of operands that belong to one clause.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Aligned,
    Allocate,
    Allocator,
    Chunk,
    Copyprivate,
    Depend,
    Detach,
    Device,
    DistChunk,
    Filter,
    Final,
    Flush,
    Grainsize,
    HasDeviceAddr,
    HostEval,
    If,
    InReduction,
    IsDevicePtr,
    Linear,
    LinearStep,
    Map,
    Nontemporal,
    NumTasks,
    NumThreads,
    Priority,
    Private,
    Reduction,
    TaskReduction,
    TeamsLower,
    TeamsUpper,
    ThreadLimit,
    UseDeviceAddr,
    UseDevicePtr,
}

/// The operands of one operation, by clause.
pub struct Groups<'a> {
    order: &'static [Group],
    operands: Vec<&'a [Name]>,
}

impl<'a> Groups<'a> {
    /// The directive that `op` is, and its operands.
    pub fn of(op: &Operation<'a>) -> Result<(Directive, Self)> {
        let (directive, order) = layout(op.name).ok_or_else(|| op.unknown())?;
        Ok((directive, Self { order, operands: op.groups(order.len())? }))
    }

    /// The operands of `group`. There are none if the operation lacks that clause.
    pub fn get(&self, group: Group) -> &'a [Name] {
        self.order.iter().position(|&it| it == group).map_or(&[], |index| self.operands[index])
    }
}

/// The groups of the operands of the operation called `name`.
pub fn operand_order(name: &str) -> Option<&'static [Group]> {
    layout(name).map(|(_, order)| order)
}

/// The groups whose operands each give its region an argument, in the order of those.
pub fn argument_order(name: &str) -> impl Iterator<Item = Group> {
    use Group::*;
    let all = [
        HasDeviceAddr,
        HostEval,
        InReduction,
        Map,
        Private,
        Reduction,
        TaskReduction,
        UseDeviceAddr,
        UseDevicePtr,
    ];
    let is_target = name == "omp.target";
    all.into_iter().filter(move |&group| group != Map || is_target)
}

#[rustfmt::skip]
fn layout(name: &str) -> Option<(Directive, &'static [Group])> {
    use Directive as D;
    use Group::*;
    Some(match name.strip_prefix("omp.")? {
        "parallel" => (D::Parallel, &[Allocate, Allocator, If, NumThreads, Private, Reduction]),
        "teams" => (D::Teams, &[Allocate, Allocator, If, TeamsLower, TeamsUpper, Private, Reduction,
            ThreadLimit]),

        "distribute" => (D::Distribute, &[Allocate, Allocator, DistChunk, Private]),
        "wsloop" => (D::For, &[Allocate, Allocator, Linear, LinearStep, Private, Reduction, Chunk]),
        "taskloop" => (D::Taskloop, &[Allocate, Allocator, Final, Grainsize, If, InReduction,
            NumTasks, Priority, Private, Reduction]),
        "simd" => (D::Simd, &[Aligned, If, Linear, LinearStep, Nontemporal, Private, Reduction]),
        "loop" => (D::Loop, &[Private, Reduction]),

        "sections" => (D::Sections, &[Allocate, Allocator, Private, Reduction]),
        "single" => (D::Single, &[Allocate, Allocator, Copyprivate, Private]),
        "masked" => (D::Masked, &[Filter]),
        "master" => (D::Master, &[]),

        "critical" => (D::Critical, &[]),
        "ordered.region" => (D::Ordered, &[]),
        "barrier" => (D::Barrier, &[]),
        "flush" => (D::Flush, &[Flush]),

        "task" => (D::Task, &[Allocate, Allocator, Depend, Final, If, InReduction, Priority,
            Private, Detach]),
        "taskgroup" => (D::Taskgroup, &[Allocate, Allocator, TaskReduction]),
        "taskwait" => (D::Taskwait, &[Depend]),
        "taskyield" => (D::Taskyield, &[]),

        "cancel" => (D::Cancel, &[If]),
        "cancellation_point" => (D::CancellationPoint, &[]),

        "target" => (D::Target, &[Allocate, Allocator, Depend, Device, HasDeviceAddr, HostEval, If,
            InReduction, IsDevicePtr, Map, Private, ThreadLimit]),
        "target_data" => (D::TargetData, &[Device, If, Map, UseDeviceAddr, UseDevicePtr]),
        "target_enter_data" => (D::TargetEnterData, &[Depend, Device, If, Map]),
        "target_exit_data" => (D::TargetExitData, &[Depend, Device, If, Map]),
        "target_update" => (D::TargetUpdate, &[Depend, Device, If, Map]),
        _ => return None,
    })
}
