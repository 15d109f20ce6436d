use mutex_core::{ConfigError, NodeId};

use super::{QuorumError, QuorumSystem, digest_of, first_up};

/// A list of quorums of your own, checked when it is built.
///
/// Node `i` asks the quorum at `i`, wrapping round if the list is shorter than the cluster. With
/// nodes down it takes the next one that is whole, so entries beyond the cluster's size are spares.
///
/// ```
/// use maekawa::quorums::Explicit;
/// use maekawa::QuorumError;
///
/// assert!(Explicit::new(3, &[[0, 1], [1, 2], [2, 0]]).is_ok());
///
/// let refused = Explicit::new(4, &[[0, 1], [1, 2], [2, 3]]);
/// assert_eq!(refused, Err(QuorumError::Disjoint { first: 0, second: 2 }));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Explicit<'a, Q> {
    cluster_size: u16,
    quorums: &'a [Q],
}

impl<'a, Q: AsRef<[u16]>> Explicit<'a, Q> {
    /// Takes each quorum as an array, slice or vector of node ids, and compares every pair.
    ///
    /// # Errors
    ///
    /// [`QuorumError::Disjoint`] names two quorums that miss each other. An empty list, an empty
    /// quorum, an id outside the cluster and more than 65,535 quorums are refused too.
    pub fn new(cluster_size: u16, quorums: &'a [Q]) -> Result<Self, QuorumError> {
        if !matches!(u16::try_from(quorums.len()), Ok(1..)) {
            return Err(QuorumError::ListLength(quorums.len()));
        }
        for (index, quorum) in quorums.iter().map(Q::as_ref).enumerate() {
            if quorum.is_empty() {
                return Err(QuorumError::EmptyQuorum { index });
            }
            for &member in quorum {
                ConfigError::check_member(NodeId(member), cluster_size)?;
            }
            if let Some(first) = first_to_miss(quorum, &quorums[..index]) {
                return Err(QuorumError::Disjoint { first, second: index });
            }
        }
        Ok(Self { cluster_size, quorums })
    }
}

fn first_to_miss(quorum: &[u16], others: &[impl AsRef<[u16]>]) -> Option<usize> {
    // A filter small enough for any stack spares nearly every search of `quorum`.
    let mut filter = [0u32; 32];
    let slot = |id: u16| (usize::from(id / 32 % 32), 1 << (id % 32));
    for (word, bit) in quorum.iter().copied().map(slot) {
        filter[word] |= bit;
    }
    let is_shared = |id: &u16| {
        let (word, bit) = slot(*id);
        filter[word] & bit != 0 && quorum.contains(id)
    };
    let misses = |other: &[u16]| !other.iter().any(is_shared);
    others.iter().map(AsRef::as_ref).position(misses)
}

impl<Q: AsRef<[u16]>> QuorumSystem for Explicit<'_, Q> {
    fn cluster_size(&self) -> u16 {
        self.cluster_size
    }

    fn quorum(
        &self,
        node: NodeId,
        is_up: impl Fn(NodeId) -> bool + Copy,
    ) -> Option<impl Iterator<Item = NodeId>> {
        let count = self.quorums.len() as u16;
        first_up(node.0 % count, count, is_up, |index| {
            let members = self.quorums[usize::from(index)].as_ref();
            members.iter().copied().map(NodeId)
        })
    }

    fn digest(&self) -> u64 {
        let words = self.quorums.iter().flat_map(|quorum| {
            let members = quorum.as_ref().iter().copied().map(u32::from);
            members.chain([u32::MAX])
        });
        digest_of("explicit", words)
    }
}
