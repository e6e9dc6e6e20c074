//! Which alias classes have no object in common.
//!
//! A class may hold only within one call of its function, as those of dummy arguments do. Once that
//! is inlined into a loop, another iteration may find the same object under another class.

use omplower_ir::{AliasClass, Module};
use omplower_runtime_abi::alias_classes;

/// Alias classes deeper than this are not told apart.
const MOST_DEPTH: usize = 16;

/// How the name ends of the root of the classes in the regions of one inlined call.
pub(crate) const ONE_CALL: &str = " alone";

/// How far apart two accesses may be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Span {
    /// They are in one run of a loop that has no fork, and so in one call of any that forks.
    Loop,
    Function,
}

/// Classes are disjoint if they are in one tree, and neither is above the other. Across flang's
/// trees, and across calls, that goes only for the classes that hold everywhere.
pub(super) fn are_disjoint(module: &Module, a: AliasClass, b: AliasClass, span: Span) -> bool {
    let top =
        |class| upwards(module, class).last().filter(|&it| module.alias_class_data(it).1.is_none());
    let (Some(first), Some(second)) = (top(a), top(b)) else { return false };
    let name = |class| module.alias_class_data(class).0;
    if first == second && (span == Span::Loop || !name(first).ends_with(ONE_CALL)) {
        return !upwards(module, a).any(|it| it == b) && !upwards(module, b).any(|it| it == a);
    }
    let lasting = |class| {
        let names: Vec<&str> = upwards(module, class).map(name).collect();
        names.into_iter().rev().skip(1).take_while(|name| alias_classes::holds_everywhere(name))
    };
    [first, second].into_iter().all(|root| name(root).starts_with(alias_classes::ROOT))
        && lasting(a).zip(lasting(b)).any(|(a, b)| a != b)
}

/// `class`, and those above it.
fn upwards(module: &Module, class: AliasClass) -> impl Iterator<Item = AliasClass> {
    std::iter::successors(Some(class), |&it| module.alias_class_data(it).1).take(MOST_DEPTH)
}
