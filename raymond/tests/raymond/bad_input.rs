use mutex_sim::Script;
use raymond::RaymondMessage::{Request, Token};
use raymond::{Fence, Tree};

use crate::conformance::on;

#[test]
fn refusals_name_their_cause() {
    let mut script = Script::new(4, on(Tree::line));
    script.request(1).finish().request(0).settle().request(1).settle();
    let refusals = [
        (2, 0, Request),
        (1, 0, Request),
        (2, 3, Request),
        (2, 3, Token(Fence(2))),
        (2, 1, Token(Fence(2))),
        (0, 1, Token(Fence(0))),
    ]
    .map(|(from, to, message)| script.inject(from, to, message).unwrap_err().to_string());
    insta::assert_snapshot!(refusals.join("\n"), @"
    the request from node 2 is refused: the sender is not a neighbour in the tree
    the request from node 1 is refused: the sender's last request is still open
    the request from node 2 is refused: the token is on the sender's side
    the token from node 2 is refused: no request awaits it
    the token from node 2 is refused: no request awaits it
    the token from node 0 is refused: it is older than a grant that this node knows of
    ");
}
