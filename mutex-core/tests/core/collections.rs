use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use mutex_core::{NodeId, NodeQueue, NodeSet};
use proptest::collection::vec;
use proptest::prelude::*;

const CAP: usize = 6;

/// Additions and removals, with some ids past `CAP`.
fn edits() -> impl Strategy<Value = Vec<(bool, NodeId)>> {
    vec((any::<bool>(), (0..8u16).prop_map(NodeId)), 0..60)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_set_acts_like_the_standard_one(edits in edits()) {
        let (mut set, mut model) = (NodeSet::<CAP>::new(), BTreeSet::new());
        for (add, node) in edits {
            if add {
                prop_assert_eq!(set.insert(node), node.index() < CAP && model.insert(node));
            } else {
                prop_assert_eq!(set.remove(node), model.remove(&node));
            }
            prop_assert_eq!((set.len(), set.contains(node)), (model.len(), model.contains(&node)));
            prop_assert!(set.iter().eq(model.iter().copied()));
        }
    }

    #[test]
    fn a_queue_acts_like_the_standard_one_and_forgets_its_history(edits in edits()) {
        let (mut queue, mut model) = (NodeQueue::<CAP>::new(), VecDeque::new());
        for (add, node) in edits {
            if !add {
                prop_assert_eq!(queue.pop(), model.pop_front());
            } else if node.index() < CAP && !model.contains(&node) {
                prop_assert!(queue.push(node));
                model.push_back(node);
            } else {
                prop_assert!(!queue.push(node));
            }
            prop_assert!(queue.iter().eq(model.iter().copied()));
        }
        let mut fresh = NodeQueue::<CAP>::new();
        prop_assert!(model.into_iter().all(|node| fresh.push(node)));
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        prop_assert_eq!(hasher.hash_one(&queue), hasher.hash_one(&fresh));
        prop_assert_eq!(queue, fresh);
    }
}

#[test]
fn encodings_do_not_show_cap_and_refuse_repeats_and_strangers() {
    let set: NodeSet<1024> = [NodeId(5), NodeId(1)].into_iter().collect();
    assert_eq!(postcard::to_stdvec(&set).unwrap(), [2, 1, 5]);
    let queue: NodeQueue<CAP> = postcard::from_bytes(&[2, 5, 1]).unwrap();
    assert_eq!(postcard::to_stdvec(&queue).unwrap(), [2, 5, 1]);
    for bad in [[2, 1, 1], [2, 1, 6], [9, 1, 2]] {
        assert!(postcard::from_bytes::<NodeSet<CAP>>(&bad).is_err());
        assert!(postcard::from_bytes::<NodeQueue<CAP>>(&bad).is_err());
    }
}
