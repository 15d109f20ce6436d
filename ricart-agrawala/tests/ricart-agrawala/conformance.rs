use mutex_sim::{Conformance, Load, Script, assert_conforms, messages_per_entry};
use ricart_agrawala::{ConfigError, Node, NodeId, Protocol, RicartAgrawalaMessage, Variant};

pub fn retaining(id: NodeId, size: u16) -> Result<Node, ConfigError> {
    Node::with_variant(id, size, Variant::RetainedPermissions)
}

pub fn bounded(id: NodeId, size: u16) -> Result<Node, ConfigError> {
    Node::with_variant(id, size, Variant::BoundedNumbers)
}

#[test]
fn textbook_conforms() {
    assert_conforms(Node::<32>::new, |n| n - 1);
}

#[test]
fn retained_permissions_conform() {
    assert_conforms(retaining, |n| n - 1);
}

#[test]
fn bounded_numbers_conform() {
    assert_conforms(bounded, |n| n - 1);
}

#[test]
fn large_clusters_conform() {
    for variant in [Variant::Textbook, Variant::RetainedPermissions, Variant::BoundedNumbers] {
        let new = |id, size| Node::<1024>::with_variant(id, size, variant);
        Conformance::new(new, |n| n - 1).sizes([65]).cases(4).assert();
        let mut script = Script::new(1024, new);
        script.request(1023).request(0).request(512).finish();
        assert_eq!(script.cluster().entries(), 3);
    }
}

#[test]
fn an_entry_costs_two_messages_per_peer_at_most() {
    for size in [1, 2, 5, 13] {
        let cost = 2.0 * f64::from(size - 1);
        for load in [Load::Light, Load::Saturated] {
            assert_eq!(messages_per_entry(Node::<32>::new, size, load), cost);
            assert_eq!(messages_per_entry(bounded, size, load), cost);
            assert!(messages_per_entry(retaining, size, load) <= cost);
        }
    }
}

#[test]
fn retained_permissions_make_entering_again_free() {
    let mut script = Script::new(5, retaining);
    script.request(3).settle().release(3).request(3).requeue(3);
    assert_eq!((script.cluster().entries(), script.cluster().messages_sent()), (3, 8));
    // Only the one peer that took its permission back is asked again.
    script.release(3).request(1).finish().request(3).finish();
    assert_eq!(script.cluster().messages_sent(), 8 + 8 + 2);
}

#[test]
fn bounded_numbers_wrap_at_twice_the_size_less_one() {
    let mut script = Script::new(3, bounded);
    let numbers = [0, 1, 1, 2, 0, 2, 1].map(|node| {
        let sent = *script.finish().request(node).cluster().in_flight()[0].message;
        let RicartAgrawalaMessage::Request(timestamp) = sent else { panic!("{sent:?}") };
        timestamp.0
    });
    assert_eq!(numbers, [1, 2, 3, 4, 0, 1, 2]);
}

#[test]
fn the_digest_sees_the_variant_but_not_cap() {
    let digests =
        [Node::new, retaining, bounded].map(|new| new(NodeId(0), 3).unwrap().config_digest());
    assert_eq!(digests[0], Node::<4>::new(NodeId(1), 3).unwrap().config_digest());
    assert_eq!(std::collections::HashSet::from(digests).len(), 3);
}

#[test]
fn snapshots_of_format_1_open() {
    let [growing, wrapping] = [retaining, bounded].map(|new| {
        Script::new(3, new).request(0).settle().request(1).request(2).settle().node(1).clone()
    });
    assert_eq!(Node::restore(include_bytes!("snapshot-1-growing.bin")), Ok(growing));
    assert_eq!(Node::restore(include_bytes!("snapshot-1-wrapping.bin")), Ok(wrapping));
}
