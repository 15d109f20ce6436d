//! A set of nodes.

use core::fmt::{self, Debug};
use core::hash::{Hash, Hasher};

use crate::NodeId;

/// A set of the ids below `CAP`, in which inserting, removing and testing cost O(1).
///
/// It serializes as the list of its members, so `CAP` does not show.
#[derive(Clone, PartialEq, Eq)]
pub struct NodeSet<const CAP: usize> {
    // One flag per node: stable Rust cannot size an array of words as `CAP / 64`.
    members: [bool; CAP],
    len: u32,
}

impl<const CAP: usize> NodeSet<CAP> {
    /// The empty set.
    pub const fn new() -> Self {
        Self { members: [false; CAP], len: 0 }
    }

    /// How many nodes it holds.
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether it holds no node.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether it holds `node`.
    pub fn contains(&self, node: NodeId) -> bool {
        self.members.get(node.index()) == Some(&true)
    }

    /// Adds `node`. Returns `false`, and does nothing, if it is already in or is not below `CAP`.
    pub fn insert(&mut self, node: NodeId) -> bool {
        let added = self.flip(node, true);
        self.len += u32::from(added);
        added
    }

    /// Takes `node` out. Returns whether it was in.
    pub fn remove(&mut self, node: NodeId) -> bool {
        let removed = self.flip(node, false);
        self.len -= u32::from(removed);
        removed
    }

    /// Takes every node out.
    pub fn clear(&mut self) {
        if !self.is_empty() {
            *self = Self::new();
        }
    }

    /// The members, lowest first.
    pub fn iter(&self) -> impl Iterator<Item = NodeId> + Clone + '_ {
        let members = self.members.iter().enumerate().filter(|(_, member)| **member);
        members.map(|(index, _)| NodeId(index as u16)).take(self.len())
    }

    fn flip(&mut self, node: NodeId, to: bool) -> bool {
        let flag = self.members.get_mut(node.index());
        flag.is_some_and(|flag| core::mem::replace(flag, to) != to)
    }
}

impl<const CAP: usize> Default for NodeSet<CAP> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const CAP: usize> FromIterator<NodeId> for NodeSet<CAP> {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut set = Self::new();
        for node in nodes {
            set.insert(node);
        }
        set
    }
}

impl<const CAP: usize> Debug for NodeSet<CAP> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(|node| node.0)).finish()
    }
}

impl<const CAP: usize> Hash for NodeSet<CAP> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.len.hash(state);
        self.iter().for_each(|node| node.hash(state));
    }
}

#[cfg(feature = "serde")]
pub(crate) mod list {
    //! Sets and queues both serialize as a list of distinct ids.

    use core::fmt;

    use serde::de::{Error, SeqAccess, Visitor};
    use serde::ser::SerializeSeq;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::{NodeId, NodeSet};

    pub(crate) fn serialize<S: Serializer>(
        len: usize,
        mut nodes: impl Iterator<Item = NodeId>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(len))?;
        nodes.try_for_each(|node| list.serialize_element(&node))?;
        list.end()
    }

    /// Passes each id to a function that says whether it could take it.
    pub(crate) struct EachNode<F>(pub(crate) F);

    impl<'de, F: FnMut(NodeId) -> bool> Visitor<'de> for EachNode<F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of node ids")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
            while let Some(node) = list.next_element()? {
                if !self.0(node) {
                    return Err(Error::custom("a node id is repeated, or is not below CAP"));
                }
            }
            Ok(())
        }
    }

    impl<const CAP: usize> Serialize for NodeSet<CAP> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serialize(self.len(), self.iter(), serializer)
        }
    }

    impl<'de, const CAP: usize> Deserialize<'de> for NodeSet<CAP> {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let mut set = Self::new();
            deserializer.deserialize_seq(EachNode(|node| set.insert(node)))?;
            Ok(set)
        }
    }
}
