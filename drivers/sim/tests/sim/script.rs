use mutex_core::{Error, NodeId};
use mutex_sim::{Links, Script, Violation};

use crate::{Lamport, PrimarySite};

#[test]
fn a_transcript_tells_what_each_step_did() {
    let mut script = Script::new(3, PrimarySite::new);
    script.request(1).request(2).settle().note("node 2 gives up").cancel(2).requeue(1).finish();
    insta::assert_snapshot!(script, @r"
    n1 requests -> request to n0
    n2 requests -> request to n0
    n0 gets request from n1 -> grant to n1
    n0 gets request from n2
    n1 gets grant from n0 -> enters with fence 1
    # node 2 gives up
    n2 cancels
    n1 requeues -> release to n0; request to n0
    n0 gets release from n1 -> grant to n2
    n0 gets request from n1
    n2 gets grant from n0 -> release to n0; passes the grant on
    n0 gets release from n2 -> grant to n1
    n1 gets grant from n0 -> enters with fence 2
    n1 releases -> release to n0
    n0 gets release from n1
    ");
}

#[test]
fn a_violation_can_be_shown_in_the_transcript() {
    let mut script = Script::new(2, Lamport::new).with_links(Links::Unordered).allow_violations();
    script.request(0).request(1).deliver(1, 0).deliver_kind(0, 1, "reply");
    assert!(matches!(script.violations(), [Violation::TwoHolders { .. }]));
    insta::assert_snapshot!(script.detailed(), @r"
    n0 requests -> Request(Timestamp(1)) to all
    n1 requests -> Request(Timestamp(1)) to all
    n0 gets Request(Timestamp(1)) from n1 -> Reply(Timestamp(2)) to n1; enters with fence 1
    n1 gets Reply(Timestamp(2)) from n0 -> enters with fence 1
    # two holders: node 1 entered while node 0 held the lock
    ");
}

#[test]
#[should_panic(expected = "n1 releases -> refused\nnode 1 refused the event")]
fn a_violation_panics_with_the_transcript() {
    Script::new(2, Lamport::new).release(1);
}

#[test]
#[should_panic(expected = "links are ordered")]
fn nothing_overtakes_on_ordered_links() {
    Script::new(2, Lamport::new).request(0).request(1).deliver(1, 0).deliver_kind(0, 1, "reply");
}

#[test]
fn a_slow_node_keeps_its_messages() {
    let mut script = Script::new(3, Lamport::new);
    assert_eq!(script.request(0).settle_without(&[2]).holder(), None);
    assert_eq!(script.settle().holder(), Some(0));
}

#[test]
fn an_injected_message_returns_its_refusal() {
    let mut script = Script::new(2, PrimarySite::new);
    let request = *script.request(1).cluster().in_flight()[0].message;
    assert_eq!(script.inject(7, 0, request), Err(Error::NotAPeer { from: NodeId(7) }));
}
