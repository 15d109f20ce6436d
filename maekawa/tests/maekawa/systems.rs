//! The built-in quorum systems, at every size.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use maekawa::quorums::{
    self, BinaryTree, Cyclic, EXHAUSTIVE_LIMIT, Explicit, Grid, Majority, Plane, Triangle, Weighted,
};
use maekawa::{ConfigError, Node, NodeId, Protocol, QuorumError, QuorumSystem};

const SIZES: RangeInclusive<u16> = 1..=1024;

/// The quorum of `node`, sorted, with the nodes in `down` down.
pub fn quorum(system: &impl QuorumSystem, node: u16, down: &[u16]) -> Option<Vec<u16>> {
    let members = system.quorum(NodeId(node), |member| !down.contains(&member.0))?;
    Some(members.map(|member| member.0).collect::<BTreeSet<_>>().into_iter().collect())
}

/// Every node's quorum while all are up.
pub fn usual_quorums(system: &impl QuorumSystem) -> Vec<Vec<u16>> {
    (0..system.cluster_size()).map(|node| quorum(system, node, &[]).unwrap()).collect()
}

fn largest(system: &impl QuorumSystem) -> usize {
    usual_quorums(system).iter().map(Vec::len).max().unwrap()
}

/// Unequal votes, with some nodes that have none.
fn uneven_votes(size: u16) -> Vec<u32> {
    (0..size).map(|node| if node % 16 == 0 { 3 } else { u32::from(node % 8 == 1) }).collect()
}

/// Independent of `quorums::check`, and fast enough for every size: the nodes that ask one of a
/// quorum's members must add up to everyone.
fn assert_every_pair_meets(system: &impl QuorumSystem) {
    let size = system.cluster_size();
    let members = |node| system.quorum(NodeId(node), |_| true).unwrap().map(NodeId::index);
    let quorums: Vec<Vec<_>> = (0..size).map(|node| members(node).collect()).collect();
    let mut askers = vec![[0u128; 8]; size.into()];
    for (node, quorum) in quorums.iter().enumerate() {
        quorum.iter().for_each(|&member| askers[member][node / 128] |= 1 << (node % 128));
    }
    let count = |nodes: &[u128; 8]| nodes.iter().map(|word| word.count_ones()).sum::<u32>();
    for (node, quorum) in quorums.iter().enumerate() {
        // The two ends of a large quorum usually meet everyone between them.
        let ends = [quorum[0], quorum[quorum.len() - 1]];
        let meets_everyone = [&ends[..], quorum].iter().any(|members| {
            let mut met = [0; 8];
            for &member in *members {
                (0..8).for_each(|word| met[word] |= askers[member][word]);
            }
            count(&met) == u32::from(size)
        });
        assert!(meets_everyone, "the quorum of node {node} of {size} misses another");
    }
}

/// All subsets of a small cluster.
fn failures(size: u16) -> impl Iterator<Item = Vec<u16>> {
    (0..1u32 << size).map(move |mask| (0..size).filter(|node| mask >> node & 1 == 1).collect())
}

/// Safe under every failure, and never reports that no quorum is left while one is.
fn assert_sound_under_failures(system: &impl QuorumSystem) {
    let is_proved = quorums::check::<16>(system).unwrap() == quorums::Checked::EveryFailure;
    assert_eq!(is_proved, system.cluster_size() <= quorums::EXHAUSTIVE_LIMIT);
    let size = system.cluster_size();
    if size > 9 {
        return;
    }
    let choices = |down: Vec<u16>| (0..size).filter_map(move |node| quorum(system, node, &down));
    let all: BTreeSet<_> = failures(size).flat_map(choices).collect();
    for down in failures(size) {
        let exists = all.iter().any(|quorum| quorum.iter().all(|member| !down.contains(member)));
        let found = choices(down.clone()).count();
        assert_eq!(found, if exists { size.into() } else { 0 }, "{down:?} of {size} down");
    }
}

macro_rules! at_every_size {
    ($($name:ident: |$size:ident| $system:expr;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn quorums_intersect_from_1_to_1024_nodes() {
                SIZES.for_each(|$size| assert_every_pair_meets(&$system));
            }

            #[test]
            fn quorums_intersect_whoever_is_down() {
                (1..=EXHAUSTIVE_LIMIT).for_each(|$size| assert_sound_under_failures(&$system));
            }

            #[test]
            fn works_at_the_largest_size_that_ids_allow() {
                let $size = u16::MAX;
                let [a, b] = [12_345, $size - 1].map(|node| quorum(&$system, node, &[0]).unwrap());
                assert!(a.iter().any(|member| b.binary_search(member).is_ok()));
                assert!(a.iter().chain(&b).all(|member| (1..$size).contains(member)));
            }
        }
    )*};
}

