//! Each promise is broken on purpose, to show that the judge can tell.

use std::time::Duration;

use mutex_cluster::{Fence, Label, Mode, Name, NodeId, Refusal, Request, Ticket, Time};

use super::{MixedJudge, Question, Sighting, Use, Workload};
use crate::faults::{Breach, Link, Setup, Step, World};

const A: NodeId = NodeId(0);
const B: NodeId = NodeId(1);
const LEASE_END: Time = Time(100);
const TWO_OF_THREE: Mode = Mode::Permits { count: 2, limit: 3 };

type Primary = primary_site::Node<4>;

fn name() -> Name {
    Name::new("mixed 0").unwrap()
}

/// A judge that is told whatever a test likes. The node only issues tickets.
struct Trial {
    judge: MixedJudge,
    issuer: mutex_cluster::Cluster<Primary>,
    now: Time,
}

impl Trial {
    fn new() -> Self {
        let issuer = World::new(Setup::new(1), Primary::new).unwrap().node(A).unwrap().clone();
        let mut judge = MixedJudge::default();
        judge.leased(A, LEASE_END);
        judge.leased(B, LEASE_END);
        Self { judge, issuer, now: Time(0) }
    }

    fn ask(&mut self, node: NodeId, question: Question) -> Ticket {
        let ticket = self.issuer.request(Time(0), &name(), drop).unwrap();
        self.judge.asked((node, node), &name(), ticket, question);
        ticket
    }

    fn request(&mut self, node: NodeId, mode: Mode) -> Ticket {
        self.ask(node, Question::Request(Request::new(mode)))
    }

    fn attempt(&mut self, node: NodeId, mode: Mode) -> Ticket {
        self.ask(node, Question::Request(Request::new(mode).without_waiting()))
    }

    fn grant(&mut self, node: NodeId, ticket: Ticket, fence: u64) -> Result<Ticket, Breach> {
        self.judge.granted(node, &name(), (ticket, Fence(fence)), &|_| self.now).map(|()| ticket)
    }

    fn hold(&mut self, node: NodeId, mode: Mode, fence: u64) -> Result<Ticket, Breach> {
        let ticket = self.request(node, mode);
        self.grant(node, ticket, fence)
    }

    fn release(&mut self, node: NodeId, ticket: Ticket) {
        self.judge.ended(node, &name(), ticket).unwrap();
    }

    fn refuse(&mut self, ticket: Ticket, why: Refusal) -> Result<(), Breach> {
        self.judge.refused(B, &name(), ticket, why)
    }

    /// B is told that these tickets of A's hold with fence 1.
    fn list(&mut self, query: Ticket, holds: &[Ticket]) -> Result<(), Breach> {
        let (fence, label) = (Fence(1), Label::default());
        let sighting =
            |t: &Ticket| Sighting { node: A, ticket: t.number(), fence, label: label.clone() };
        let list = holds.iter().map(sighting).collect();
        self.judge.listed(B, &name(), (query, list), &|_| self.now)
    }
}

#[track_caller]
fn fault<T: std::fmt::Debug>(result: Result<T, Breach>) -> &'static str {
    match result {
        Err(Breach::Promise { fault, .. }) => fault,
        other => panic!("{other:?}"),
    }
}

#[test]
fn holds_that_conflict() {
    let (exclusive, shared, other) =
        (Mode::Exclusive, Mode::Shared, Mode::Permits { count: 1, limit: 9 });
    for (first, second) in
        [(shared, exclusive), (exclusive, shared), (shared, other), (TWO_OF_THREE, other)]
    {
        let mut trial = Trial::new();
        trial.hold(A, first, 1).unwrap();
        assert_eq!(fault(trial.hold(B, second, 2)), "granted a hold that conflicts with another");
    }
}

#[test]
fn too_many_permits_even_if_their_holder_has_crashed() {
    let mut trial = Trial::new();
    trial.hold(A, TWO_OF_THREE, 1).unwrap();
    trial.judge.stopped(A);
    assert_eq!(fault(trial.hold(B, TWO_OF_THREE, 2)), "granted too many permits");
}

#[test]
fn fences_that_do_not_grow() {
    for (first, second) in [
        (Mode::Shared, Mode::Exclusive),
        (Mode::Exclusive, Mode::Shared),
        (TWO_OF_THREE, TWO_OF_THREE),
    ] {
        let mut trial = Trial::new();
        let ticket = trial.hold(A, first, 1).unwrap();
        trial.release(A, ticket);
        assert_eq!(
            fault(trial.hold(B, second, 1)),
            "gave a fence that is not above an earlier one"
        );
    }
}

#[test]
fn a_grant_out_of_order_or_without_a_lease() {
    let mut trial = Trial::new();
    let writer = trial.request(A, Mode::Exclusive);
    assert_eq!(fault(trial.hold(A, Mode::Shared, 1)), "granted a request that was not its oldest");
    trial.now = LEASE_END;
    assert_eq!(fault(trial.grant(A, writer, 1)), "granted without a running lease");
}

