use core::ops::RangeInclusive;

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
        let may_vote = move |voter: &NodeId| self.votes_of(*voter) > 0 && is_up(*voter);
        let own = Some(node).filter(may_vote).into_iter();
        let others = ring(node.0, self.cluster_size()).skip(1).map(NodeId).filter(may_vote);
        let with_votes = move |range: RangeInclusive<u64>| {
            others.clone().filter(move |&voter| range.contains(&self.votes_of(voter)))
        };

        // There is no room to sort, so find the weight of the lightest voter needed, bit by bit.
        let suffices = |lightest| {
            let voters = own.clone().chain(with_votes(lightest..=u64::MAX));
            voters.map(|voter| self.votes_of(voter)).sum::<u64>() >= self.needed
        };
        let bits = (0..=self.votes.iter().max()?.ilog2()).rev().map(|bit| 1 << bit);
        let lightest = bits.fold(0, |sum, bit| if suffices(sum + bit) { sum + bit } else { sum });

        let heavier = with_votes(lightest + 1..=u64::MAX);
        let voters = own.chain(heavier).chain(with_votes(lightest..=lightest));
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
