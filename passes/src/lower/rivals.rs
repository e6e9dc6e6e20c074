//! Stops a program whose `omp_*` routines are those of another runtime, such as GCC's libgomp. The
//! linker takes them from the first library that has them, and those know nothing of our teams.
//!
//! ```text
//! omp.parallel { BODY }   =>   omp.parallel { once: if call @omp_get_level() == 0: stop;  BODY }
//! ```

use omplower_ir::{Build, IntPredicate, Module};
use omplower_runtime_abi as abi;

use super::lowerer::Lowerer;
use super::runtime;
use super::support::{self, Counter};

const IS_CHECKED: Counter = Counter("omp.has_libomps_routines");

const MESSAGE: &str =
    "the omp_* routines are not libomp's: link libomp before any other OpenMP runtime";

/// Whether `module` itself uses a routine that another runtime would get wrong.
pub fn could_mislead(module: &Module) -> bool {
    module.symbols().iter().any(|&symbol| {
        module.function(symbol).is_some_and(|it| it.body.is_none())
            && abi::depends_on_runtime(module[symbol].name())
    })
}

/// Starts a thread's part in a `parallel`.
pub fn check(b: &mut Lowerer) {
    if !b.shared.checks_routines {
        return;
    }
    support::call_routine(b, "omp.check_routines", &[], |b, _| {
        let is_checked = support::is_positive(b, IS_CHECKED);
        b.if_then(is_checked, |b| b.ret(None));
        let level = b.ask(abi::LEVEL, args![]);
        let is_unaware = b.icmp(IntPredicate::Eq, level, 0);
        b.if_then(is_unaware, |b| runtime::stop(b, MESSAGE));
        support::set_counter(b, IS_CHECKED, 1);
    });
}
