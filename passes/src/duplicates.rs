//! Keeps one of each set of identical recipes or helper functions.

use omplower_ir::{Constant, Definition, Module, PartMut, Symbol, Value, Walk};
use rustc_hash::FxHashMap;

/// Replaces each candidate by the first one of the same structure, and drops its definition.
///
/// Only recipes and local functions are merged. The program must not compare their addresses.
pub(crate) fn merge_identical(module: &mut Module, candidates: &[Symbol]) {
    let mut candidates = candidates.to_vec();
    candidates.retain(|&symbol| is_mergeable(module, symbol));
    let mut firsts = FxHashMap::default();
    let mut survivors = FxHashMap::default();
    for (&symbol, digest) in candidates.iter().zip(module.content_digests(&candidates)) {
        let first = *firsts.entry(digest).or_insert(symbol);
        if first != symbol {
            survivors.insert(symbol, first);
        }
    }
    if !survivors.is_empty() {
        module.retain_symbols(|symbol, _| !survivors.contains_key(&symbol));
        Redirect { survivors, constants: FxHashMap::default() }.module(module);
    }
}

fn is_mergeable(module: &Module, symbol: Symbol) -> bool {
    match &module[symbol].definition {
        Definition::Function(function) => function.linking.is_local() && function.body.is_some(),
        Definition::Recipe(_) => true,
        Definition::Global(_) | Definition::Missing => false,
    }
}

struct Redirect {
    survivors: FxHashMap<Symbol, Symbol>,
    /// What each constant that has been met becomes.
    constants: FxHashMap<Value, Value>,
}

impl Redirect {
    fn module(&mut self, module: &mut Module) {
        for symbol in module.symbols().to_vec() {
            let initialiser = module.global(symbol).and_then(|global| global.initialiser);
            let initialiser = initialiser.map(|value| self.value(module, value));
            if let Definition::Global(global) = &mut module[symbol].definition {
                global.initialiser = initialiser;
            }
            for region in module[symbol].definition.regions() {
                for inst in module.nested_insts(region) {
                    let mut op = module.take_op(inst);
                    op.walk_mut(&mut |part| match part {
                        PartMut::Use(value) => *value = self.value(module, *value),
                        PartMut::Symbol(symbol) => *symbol = self.symbol(*symbol),
                        _ => {}
                    });
                    module[inst].op = op;
                }
            }
        }
    }

    fn symbol(&self, symbol: Symbol) -> Symbol {
        self.survivors.get(&symbol).copied().unwrap_or(symbol)
    }

    fn value(&mut self, module: &mut Module, value: Value) -> Value {
        let value = module.resolve(value);
        if let Some(&known) = self.constants.get(&value) {
            return known;
        }
        let constant = match module.as_constant(value) {
            Some(&Constant::Address { symbol, offset }) => {
                Constant::Address { symbol: self.symbol(symbol), offset }
            }
            Some(&Constant::Splat(element)) => Constant::Splat(self.value(module, element)),
            Some(Constant::Aggregate(members)) => Constant::Aggregate(
                members.clone().into_iter().map(|member| self.value(module, member)).collect(),
            ),
            _ => return value,
        };
        let redirected = module.constant(module.ty(value), constant);
        self.constants.insert(value, redirected);
        redirected
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asserts that `before`, with all its symbols as candidates, becomes `after`.
    fn assert_merges(before: &str, after: &str) {
        let mut module = omplower_ir::parse(before, "before.omp").unwrap();
        let candidates = module.symbols().to_vec();
        merge_identical(&mut module, &candidates);
        assert_eq!(module.to_string(), omplower_ir::parse(after, "after.omp").unwrap().to_string());
    }

    #[test]
    fn callers_merge_after_their_callees() {
        assert_merges(
            "func internal @outer1() { call @inner1() return }
             func internal @outer2() { call @inner2() return }
             func internal @inner1() { return }
             func internal @inner2() { return }
             constant @table = {ptr, [2 x ptr]} {@inner2, splat @outer2}",
            "func internal @outer1() { call @inner1() return }
             func internal @inner1() { return }
             constant @table = {ptr, [2 x ptr]} {@inner1, splat @outer1}",
        );
    }

    #[test]
    fn cycles_merge_if_they_are_alike_throughout() {
        let cycle = |name: &str, number: u32| {
            format!(
                "func internal @{name}1() {{ call @{name}2() return }}
                 func internal @{name}2() {{ store i32 {number}, null call @{name}1() return }}"
            )
        };
        let (a, b, c) = (cycle("a", 1), cycle("b", 1), cycle("c", 2));
        assert_merges(&format!("{a} {b} {c}"), &format!("{a} {c}"));
    }

    #[test]
    fn clauses_name_the_surviving_recipe() {
        assert_merges(
            "recipe @a: i32 { destroy(%x: ptr) { yield } }
             recipe @b: i32 { destroy(%y: ptr) { yield } }
             func @f(%p: ptr) { omp.parallel private(@b %p -> %q) { terminator } return }",
            "recipe @a: i32 { destroy(%x: ptr) { yield } }
             func @f(%p: ptr) { omp.parallel private(@a %p -> %q) { terminator } return }",
        );
    }

    #[test]
    fn what_differs_or_is_visible_outside_stays() {
        let source = "func @a() { return }
                      func @b() { return }
                      func internal @c() -> i32 { return 1 }
                      func internal @d() -> i32 { return 2 }
                      global internal @e = i32 0
                      global internal @f = i32 0";
        assert_merges(source, source);
    }
}
