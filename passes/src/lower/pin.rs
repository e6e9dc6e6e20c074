//! Keeps a library loaded if libomp knows one of its threadprivate globals by its address.
//!
//! ```text
//! omp.threadprivate @g   =>   func constructor @omp.pin_library() { dlopen(OWN FILE, NODELETE) }
//! ```
//!
//! libomp writes to the global's cache when it ends. And whatever was loaded at that address next
//! would get the old copies, or be stopped for its size.
//!
//! A linker's flag would miss the objects that users link themselves. Nor can this wait for the
//! first use: a worker would wait for the loader's lock, which a constructor that forks holds.

use omplower_ir::{
    Automatic, Build, Builder, Clause, Function, Global, IntPredicate, Linkage, Linking, Loc,
    Module, Moment, Op, Os, Symbol, Type, Visibility,
};
use omplower_runtime_abi::{self as abi, loader};

use super::runtime;
use crate::analysis::Changed;
use crate::context::Context;
use crate::thread_state;

/// Python's loader knows by this name that it need not run the constructor.
const NAME: &str = "omp.pin_library";

/// Those up to 100 are kept for compilers.
const PRIORITY: u32 = 99;

pub(crate) fn run(module: &mut Module, cx: &mut Context) -> Changed {
    if !needs_pin(module) {
        return Changed::Nothing;
    }
    let (flags, find_errno) = match cx.settings.target.os() {
        Os::Linux => (loader::PIN_ON_LINUX, abi::ERRNO_ON_LINUX),
        Os::MacOs => (loader::PIN_ON_MACOS, abi::ERRNO_ON_MACOS),
    };
    let automatic = Some(Automatic { moment: Moment::Constructor, priority: Some(PRIORITY) });
    // An object file would refer to an internal function by its place, and not by its name.
    let visibility = Some(Visibility::Hidden);
    let linking = Linking { automatic, visibility, ..Linkage::Weak.into() };
    let (symbol, function) =
        (module.fresh_symbol(NAME), Function { linking, ..Function::default() });
    let b = &mut Builder::function(module, symbol, Loc::default(), function);
    let info = b.module_mut().array_type(Type::PTR, 4);
    let (info, own) = (b.alloca(info), b.module_mut().address(symbol));
    // Before glibc 2.34 these are in a library of their own, which libomp brings.
    for entry in [abi::FIND_LIBRARY, abi::OPEN_LIBRARY, abi::LOADER_ERROR] {
        let is_missing = runtime::lacks(b, entry.name);
        b.if_then(is_missing, |b| b.ret(None));
    }
    let errno = runtime::call(b, find_errno, args![]).expect("it has a result");
    let earlier = b.load(Type::I32, errno);
    let status = runtime::call(b, abi::FIND_LIBRARY, args![own, info]).expect("it has a result");
    let is_in_file = b.icmp(IntPredicate::Ne, status, 0);
    b.if_then(is_in_file, |b| {
        let file = b.load(Type::PTR, info);
        runtime::call(b, abi::OPEN_LIBRARY, args![file, flags]);
        // That fails in an executable, which must not find the error later.
        runtime::call(b, abi::LOADER_ERROR, args![]);
    });
    b.store(earlier, errno);
    b.ret(None);
    Changed::Everything
}

/// Whether libomp keeps the copies of the threadprivate `global` under the global's own address.
pub(super) fn is_known_by_address(module: &Module, global: Symbol) -> bool {
    /// A stand-in for more would cost too much memory.
    const MOST_BYTES: u64 = 1 << 16;
    let is_large = |it: &Global| module.layout(it.ty).size > MOST_BYTES;
    module
        .global(global)
        .is_some_and(|it| !it.thread_local && (!it.linking.is_local() || is_large(it)))
        && !thread_state::is_global(module, global)
}

fn needs_pin(module: &Module) -> bool {
    let regions = module.symbols().iter().flat_map(|&symbol| module[symbol].definition.regions());
    regions.flat_map(|region| module.nested_insts(region)).any(|inst| match module[inst].op {
        Op::Threadprivate { global } => is_known_by_address(module, global),
        ref op => op.clauses().any(
            |clause| matches!(clause, Clause::Copyin(it) if is_known_by_address(module, it.global)),
        ),
    })
}
