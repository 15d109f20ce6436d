use core::iter::successors;

use mutex_core::NodeId;

use super::{QuorumSystem, first_up, rotate, tag};

/// Rotations of one set of offsets: the default, for any cluster size.
///
/// Node `i` asks `i + d` (mod N) for each offset `d`. Every residue is the difference of two
/// offsets, so any two rotations meet. All quorums have the same size K, and every node votes in
/// exactly K of them.
///
/// Up to 64 nodes K is the least possible, about √N, and the quorums form a projective plane at 7,
/// 13, 21, 31 and 57. Beyond 64, K is about √(2N). With nodes down, a node takes the next rotation
/// that is whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cyclic {
    cluster_size: u16,
    /// The offsets as bits, or 0 at a size that uses the general cover.
    optimal: u64,
}

impl Cyclic {
    /// The cyclic quorums of a cluster.
    #[inline]
    pub const fn new(cluster_size: u16) -> Self {
        let optimal = match cluster_size {
            size @ 12..=64 => OPTIMAL_COVERS[size as usize - 12],
            _ => 0,
        };
        Self { cluster_size, optimal }
    }

    /// The quorum of `node` while all are up.
    pub(crate) fn rotation(self, node: NodeId) -> impl Iterator<Item = NodeId> {
        rotate(self.offsets(), node.0, self.cluster_size)
    }

    /// The general cover is 0, 1, … a−1, then steps of a until half way round, with a ≈ √(N/2).
    /// Their differences cover 0..=N/2, and the negatives of those cover the rest.
    fn offsets(self) -> impl Iterator<Item = u16> {
        let half = self.cluster_size / 2;
        // Counted up, because `isqrt` would link a table into firmware.
        let mut a = 1;
        while (a + 1) * (a + 1) <= half + 1 {
            a += 1;
        }
        successors(Some(0), move |&last| match self.optimal {
            0 if last + 1 < a => Some(last + 1),
            0 => (last < half).then_some(last + a),
            bits => (last + 1..64).find(|offset| bits >> offset & 1 == 1),
        })
    }
}

impl QuorumSystem for Cyclic {
    fn cluster_size(&self) -> u16 {
        self.cluster_size
    }

    fn quorum(
        &self,
        node: NodeId,
        is_up: impl Fn(NodeId) -> bool + Copy,
    ) -> Option<impl Iterator<Item = NodeId>> {
        first_up(node.0, self.cluster_size, is_up, |by| self.rotation(NodeId(by)))
    }

    fn digest(&self) -> u64 {
        tag("cyclic")
    }
}

const fn cover(mut offsets: &[u8]) -> u64 {
    let mut bits = 0;
    while let [offset, rest @ ..] = offsets {
        bits |= 1 << *offset;
        offsets = rest;
    }
    bits
}

/// A smallest cover for each size from 12 to 64. Below 12 the general cover is a smallest one, so
/// firmware with a small `CAP` does without this table.
static OPTIMAL_COVERS: [u64; 53] = [
    cover(&[0, 1, 3, 7]), // 12 nodes
    cover(&[0, 1, 3, 9]),
    cover(&[0, 1, 2, 3, 7]),
    cover(&[0, 1, 2, 3, 7]),
    cover(&[0, 1, 2, 5, 8]), // 16 nodes
    cover(&[0, 1, 2, 4, 12]),
    cover(&[0, 1, 2, 5, 11]),
    cover(&[0, 1, 2, 6, 9]),
    cover(&[0, 1, 2, 3, 6, 10]),
    cover(&[0, 1, 4, 14, 16]),
    cover(&[0, 1, 2, 3, 7, 11]),
    cover(&[0, 1, 2, 3, 7, 11]),
    cover(&[0, 1, 2, 3, 7, 15]), // 24 nodes
    cover(&[0, 1, 2, 3, 8, 12]),
    cover(&[0, 1, 2, 5, 9, 15]),
    cover(&[0, 1, 2, 5, 13, 22]),
    cover(&[0, 1, 4, 15, 20, 22]),
    cover(&[0, 1, 2, 3, 4, 9, 14]),
    cover(&[0, 1, 2, 3, 4, 9, 19]),
    cover(&[0, 1, 3, 8, 12, 18]),
    cover(&[0, 1, 2, 3, 7, 11, 19]), // 32 nodes
    cover(&[0, 1, 2, 3, 6, 16, 27]),
    cover(&[0, 1, 2, 3, 7, 12, 20]),
    cover(&[0, 1, 2, 3, 8, 12, 21]),
    cover(&[0, 1, 2, 5, 12, 14, 20]),
    cover(&[0, 1, 2, 4, 10, 15, 22]),
    cover(&[0, 1, 2, 3, 4, 8, 14, 23]),
    cover(&[0, 1, 2, 4, 13, 18, 33]),
    cover(&[0, 1, 2, 3, 4, 9, 14, 24]), // 40 nodes
    cover(&[0, 1, 2, 3, 4, 9, 15, 25]),
    cover(&[0, 1, 2, 3, 4, 9, 15, 25]),
    cover(&[0, 1, 2, 3, 4, 10, 15, 26]),
    cover(&[0, 1, 2, 3, 6, 16, 27, 38]),
    cover(&[0, 1, 2, 3, 5, 12, 18, 26]),
    cover(&[0, 1, 2, 3, 6, 18, 25, 38]),
    cover(&[0, 1, 2, 3, 5, 16, 22, 40]),
    cover(&[0, 1, 2, 5, 9, 20, 26, 36]), // 48 nodes
    cover(&[0, 1, 2, 5, 24, 33, 36, 44]),
    cover(&[0, 1, 3, 8, 17, 28, 32, 38]),
    cover(&[0, 1, 2, 5, 11, 18, 30, 38]),
    cover(&[0, 1, 2, 3, 4, 6, 14, 21, 30]),
    cover(&[0, 1, 2, 3, 4, 7, 21, 29, 44]),
    cover(&[0, 1, 2, 3, 4, 9, 15, 21, 31]),
    cover(&[0, 1, 2, 3, 4, 6, 19, 26, 47]),
    cover(&[0, 1, 2, 3, 4, 11, 16, 33, 39]), // 56 nodes
    cover(&[0, 1, 3, 13, 32, 36, 43, 52]),
    cover(&[0, 1, 2, 3, 7, 21, 33, 37, 50]),
    cover(&[0, 1, 2, 3, 6, 13, 21, 35, 44]),
    cover(&[0, 1, 2, 4, 9, 15, 25, 30, 42]),
    cover(&[0, 1, 2, 3, 7, 15, 25, 36, 45]),
    cover(&[0, 1, 2, 4, 10, 32, 39, 46, 51]),
    cover(&[0, 1, 2, 6, 8, 20, 38, 41, 54]),
    cover(&[0, 1, 2, 5, 14, 16, 34, 42, 59]), // 64 nodes
];
