//! All that the importer reads and drops. Anything else that it does not convert is an error.

use crate::syntax::DIALECTS;

/// Whether the operation `name` has no effect on the program.
pub fn is_ignored_operation(name: &str) -> bool {
    matches!(
        name,
        // These become no instructions. `debug.rs` reads the first two.
        "llvm.intr.dbg.declare" | "llvm.intr.dbg.value" | "llvm.intr.dbg.label"
        // A stack slot lasts as long as its region.
        | "llvm.intr.lifetime.start" | "llvm.intr.lifetime.end"
        // A promise about aliases that the IR has no place for.
        | "llvm.intr.experimental.noalias.scope.decl"
        // These say which parts of a variable move to a device. On the host nothing moves.
        | "omp.map.bounds" | "omp.declare_mapper"
        | "acc.copyout" | "acc.delete" | "acc.detach" | "acc.update_host" | "acc.declare_exit"
        | "acc.global_ctor" | "acc.global_dtor"
    )
}

/// Whether the property or attribute `key` has no effect on the program.
#[rustfmt::skip]
pub fn is_ignored_attribute(key: &str) -> bool {
    matches!(
        key,
        // What matters to MLIR alone, or repeats what the structure says.
        "name" | "sym_name" | "sym_visibility" | "omp.composite" | "omp.combined" | "combined"
        | "reduction_byref" | "in_reduction_byref" | "task_reduction_byref" | "func_name"
        | "llvm.emit_c_interface" | "llvm.bareptr"
        // What follows from the target.
        | "dlti.dl_spec" | "llvm.data_layout" | "llvm.ident" | "dso_local" | "uwtable_kind"
        // Facts that the IR has no place for, and that LLVM can do without.
        | "dbg_exprs" | "unnamed_addr" | "vscale_range" | "branch_weights" | "nonNeg"
        | "isDisjoint" | "is_zero_poison" | "is_int_min_poison" | "alias_scopes" | "noalias_scopes"
        | "invariant" | "syncscope" | "llvm.nofree" | "llvm.range" | "llvm.dereferenceable"
        | "llvm.dereferenceable_or_null"
        // The same, on a call. On an access they are kept.
        | "tbaa" | "access_groups"
        // What concerns other devices than the host.
        | "omp.declare_target" | "omp.target_triples" | "omp.requires" | "omp.version"
        | "omp.flags" | "atomic_control" | "mapper_id" | "members_index" | "partial_map"
        | "private_maps" | "byref_element_type" | "acc.declare_action" | "acc.var_name"
        | "bindIdName" | "bindIdNameDeviceType" | "bindStrName" | "bindStrNameDeviceType"
        // Why a variable would move to such a device, for how long, and how much of it.
        | "implicit" | "structured" | "varType" | "strideInBytes"
        // What is read where the function or variable is used.
        | "acc.routine_info" | "acc.declare"
    )
}

/// Whether `key` is an attribute of a dialect that has been lowered, such as `torch.debug_name`.
pub fn is_of_another_dialect(key: &str) -> bool {
    key.split_once('.').is_some_and(|(dialect, _)| !DIALECTS.contains(&dialect))
}

/// Whether `flag`, in the type of a map, only instructs the offloading runtime.
pub fn is_ignored_map_flag(flag: &str) -> bool {
    let words = "none storage implicit return_param is_device_ptr ompx_hold priv literal attach \
        attach_always attach_none attach_auto ref_ptr ref_ptee ref_ptr_ptee";
    words.split(' ').any(|word| word == flag)
}
