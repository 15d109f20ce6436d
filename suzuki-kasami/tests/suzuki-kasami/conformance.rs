use mutex_sim::{Conformance, Load, Script, Simulation, assert_conforms, messages_per_entry};
use suzuki_kasami::{ConfigError, Node, NodeId, Protocol, Variant};

pub fn bounded(window: u16) -> impl Fn(NodeId, u16) -> Result<Node, ConfigError> {
    let variant = Variant::BoundedNumbers { window: window.try_into().unwrap() };
    move |id, size| Node::with_variant(id, size, variant)
}

#[test]
fn textbook_conforms() {
    assert_conforms(Node::<32>::new, |n| n - 1);
}

#[test]
fn bounded_numbers_conform_with_the_smallest_window() {
    assert_conforms(bounded(1), |n| n);
}

#[test]
fn bounded_numbers_conform_with_other_windows() {
    for window in [2, 3, u16::MAX] {
        Conformance::new(bounded(window), |n| n).sizes(2..=5).assert();
    }
}

#[test]
fn bounded_numbers_survive_thousands_of_wraps_on_unordered_links() {
    for (window, nodes) in [(1, 3), (1, 5), (2, 3)] {
        // Holds this short let the token run as far ahead of requests as the window allows.
        let base = Simulation::new(nodes, Load::Random { rate: 2.0 });
        let simulation = Simulation { jitter: 1.0, hold: 0.01, entries: 30_000, ..base };
        let messages = simulation.measure(bounded(window)).unwrap().messages.mean;
        assert!(messages > 2.0, "most entries must take a number, but they cost {messages}");
    }
}

#[test]
fn large_clusters_conform() {
    Conformance::new(Node::<128>::new, |n| n - 1).sizes([65]).cases(4).assert();
    let mut script = Script::new(1024, Node::<1024>::new);
    script.request(1023).request(0).request(512).finish();
    assert_eq!(script.cluster().entries(), 3);
}

#[test]
fn an_entry_costs_one_message_per_node_or_just_one_with_requeue() {
    for size in [2, 5, 13] {
        let n = f64::from(size);
        assert_eq!(messages_per_entry(Node::<32>::new, size, Load::Light), n);
        assert_eq!(messages_per_entry(Node::<32>::new, size, Load::Saturated), n);
        assert_eq!(messages_per_entry(Node::<32>::new, size, Load::Requeue), 1.0);
        for window in [1, 4] {
            for load in [Load::Light, Load::Saturated] {
                let excess = messages_per_entry(bounded(window), size, load) - n;
                assert!(
                    (excess - (n - 1.0) / f64::from(window)).abs() < 0.05,
                    "{excess} at {size}"
                );
            }
        }
    }
}

#[test]
fn the_token_holder_enters_for_free() {
    let mut script = Script::new(5, Node::<32>::new);
    script.request(0).requeue(0).release(0).request(0);
    assert_eq!((script.cluster().entries(), script.cluster().messages_sent()), (3, 0));
}

#[test]
fn the_digest_sees_the_window_but_not_cap() {
    let textbook = Node::<32>::new(NodeId(0), 3).unwrap().config_digest();
    let [one, two] = [1, 2].map(|window| bounded(window)(NodeId(0), 3).unwrap().config_digest());
    assert_eq!(textbook, Node::<4>::new(NodeId(1), 3).unwrap().config_digest());
    assert!(textbook != one && one != two);
}

#[test]
fn a_snapshot_of_format_1_opens() {
    let mut script = Script::new(3, bounded(1));
    script.request(0).request(1).request(2).settle_without(&[1, 2]).requeue(0);
    script.deliver_kind(0, 1, "token");
    assert_eq!(Node::restore(include_bytes!("snapshot-1.bin")).as_ref(), Ok(script.node(1)));
}
