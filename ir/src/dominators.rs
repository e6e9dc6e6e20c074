//! Lengauer and Tarjan's algorithm for dominators, which takes almost linear time on any graph.

use crate::adjacency::Adjacency;

const NONE: usize = usize::MAX;

/// The immediate dominator of each node, all of which node 0 must reach. Its own is itself.
pub(crate) fn immediate_dominators(predecessors: &Adjacency, successors: &Adjacency) -> Vec<usize> {
    let count = successors.nodes();
    if count <= 2 {
        return vec![0; count];
    }
    // From here on a node goes by its place in a depth-first search.
    let (mut nodes, mut parents) = (Vec::with_capacity(count), Vec::with_capacity(count));
    let mut places = vec![NONE; count];
    let mut stack = vec![(0, 0)];
    while let Some((node, parent)) = stack.pop() {
        if places[node] == NONE {
            places[node] = nodes.len();
            stack.extend(successors[node].iter().map(|&next| (next, nodes.len())));
            nodes.push(node);
            parents.push(parent);
        }
    }

    let mut forest = Forest {
        semidominators: (0..count).collect(),
        ancestors: vec![NONE; count],
        lowest: (0..count).collect(),
        path: Vec::new(),
    };
    // For each node, a linked list of those that it semidominates and that await their dominator.
    let (mut first, mut next) = (vec![NONE; count], vec![NONE; count]);
    let mut dominators = vec![0; count];
    for place in (1..count).rev() {
        for &from in &predecessors[nodes[place]] {
            let lowest = forest.lowest_on_path(places[from]);
            forest.semidominators[place] =
                forest.semidominators[place].min(forest.semidominators[lowest]);
        }
        next[place] = std::mem::replace(&mut first[forest.semidominators[place]], place);
        let parent = parents[place];
        forest.ancestors[place] = parent;
        let mut waiting = std::mem::replace(&mut first[parent], NONE);
        while waiting != NONE {
            let lowest = forest.lowest_on_path(waiting);
            dominators[waiting] =
                if forest.semidominators[lowest] < parent { lowest } else { parent };
            waiting = next[waiting];
        }
    }
    for place in 1..count {
        if dominators[place] != forest.semidominators[place] {
            dominators[place] = dominators[dominators[place]];
        }
    }
    places.iter().map(|&place| nodes[dominators[place]]).collect()
}

/// The edges of the search tree that have been handled so far.
struct Forest {
    semidominators: Vec<usize>,
    ancestors: Vec<usize>,
    /// The node with the least semidominator from each node up to, and without, its ancestor.
    lowest: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    /// The node with the least semidominator between `start` and its root. Shortens that path.
    fn lowest_on_path(&mut self, start: usize) -> usize {
        let mut node = start;
        while self.ancestors[node] != NONE && self.ancestors[self.ancestors[node]] != NONE {
            self.path.push(node);
            node = self.ancestors[node];
        }
        while let Some(node) = self.path.pop() {
            let ancestor = self.ancestors[node];
            if self.semidominators[self.lowest[ancestor]] < self.semidominators[self.lowest[node]] {
                self.lowest[node] = self.lowest[ancestor];
            }
            self.ancestors[node] = self.ancestors[ancestor];
        }
        self.lowest[start]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The nodes, as bits, that node 0 reaches without passing `avoided`.
    fn reached(successors: &Adjacency, avoided: usize) -> u32 {
        let (mut seen, mut stack) = (0, vec![0]);
        while let Some(node) = stack.pop() {
            if node != avoided && seen >> node & 1 == 0 {
                seen |= 1 << node;
                stack.extend(&successors[node]);
            }
        }
        seen
    }

    /// Every chain of six nodes, each of which has one more edge, before or after that to the next.
    #[test]
    fn agrees_with_the_definition() {
        const NODES: usize = 6;
        for choice in 0..2 * NODES.pow(NODES as u32) {
            let mut successors = Adjacency::with_capacity(NODES);
            for node in 0..NODES {
                let mut edges =
                    vec![(node + 1) % NODES, choice / 2 / NODES.pow(node as u32) % NODES];
                edges.rotate_left(choice % 2);
                successors.push(edges);
            }
            let found = immediate_dominators(&successors.reversed(), &successors);
            for (node, &dominator) in found.iter().enumerate().skip(1) {
                // The chain meets a node's dominators in order, so the nearest comes last.
                let cuts_off = |&above: &usize| reached(&successors, above) >> node & 1 == 0;
                assert_eq!(Some(dominator), (0..node).rfind(cuts_off), "{node} of {successors:?}");
            }
        }
    }
}
