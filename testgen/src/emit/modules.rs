//! Puts programs and their support code in one module, or in two.

use std::fmt;
use std::sync::LazyLock;

use omplower_ir::{self as ir, Arch, Build, Definition, Module, Signature, Symbol, Target, Type};

use super::functions::define_program;
use crate::model::Program;

static SUPPORT: LazyLock<Module> = LazyLock::new(|| {
    ir::parse(include_str!("support.omp"), "support.omp").expect("the support code parses")
});

/// The seconds after which a program is taken to hang. It needs a few milliseconds.
const PATIENCE: i64 = 10;

/// A module whose `main` runs the programs in turn, and prints each one's result on a line.
///
/// `SIGALRM` ends it if a program hangs. It needs the C library and libomp. A program differs
/// between targets only in its widest floats, and in the number of a rounding mode.
pub fn module(programs: &[Program], target: &Target) -> Module {
    executable(programs, target.arch()).0
}

/// The same code as [`module`] gives, in two modules that call each other. The first has `main`.
pub fn two_modules(programs: &[Program], target: &Target) -> [Module; 2] {
    let (whole, sides) = executable(programs, target.arch());
    [part(whole.clone(), &sides, Side::Main), part(whole, &sides, Side::Library)]
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut module = SUPPORT.clone();
        define_program(&mut module, &mut Vec::new(), self, Arch::X86_64);
        module.retain_symbols(|symbol, _| !SUPPORT.symbols().contains(&symbol));
        write!(f, "\n{module}")
    }
}

/// One of two modules.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Main,
    Library,
}

impl Side {
    pub fn other(self) -> Self {
        if self == Self::Main { Self::Library } else { Self::Main }
    }
}

/// All the code, and the side of each function that is not on both.
fn executable(programs: &[Program], arch: Arch) -> (Module, Vec<(Symbol, Side)>) {
    let mut module = SUPPORT.clone();
    let [main, keep, start, alarm, report] =
        ["main", "keep", "start", "alarm", "report"].map(|name| module.symbol(name));
    let mut sides = vec![(main, Side::Main), (keep, Side::Library)];
    let entries: Vec<Symbol> =
        programs.iter().map(|it| define_program(&mut module, &mut sides, it, arch)).collect();
    module.define_function("main", Signature::new(&[], Some(Type::I32)), |b, _| {
        let zero = Vec::from_iter(b.call(start, &[]));
        let [patience, success] = [PATIENCE, 0].map(|number| b.int(Type::I32, number));
        for entry in entries {
            b.call(alarm, &[patience]);
            b.call(entry, &zero);
            b.call(report, &[]);
        }
        b.ret(Some(success));
    });
    (module, sides)
}

/// Leaves only declarations of what the other side defines. `Main` has the exported globals.
fn part(mut module: Module, sides: &[(Symbol, Side)], side: Side) -> Module {
    for symbol in module.symbols().to_vec() {
        match &mut module[symbol].definition {
            Definition::Function(function) if sides.contains(&(symbol, side.other())) => {
                (function.body, function.personality) = (None, None);
            }
            Definition::Global(global) if side == Side::Library && !global.linking.is_local() => {
                global.initialiser = None;
            }
            _ => {}
        }
    }
    module.retain_symbols(|_, data| match &data.definition {
        Definition::Function(function) => function.body.is_some() || !function.linking.is_local(),
        _ => true,
    });
    module
}
