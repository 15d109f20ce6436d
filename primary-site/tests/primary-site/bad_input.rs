use mutex_sim::Script;
use primary_site::PrimarySiteMessage::{Grant, Release, Request};
use primary_site::{ConfigError, Fence, Node, NodeId};

#[test]
fn refusals_name_their_cause() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(2).finish().request(1).request(2).settle();
    let refusals = [
        (2, 1, Request),
        (2, 0, Request),
        (1, 2, Grant(Fence(2))),
        (0, 1, Grant(Fence(2))),
        (0, 2, Grant(Fence(0))),
        (2, 0, Release(Fence(2))),
    ]
    .map(|(from, to, message)| script.inject(from, to, message).unwrap_err().to_string());
    insta::assert_snapshot!(refusals.join("\n"), @"
    the request from node 2 is refused: this node is not the primary
    the request from node 2 is refused: the sender's last request is still open
    the grant from node 1 is refused: the sender is not the primary
    the grant from node 0 is refused: no request awaits it
    the grant from node 0 is refused: it is older than a grant that this node knows of
    the release from node 2 is refused: the sender does not have the lock
    ");
}

#[test]
fn the_primary_must_be_a_member() {
    let refusal = Node::<32>::with_primary(NodeId(0), 3, NodeId(3));
    assert_eq!(refusal, Err(ConfigError::NoSuchNode { id: NodeId(3), cluster_size: 3 }));
}
