//! Tries at locks that clients hold, or have let go without their members knowing yet.

use mutex_cluster::{Members, Mode, NodeId, Refusal, Request, Rights};
use mutex_sim::faults::{ClientStep, Setup, World};

use crate::clients::{HOLDER, WAITER};
use crate::stage::Stage;
use crate::{A, B, Homing, lock};

const TRIER: u16 = 2;
const PERMITS: Mode = Mode::Permits { count: 2, limit: 3 };

/// The holder uses `A`, and the trier this member.
fn held(mode: Mode, member: NodeId) -> Stage<Homing> {
    let mut stage = Stage::new(Setup::new(3), Homing::new);
    stage.join(HOLDER, Rights::Client);
    stage.ask(HOLDER, &lock(), mode);
    stage.client(TRIER, ClientStep::Block(stage.0.roster().without(member)));
    stage.join(TRIER, Rights::Client);
    assert_eq!([HOLDER, TRIER].map(|client| stage.member_of(client)), [A, member]);
    stage
}

/// Each with the mode of a try that conflicts with the hold.
fn conflicts() -> impl Iterator<Item = (Stage<Homing>, Mode)> {
    let (alone, shared) = (Mode::Exclusive, Mode::Shared);
    let pairs = [(alone, alone), (alone, shared), (shared, alone), (PERMITS, PERMITS)];
    pairs.into_iter().flat_map(|(mode, tried)| [A, B].map(|member| (held(mode, member), tried)))
}

impl Stage<Homing> {
    fn attempt(&mut self, mode: Mode) {
        self.client(TRIER, ClientStep::Submit(lock(), Request::new(mode).without_waiting()));
    }

    #[track_caller]
    fn answer(&mut self, leases: f64) -> Option<Refusal> {
        self.within(leases, |world| world.client_waits(TRIER, &lock()) == 0);
        self.0.client_refusal(TRIER)
    }

    /// The step comes before the try, and reaches the member after it.
    #[track_caller]
    fn wins_after_late(&mut self, client: u16, step: ClientStep, mode: Mode) {
        self.client(client, ClientStep::Block(self.0.roster()));
        self.client(client, step);
        self.attempt(mode);
        self.run(0.05);
        self.client(client, ClientStep::Block(Members::NONE));
        assert_eq!(self.answer(0.02), None);
    }
}

#[test]
fn a_release_on_its_way_does_not_make_a_lock_busy() {
    for (mut stage, mode) in conflicts() {
        stage.wins_after_late(HOLDER, ClientStep::Release(lock()), mode);
    }
}

#[test]
fn nor_does_a_downgrade_or_the_end_of_a_wait() {
    for member in [A, B] {
        let mut stage = held(Mode::Exclusive, member);
        stage.wins_after_late(HOLDER, ClientStep::Downgrade(lock()), Mode::Shared);

        let mut stage = held(Mode::Shared, member);
        stage.join(WAITER, Rights::Client);
        stage.ask(WAITER, &lock(), Mode::Exclusive);
        stage.wins_after_late(WAITER, ClientStep::Cancel(lock()), Mode::Shared);
    }
}

#[test]
fn a_lock_whose_holder_answers_is_busy() {
    for (mut stage, mode) in conflicts() {
        stage.attempt(mode);
        assert_eq!(stage.answer(0.015), Some(Refusal::Busy));
    }
}

#[test]
fn a_try_cannot_know_of_a_holder_that_is_dead_or_frozen_and_soon_says_so() {
    for fault in [ClientStep::Crash, ClientStep::Pause(true)] {
        for (mut stage, mode) in conflicts() {
            stage.client(HOLDER, fault.clone());
            stage.attempt(mode);
            assert_eq!(stage.answer(0.22), Some(Refusal::Unconfirmed));
        }
    }
}

#[test]
fn one_reader_that_answers_makes_a_lock_busy_at_once() {
    let mut stage = held(Mode::Shared, A);
    stage.join(WAITER, Rights::Client);
    stage.ask(WAITER, &lock(), Mode::Shared);
    stage.client(HOLDER, ClientStep::Pause(true));
    stage.attempt(Mode::Exclusive);
    assert_eq!(stage.answer(0.01), Some(Refusal::Busy));
}

#[test]
fn a_try_is_one_round_trip_at_a_free_lock_and_two_at_a_busy_one() {
    let sent = |world: &World<Homing>| world.client_counts().calls + world.client_counts().replies;
    for (is_released, messages) in [(true, 2), (false, 4)] {
        let mut stage = held(Mode::Exclusive, A);
        if is_released {
            stage.client(HOLDER, ClientStep::Release(lock()));
            stage.run(0.005);
        }
        let before = sent(&stage.0);
        stage.attempt(Mode::Exclusive);
        assert_eq!(stage.answer(0.005).is_none(), is_released);
        assert_eq!(sent(&stage.0) - before, messages);
    }
}

#[test]
fn a_hold_that_is_downgraded_after_its_revocation_still_keeps_readers_out() {
    let mut stage = held(Mode::Exclusive, B);
    stage.join(WAITER, Rights::Member);
    stage.client(HOLDER, ClientStep::Block(stage.0.roster()));
    stage.client(WAITER, ClientStep::Revoke(lock()));
    stage.run(0.01);
    stage.client(HOLDER, ClientStep::Downgrade(lock()));
    stage.attempt(Mode::Shared);
    stage.client(HOLDER, ClientStep::Block(Members::NONE));
    assert_eq!(stage.answer(0.1), Some(Refusal::Busy));
}
