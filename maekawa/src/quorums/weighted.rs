use core::iter::successors;

use mutex_core::{ConfigError, NodeId};

use super::{QuorumError, QuorumSystem, digest_of, ring};

/// Any nodes that together have more than half of the votes.
///
/// A node counts its own votes, which cost no message, and then asks the heaviest nodes that are
/// up. A node without votes may take the lock, but is never asked.
///
/// ```
/// use maekawa::quorums::{QuorumSystem, Weighted};
/// use maekawa::NodeId;
///
/// let votes = Weighted::new(&[3, 1, 1, 1, 1])?;
/// assert!(votes.quorum(NodeId(4), |_| true).unwrap().eq([4, 0].map(NodeId)));
/// # Ok::<(), maekawa::QuorumError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weighted<'a> {
    votes: &'a [u32],
    needed: u64,
}

impl<'a> Weighted<'a> {
    /// A cluster in which node `i` has `votes[i]` votes.
    ///
    /// # Errors
    ///
    /// If nobody has a vote, or there are more entries than node ids.
    pub fn new(votes: &'a [u32]) -> Result<Self, QuorumError> {
        ConfigError::check_size(votes.len(), u16::MAX.into())?;
        match votes.iter().copied().map(u64::from).sum::<u64>() {
            0 => Err(QuorumError::NoVotes),
            total => Ok(Self { votes, needed: total / 2 + 1 }),
        }
    }

    fn votes_of(&self, node: NodeId) -> u64 {
        let votes = self.votes.get(usize::from(node.0));
        votes.map_or(0, |&votes| votes.into())
    }

    /// The nodes that have votes, in the order in which `asker` turns to them.
    fn preference(&self, asker: NodeId) -> impl Iterator<Item = NodeId> + Clone {
        let nodes = ring(asker.0, self.cluster_size()).map(NodeId);
        let weights = nodes.clone().map(|node| self.votes_of(node));
        let descending = successors(weights.clone().max(), move |&last| {
            weights.clone().filter(|&weight| weight < last).max()
        });
        let others = descending.flat_map(move |weight| {
            let nodes = nodes.clone();
            nodes.filter(move |&node| node != asker && self.votes_of(node) == weight)
        });
        let all = [asker].into_iter().chain(others);
        all.filter(|&node| self.votes_of(node) > 0)
    }
}

impl QuorumSystem for Weighted<'_> {
    fn cluster_size(&self) -> u16 {
        self.votes.len() as u16
    }

    fn quorum(
        &self,
        node: NodeId,
        is_up: impl Fn(NodeId) -> bool + Copy,
    ) -> Option<impl Iterator<Item = NodeId>> {
        let voters = self.preference(node).filter(move |&voter| is_up(voter));
        let mut gathered = 0;
        let last = voters.clone().position(|voter| {
            gathered += self.votes_of(voter);
            gathered >= self.needed
        })?;
        Some(voters.take(last + 1))
    }

    fn digest(&self) -> u64 {
        digest_of("weighted", self.votes.iter().copied())
    }
}
