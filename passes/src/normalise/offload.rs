//! `OMP_TARGET_OFFLOAD=mandatory`, under which a program that asks for a device other than the host
//! must stop.

use omplower_ir::{Build, Builder, Clauses, Directive, IntPredicate, Type, Value, key};
use omplower_runtime_abi::{self as abi, device};

use crate::runtime;

/// Takes `if` and `device`, which otherwise choose between equals.
pub(super) fn require_device(b: &mut Builder, directive: Directive, clauses: &mut Clauses) {
    let offloads = clauses.take(key::If).unwrap_or_else(|| b.int(Type::I1, 1));
    let is_host = match clauses.take(key::Device) {
        Some(number) => is_host(b, number),
        // Until the program sets it, the default device is then an invalid one. libomp calls it 0.
        None => {
            let number = runtime::ask(b, abi::GET_DEFAULT_DEVICE, args![]);
            b.icmp(IntPredicate::Eq, number, device::INITIAL)
        }
    };
    let no = b.int(Type::I1, 0);
    let is_missing = b.select(is_host, no, offloads);
    stop_if_mandatory(b, is_missing, &format!("`{directive}`"));
}

pub(super) fn is_host(b: &mut Builder, number: Value) -> Value {
    let number = b.resize(number, Type::I64);
    let [initial, host] =
        [device::INITIAL, device::HOST].map(|it| b.icmp(IntPredicate::Eq, number, it));
    b.or(initial, host)
}

/// `is_missing` says whether `user` asks for a device that does not exist.
pub(super) fn stop_if_mandatory(b: &mut Builder, is_missing: Value, user: &str) {
    let policy = runtime::ask(b, abi::TARGET_OFFLOAD, args![]);
    let is_mandatory = b.icmp(IntPredicate::Eq, policy, device::MANDATORY);
    let must_stop = b.and(is_mandatory, is_missing);
    b.if_then(must_stop, |b| {
        let message = format!("OMP_TARGET_OFFLOAD is mandatory, and {user} has no device to use");
        runtime::stop(b, &message);
    });
}
