//! A spanning tree over the cluster, for algorithms that route along one.

use crate::{ConfigError, Digest, NodeId};

/// A weighted link between two nodes, for [`Tree::minimum_spanning`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    /// The two nodes, in either order.
    pub between: (NodeId, NodeId),
    /// What it costs to use, such as its delay.
    pub weight: u64,
}

impl Edge {
    /// The link between nodes `a` and `b`.
    pub const fn new(a: NodeId, b: NodeId, weight: u64) -> Self {
        Self { between: (a, b), weight }
    }

    /// Orders equal weights too, so that the result does not depend on how the links are listed.
    fn rank(&self) -> (u64, NodeId, NodeId) {
        let (a, b) = self.between;
        (self.weight, a.min(b), a.max(b))
    }
}

/// A tree over the nodes `0..size`. The token starts at its root.
///
/// Every constructor refuses a size of 0 or above `CAP`.
///
/// ```
/// use mutex_core::{NodeId, Tree};
///
/// let tree = Tree::<8>::line(4)?.rooted_at(NodeId(3))?;
/// assert_eq!(tree.parent(NodeId(0)), Some(NodeId(1)));
/// # Ok::<(), mutex_core::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tree<const CAP: usize = 32> {
    /// The root, and every slot past `size`, names itself.
    parents: [NodeId; CAP],
    size: u16,
}

impl<const CAP: usize> Tree<CAP> {
    /// A binary tree of least depth: the children of node i are 2i+1 and 2i+2.
    pub fn balanced(size: u16) -> Result<Self, ConfigError> {
        Self::from_rule(size, |node| node.saturating_sub(1) / 2)
    }

    /// The nodes in a row, with node 0 at one end as the root.
    pub fn line(size: u16) -> Result<Self, ConfigError> {
        Self::from_rule(size, |node| node.saturating_sub(1))
    }

    /// Node 0 as the hub and root, with every other node as its child.
    pub fn star(size: u16) -> Result<Self, ConfigError> {
        Self::from_rule(size, |_| 0)
    }

    /// The tree in which node i has the parent `parents[i]`. The root has `None`.
    ///
    /// # Errors
    ///
    /// A parent is outside the cluster, or the list describes a cycle or a forest.
    pub fn from_parents(parents: &[Option<NodeId>]) -> Result<Self, ConfigError> {
        let size = ConfigError::check_size(parents.len(), CAP)?;
        let mut forest = Forest::new(size)?;
        for (child, parent) in forest.tree.nodes().zip(parents) {
            if let Some(parent) = *parent {
                ConfigError::check_member(parent, size)?;
                if !forest.join(child, parent) {
                    return Err(ConfigError::Cycle { through: child });
                }
            }
        }
        forest.into_tree()
    }

    /// The tree of least total weight that `edges` allow, rooted at node 0.
    ///
    /// It is the same tree in whatever order the edges are listed. It takes O(E log N + N²) steps.
    ///
    /// # Errors
    ///
    /// An edge ends outside the cluster, or the edges do not connect all nodes.
    pub fn minimum_spanning(size: u16, edges: &[Edge]) -> Result<Self, ConfigError> {
        let mut forest = Forest::new(size)?;
        for &Edge { between: (a, b), .. } in edges {
            ConfigError::check_member(a.max(b), size)?;
        }
        // Borůvka's method, because it needs no sorted copy of the edges.
        while forest.join_by_lightest(edges) {}
        forest.into_tree()?.rooted_at(NodeId(0))
    }

    /// The same edges, with `root` as the root.
    ///
    /// # Errors
    ///
    /// `root` is outside the cluster.
    pub fn rooted_at(mut self, root: NodeId) -> Result<Self, ConfigError> {
        ConfigError::check_member(root, self.size)?;
        self.hang(root, root);
        Ok(self)
    }

    /// How many nodes it has.
    pub fn size(&self) -> u16 {
        self.size
    }

    /// The next node toward the root. The root has none, nor has a node outside the tree.
    pub fn parent(&self, node: NodeId) -> Option<NodeId> {
        self.parents.get(node.index()).copied().filter(|&parent| parent != node)
    }

    /// The parent and the children of `node`, lowest first.
    pub fn neighbours(&self, node: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        let parent = self.parent(node);
        self.nodes().filter(move |&other| parent == Some(other) || self.parent(other) == Some(node))
    }

    /// Equal for equal trees, whatever their `CAP`.
    pub fn digest(&self) -> u64 {
        let mut digest = Digest::new();
        for parent in self.parents.iter().take(self.size.into()) {
            digest.add_bytes(&parent.0.to_le_bytes());
        }
        digest.finish()
    }

    fn nodes(&self) -> impl Iterator<Item = NodeId> + use<CAP> {
        (0..self.size).map(NodeId)
    }

    fn from_rule(size: u16, parent_of: impl Fn(u16) -> u16) -> Result<Self, ConfigError> {
        ConfigError::check_size(size.into(), CAP)?;
        let parents = core::array::from_fn(|index| {
            let node = index as u16;
            NodeId(if index < size.into() { parent_of(node) } else { node })
        });
        Ok(Self { parents, size })
    }

    /// Gives `node` a new parent, and reverses the path from `node` to its old root to follow it.
    fn hang(&mut self, mut node: NodeId, mut parent: NodeId) {
        loop {
            let old_parent = core::mem::replace(&mut self.parents[node.index()], parent);
            if old_parent == node {
                return;
            }
            (node, parent) = (old_parent, node);
        }
    }
}

/// A tree under construction.
struct Forest<const CAP: usize> {
    tree: Tree<CAP>,
    /// The root of each node's part.
    roots: [NodeId; CAP],
}

impl<const CAP: usize> Forest<CAP> {
    fn new(size: u16) -> Result<Self, ConfigError> {
        let tree = Tree::from_rule(size, |node| node)?;
        Ok(Self { roots: tree.parents, tree })
    }

    fn root(&self, node: NodeId) -> NodeId {
        self.roots[node.index()]
    }

    /// Hangs the part of `child` under `parent`, unless they are in one part already.
    fn join(&mut self, child: NodeId, parent: NodeId) -> bool {
        let (old, new) = (self.root(child), self.root(parent));
        if old != new {
            self.tree.hang(child, parent);
            let roots = self.roots.iter_mut().take(self.tree.size.into());
            roots.filter(|root| **root == old).for_each(|root| *root = new);
        }
        old != new
    }

    /// Joins each part to another by the lightest edge that leaves it. Returns whether any has one.
    fn join_by_lightest(&mut self, edges: &[Edge]) -> bool {
        let mut lightest: [Option<&Edge>; CAP] = [None; CAP];
        for edge in edges {
            let (a, b) = (self.root(edge.between.0), self.root(edge.between.1));
            for part in [a, b] {
                let best = &mut lightest[part.index()];
                if a != b && best.is_none_or(|best| edge.rank() < best.rank()) {
                    *best = Some(edge);
                }
            }
        }
        let mut joined = false;
        for edge in lightest.into_iter().flatten() {
            joined |= self.join(edge.between.0, edge.between.1);
        }
        joined
    }

    fn into_tree(self) -> Result<Tree<CAP>, ConfigError> {
        let first = NodeId(0);
        match self.tree.nodes().find(|&node| self.root(node) != self.root(first)) {
            Some(apart) => Err(ConfigError::Forest(first, apart)),
            None => Ok(self.tree),
        }
    }
}
