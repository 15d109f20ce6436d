use mutex_core::NodeId;

use super::{QuorumError, QuorumSystem, first_up, rotate, tag};

/// The lines of a finite projective plane: Maekawa's own choice, and the smallest balanced quorums.
///
/// A plane of order q has q² + q + 1 nodes and quorums of q + 1, any two of which share exactly one
/// node. The sizes are 1, 3, 7, 13, 21, 31, 57, 73, 91, 133, 183, 273, 307, 381, 553, 651, 757,
/// 871, 993 and 1,057. With nodes down, a node takes the next line that is whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plane {
    line: &'static [u16],
}

impl Plane {
    /// The plane with `cluster_size` points.
    ///
    /// # Errors
    ///
    /// [`QuorumError::NoPlane`], with the nearest size that has one. Leaving points out of a larger
    /// plane would leave lines that do not meet.
    pub fn new(cluster_size: u16) -> Result<Self, QuorumError> {
        let distance = |plane: &Self| plane.cluster_size().abs_diff(cluster_size);
        let planes = DIFFERENCE_SETS.iter().map(|&line| Self { line });
        let nearest = planes.min_by_key(distance).unwrap_or(Self { line: &[0] });
        if distance(&nearest) == 0 {
            return Ok(nearest);
        }
        Err(QuorumError::NoPlane { cluster_size, nearest: nearest.cluster_size() })
    }
}

impl QuorumSystem for Plane {
    fn cluster_size(&self) -> u16 {
        let order = self.line.len() as u16 - 1;
        order * order + order + 1
    }

    fn quorum(
        &self,
        node: NodeId,
        is_up: impl Fn(NodeId) -> bool + Copy,
    ) -> Option<impl Iterator<Item = NodeId>> {
        let size = self.cluster_size();
        first_up(node.0, size, is_up, |by| rotate(self.line.iter().copied(), by, size))
    }

    fn digest(&self) -> u64 {
        tag("plane")
    }
}

/// Singer difference sets, for the orders 0, 1 and every prime power up to 32.
static DIFFERENCE_SETS: [&[u16]; 20] = [
    &[0],
    &[0, 1],
    &[0, 1, 3],
    &[0, 1, 3, 9],
    &[0, 1, 4, 14, 16],
    &[0, 1, 3, 8, 12, 18],
    &[0, 1, 3, 13, 32, 36, 43, 52],
    &[0, 1, 3, 7, 15, 31, 36, 54, 63],
    &[0, 1, 3, 9, 27, 49, 56, 61, 77, 81],
    &[0, 1, 3, 12, 20, 34, 38, 81, 88, 94, 104, 109],
    &[0, 1, 3, 16, 23, 28, 42, 76, 82, 86, 119, 137, 154, 175],
    &[0, 1, 3, 7, 15, 31, 63, 90, 116, 127, 136, 181, 194, 204, 233, 238, 255],
    &[0, 1, 3, 21, 25, 31, 68, 77, 91, 170, 177, 185, 196, 212, 225, 257, 269, 274],
    &[0, 1, 3, 12, 17, 65, 75, 94, 117, 124, 132, 145, 163, 167, 200, 271, 297, 303, 337, 357],
    &[
        0, 1, 3, 13, 41, 61, 85, 90, 94, 115, 137, 201, 207, 238, 246, 257, 264, 280, 326, 385,
        421, 456, 488, 539,
    ],
    &[
        0, 1, 3, 33, 45, 58, 80, 108, 114, 119, 129, 167, 181, 207, 271, 279, 298, 302, 322, 339,
        368, 404, 422, 498, 507, 514,
    ],
    &[
        0, 1, 3, 9, 27, 43, 81, 129, 173, 220, 243, 310, 387, 404, 409, 445, 455, 466, 470, 505,
        519, 578, 608, 641, 653, 660, 673, 729,
    ],
    &[
        0, 1, 3, 12, 22, 53, 76, 81, 121, 203, 219, 268, 286, 311, 315, 347, 373, 381, 466, 540,
        595, 634, 651, 697, 711, 735, 741, 748, 768, 783,
    ],
    &[
        0, 1, 3, 13, 101, 127, 154, 169, 204, 210, 226, 235, 259, 289, 297, 317, 356, 434, 474,
        478, 495, 538, 570, 584, 589, 607, 618, 654, 749, 756, 801, 920,
    ],
    &[
        0, 1, 3, 7, 15, 31, 54, 63, 109, 127, 138, 219, 255, 277, 298, 338, 348, 439, 452, 511,
        528, 555, 597, 677, 697, 702, 754, 792, 879, 905, 924, 990, 1023,
    ],
];
