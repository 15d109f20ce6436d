//! A member alone, with calls that are late, repeated or wrong. Times are in milliseconds.

mod among_peers;

use alloc::vec::Vec;
use core::time::Duration;

use super::*;
use crate::calls::{Attempt, CallBody, Claim, Extension, QueryKind, ReplyBody};
use crate::{Boot, Call, Cluster, Config, Error, Mode, Note, Refusal, Request, Rights};

type Primary = primary_site::Node<2>;

/// When the tests begin, with the member ready.
const START: u64 = 2000;

fn lock() -> Name {
    Name::new("lock").unwrap()
}

fn attempt(client: u64, count: u64) -> Attempt {
    Attempt { client: Incarnation(client), count }
}

fn hello(client: u64, count: u64) -> CallBody {
    CallBody::Hello { attempt: attempt(client, count), keeper: None }
}

fn heartbeat() -> CallBody {
    CallBody::Heartbeat { sent: Time(0) }
}

fn request(ticket: u64, name: Name, replaces: Option<u64>) -> CallBody {
    CallBody::Request { sent: Time(0), ticket, name, request: Request::default(), replaces }
}

fn claim(mode: Mode, fence: Fence) -> CallBody {
    let (label, age) = (Default::default(), Duration::ZERO);
    CallBody::Claim(
        Claim { ticket: 0, name: lock(), mode, label, fence, age, is_revoked: false }.into(),
    )
}

struct Member {
    node: Cluster<Primary>,
    now: Time,
    notes: Vec<Note>,
}

impl Member {
    /// Client 1 holds the lock with ticket 0, in attempt 5 on connection 1. A lease is 1,000.
    fn with_holder() -> (Self, Fence) {
        let config = Config { lease: Duration::from_secs(1), ..Config::new(NodeId(0), 1) };
        let boot = Boot { now: Time(0), incarnation: Incarnation(0), stored: Some(Epoch::ZERO) };
        let node = Cluster::new(config, boot, Primary::new).unwrap();
        let mut member = Self { node, now: Time(0), notes: Vec::new() };
        member.run_until(START);
        member.calls(1, [hello(1, 5), heartbeat()]);
        match member.calls(1, [request(0, lock(), None)])[..] {
            [ReplyBody::Granted { fence, .. }] => (member, fence),
            ref other => panic!("{other:?}"),
        }
    }

    fn run_until(&mut self, millis: u64) {
        let end = Time(0) + Duration::from_millis(millis);
        while self.now < end {
            self.now = self.node.next_deadline().clamp(self.now + Duration::from_millis(1), end);
            let mut write = None;
            self.node.tick(self.now, |output| match output {
                Output::Store(epoch) => write = Some(epoch),
                Output::Note(note) => self.notes.push(note),
                _ => {}
            });
            write.inspect(|&epoch| self.node.stored(self.now, epoch, drop).unwrap());
        }
    }

    fn call(&mut self, connection: u64, call: CallBody) -> Result<Vec<ReplyBody>, Error> {
        let (from, mut replies) = (ConnectionId(connection), Vec::new());
        self.node.receive_call(self.now, from, Rights::Member, Call(call), |output| {
            if let Output::Reply { reply, .. } = output {
                replies.push(reply.0);
            }
        })?;
        Ok(replies)
    }

    fn calls<const N: usize>(&mut self, connection: u64, calls: [CallBody; N]) -> Vec<ReplyBody> {
        calls.into_iter().flat_map(|call| self.call(connection, call).unwrap()).collect()
    }

    fn disconnect(&mut self, connection: u64) {
        self.node.client_disconnected(self.now, ConnectionId(connection), drop);
    }

    /// The mode of the lock's holds, and how many wait.
    fn status(&self) -> (Option<Mode>, usize) {
        let status = self.node.locks().find(|status| status.name == lock());
        status.map_or((None, 0), |status| (status.mode, status.waiters))
    }
}

const HELD: (Option<Mode>, usize) = (Some(Mode::Exclusive), 0);
const FREE: (Option<Mode>, usize) = (None, 0);