at_every_size! {
    cyclic: |size| Cyclic::new(size);
    grid: |size| Grid::new(size);
    triangle: |size| Triangle::new(size);
    tree: |size| BinaryTree::new(size);
    majority: |size| Majority::new(size);
    weighted: |size| Weighted::new(&uneven_votes(size)).unwrap();
}

#[test]
fn largest_quorums_are_as_documented() {
    let sizes = [7, 13, 64, 1024];
    assert_eq!(sizes.map(|size| largest(&Cyclic::new(size))), [3, 4, 9, 45]);
    assert_eq!(sizes.map(|size| largest(&Grid::new(size))), [5, 7, 15, 63]);
    assert_eq!(sizes.map(|size| largest(&Triangle::new(size))), [4, 5, 11, 45]);
    assert_eq!(sizes.map(|size| largest(&BinaryTree::new(size))), [3, 4, 7, 11]);
    assert_eq!(sizes.map(|size| largest(&Majority::new(size))), [4, 7, 33, 513]);
}

fn busiest(system: &impl QuorumSystem) -> usize {
    let mut askers = vec![0; system.cluster_size().into()];
    usual_quorums(system).concat().into_iter().for_each(|voter| askers[usize::from(voter)] += 1);
    askers.into_iter().max().unwrap()
}

#[test]
fn busiest_voters_are_as_documented() {
    let sizes = [7, 13, 64, 1024];
    assert_eq!(sizes.map(|size| busiest(&Cyclic::new(size))), [3, 4, 9, 45]);
    assert_eq!(sizes.map(|size| busiest(&Grid::new(size))), [5, 7, 15, 63]);
    assert_eq!(sizes.map(|size| busiest(&Triangle::new(size))), [5, 9, 21, 85]);
    assert_eq!(sizes.map(|size| busiest(&BinaryTree::new(size))), [7, 13, 64, 1024]);
    assert_eq!(sizes.map(|size| busiest(&Majority::new(size))), [4, 7, 33, 513]);
}

#[test]
fn default_quorums_are_balanced_near_the_square_root_and_include_the_asker() {
    for size in SIZES {
        let system = Cyclic::new(size);
        let k = quorum(&system, 0, &[]).unwrap().len();
        assert!(k as f64 <= (2.0 * f64::from(size)).sqrt() + 1.0, "{k} of {size}");
        let mut askers = vec![0; size.into()];
        for node in (0..size).map(NodeId) {
            let members: Vec<_> = system.quorum(node, |_| true).unwrap().collect();
            assert!(members.len() == k && members.contains(&node));
            members.iter().for_each(|member| askers[member.index()] += 1);
        }
        assert!(askers.iter().all(|&count| count == k), "uneven load at {size}");
    }
}

/// Whether `offsets` can grow to `k` whose distances round a ring of `size` are all there are.
fn can_cover(size: u32, k: usize, offsets: &mut Vec<u32>, covered: u64) -> bool {
    let pairs = |count: usize| (count * (count - 1) / 2) as u32;
    let missing = size / 2 - covered.count_ones();
    if missing == 0 || missing > pairs(k) - pairs(offsets.len()) {
        return missing == 0;
    }
    (offsets[offsets.len() - 1] + 1..size).any(|next| {
        let distances = offsets.iter().map(|offset| (next - offset).min(size + offset - next));
        let covered = distances.fold(covered, |covered, distance| covered | 1 << distance);
        offsets.push(next);
        let found = can_cover(size, k, offsets, covered);
        offsets.pop();
        found
    })
}

#[test]
fn no_smaller_cyclic_quorums_exist_up_to_64_nodes() {
    for size in 4..=64 {
        let k = largest(&Cyclic::new(size));
        // Distance 1 must occur, so some rotation of any cover starts 0, 1.
        let exists = |k| can_cover(size.into(), k, &mut vec![0, 1], 1 << 1);
        assert!(exists(k) && !exists(k - 1), "{k} is not the least for {size}");
    }
}

const PLANE_ORDERS: [u16; 20] =
    [0, 1, 2, 3, 4, 5, 7, 8, 9, 11, 13, 16, 17, 19, 23, 25, 27, 29, 31, 32];

#[test]
fn two_lines_of_a_plane_share_exactly_one_node() {
    for order in PLANE_ORDERS {
        let plane = Plane::new(order * order + order + 1).unwrap();
        quorums::check::<1057>(&plane).unwrap();
        let lines = usual_quorums(&plane);
        assert!(lines.iter().all(|line| line.len() == usize::from(order) + 1));
        let shared = |line: &Vec<u16>| line.iter().filter(|node| lines[0].contains(node)).count();
        assert!(lines[1..].iter().all(|line| shared(line) == 1), "order {order}");
    }
}

