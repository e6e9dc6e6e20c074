//! The lists of the functions that the loader calls.

use omplower_ir::{Automatic, Module, Moment, Symbol};

const DEFAULT_PRIORITY: u32 = 65_535;

/// The definitions of LLVM's two lists, for those that are not empty. `spell` gives a name.
pub(crate) fn lists(whole: &Module, spell: impl Fn(Symbol) -> String) -> String {
    let mut entries = [Vec::new(), Vec::new()];
    for &symbol in whole.symbols() {
        let automatic = whole.function(symbol).and_then(|function| function.linking.automatic);
        if let Some(Automatic { moment, priority }) = automatic {
            let (priority, name) = (priority.unwrap_or(DEFAULT_PRIORITY), spell(symbol));
            let entry = format!("{{ i32, ptr, ptr }} {{ i32 {priority}, ptr @{name}, ptr null }}");
            entries[usize::from(moment == Moment::Destructor)].push(entry);
        }
    }
    let mut text = String::new();
    for (list, entries) in ["ctors", "dtors"].into_iter().zip(entries) {
        if !entries.is_empty() {
            let (length, entries) = (entries.len(), entries.join(", "));
            text += &format!(
                "\n@llvm.global_{list} = appending global [{length} x {{ i32, ptr, ptr }}] [{entries}]\n"
            );
        }
    }
    text
}
