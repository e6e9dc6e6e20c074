//! Structural hashes and equality.
//!
//! Both rest on the canonical style of the printer, so they cover every field that it prints.

use std::fmt;

use twox_hash::XxHash3_128;

use super::printer::{Printer, Style};
use crate::{Module, Region, Symbol};

/// A 128-bit hash of the structure of an item or region, the same on every machine.
///
/// It covers every reachable instruction, type, constant and clause, and the content of the recipes
/// and alias classes used. Other functions and globals count by name. It ignores the item's own
/// name, the names of values and blocks, locations, and the order of blocks and of the arenas.
///
/// It prints as 32 hexadecimal digits. The hash is XXH3, which is not cryptographic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(pub u128);

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl Module {
    /// The fingerprint of a function, recipe or global.
    ///
    /// ```
    /// let source = "func @twice(%x: i32) -> i32 { %y = add %x, %x  return %y }
    ///               func @double(%n: i32) -> i32 { %sum = add %n, %n  return %sum }";
    /// let module = omplower_ir::parse(source, "twins.omp")?;
    /// let &[twice, double] = module.symbols() else { unreachable!() };
    /// assert_eq!(module.fingerprint(twice), module.fingerprint(double));
    /// assert!(module.same_structure(twice, double));
    /// # Ok::<(), omplower_ir::Diagnostics>(())
    /// ```
    pub fn fingerprint(&self, symbol: Symbol) -> Fingerprint {
        hash(&self.canonical_item(symbol))
    }

    /// The fingerprint of a region. A value from outside it counts by its type and its uses.
    pub fn region_fingerprint(&self, region: Region) -> Fingerprint {
        hash(&self.canonical(|p| _ = p.print(&region)))
    }

    /// Whether two items differ only in what a [`Fingerprint`] ignores.
    pub fn same_structure(&self, a: Symbol, b: Symbol) -> bool {
        self.canonical_item(a) == self.canonical_item(b)
    }

    fn canonical_item(&self, symbol: Symbol) -> String {
        self.canonical(|p| _ = p.anonymous.insert(symbol))
    }

    /// What `start` prints, then every item that is mentioned by number.
    fn canonical(&self, start: impl FnOnce(&mut Printer<'_>)) -> String {
        let mut printer = Printer::new(self, Style::Canonical);
        start(&mut printer);
        let mut printed = 0;
        while let Some(&symbol) = printer.anonymous.get_index(printed) {
            printer.item(symbol);
            printed += 1;
        }
        printer.finish()
    }
}

fn hash(text: &str) -> Fingerprint {
    Fingerprint(XxHash3_128::oneshot(text.as_bytes()))
}
