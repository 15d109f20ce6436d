//! Who asks whom.
//!
//! A quorum is the set of nodes whose votes a request needs. Exclusion rests on one property: **any
//! two quorums share a node**. Smaller quorums cost fewer messages, and more quorums to choose from
//! survive more failures.
//!
//! | System | Largest quorum | Choose it for |
//! |---|---|---|
//! | [`Cyclic`] | √N to √(2N) | equal load at any size; the default |
//! | [`Plane`] | √N | the least equal load, at the sizes that have a plane |
//! | [`Grid`] | 2√N | nodes that are laid out in rows |
//! | [`Triangle`] | √(2N) | quorums that many nodes share |
//! | [`BinaryTree`] | log₂ N | the fewest messages, if the root can bear the load |
//! | [`Majority`] | N/2 | surviving the loss of any minority |
//! | [`Weighted`] | by the votes | nodes of unequal reliability |
//! | [`Explicit`] | yours | a list of your own |
//!
//! For anything else implement [`QuorumSystem`], and test it with [`check`].

mod binary_tree;
mod check;
mod cyclic;
mod explicit;
mod grid;
mod majority;
mod plane;
mod triangle;
mod weighted;

use mutex_core::{ConfigError, Digest, NodeId, NodeSet};

pub use binary_tree::BinaryTree;
pub use check::{Checked, Choice, Defect, EXHAUSTIVE_LIMIT, check};
pub use cyclic::Cyclic;
pub use explicit::Explicit;
pub use grid::Grid;
pub use majority::Majority;
pub use plane::Plane;
pub use triangle::Triangle;
pub use weighted::Weighted;

/// A rule that gives each node a quorum.
///
/// Any two quorums that it ever returns must share a node, whoever asks and whoever is down, or two
/// nodes can hold the lock at once. Call [`check`] on your implementation in a test.
///
/// ```
/// use maekawa::quorums::{self, QuorumSystem};
/// use maekawa::{Node, NodeId};
///
/// /// The hub and any one spoke, or else all the spokes.
/// struct Wheel(u16);
///
/// impl QuorumSystem for Wheel {
///     fn cluster_size(&self) -> u16 {
///         self.0
///     }
///
///     fn quorum(
///         &self,
///         node: NodeId,
///         is_up: impl Fn(NodeId) -> bool + Copy,
///     ) -> Option<impl Iterator<Item = NodeId>> {
///         let (hub, spokes) = (NodeId(0), (1..self.0).map(NodeId));
///         let members: Vec<_> = if is_up(hub) {
///             let mut candidates = [node].into_iter().chain(spokes);
///             vec![hub, candidates.find(|&spoke| spoke != hub && is_up(spoke))?]
///         } else {
///             spokes.collect()
///         };
///         members.iter().copied().all(is_up).then(|| members.into_iter())
///     }
///
///     fn digest(&self) -> u64 {
///         u64::from_le_bytes(*b"wheel v1")
///     }
/// }
///
/// assert_eq!(quorums::check::<32>(&Wheel(6))?, quorums::Checked::EveryFailure);
/// let node = Node::<32>::with_quorums(NodeId(4), &Wheel(6))?;
/// assert_eq!(node.quorum(), [NodeId(0), NodeId(4)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait QuorumSystem {
    /// How many nodes there are.
    fn cluster_size(&self) -> u16;

    /// The members that `node` should ask, all of them up, or `None` if there is no such quorum.
    ///
    /// They may come in any order, and more than once. `node` need not be among them, but its own
    /// vote costs no message.
    fn quorum(
        &self,
        node: NodeId,
        is_up: impl Fn(NodeId) -> bool + Copy,
    ) -> Option<impl Iterator<Item = NodeId>>;

    /// A number that tells this system from others of its size, and is the same on every platform.
    ///
    /// It goes into [`config_digest`](crate::Protocol::config_digest). If the system has parameters,
    /// make it with a [`Digest`].
    fn digest(&self) -> u64;
}

