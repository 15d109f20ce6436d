use lamport_mutex::{Node, NodeId, Protocol, Variant};
use mutex_sim::{Conformance, Links, Load, Script, assert_conforms, messages_per_entry};

pub fn omitting(id: NodeId, size: u16) -> Result<Node, lamport_mutex::ConfigError> {
    Node::with_variant(id, size, Variant::OmittedReplies)
}

#[test]
fn textbook_conforms() {
    assert_conforms(Node::<32>::new, |n| n - 1);
}

#[test]
fn omitted_replies_conform() {
    assert_conforms(omitting, |n| n - 1);
}

#[test]
fn large_clusters_conform() {
    Conformance::new(Node::<1024>::new, |n| n - 1).sizes([65]).cases(4).assert();
    let mut script = Script::new(1024, Node::<1024>::new);
    script.request(1023).request(0).request(512).finish();
    assert_eq!(script.cluster().entries(), 3);
}

#[test]
fn the_suite_catches_it_on_unordered_links() {
    assert!(Conformance::new(Node::<32>::new, |n| n - 1).links(Links::Unordered).run().is_err());
}

#[test]
fn an_entry_costs_three_messages_per_peer_or_two_omitting_replies() {
    for size in [1, 2, 5, 13] {
        let peers = f64::from(size - 1);
        assert_eq!(messages_per_entry(Node::<32>::new, size, Load::Light), 3.0 * peers);
        assert_eq!(messages_per_entry(Node::<32>::new, size, Load::Saturated), 3.0 * peers);
        assert_eq!(messages_per_entry(omitting, size, Load::Light), 3.0 * peers);
        assert_eq!(messages_per_entry(omitting, size, Load::Saturated), 2.0 * peers);
    }
}

#[test]
fn the_digest_sees_the_variant_but_not_cap() {
    let digest = Node::<32>::new(NodeId(0), 3).unwrap().config_digest();
    assert_eq!(digest, Node::<4>::new(NodeId(1), 3).unwrap().config_digest());
    assert_ne!(digest, omitting(NodeId(0), 3).unwrap().config_digest());
}

#[test]
fn a_snapshot_of_format_1_opens() {
    let mut script = Script::new(3, omitting);
    script.request(0).settle().request(1).request(2).settle();
    assert_eq!(Node::restore(include_bytes!("snapshot-1.bin")).as_ref(), Ok(script.node(1)));
}
