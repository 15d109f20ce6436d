//! A client alone, with replies that are late, stale or wrong. Times are in milliseconds.

use alloc::vec;

use super::*;
use crate::calls::{Extension, ReplyBody};
use crate::{Error, LockStatus, Mode, Refusal};

const A: NodeId = NodeId(0);
const B: NodeId = NodeId(1);

/// A heartbeat every 100 ms, and 150 ms of patience.
const PACE: Pace = Pace { lease: ms(1000), longest: ms(600) };

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn at(millis: u64) -> Time {
    Time(0) + ms(millis)
}

fn lock() -> Name {
    Name::new("lock").unwrap()
}

fn extension(sent: u64, sure_for: u64, kept_for: Option<u64>) -> Option<Extension> {
    Some(Extension { sent: at(sent), sure_for: ms(sure_for), kept_for: kept_for.map(ms) })
}

fn renewal(extension: Option<Extension>) -> ReplyBody {
    ReplyBody::Renewal { extension, view: None, readiness: Ok(()) }
}

fn grant(Ticket(ticket): Ticket, extension: Option<Extension>) -> ReplyBody {
    ReplyBody::Granted { ticket, fence: Fence(7), extension }
}

struct Probe {
    client: Client,
    now: Time,
    outputs: Vec<ClientOutput>,
}

impl Probe {
    /// Connected to `A` and `B`, and waiting for the first word from `A`.
    fn new() -> Self {
        let client = Client::new(Time(0), Incarnation(128));
        let mut probe = Self { client, now: Time(0), outputs: Vec::new() };
        for member in [A, B] {
            probe.call(|client, now, out| client.connected(now, member, out));
        }
        probe
    }

    fn served() -> Self {
        let mut probe = Self::new();
        probe.welcome(A, PACE);
        probe.reply(A, renewal(extension(0, 600, Some(1400))));
        probe.outputs.clear();
        probe
    }

    /// The hold is sure until 600, and `A` keeps it until 1,400.
    fn holding() -> (Self, Ticket) {
        let mut probe = Self::served();
        let ticket = probe.submit(Mode::Exclusive, None);
        probe.reply(A, grant(ticket, extension(0, 600, Some(1400))));
        assert_eq!(probe.sure_until(ticket), Some(at(600)));
        probe.outputs.clear();
        (probe, ticket)
    }

