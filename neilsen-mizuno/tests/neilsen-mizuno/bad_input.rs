use mutex_sim::Script;
use neilsen_mizuno::NeilsenMizunoMessage::{Request, Token};
use neilsen_mizuno::{Fence, Node, NodeId};

#[test]
fn refusals_name_their_cause() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(1).finish().request(0).settle().request(1).settle();
    let refusals = [
        (2, 0, Request(NodeId(3))),
        (2, 0, Request(NodeId(0))),
        (2, 1, Request(NodeId(2))),
        (1, 0, Request(NodeId(1))),
        (0, 2, Request(NodeId(0))),
        (0, 2, Token(Fence(2))),
        (0, 1, Token(Fence(0))),
    ]
    .map(|(from, to, message)| script.inject(from, to, message).unwrap_err().to_string());
    insta::assert_snapshot!(refusals.join("\n"), @"
    the request from node 2 is refused: its origin is out of range
    the request from node 2 is refused: its origin is out of range
    the request from node 2 is refused: the sender is not a neighbour in the tree
    the request from node 1 is refused: its origin is next in line already
    the request from node 0 is refused: the end of the line is on the sender's side
    the token from node 0 is refused: no request awaits it
    the token from node 0 is refused: it is older than a grant that this node knows of
    ");
}
