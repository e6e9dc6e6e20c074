//! Private and reduction copies, and the arguments by which a region refers to them.

use omplower_ir::{
    Allocate, Binding, Build, Clause, Directive, InReduction, Linear, Reduction, ReductionModifier,
    Storage, TaskReduction, Type, Value, Variable,
};
use rustc_hash::FxHashMap;

use super::groups::Group;
use super::header::{Argument, Header};
use super::recipes::broadcast;
use super::target::{aliases, device_addresses, maps};
use crate::error::Result;
use crate::mlir::body::Body;
use crate::mlir::recipes;
use crate::mlir::unit::Role;
use crate::syntax::Name;

/// What the `allocate` clause asks for each address that has no copy yet.
type Allocators = FxHashMap<Value, Allocate>;

/// Converts the clauses that give the region arguments, in the order of those.
pub fn data_sharing<'a>(b: &mut Body<'_, 'a>, header: &mut Header<'a>) -> Result<()> {
    let mut allocators = allocators(b, header)?;
    device_addresses(b, header)?;
    aliases(b, header, Group::HostEval, Clause::Capture)?;
    reductions(b, header, Group::InReduction, &mut allocators)?;
    maps(b, header)?;
    privates(b, header, &mut allocators)?;
    reductions(b, header, Group::Reduction, &mut allocators)?;
    reductions(b, header, Group::TaskReduction, &mut allocators)?;
    aliases(b, header, Group::UseDeviceAddr, Clause::UseDeviceAddr)?;
    aliases(b, header, Group::UseDevicePtr, Clause::UseDevicePtr)?;
    linears(b, header)?;
    copyprivates(b, header)?;

    // A variable may be copied under another address, which only its producer can connect with it.
    // Until then an empty copy holds the request.
    for address in b.lookup_all(header.groups.get(Group::Allocate))? {
        if let allocate @ Some(_) = allocators.remove(&address) {
            let nothing = Variable::plain(b.module.struct_type(&[]), address);
            header.clauses.push(Clause::Private(Binding { allocate, ..b.binding(nothing) }));
        }
    }
    Ok(())
}

fn allocators<'a>(b: &Body<'_, 'a>, header: &Header<'a>) -> Result<Allocators> {
    let variables = b.lookup_all(header.groups.get(Group::Allocate))?;
    let allocators = b.lookup_all(header.groups.get(Group::Allocator))?;
    if variables.len() != allocators.len() {
        return Err(header.op.malformed("needs an allocator for each variable"));
    }
    let from = |allocator| Allocate { allocator: Some(allocator), align: None };
    Ok(variables.into_iter().zip(allocators.into_iter().map(from)).collect())
}

fn privates<'a>(
    b: &mut Body<'_, 'a>,
    header: &mut Header<'a>,
    allocators: &mut Allocators,
) -> Result<()> {
    let names = header.groups.get(Group::Private);
    for (&name, reference) in names.iter().zip(header.op.list("private_syms", names.len())?) {
        let (copier, outside) = (recipes::find(b, reference)?, outside(b, header, name)?);
        let clause = match copier.role {
            Role::Firstprivate if header.directive == Directive::Simd => {
                // The level around has made the copy, and lanes have none with a first value.
                header.arguments.push(outside);
                continue;
            }
            Role::Firstprivate => Clause::Firstprivate,
            Role::Private => Clause::Private,
            Role::Reduction(_) => return Err(reference.expected("an `omp.private`")),
        };
        let (binding, inside) = copy(b, outside, copier.storage, allocators);
        header.clauses.push(clause(binding));
        header.arguments.push(inside);
    }
    Ok(())
}

fn reductions<'a>(
    b: &mut Body<'_, 'a>,
    header: &mut Header<'a>,
    group: Group,
    allocators: &mut Allocators,
) -> Result<()> {
    let (op, names) = (header.op, header.groups.get(group));
    let symbols = match group {
        Group::InReduction => "in_reduction_syms",
        Group::TaskReduction => "task_reduction_syms",
        _ => "reduction_syms",
    };
    let modifier = op.get("reduction_mod").filter(|it| it.word() != "defaultmod");
    let modifier = modifier.map(|it| it.keyword(ReductionModifier::from_name)).transpose()?;

    for (&name, reference) in names.iter().zip(op.list(symbols, names.len())?) {
        let (copier, outside) = (recipes::find(b, reference)?, outside(b, header, name)?);
        let Role::Reduction(operator) = copier.role else {
            return Err(reference.expected("an `omp.declare_reduction`"));
        };
        let (binding, inside) = copy(b, outside, copier.storage, allocators);
        let (clause, inside) = match group {
            Group::TaskReduction => {
                let variable = binding.original;
                (Clause::TaskReduction(TaskReduction { operator, variable }), outside)
            }
            Group::InReduction => (Clause::InReduction(InReduction { operator, binding }), inside),
            _ => (Clause::Reduction(Reduction { modifier, operator, binding }), inside),
        };
        header.clauses.push(clause);
        header.arguments.push(inside);
    }
    Ok(())
}

/// A copy of `outside`, and the argument that stands for it.
fn copy(
    b: &mut Body<'_, '_>,
    outside: Argument,
    storage: Storage,
    allocators: &mut Allocators,
) -> (Binding, Argument) {
    let (address, spilled) = match outside {
        Argument::Value(address) if b.ty(address) == Type::PTR => (address, None),
        Argument::Value(value) => {
            let slot = b.alloca(b.ty(value));
            b.store(value, slot);
            (slot, Some(b.ty(value)))
        }
        Argument::Spilled { ty, slot } => (slot, Some(ty)),
    };
    let mut binding = b.binding(Variable { storage, count: None, address });
    binding.allocate = allocators.remove(&address);
    let slot = binding.copy.0;
    (binding, spilled.map_or(Argument::Value(slot), |ty| Argument::Spilled { ty, slot }))
}

/// `linear` has no argument: the body names the original, until the loop is complete.
fn linears<'a>(b: &mut Body<'_, 'a>, header: &mut Header<'a>) -> Result<()> {
    let addresses = b.lookup_all(header.groups.get(Group::Linear))?;
    let steps = b.lookup_all(header.groups.get(Group::LinearStep))?;
    let types = header.op.list("linear_var_types", addresses.len())?;
    if steps.len() != addresses.len() {
        return Err(header.op.malformed("needs a step for each linear variable"));
    }
    for ((address, step), ty) in addresses.into_iter().zip(steps).zip(types) {
        let ty = b.parse_type(ty.text())?;
        let binding = b.binding(Variable::plain(ty, address));
        header.clauses.push(Clause::Linear(Linear { binding, step: Some(step) }));
    }
    Ok(())
}

fn copyprivates<'a>(b: &mut Body<'_, 'a>, header: &mut Header<'a>) -> Result<()> {
    let names = header.groups.get(Group::Copyprivate);
    let functions = header.op.list("copyprivate_syms", names.len())?;
    for (&name, function) in names.iter().zip(functions) {
        let (storage, address) = (broadcast(b, function)?, b.lookup(name)?);
        header.clauses.push(Clause::Copyprivate(Variable { storage, count: None, address }));
    }
    Ok(())
}

/// What an operand stands for. It may be an argument of a wrapper around.
fn outside(b: &Body<'_, '_>, header: &Header<'_>, name: Name) -> Result<Argument> {
    match header.outer.iter().find(|outer| outer.0 == name) {
        Some(&(_, argument)) => Ok(argument),
        None => b.lookup(name).map(Argument::Value),
    }
}
