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
    Automatic, Build, Builder, CastOp, Clause, Function, Global, IntPredicate, Linkage, Linking,
    Loc, Module, Moment, Op, Os, Symbol, Type, Value, Visibility,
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
    let os = cx.settings.target.os();
    let flags = match os {
        Os::Linux => loader::PIN_ON_LINUX,
        Os::MacOs => loader::PIN_ON_MACOS,
    };
    let automatic = Some(Automatic { moment: Moment::Constructor, priority: Some(PRIORITY) });
    // An object file would refer to an internal function by its place, and not by its name.
    let visibility = Some(Visibility::Hidden);
    let linking = Linking { automatic, visibility, ..Linkage::Weak.into() };
    let (symbol, function) =
        (module.fresh_symbol(NAME), Function { linking, ..Function::default() });
    let b = &mut Builder::function(module, symbol, Loc::default(), function);
    // Before glibc 2.34 these are in a library of their own, which libomp brings.
    for entry in [abi::FIND_LIBRARY, abi::OPEN_LIBRARY] {
        let is_missing = runtime::lacks(b, entry.name);
        b.if_then(is_missing, |b| b.ret(None));
    }
    let own = b.module_mut().address(symbol);
    let file = file_or_return(b, own);
    // An executable may be known by a name that leads to no file, and the failure would set `errno`.
    if os == Os::Linux {
        let start = runtime::call(b, abi::START_VALUE, args![loader::PROGRAM_ENTRY]);
        let start = b.cast(CastOp::Inttoptr, start.expect("it has a result"), Type::PTR);
        let program = file_or_return(b, start);
        let is_program = b.icmp(IntPredicate::Eq, file, program);
        b.if_then(is_program, |b| b.ret(None));
    }
    runtime::call(b, abi::OPEN_LIBRARY, args![file, flags]);
    b.ret(None);
    Changed::Everything
}

/// The loader's own string with the name of the file that holds `address`.
fn file_or_return(b: &mut Builder, address: Value) -> Value {
    let info = b.module_mut().array_type(Type::PTR, 4);
    let info = b.alloca(info);
    let status = runtime::call(b, abi::FIND_LIBRARY, args![address, info]);
    let is_in_none = b.icmp(IntPredicate::Eq, status.expect("it has a result"), 0);
    b.if_then(is_in_none, |b| b.ret(None));
    b.load(Type::PTR, info)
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