/// Why a quorum system cannot be built, or has no quorum to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum QuorumError {
    /// Every quorum has a member that is down.
    #[error("no quorum is left among the nodes that are up")]
    NoQuorum,
    /// The node was built with other quorums.
    #[error("this is not the quorum system that the node was built with")]
    OtherSystem,
    /// No built-in projective plane has this many points.
    #[error("there is no projective plane for {cluster_size} nodes: the nearest has {nearest}")]
    NoPlane {
        /// The size asked for.
        cluster_size: u16,
        /// The nearest size that [`Plane`] supports.
        nearest: u16,
    },
    /// Two quorums of a list miss each other.
    #[error("quorums {first} and {second} of the list (counting from 0) have no node in common")]
    Disjoint {
        /// The earlier one's index.
        first: usize,
        /// The later one's index.
        second: usize,
    },
    /// A quorum of a list has no member.
    #[error("quorum {index} of the list (counting from 0) is empty")]
    EmptyQuorum {
        /// Its index.
        index: usize,
    },
    /// A list is empty or too long.
    #[error("a list needs 1 to 65535 quorums, and this one has {0}")]
    ListLength(usize),
    /// All weights are 0.
    #[error("no node has a vote")]
    NoVotes,
    /// A size or a node id is out of range.
    #[error(transparent)]
    Config(#[from] ConfigError),
}

/// For constructors that must return a [`ConfigError`], which has no room for the details.
impl From<QuorumError> for ConfigError {
    fn from(error: QuorumError) -> Self {
        match error {
            QuorumError::Config(error) => error,
            QuorumError::NoPlane { cluster_size, nearest } => {
                Self::UnsupportedSize { cluster_size, nearest }
            }
            QuorumError::Disjoint { .. } => {
                Self::Invalid("two quorums of the list have no node in common")
            }
            QuorumError::EmptyQuorum { .. } => Self::Invalid("a quorum of the list is empty"),
            QuorumError::ListLength(_) => Self::Invalid("a list needs 1 to 65535 quorums"),
            QuorumError::NoVotes => Self::Invalid("no node has a vote"),
            QuorumError::NoQuorum | QuorumError::OtherSystem => {
                Self::Invalid("the quorum system gives this node no quorum")
            }
        }
    }
}

/// Asks `system` for a quorum, and makes sure of what a single answer can show.
pub(crate) fn choose<const CAP: usize>(
    system: &impl QuorumSystem,
    node: NodeId,
    is_up: impl Fn(NodeId) -> bool + Copy,
) -> Result<Option<NodeSet<CAP>>, ConfigError> {
    let size = ConfigError::check_size(system.cluster_size().into(), CAP)?;
    ConfigError::check_member(node, size)?;
    let Some(members) = system.quorum(node, is_up) else { return Ok(None) };
    let mut quorum = NodeSet::new();
    for member in members {
        ConfigError::check_member(member, size)?;
        if !is_up(member) {
            return Err(ConfigError::Invalid("the quorum system chose a node that is down"));
        }
        quorum.insert(member);
    }
    if quorum.is_empty() {
        return Err(ConfigError::Invalid("the quorum system chose an empty quorum"));
    }
    Ok(Some(quorum))
}

/// The first of `count` numbered quorums whose members are all up, trying `preferred` first.
fn first_up<Q: Iterator<Item = NodeId>>(
    preferred: u16,
    count: u16,
    is_up: impl Fn(NodeId) -> bool + Copy,
    quorum: impl Fn(u16) -> Q,
) -> Option<Q> {
    ring(preferred, count).find(|&index| quorum(index).all(is_up)).map(quorum)
}

/// All of `0..size`, starting at `first` and wrapping round.
fn ring(first: u16, size: u16) -> impl Iterator<Item = u16> + Clone {
    let first = first.min(size);
    (0..size).map(move |step| add_modulo(first, step, size))
}

fn rotate(offsets: impl Iterator<Item = u16>, by: u16, size: u16) -> impl Iterator<Item = NodeId> {
    offsets.map(move |offset| NodeId(add_modulo(by, offset, size)))
}

/// For `a` up to `size` and `b` below it. It avoids `%`, which small processors do in software.
fn add_modulo(a: u16, b: u16, size: u16) -> u16 {
    b.checked_sub(size - a).unwrap_or_else(|| a + b)
}

/// The digest of a system without parameters: its name, of up to eight bytes.
fn tag(name: &str) -> u64 {
    name.bytes().fold(0, |tag, byte| tag << 8 | u64::from(byte))
}

fn digest_of(name: &str, parameters: impl Iterator<Item = u32>) -> u64 {
    let mut digest = Digest::new();
    digest.add(tag(name));
    parameters.for_each(|parameter| digest.add(parameter.into()));
    digest.finish()
}
