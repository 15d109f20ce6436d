//! Which nodes should form the view. Nodes with the same statuses reach the same answer.

use mutex_core::NodeId;

use crate::{MAX_ROSTER, Members};

/// Finding the largest set in which all reach each other is NP-hard, so the search stops here with
/// the best so far. It is exact up to 12 nodes, and beyond that unless many separate links are down.
const MAX_STEPS: u32 = 1 << 12;

/// Who reaches whom, among the nodes that could be in a view.
pub(super) struct Graph {
    pub majority: usize,
    pub nodes: Members,
    /// By node id, each including itself.
    pub reaches: [Members; MAX_ROSTER as usize],
    pub holders: Members,
}

impl Graph {
    /// The best majority in which every pair reach each other: most holders, then most nodes, then
    /// lowest ids. While `current` is such a majority, only it and its supersets compete.
    pub fn best(mut self, current: Members) -> Option<Members> {
        let claimed = self.reaches;
        for node in self.nodes.iter() {
            let mutual = |other: NodeId| claimed[other.index()].contains(node);
            self.reaches[node.index()] = (claimed[node.index()] & self.nodes).filter(mutual);
        }
        let joiners = self.nodes.filter(|node| self.reaches[node.index()].includes(current));
        let is_sound = current.len() >= self.majority && joiners.includes(current);
        let mut search = Search { graph: &self, best: None, steps: 0 };
        search.within(if is_sound { joiners } else { self.nodes });
        search.best
    }

    /// No subset of a set scores higher than the set, which bounds the search.
    fn score(&self, set: Members) -> (usize, usize, u64) {
        ((set & self.holders).len(), set.len(), set.lowness())
    }
}

struct Search<'a> {
    graph: &'a Graph,
    best: Option<Members>,
    steps: u32,
}

impl Search<'_> {
    fn within(&mut self, set: Members) {
        let graph = self.graph;
        let is_beaten = self.best.is_some_and(|best| graph.score(set) <= graph.score(best));
        if set.len() < graph.majority || is_beaten || self.steps == MAX_STEPS {
            return;
        }
        self.steps += 1;
        let unreached = |node: NodeId| set - graph.reaches[node.index()];
        let worst = set.iter().max_by_key(|&n| (unreached(n).len(), !graph.holders.contains(n)));
        match worst.filter(|&node| !unreached(node).is_empty()) {
            None => self.best = Some(set),
            Some(node) => {
                self.within(set.without(node));
                self.within(set - unreached(node));
            }
        }
    }
}