    fn call<T>(&mut self, input: impl FnOnce(&mut Client, Time, Sink<'_>) -> T) -> T {
        input(&mut self.client, self.now, &mut |output| self.outputs.push(output))
    }

    fn reply(&mut self, from: NodeId, reply: ReplyBody) {
        self.call(|client, now, out| client.receive(now, from, Reply(reply), out));
    }

    fn welcome(&mut self, from: NodeId, pace: Pace) {
        let (attempt, incarnation) = (self.client.attempt.count, Incarnation(1));
        self.reply(from, ReplyBody::Welcome { attempt, incarnation, pace });
    }

    fn submit(&mut self, mode: Mode, replaces: Option<Ticket>) -> Ticket {
        self.call(|client, now, out| client.submit(now, &lock(), Request::new(mode), replaces, out))
            .unwrap()
    }

    fn tick(&mut self, now: u64) {
        self.now = at(now);
        self.call(|client, now, out| client.tick(now, out));
    }

    /// `A` dismisses the client, and `B` welcomes it.
    fn move_to_b(&mut self) {
        let attempt = self.client.attempt.count;
        self.reply(A, ReplyBody::Dismissed { attempt, why: Blocked::Left });
        self.welcome(B, PACE);
        assert_eq!(self.client.member(), Some(B));
    }

    fn sure_until(&self, ticket: Ticket) -> Option<Time> {
        self.client.sure_until(&lock(), ticket)
    }

    /// Takes the outputs, and returns the calls among them.
    fn calls(&mut self) -> Vec<(NodeId, CallBody)> {
        let call = |output| match output {
            Output::Call { to, call } => Some((to, call.0)),
            _ => None,
        };
        self.outputs.drain(..).filter_map(call).collect()
    }
}

#[test]
fn replies_to_an_earlier_attempt_count_for_nothing() {
    let (mut probe, ticket) = Probe::holding();
    let attempt = probe.client.attempt.count;
    probe.call(|client, now, out| client.connected(now, A, out));
    probe.reply(A, ReplyBody::Welcome { attempt, incarnation: Incarnation(1), pace: PACE });
    probe.reply(A, renewal(extension(0, 900, Some(1400))));
    probe.reply(A, ReplyBody::Dismissed { attempt, why: Blocked::Full });
    assert_eq!((probe.client.member(), probe.sure_until(ticket)), (Some(A), Some(at(600))));
}

#[test]
fn a_pace_that_no_member_could_mean_is_ignored() {
    let longest_lease = 1000 << 20;
    for (lease, longest, is_taken) in [
        (1000, 0, false),
        (1000, 1001, false),
        (longest_lease + 1000, 600, false),
        (longest_lease, 1, true),
    ] {
        let (mut probe, pace) = (Probe::new(), Pace { lease: ms(lease), longest: ms(longest) });
        probe.welcome(A, pace);
        assert_eq!(probe.client.pace == pace, is_taken, "{pace:?}");
    }
}

#[test]
fn a_grant_that_has_run_out_or_is_not_kept_is_asked_for_again() {
    let useless =
        [extension(0, 50, Some(1400)), extension(0, 600, Some(600)), extension(0, 600, None)];
    for extension in useless.into_iter().chain([None]) {
        let mut probe = Probe::served();
        let ticket = probe.submit(Mode::Exclusive, None);
        probe.tick(50);
        probe.outputs.clear();
        probe.reply(A, grant(ticket, extension));
        assert_eq!(probe.sure_until(ticket), None);
        let calls = probe.calls();
        assert!(
            matches!(calls[..], [(A, CallBody::Request { replaces: Some(0), .. })]),
            "{calls:?}"
        );
    }
}

#[test]
fn a_hold_is_lost_on_the_dot_and_no_extension_revives_it() {
    let (mut probe, ticket) = Probe::holding();
    probe.call(|client, now, out| client.disconnected(now, B, out));
    probe.tick(599);
    assert_eq!(probe.client.next_deadline(), at(600));
    probe.now = at(600);
    probe.reply(A, renewal(extension(599, 600, Some(1400))));
    assert!(probe.outputs.contains(&Output::Lost { name: lock(), ticket }));
    assert_eq!(probe.sure_until(ticket), None);
}

#[test]
fn a_deadline_never_moves_back_and_each_step_forward_is_told_once() {
    let (mut probe, ticket) = Probe::holding();
    for sure_for in [500, 600, 700, 700, 650] {
        probe.reply(A, renewal(extension(0, sure_for, Some(1400))));
    }
    assert_eq!(probe.outputs, [Output::Lease { until: at(700) }]);
    assert_eq!(probe.sure_until(ticket), Some(at(700)));
}

#[test]
fn a_new_member_extends_a_hold_only_for_as_long_as_the_old_one_keeps_it() {
    let (mut probe, ticket) = Probe::holding();
    probe.move_to_b();
    assert!(probe.client.wanted().contains(A));
    probe.outputs.clear();
    probe.reply(B, renewal(extension(0, 2000, None)));
    assert_eq!(probe.sure_until(ticket), Some(at(1400)));
    assert_eq!(probe.client.readiness(), Err(Blocked::ChangingView));
    assert_eq!(probe.client.wanted(), Members::all(2));
    assert_eq!(probe.calls(), [(A, CallBody::Moved)]);

    probe.reply(B, renewal(extension(0, 2000, Some(3000))));
    assert_eq!(probe.client.readiness(), Ok(()));
    assert_eq!(probe.calls(), [(A, CallBody::End(probe.client.attempt))]);
    assert_eq!(probe.client.wanted(), Members::NONE.with(B));
}

#[test]
fn a_revoked_hold_keeps_its_deadline_and_its_old_member_until_it_ends() {
    let (mut probe, ticket) = Probe::holding();
    probe.reply(A, ReplyBody::Revoked { ticket: ticket.0 });
    assert_eq!(probe.calls(), [(A, CallBody::Heard { ticket: ticket.0 })]);
    probe.move_to_b();
    probe.reply(B, renewal(extension(0, 900, None)));
    probe.reply(B, renewal(extension(0, 900, Some(1400))));
    assert_eq!(probe.sure_until(ticket), Some(at(600)));
    assert!(probe.calls().iter().all(|&(to, _)| to == B));
    probe.tick(600);
    assert!(probe.outputs.contains(&Output::Lost { name: lock(), ticket }));
}

#[test]
fn a_hold_that_ends_during_a_move_ends_on_both_members() {
    let (mut probe, ticket) = Probe::holding();
    probe.move_to_b();
    probe.outputs.clear();
    probe.submit(Mode::Shared, Some(ticket));
    let (calls, cancel) = (probe.calls(), CallBody::Cancel { ticket: ticket.0 });
    assert_eq!(calls[..2], [(A, cancel.clone()), (B, cancel)]);
    assert!(matches!(calls[2], (B, CallBody::Request { replaces: None, .. })), "{calls:?}");
}

#[test]
fn a_refusal_or_a_second_grant_does_not_touch_a_hold() {
    let (mut probe, ticket) = Probe::holding();
    probe.reply(A, ReplyBody::Refused { ticket: ticket.0, why: Refusal::Busy });
    probe.reply(A, grant(ticket, None));
    assert_eq!((probe.sure_until(ticket), probe.outputs), (Some(at(600)), vec![]));
}

#[test]
fn a_ticket_counts_only_with_the_name_of_its_lock() {
    let ((mut probe, ticket), other) = (Probe::holding(), Name::new("other").unwrap());
    probe.call(|client, now, out| client.cancel(now, &other, ticket, out));
    assert_eq!(probe.client.sure_until(&other, ticket), None);
    assert_eq!(probe.sure_until(ticket), Some(at(600)));
}

#[test]
fn the_status_adds_up_holds_and_waits() {
    let (mut probe, first) = Probe::holding();
    let downgrade =
        |probe: &mut Probe| probe.call(|c, now, out| c.downgrade(now, &lock(), first, out));
    assert_eq!([(); 2].map(|()| downgrade(&mut probe)), [Ok(()), Err(Error::NotExclusive)]);
    assert_eq!(probe.calls(), [(A, CallBody::Downgrade { ticket: first.0 })]);
    let [second, ..] = [(); 4].map(|()| probe.submit(Mode::Shared, None));
    probe.reply(A, grant(second, extension(0, 600, Some(1400))));
    let (hold, mode) = (Some((first, Fence(7))), Some(Mode::Shared));
    let expected = LockStatus { name: lock(), hold, holds: 2, mode, waiters: 3 };
    assert_eq!(Vec::from_iter(probe.client.locks()), [expected]);
}

#[test]
fn a_move_repeats_a_list_but_not_a_revocation() {
    let mut probe = Probe::served();
    let list = probe.call(|client, now, out| client.holders(now, &lock(), out)).unwrap();
    let ticket = probe.call(|client, now, out| client.revoke(now, &lock(), out)).unwrap();
    probe.outputs.clear();
    probe.move_to_b();
    let refusal = Output::Refused { name: lock(), ticket, why: Refusal::Interrupted };
    assert!(probe.outputs.contains(&refusal));
    let mut queries = probe.calls();
    queries.retain(|(_, call)| matches!(call, CallBody::Query { .. }));
    assert_eq!(
        queries,
        [(B, CallBody::Query { ticket: list.0, name: lock(), kind: QueryKind::List })]
    );
}

#[test]
fn a_holder_leaves_a_member_that_is_silent_or_whose_lease_is_running_down() {
    for (sure_for, member) in [(360, A), (359, B)] {
        let (mut probe, _) = Probe::holding();
        probe.reply(A, renewal(extension(0, sure_for, Some(1400))));
        assert_eq!(probe.client.member(), Some(member));
    }
    let (mut probe, _) = Probe::holding();
    assert_eq!(probe.client.next_deadline(), at(100));
    let members = [100, 249, 250].map(|now| {
        probe.tick(now);
        probe.client.member().unwrap()
    });
    assert_eq!((members, probe.client.readiness()), ([A, A, B], Err(Blocked::NoMember)));
}

#[test]
fn an_idle_client_moves_later_unless_it_is_needed_first() {
    let mut probe = Probe::served();
    probe.tick(100);
    probe.reply(A, renewal(extension(100, 600, Some(1400))));
    probe.reply(A, renewal(None));
    assert_eq!((probe.client.member(), probe.client.next_deadline()), (Some(A), at(225)));
    probe.submit(Mode::Exclusive, None);
    assert_eq!(probe.client.member(), Some(B));
}

#[test]
fn a_client_that_has_left_has_lost_its_holds_and_does_nothing_more() {
    let (mut probe, ticket) = Probe::holding();
    let call = Call(CallBody::End(probe.client.attempt));
    probe.call(|client, now, out| client.leave(now, out));
    assert_eq!(probe.call(|client, now, out| client.watch(now, &lock(), out)), Err(Error::Left));
    assert_eq!(
        probe.outputs,
        [Output::Lost { name: lock(), ticket }, Output::Call { to: A, call }]
    );
    assert_eq!(
        (probe.client.wanted(), probe.client.readiness()),
        (Members::NONE, Err(Blocked::Left))
    );
}
