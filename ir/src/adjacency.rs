//! A graph's edges in two flat arrays, in place of a list for each node.

use std::ops::Index;

/// For each node, the nodes that its edges lead to.
#[derive(Clone, Debug)]
pub(crate) struct Adjacency {
    /// Where each node's targets start, and then where the last one's end.
    starts: Vec<usize>,
    targets: Vec<usize>,
}

impl Adjacency {
    pub fn with_capacity(nodes: usize) -> Self {
        let mut starts = Vec::with_capacity(nodes + 1);
        starts.push(0);
        Self { starts, targets: Vec::with_capacity(2 * (nodes - 1)) }
    }

    pub fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    /// Adds a node, with an edge to each of `targets`.
    pub fn push(&mut self, targets: impl IntoIterator<Item = usize>) {
        targets.into_iter().for_each(|target| self.targets.push(target));
        self.starts.push(self.targets.len());
    }

    /// The same graph with every edge turned round. Each node's targets are in rising order.
    pub fn reversed(&self) -> Self {
        let mut starts = vec![0; self.starts.len()];
        self.targets.iter().for_each(|&target| starts[target] += 1);
        for node in 1..starts.len() {
            starts[node] += starts[node - 1];
        }
        // Each entry is the end of its node's list, and becomes the start as that is filled.
        let mut targets = vec![0; self.targets.len()];
        for from in (0..self.nodes()).rev() {
            for &to in &self[from] {
                starts[to] -= 1;
                targets[starts[to]] = from;
            }
        }
        Self { starts, targets }
    }
}

impl Index<usize> for Adjacency {
    type Output = [usize];

    #[inline]
    fn index(&self, node: usize) -> &[usize] {
        &self.targets[self.starts[node]..self.starts[node + 1]]
    }
}