#[test]
fn a_size_without_a_plane_is_refused_with_the_nearest() {
    let sizes = PLANE_ORDERS.map(|order| order * order + order + 1);
    for cluster_size in (0..=2000).filter(|size| !sizes.contains(size)) {
        let nearest = sizes.into_iter().min_by_key(|size| size.abs_diff(cluster_size)).unwrap();
        assert_eq!(Plane::new(cluster_size), Err(QuorumError::NoPlane { cluster_size, nearest }));
    }
    let message = Plane::new(43).unwrap_err().to_string();
    assert_eq!(message, "there is no projective plane for 43 nodes: the nearest has 31");
}

#[test]
fn trees_of_7_and_15_nodes_have_15_and_255_quorums() {
    let count = |size: u16| {
        let tree = BinaryTree::new(size);
        let chosen = failures(size).filter_map(|down| quorum(&tree, 0, &down));
        chosen.collect::<BTreeSet<_>>().len()
    };
    assert_eq!([7, 15].map(count), [15, 255]);
}

#[test]
fn a_tree_path_leads_through_the_asker() {
    for (node, path) in (0..).zip(usual_quorums(&BinaryTree::new(100))) {
        assert!(path.contains(&node), "{path:?} misses {node}");
    }
}

#[test]
fn a_tree_without_inner_nodes_asks_every_leaf() {
    let inner: Vec<_> = (0..511).collect();
    assert_eq!(quorum(&BinaryTree::new(1023), 600, &inner), Some((511..1023).collect()));
}

#[test]
fn weighted_votes_need_more_than_half() {
    let votes = Weighted::new(&[2, 1, 1, 0]).unwrap();
    assert_eq!(usual_quorums(&votes), [[0, 1], [0, 1], [0, 2], [0, 1]]);
    assert_eq!(quorum(&votes, 1, &[0]), None);
    assert_eq!(quorum(&Weighted::new(&[u32::MAX; 3]).unwrap(), 2, &[]), Some(vec![0, 2]));
}

#[test]
fn weighted_votes_ask_the_fewest_nodes() {
    let votes: Vec<_> = (0..1000).collect();
    let heaviest = [7].into_iter().chain(707..1000).collect();
    assert_eq!(quorum(&Weighted::new(&votes).unwrap(), 7, &[]), Some(heaviest));
}

#[test]
fn weights_without_votes_or_nodes_are_refused() {
    assert_eq!(Weighted::new(&[0, 0]), Err(QuorumError::NoVotes));
    assert_eq!(Weighted::new(&[]), Err(ConfigError::EmptyCluster.into()));
    let too_many = ConfigError::AboveCapacity { cluster_size: 65_536, capacity: 65_535 };
    assert_eq!(Weighted::new(&vec![1; 65_536]), Err(too_many.into()));
}

#[test]
fn an_empty_cluster_has_no_quorum() {
    assert_eq!(quorum(&Cyclic::new(0), 0, &[]), None);
    assert_eq!(quorum(&Grid::new(0), 0, &[]), None);
    assert_eq!(quorum(&Triangle::new(0), 0, &[]), None);
    assert_eq!(quorum(&BinaryTree::new(0), 0, &[]), None);
    assert_eq!(quorum(&Majority::new(0), 0, &[]), None);
}

#[test]
fn the_config_digest_tells_systems_apart_whatever_the_cap() {
    fn digest(system: &impl QuorumSystem) -> u64 {
        let digest = Node::<8>::with_quorums(NodeId(0), system).unwrap().config_digest();
        assert_eq!(digest, Node::<64>::with_quorums(NodeId(2), system).unwrap().config_digest());
        digest
    }
    let digests = [
        digest(&Cyclic::new(3)),
        digest(&Cyclic::new(4)),
        digest(&Plane::new(3).unwrap()),
        digest(&Grid::new(3)),
        digest(&Triangle::new(3)),
        digest(&BinaryTree::new(3)),
        digest(&Majority::new(3)),
        digest(&Weighted::new(&[1, 1, 1]).unwrap()),
        digest(&Weighted::new(&[1, 1, 2]).unwrap()),
        digest(&Explicit::new(3, &[vec![0, 1], vec![0]]).unwrap()),
        digest(&Explicit::new(3, &[vec![0], vec![1, 0]]).unwrap()),
    ];
    assert_eq!(BTreeSet::from(digests).len(), digests.len());
}