#[test]
fn calls_that_no_correct_client_makes_are_refused() {
    let (mut member, fence) = Member::with_holder();
    member.calls(2, [hello(2, 1)]);
    for (connection, call, why) in [
        (1, hello(3, 1), "two clients share a connection"),
        (1, claim(Mode::Shared, fence), "a claim is out of turn"),
        (1, request(0, lock(), None), "a ticket is in use"),
        (2, request(0, lock(), None), "a request is out of turn"),
    ] {
        assert_eq!(member.call(connection, call), Err(Error::BadCall(why)));
    }
    assert_eq!((member.status(), member.node.clients()), (HELD, 2));
}

#[test]
fn late_calls_of_an_earlier_attempt_do_not_end_a_hold() {
    let (mut member, _) = Member::with_holder();
    let late = [hello(1, 4), hello(1, 5), heartbeat(), CallBody::End(attempt(1, 4))];
    assert_eq!((member.calls(2, late).len(), member.status()), (0, HELD));
    member.calls(2, [CallBody::End(attempt(1, 5))]);
    assert_eq!((member.status(), member.node.clients()), (FREE, 0));
}

#[test]
fn a_client_that_returns_keeps_only_what_it_claims() {
    let shared = (Some(Mode::Shared), 0);
    for (mode, other_fence, expected) in
        [(Mode::Exclusive, 0, HELD), (Mode::Shared, 0, shared), (Mode::Exclusive, 1, FREE)]
    {
        let (mut member, Fence(fence)) = Member::with_holder();
        member.calls(2, [hello(1, 6), claim(mode, Fence(fence + other_fence)), heartbeat()]);
        assert_eq!(member.status(), expected);
    }
    let (mut member, _) = Member::with_holder();
    member.calls(2, [hello(1, 6), heartbeat()]);
    assert_eq!(member.status(), FREE);
}

#[test]
fn a_closed_connection_ends_waits_but_not_holds() {
    let (mut member, _) = Member::with_holder();
    member.calls(2, [hello(2, 1), heartbeat(), request(0, lock(), None)]);
    member.calls(1, [request(1, lock(), None)]);
    assert_eq!(member.status().1, 2);
    member.disconnect(1);
    member.disconnect(2);
    assert_eq!((member.status(), member.node.clients()), (HELD, 1));
}

#[test]
fn a_request_for_another_lock_ends_the_ticket_that_it_replaces() {
    let (mut member, _) = Member::with_holder();
    let replies = member.calls(1, [request(1, Name::new("other").unwrap(), Some(0))]);
    assert!(matches!(replies[..], [ReplyBody::Granted { ticket: 1, .. }]));
    assert_eq!(member.status(), FREE);
}

/// The member counts 1.9 leases less 10%, and tells the client 9/11 of that, for both clocks may drift.
#[test]
fn a_silent_clients_hold_is_kept_for_longer_than_it_was_told() {
    let (mut member, _) = Member::with_holder();
    member.run_until(START + 500);
    let replies = member.calls(1, [heartbeat()]);
    let [ReplyBody::Renewal { extension: Some(Extension { kept_for, .. }), .. }] = replies[..]
    else {
        panic!("{replies:?}")
    };
    assert_eq!(kept_for, Some(Duration::from_millis(1710) * 9 / 11));
    member.run_until(START + 500 + 1709);
    assert_eq!(member.status(), HELD);
    member.run_until(START + 500 + 1710);
    assert_eq!((member.status(), member.node.clients()), (FREE, 0));
    assert_eq!(member.notes.last(), Some(&Note::ClientSilent { holds: 1 }));
}

#[test]
fn a_revoked_hold_is_kept_as_long_and_heartbeats_add_nothing() {
    let (mut member, fence) = Member::with_holder();
    let revoke = CallBody::Query { ticket: 1, name: lock(), kind: QueryKind::Revoke };
    let revoked = ReplyBody::Revoked { ticket: 0 };
    assert!(member.calls(1, [revoke]).contains(&revoked));
    member.run_until(START + 1000);
    let again = [hello(1, 6), claim(Mode::Exclusive, fence), heartbeat()];
    assert!(member.calls(2, again).contains(&revoked));
    member.run_until(START + 1709);
    assert_eq!(member.status(), HELD);
    member.run_until(START + 1710);
    assert_eq!((member.status(), member.node.clients()), (FREE, 1));
}

