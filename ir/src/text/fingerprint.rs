//! Structural hashes and equality.
//!
//! Both rest on the canonical style of the printer, so they cover every field that it prints.

use std::fmt;

use twox_hash::XxHash3_128;

use super::printer::{Printer, Style};
use super::summary::Summaries;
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
    /// # mod omplower { pub use {omplower_ir as ir, omplower_ir::*}; }
    /// let source = "func @twice(%x: i32) -> i32 { %y = add %x, %x  return %y }
    ///               func @double(%n: i32) -> i32 { %sum = add %n, %n  return %sum }";
    /// let module = omplower::parse(source, "twins.omp")?;
    /// let &[twice, double] = module.symbols() else { unreachable!() };
    /// assert_eq!(module.fingerprint(twice), module.fingerprint(double));
    /// assert!(module.same_structure(twice, double));
    /// # Ok::<(), omplower::Diagnostics>(())
    /// ```
    pub fn fingerprint(&self, symbol: Symbol) -> Fingerprint {
        self.fingerprints(&[symbol])[0]
    }

    /// The fingerprints of several items. What they share is examined only once.
    pub fn fingerprints(&self, symbols: &[Symbol]) -> Vec<Fingerprint> {
        let mut summaries = Summaries::default();
        symbols.iter().map(|&symbol| hash(&self.canonical_item(symbol, &mut summaries))).collect()
    }

    /// The fingerprint of a region. A value from outside it counts by its type and its uses.
    pub fn region_fingerprint(&self, region: Region) -> Fingerprint {
        let mut printer = Printer::new(self, Style::Canonical);
        printer.print(&region);
        hash(&printer.finish_canonical(0, &mut Summaries::default()))
    }

    /// Whether two items differ only in what a [`Fingerprint`] ignores.
    pub fn same_structure(&self, a: Symbol, b: Symbol) -> bool {
        let mut summaries = Summaries::default();
        self.canonical_item(a, &mut summaries) == self.canonical_item(b, &mut summaries)
    }

    /// A digest for each of `symbols`, in which they all count by their content and not by name.
    #[doc(hidden)]
    pub fn content_digests(&self, symbols: &[Symbol]) -> Vec<u128> {
        let mut summaries = Summaries::default();
        summaries.anonymous_functions.extend(symbols);
        symbols.iter().map(|&symbol| summaries.of_item(self, symbol).digest).collect()
    }

    fn canonical_item(&self, symbol: Symbol, summaries: &mut Summaries) -> String {
        let mut printer = Printer::new(self, Style::Canonical);
        printer.summaries = std::mem::take(summaries);
        printer.anonymous.insert(symbol);
        printer.item(symbol);
        printer.finish_canonical(1, summaries)
    }
}

impl Printer<'_> {
    /// Prints the items that are mentioned by number, other than those `printed` already.
    fn finish_canonical(mut self, mut printed: usize, summaries: &mut Summaries) -> String {
        while let Some(&symbol) = self.anonymous.get_index(printed) {
            match self.summaries.of_item(self.module, symbol).stand_in() {
                Some(digest) => _ = self.token(&digest),
                None => self.item(symbol),
            }
            printed += 1;
        }
        *summaries = std::mem::take(&mut self.summaries);
        self.finish()
    }
}

fn hash(text: &str) -> Fingerprint {
    Fingerprint(XxHash3_128::oneshot(text.as_bytes()))
}
