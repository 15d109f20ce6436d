use core::fmt::{self, Display};
use core::iter::successors;

use mutex_core::{ConfigError, NodeId, NodeSet};

use super::{QuorumSystem, choose};

/// The largest cluster for which [`check`] tries every combination of failures.
pub const EXHAUSTIVE_LIMIT: u16 = 13;

/// One answer of a quorum system.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice<const CAP: usize> {
    /// Who asked.
    pub node: NodeId,
    /// Who was down.
    pub down: NodeSet<CAP>,
    /// The quorum that it was given.
    pub quorum: NodeSet<CAP>,
}

impl<const CAP: usize> Display for Choice<CAP> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {}'s quorum {:?}", self.node, self.quorum)?;
        if self.down.is_empty() { Ok(()) } else { write!(f, " (with {:?} down)", self.down) }
    }
}

/// What [`check`] found wrong with a quorum system.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Defect<const CAP: usize> {
    /// Two quorums miss each other.
    #[error("{0} and {1} have no node in common")]
    Disjoint(Choice<CAP>, Choice<CAP>),
    /// A node gets no quorum although everyone is up.
    #[error("node {0} has no quorum although every node is up")]
    NoQuorum(NodeId),
    /// The size does not fit `CAP`, or a quorum is empty or has a member that is down or unknown.
    #[error(transparent)]
    Config(#[from] ConfigError),
}

/// How much a system that passed [`check`] was put through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checked {
    /// Every combination of failures, which is a proof.
    EveryFailure,
    /// It is safe while every node is up. Most combinations of failures were not tried.
    Partly,
}

/// Checks that the quorums of a system of up to `CAP` nodes intersect.
///
/// At any size, it compares every two quorums that are chosen while all nodes are up, and makes sure
/// that a node finds none once the members of its own are down. Up to [`EXHAUSTIVE_LIMIT`] nodes it
/// compares all the quorums chosen under every combination of failures, which is a proof. So check a
/// rule at its small sizes as well as at the one you use.
///
/// It is meant for tests: it asks for about N²/128 quorums, and takes 48 KB of stack beside a few
/// words per unit of `CAP`.
///
/// # Errors
///
/// The first defect that it finds.
pub fn check<const CAP: usize>(system: &impl QuorumSystem) -> Result<Checked, Defect<CAP>> {
    let size = ConfigError::check_size(system.cluster_size().into(), CAP)?;
    for node in (0..size).map(NodeId) {
        let choice = usual(system, node)?;
        if let Some(other) = ask(system, node, choice.quorum.clone())? {
            return Err(Defect::Disjoint(choice, other));
        }
    }
    if let Some((first, second)) = usual_pair_that_misses::<CAP>(system, size) {
        return Err(Defect::Disjoint(usual(system, first)?, usual(system, second)?));
    }
    if size > EXHAUSTIVE_LIMIT {
        return Ok(Checked::Partly);
    }
    check_every_failure(system, size).map(|()| Checked::EveryFailure)
}

/// Compares each quorum with a batch of 64 at once, one bit for each.
fn usual_pair_that_misses<const CAP: usize>(
    system: &impl QuorumSystem,
    size: u16,
) -> Option<(NodeId, NodeId)> {
    let members = |node| system.quorum(NodeId(node), |_| true).into_iter().flatten();
    (0..size).step_by(64).find_map(|start| {
        let (mut askers, mut batch) = ([0u64; CAP], 0);
        for (bit, node) in (start..size).take(64).enumerate() {
            batch |= 1 << bit;
            members(node).for_each(|member| askers[member.index()] |= 1 << bit);
        }
        (start..size).find_map(|node| {
            let missed = members(node).fold(batch, |rest, member| rest & !askers[member.index()]);
            (missed != 0).then(|| (NodeId(node), NodeId(start + missed.trailing_zeros() as u16)))
        })
    })
}

/// Sets of nodes are bit masks here.
fn check_every_failure<const CAP: usize>(
    system: &impl QuorumSystem,
    size: u16,
) -> Result<(), Defect<CAP>> {
    let everyone: u16 = (1 << size) - 1;
    let nodes = (0..size).map(NodeId);
    let set = |mask: u16| nodes.clone().filter(|node| mask >> node.0 & 1 == 1).collect();
    // For each quorum seen so far: who was given it, and who was down.
    let mut seen = [None; 1 << EXHAUSTIVE_LIMIT];
    for (node, down) in (0..=everyone).flat_map(|down| nodes.clone().map(move |n| (n, down))) {
        let Some(choice) = ask(system, node, set(down))? else { continue };
        let quorum = choice.quorum.iter().fold(0u16, |mask, member| mask | 1 << member.0);
        if seen[usize::from(quorum)].replace((node, down)).is_some() {
            continue;
        }
        for rival in subsets(everyone & !quorum) {
            if let Some((node, down)) = seen[usize::from(rival)] {
                let rival = Choice { node, down: set(down), quorum: set(rival) };
                return Err(Defect::Disjoint(rival, choice));
            }
        }
    }
    Ok(())
}

fn subsets(mask: u16) -> impl Iterator<Item = u16> {
    successors(Some(mask), move |subset| Some(subset.checked_sub(1)? & mask))
}

fn usual<const CAP: usize>(
    system: &impl QuorumSystem,
    node: NodeId,
) -> Result<Choice<CAP>, Defect<CAP>> {
    ask(system, node, NodeSet::new())?.ok_or(Defect::NoQuorum(node))
}

fn ask<const CAP: usize>(
    system: &impl QuorumSystem,
    node: NodeId,
    down: NodeSet<CAP>,
) -> Result<Option<Choice<CAP>>, ConfigError> {
    let quorum = choose(system, node, |member| !down.contains(member))?;
    Ok(quorum.map(|quorum| Choice { node, down, quorum }))
}