#[test]
fn busy_because_of_an_ended_hold_another_try_or_a_compatible_hold() {
    let mut trial = Trial::new();
    let ended = trial.hold(A, Mode::Exclusive, 1).unwrap();
    trial.release(A, ended);
    let (rival, ticket) = (trial.attempt(A, Mode::Exclusive), trial.attempt(B, Mode::Exclusive));
    assert_eq!(fault(trial.refuse(ticket, Refusal::Busy)), "called a free lock busy");
    trial.release(A, rival);
    trial.hold(A, Mode::Shared, 2).unwrap();
    let ticket = trial.attempt(B, Mode::Shared);
    assert_eq!(fault(trial.refuse(ticket, Refusal::Busy)), "called a free lock busy");
}

#[test]
fn a_refusal_of_a_waiter_and_a_mismatch_that_is_not_there() {
    let mut trial = Trial::new();
    trial.hold(A, Mode::Exclusive, 1).unwrap();
    let ticket = trial.request(B, Mode::Exclusive);
    assert_eq!(
        fault(trial.refuse(ticket, Refusal::Busy)),
        "refused a request that was willing to wait"
    );
    let ticket = trial.request(B, Mode::Shared);
    let why = Refusal::Mismatch { asked: Mode::Shared, held: TWO_OF_THREE, node: A };
    assert_eq!(fault(trial.refuse(ticket, why)), "reported a mismatch that did not exist");
}

#[test]
fn lists_that_are_incomplete_stale_or_unwanted() {
    let mut trial = Trial::new();
    let hold = trial.hold(A, Mode::Exclusive, 1).unwrap();
    let watch = trial.ask(B, Question::Watch);
    assert_eq!(fault(trial.list(watch, &[])), "left a hold out of a list");
    trial.list(watch, &[hold]).unwrap();
    assert_eq!(trial.judge.outdated_watcher(&name()), None);
    trial.release(A, hold);
    assert_eq!(trial.judge.outdated_watcher(&name()), Some(B));
    assert_eq!(fault(trial.list(watch, &[])), "sent a list that nobody waited for");
    let query = trial.ask(B, Question::Holders);
    assert_eq!(fault(trial.list(query, &[hold])), "listed a hold that did not exist");
}

#[test]
fn a_revocation_that_is_unasked_unfinished_or_cuts_a_hold_short() {
    let mut trial = Trial::new();
    let hold = trial.hold(A, Mode::Exclusive, 1).unwrap();
    let revoke = |judge: &MixedJudge, until| judge.clone().revoked(A, &name(), hold, until);
    assert_eq!(
        fault(revoke(&trial.judge, LEASE_END)),
        "revoked a hold that nobody had asked it to"
    );
    let query = trial.ask(B, Question::Revoke);
    assert_eq!(fault(trial.list(query, &[hold])), "finished revoking before a holder was told");
    assert_eq!(fault(revoke(&trial.judge, Time(1))), "moved a revoked hold's deadline");
    trial.judge.revoked(A, &name(), hold, LEASE_END).unwrap();
    let lost = trial.judge.lost(A, &name(), hold, &|_| Time(99));
    assert_eq!(fault(lost), "ended a hold before its deadline");
    assert_eq!(
        fault(trial.hold(B, Mode::Exclusive, 2)),
        "granted a hold that conflicts with another"
    );
}

#[test]
fn a_hold_may_end_early_for_a_cause_but_still_excludes_others() {
    let mut trial = Trial::new();
    let hold = trial.hold(A, Mode::Exclusive, 1).unwrap();
    trial.judge.gave_cause(A);
    let mut renewed = trial.judge.clone();
    renewed.leased(A, LEASE_END);
    let lose = |judge: &mut MixedJudge| judge.lost(A, &name(), hold, &|_| Time(0));
    assert_eq!(fault(lose(&mut renewed)), "ended a hold before its deadline");
    lose(&mut trial.judge).unwrap();
    assert_eq!(fault(trial.hold(B, Mode::Shared, 2)), "granted a hold that conflicts with another");
}

#[test]
fn answers_that_never_come() {
    let stuck = |action| {
        let (mut world, second) =
            (World::new(Setup::new(3), Primary::new).unwrap(), Duration::from_secs(1));
        world.step(Step::OneWay(world.roster(), world.roster(), Link::Cut)).unwrap();
        world.step(Step::Use(B, name(), action)).unwrap();
        fault(Workload::new(0).finish(&mut world, second).map_err(|failure| *failure.breach))
    };
    assert_eq!(stuck(Use::Submit(Request::default())), "never served a waiter");
    for action in [Use::Submit(Request::default().without_waiting()), Use::Holders, Use::Revoke] {
        assert_eq!(stuck(action), "kept a try or a question waiting, or a revoked hold alive");
    }
}
