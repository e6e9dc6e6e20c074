//! The choice of a device, and the allocators of a `target`.
//!
//! ```text
//! omp.require_device device(%d)   =>   if OMP_TARGET_OFFLOAD is mandatory, and %d is no host: stop
//! omp.set_device device(%d)       =>   call @omp_set_default_device(%d)
//! omp.with_allocators { BODY }    =>   make the allocators;  BODY;  destroy them
//! ```
//!
//! Where offloading is mandatory, the default device is an invalid one until it is chosen. libomp
//! calls that 0, as it does the host, so a flag tells the two apart.

use omplower_ir::{Build, Clauses, Inst, IntPredicate, Op, Region, Value, key};
use omplower_runtime_abi::{self as abi, device};

use crate::lower::lowerer::Lowerer;
use crate::lower::runtime;
use crate::lower::support::{self, Counter};
use crate::rewrite::is_host;

/// Whether the program has set its default device.
const HAS_CHOSEN: Counter = Counter("omp.has_chosen_device");

pub fn require(b: &mut Lowerer, clauses: &mut Clauses) {
    let (offloads, number) = (clauses.take(key::If), clauses.take(key::Device));
    let user = clauses.take(key::Message).unwrap_or_default();
    let policy = b.ask(abi::TARGET_OFFLOAD, args![]);
    let mut is_mandatory = b.icmp(IntPredicate::Eq, policy, device::MANDATORY);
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
    support::set_counter(b, HAS_CHOSEN, 1);
    b.runtime(abi::SET_DEFAULT_DEVICE, args![clauses.take(key::Device)]);
}

/// Notes that `inst` calls `omp_set_default_device`, if it does.
pub fn note_choice(b: &mut Lowerer, inst: Inst) {
    if let Op::Call(call) = &b.module[inst].op
        && let Some(callee) = b.module.as_symbol(call.callee)
        && b.module[callee].name().trim_end_matches('_') == abi::SET_DEFAULT_DEVICE.name
    {
        support::set_counter(b, HAS_CHOSEN, 1);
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

fn default_is_host(b: &mut Lowerer) -> Value {
    let by_user = support::is_in_environment(b, device::DEFAULT_VARIABLE);
    let by_program = support::is_positive(b, HAS_CHOSEN);
    let number = b.ask(abi::GET_DEFAULT_DEVICE, args![]);
    // Only 0 is in doubt, so a choice that was made out of sight counts if it is any other.
    let is_changed = b.icmp(IntPredicate::Ne, number, 0);
    let is_set = b.or(by_user, by_program);
    let is_chosen = b.or(is_set, is_changed);
    let is_host = is_host(b, number);
    b.and(is_chosen, is_host)
}
