//! Keeps LLVM from taking what the module defines for a function of the C library.
//!
//! LLVM knows library functions by name. It folds calls to them, which `nobuiltin` on every
//! definition prevents. It also makes calls of its own, for instructions and in place of other
//! calls. Those must not reach a namesake, so a local one gets a suffix.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use omplower_ir::{Linkage, Linking, Module, Symbol};
use rustc_hash::FxHashMap;

use crate::Emitter;
use crate::references::Reference;

/// The mathematical functions that LLVM may call, without the suffix for a type.
const MATHEMATICS: &str = "acos asin atan atan2 cbrt ceil copysign cos cosh exp exp10 exp2 expm1 \
    fabs floor fma fmax fmaximum fmaximum_num fmin fminimum fminimum_num fmod frexp hypot ldexp \
    llrint llround log log10 log1p log2 logb lrint lround modf nearbyint pow rint round roundeven \
    scalbn sin sincos sinh sqrt tan tanh trunc acosh asinh atanh";

/// The other functions that it may call. Those of the compiler's runtime begin with `__`.
const OTHERS: &str = "memcpy memmove memset mempcpy memccpy memcmp memchr memrchr bcmp bzero \
    memset_pattern16 strlen strnlen wcslen strchr strrchr strcmp strncmp strcpy stpcpy strncpy \
    stpncpy strcat strncat strlcpy strlcat strdup puts putchar fputc fputs fwrite sprintf snprintf \
    vsprintf vsnprintf malloc calloc abort fegetenv fesetenv fegetmode fesetmode";

fn may_be_called_by_llvm(name: &str) -> bool {
    // valgrind would report a static hash table to a C host as possibly lost.
    static NAMES: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
        let typed = |stem| ["", "f", "l", "f128"].map(|suffix| format!("{stem}{suffix}"));
        MATHEMATICS.split(' ').flat_map(typed).chain(OTHERS.split(' ').map(String::from)).collect()
    });
    !name.contains('.') && (name.starts_with("__") || NAMES.contains(name))
}

/// What the module defines under the names that LLVM may call.
#[derive(Default)]
pub(crate) struct Namesakes {
    /// The name that each local one has instead.
    renamed: FxHashMap<Symbol, String>,
    /// The attributes that tell LLVM to do without the others.
    pub unavailable: String,
}

impl Namesakes {
    /// The name that `symbol` has in the assembly.
    pub fn name_of<'a>(&'a self, module: &'a Module, symbol: Symbol) -> &'a str {
        self.renamed.get(&symbol).map_or(module[symbol].name(), String::as_str)
    }

    pub fn new(module: &Module) -> Self {
        let mut namesakes = Self::default();
        for &symbol in module.symbols() {
            let name = module[symbol].name();
            let Some(linking) = definition(module, symbol) else { continue };
            if !may_be_called_by_llvm(name) {
                continue;
            }
            if linking.is_local() {
                let mut renamed = format!("{name}.local");
                while module.find_symbol(&renamed).is_some() {
                    renamed.push('_');
                }
                namesakes.renamed.insert(symbol, renamed);
            } else if !name.starts_with("__") {
                namesakes.unavailable += &format!(" \"no-builtin-{name}\"");
            }
        }
        namesakes
    }
}

/// How `symbol` is linked, if the module defines it and no other definition is meant.
fn definition(module: &Module, symbol: Symbol) -> Option<&Linking> {
    let linking = match (module.function(symbol), module.global(symbol)) {
        _ if module.is_declaration(symbol) => return None,
        (Some(function), _) => &function.linking,
        (_, Some(global)) => &global.linking,
        _ => return None,
    };
    (linking.linkage != Some(Linkage::AvailableExternally)).then_some(linking)
}

impl Emitter<'_> {
    /// Prints the attributes that the definition of `function` needs, each after a space.
    pub(crate) fn library_attributes(&mut self, function: Symbol) {
        let could_be_in_library = !self.module[function].name().contains('.');
        let is_own = could_be_in_library && definition(self.module, function).is_some();
        put!(self, is_own.then_some(" nobuiltin"), Reference::ReplacedBuiltins);
    }
}
