use mutex_sim::{Conformance, Load, Script, Simulation, assert_conforms};
use primary_site::{Node, NodeId, Protocol};

#[test]
fn the_default_primary_conforms() {
    assert_conforms(Node::<32>::new, |n| n - 1);
}

#[test]
fn any_primary_conforms() {
    for primary in (1..5).map(NodeId) {
        let new = |id, size| Node::<32>::with_primary(id, size, primary);
        Conformance::new(new, |n| n - 1).sizes([5]).assert();
    }
}

#[test]
fn large_clusters_conform() {
    Conformance::new(Node::<1024>::new, |n| n - 1).sizes([65, 1024]).cases(2).assert();
}

#[test]
fn an_entry_costs_a_client_three_messages_and_the_primary_none() {
    for load in [Load::Light, Load::Saturated] {
        let clients = Simulation { bystanders: vec![NodeId(0)], ..Simulation::new(5, load) };
        assert_eq!(clients.measure(Node::<32>::new).unwrap().messages.mean, 3.0);
    }
    assert_eq!(Script::new(5, Node::<32>::new).request(0).finish().cluster().messages_sent(), 0);
}

#[test]
fn the_digest_sees_the_primary_but_not_cap() {
    let digest = Node::<32>::new(NodeId(0), 3).unwrap().config_digest();
    assert_eq!(digest, Node::<4>::new(NodeId(1), 3).unwrap().config_digest());
    assert_ne!(digest, Node::<32>::with_primary(NodeId(0), 3, NodeId(2)).unwrap().config_digest());
}

#[test]
fn a_snapshot_of_format_1_opens() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(2).request(1).settle().request(0);
    assert_eq!(Node::restore(include_bytes!("snapshot-1.bin")).as_ref(), Ok(script.node(0)));
}
