//! The lexical blocks of one function, and the block that holds each place in the source.

use omplower_ir::{Loc, Scope};

use crate::metadata::Node;

/// From each place on, up to the next, the innermost block. There is none between blocks.
#[derive(Default)]
pub(super) struct Scopes(Vec<(Loc, Option<Node>)>);

impl Scopes {
    /// Nests the `scopes`, which are distinct and [in order](order). `make` gives the block for one,
    /// in its parent's if it has a parent. Also gives the block of each.
    pub fn new(
        scopes: &[Scope],
        mut make: impl FnMut(Scope, Option<Node>) -> Node,
    ) -> (Self, Vec<Node>) {
        let (mut changes, mut blocks) = (Vec::new(), Vec::new());
        // Each open block, and the first place after it and all those inside it.
        let mut open: Vec<(Node, Loc)> = Vec::new();
        for next in scopes.iter().copied().map(Some).chain([None]) {
            while let Some((_, end)) =
                open.pop_if(|(_, end)| next.is_none_or(|next| *end <= next.first))
            {
                if let Some((_, outer_end)) = open.last_mut() {
                    *outer_end = end.max(*outer_end);
                }
                changes.push((end, open.last().map(|&(block, _)| block)));
            }
            let Some(scope @ Scope { first, last }) = next else { break };
            let block = make(scope, open.last().map(|&(block, _)| block));
            let end = Loc { file: first.file, column: last.column.saturating_add(1), ..last };
            open.push((block, end.max(first)));
            changes.push((first, Some(block)));
            blocks.push(block);
        }
        (Self(changes), blocks)
    }

    pub fn at(&self, loc: Loc) -> Option<Node> {
        self.0[self.0.partition_point(|&(start, _)| start <= loc).checked_sub(1)?].1
    }
}

/// Puts each scope before those inside it.
pub(super) fn order(scope: &Scope) -> impl Ord + use<> {
    (scope.first, std::cmp::Reverse(scope.last))
}
