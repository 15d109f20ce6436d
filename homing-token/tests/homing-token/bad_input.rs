use homing_token::HomingTokenMessage::{self, Recall, Request, Token};
use homing_token::{Fence, Node, NodeId, NodeQueue};
use mutex_sim::Script;

fn route(nodes: &[u16]) -> NodeQueue<32> {
    let mut route = NodeQueue::new();
    route.extend(nodes.iter().copied().map(NodeId));
    route
}

fn token(nodes: &[u16]) -> HomingTokenMessage {
    Token { fence: Fence(1), route: route(nodes) }
}

#[test]
fn refusals_name_their_cause() {
    let mut script = Script::new(4, Node::<32>::new);
    script.request(1).settle().request(2).settle();
    let refusals = [
        (2, 1, Request),
        (2, 0, Request),
        (0, 1, token(&[0])),
        (0, 3, token(&[0])),
        (1, 2, token(&[4, 0])),
        (1, 2, token(&[])),
        (1, 0, token(&[2])),
        (2, 1, Recall(route(&[0]))),
        (0, 3, Recall(route(&[0]))),
        (0, 1, Recall(route(&[0]))),
    ]
    .map(|(from, to, message)| script.inject(from, to, message).unwrap_err().to_string());
    insta::assert_snapshot!(refusals.join("\n"), @"
    the request from node 2 is refused: this node is not the home
    the request from node 2 is refused: the sender is in the queue already
    the token from node 0 is refused: it is not expected
    the token from node 0 is refused: it is not expected
    the token from node 1 is refused: its route is out of range
    the token from node 1 is refused: its route does not lead home
    the token from node 1 is refused: a node on its route is in the queue already
    the recall from node 2 is refused: the sender is not the home
    the recall from node 0 is refused: the token is not lent to this node
    the recall from node 0 is refused: this node has a route already
    ");
}

#[test]
fn a_borrower_cannot_ask_for_the_token() {
    let mut script = Script::new(2, Node::<32>::new);
    (0..3).for_each(|_| _ = script.request(1).finish());
    let error = script.inject(1, 0, Request).unwrap_err();
    assert_eq!(error.to_string(), "the request from node 1 is refused: the sender has the token");
}
