//! The choice of a device, and the allocators of a `target`.
//!
//! ```text
//! omp.require_device device(%d)   =>   if OMP_TARGET_OFFLOAD is mandatory, and %d is no host: stop
//! omp.set_device device(%d)       =>   call @omp_set_default_device(%d)
//! omp.with_allocators { BODY }    =>   make the allocators;  BODY;  destroy them
//! ```
//!
//! Where offloading is mandatory, the default device is an invalid one until it is chosen. libomp
//! calls that 0, as it does the host. So a task that chooses 0 then holds the host's other number.

use omplower_ir::{Build, Clauses, Inst, IntPredicate, Region, Type, Value, key};
use omplower_runtime_abi::{self as abi, device};

use crate::analysis::callee;
use crate::lower::lowerer::Lowerer;
use crate::lower::runtime;
use crate::lower::support::{self, Counter};
use crate::rewrite::is_host;

/// Whether any task holds the host's other number in place of 0.
const HAS_RENAMED: Counter = Counter("omp.has_renamed_host");

pub fn require(b: &mut Lowerer, clauses: &mut Clauses) {
    let (offloads, number) = (clauses.take(key::If), clauses.take(key::Device));
    let user = clauses.take(key::Message).unwrap_or_default();
    let mut is_mandatory = is_mandatory(b);
    if let Some(offloads) = offloads {
        is_mandatory = b.and(is_mandatory, offloads);
    }
    b.if_then(is_mandatory, |b| {
        let exists = match number {
            Some(number) => is_host(b, number),
            None => default_is_host(b),
        };
        let is_missing = b.xor(exists, 1);
        let message = format!("OMP_TARGET_OFFLOAD is mandatory, and {user} has no device to use");
        b.if_then(is_missing, |b| runtime::stop(b, &message));
    });
}

pub fn set_default(b: &mut Lowerer, clauses: &mut Clauses) {
    b.runtime(abi::SET_DEFAULT_DEVICE, args![clauses.take(key::Device)]);
    mark_chosen_host(b);
}

/// Follows `inst`, which may be a call that sets or gets the default device.
pub fn complete_call(b: &mut Lowerer, inst: Inst) {
    let Some(routine) = callee(b.module, inst).filter(|&it| b.module.is_declaration(it)) else {
        return;
    };
    let name = b.module[routine].name().trim_end_matches('_');
    if name == abi::SET_DEFAULT_DEVICE.name {
        mark_chosen_host(b);
    } else if name == abi::GET_DEFAULT_DEVICE.name
        && let Some(result) = b.module[inst].result.filter(|&it| b.ty(it) == Type::I32)
    {
        let (held, zero) = (b.ask(abi::GET_DEFAULT_DEVICE, args![]), b.int(Type::I32, 0));
        let (is_host, has_renamed) = (is_host(b, held), support::is_positive(b, HAS_RENAMED));
        let is_renamed = b.and(is_host, has_renamed);
        let chosen = b.select(is_renamed, zero, held);
        b.module.replace_value(result, chosen);
    }
}

pub fn with_allocators(b: &mut Lowerer, clauses: &mut Clauses, body: Region) {
    b.with_cleanups(|b| {
        for wanted in clauses.take_all(key::UsesAllocators) {
            let (count, traits) = wanted.traits.map(|it| (it.count, it.address)).unzip();
            let space = wanted
                .memspace
                .unwrap_or_else(|| runtime::constant(b, abi::allocator::DEFAULT_SPACE));
            let handle = b.ask(abi::INIT_ALLOCATOR, args![space, count, traits]);
            b.module.replace_value(wanted.handle.0, handle);
            b.defer(move |b| b.runtime(abi::DESTROY_ALLOCATOR, args![handle]));
        }
        b.inline(body);
    });
}

fn is_mandatory(b: &mut Lowerer) -> Value {
    let policy = b.ask(abi::TARGET_OFFLOAD, args![]);
    b.icmp(IntPredicate::Eq, policy, device::MANDATORY)
}

fn mark_chosen_host(b: &mut Lowerer) {
    let (is_mandatory, number) = (is_mandatory(b), b.ask(abi::GET_DEFAULT_DEVICE, args![]));
    let is_zero = b.icmp(IntPredicate::Eq, number, 0);
    let is_in_doubt = b.and(is_mandatory, is_zero);
    b.if_then(is_in_doubt, |b| {
        support::set_counter(b, HAS_RENAMED, 1);
        b.runtime(abi::SET_DEFAULT_DEVICE, args![device::INITIAL]);
    });
}

fn default_is_host(b: &mut Lowerer) -> Value {
    let by_user = support::is_in_environment(b, device::DEFAULT_VARIABLE);
    let number = b.ask(abi::GET_DEFAULT_DEVICE, args![]);
    let by_task = b.icmp(IntPredicate::Ne, number, 0);
    let (is_chosen, is_host) = (b.or(by_user, by_task), is_host(b, number));
    b.and(is_chosen, is_host)
}