#[test]
fn a_member_that_stops_is_relied_on_until_its_holders_have_moved() {
    let (mut member, _) = Member::with_holder();
    member.calls(2, [hello(2, 1), heartbeat()]);
    let lease = member.node.lease().unwrap();
    member.node.hand_over(member.now, drop);
    assert_eq!(member.calls(2, [request(0, Name::new("other").unwrap(), None)]), []);
    let replies = member.calls(1, [heartbeat()]);
    assert!(matches!(replies[..], [ReplyBody::Renewal { extension: None, .. }]));
    assert_eq!(member.node.relied_on_until(), lease);
    member.calls(1, [CallBody::Moved]);
    assert_eq!((member.node.relied_on_until(), member.status()), (Time(0), HELD));
}

#[test]
fn a_client_that_releases_its_last_hold_is_no_longer_waited_for() {
    let (mut member, _) = Member::with_holder();
    member.node.hand_over(member.now, drop);
    member.calls(1, [CallBody::Cancel { ticket: 0 }]);
    assert_eq!(member.node.relied_on_until(), Time(0));
    member.disconnect(1);
    assert_eq!(member.node.clients(), 0);
}

#[test]
fn a_hold_is_taken_over_only_from_another_member_of_the_view() {
    for incarnation in [0, 1].map(Incarnation) {
        let (mut member, fence) = Member::with_holder();
        member.calls(1, [CallBody::Cancel { ticket: 0 }]);
        let keeper = Some(Keeper { node: NodeId(0), incarnation });
        member.calls(2, [CallBody::Hello { attempt: attempt(2, 1), keeper }]);
        let replies = member.calls(2, [claim(Mode::Exclusive, fence)]);
        assert!(matches!(replies[..], [ReplyBody::Dismissed { .. }]), "{replies:?}");
    }
}

#[test]
fn a_try_rests_only_on_a_ping_sent_after_it_and_a_client_has_one_to_answer() {
    let (mut member, fence) = Member::with_holder();
    let attempt = |ticket, name| {
        let request = Request::default().without_waiting();
        CallBody::Request { sent: Time(0), ticket, name, request, replaces: None }
    };
    let busy = |ticket| ReplyBody::Refused { ticket, why: Refusal::Busy };
    let other = Name::new("other").unwrap();
    member.calls(1, [request(1, other.clone(), None)]);
    member.calls(2, [hello(2, 1), heartbeat()]);
    let tries = [attempt(0, lock()), attempt(1, other), attempt(2, lock())];
    assert_eq!(member.calls(2, tries), [ReplyBody::Ping]);
    assert_eq!(member.calls(1, [CallBody::Pong]), [ReplyBody::Ping, busy(0)]);
    assert_eq!(member.calls(1, [CallBody::Pong]), [ReplyBody::Ping, busy(1)]);

    let replies = member.calls(3, [hello(1, 6), claim(Mode::Exclusive, fence), heartbeat()]);
    assert!(replies.contains(&ReplyBody::Ping), "the last was lost with its connection");
    assert_eq!(member.calls(3, [CallBody::Pong]), [busy(2)]);
}

#[test]
fn a_refusal_or_a_list_ends_its_ticket_and_a_watch_goes_on() {
    let (mut member, _) = Member::with_holder();
    let request = Request::default().without_waiting();
    let call =
        CallBody::Request { sent: Time(0), ticket: 1, name: lock(), request, replaces: None };
    let busy = ReplyBody::Refused { ticket: 1, why: Refusal::Busy };
    assert_eq!(member.calls(1, [call, CallBody::Pong]), [ReplyBody::Ping, busy]);
    for kind in [QueryKind::List, QueryKind::Watch] {
        let replies = member.calls(1, [CallBody::Query { ticket: 1, name: lock(), kind }]);
        assert!(matches!(replies[..], [ReplyBody::Holder(_), ReplyBody::Listed { ticket: 1 }]));
    }
    let again = [CallBody::Cancel { ticket: 0 }, CallBody::WatchAgain { ticket: 1 }];
    assert_eq!(member.calls(1, again), [ReplyBody::Listed { ticket: 1 }]);
}
