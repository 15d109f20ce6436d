//! Clients in the fault simulator, which checks every grant against every client's deadline.

use std::time::Duration;

use mutex_cluster::{
    Blocked, Label, Limits, Members, Mode, Name, NodeId, Protocol, Refusal, Request, Rights,
};
use mutex_core::ConfigError;
use mutex_sim::faults::{ClientCounts, ClientStep, Link, Setup, Step, Storms, World};

use crate::stage::Stage;
use crate::{A, B, C, Homing, Primary, Token, lock, name, set};

pub const HOLDER: u16 = 0;
pub const WAITER: u16 = 1;

fn storms<P: Protocol>(
    seeds: u64,
    make: impl Fn(NodeId, u16) -> Result<P, ConfigError> + Copy + 'static,
) {
    let mut counts = ClientCounts::default();
    for size in [1, 3, 5] {
        let first = 200_000 * u64::from(size);
        counts += Storms::new(size, make).with_clients().run(first..first + seeds).unwrap().clients;
    }
    let ClientCounts { grants, moved_holds, lost_holds, revoked_holds, busy_tries, lists, .. } =
        counts;
    let all = [grants, moved_holds, lost_holds, revoked_holds, busy_tries, lists];
    assert!(all.iter().all(|&count| count > seeds), "{counts:?}");
}

#[test]
fn storms_with_the_homing_token() {
    storms(60, Homing::new);
}

#[test]
fn storms_with_other_algorithms() {
    storms(6, Token::new);
    storms(6, Primary::new);
    storms(6, maekawa::Node::<8>::new);
}

impl Stage<Homing> {
    pub fn client(&mut self, client: u16, step: ClientStep) {
        self.step(Step::Client(client, step));
    }

    pub fn join(&mut self, client: u16, rights: Rights) {
        self.client(client, ClientStep::Start(rights));
        self.within(0.01, |world| world.client(client).unwrap().readiness().is_ok());
        self.run(0.02);
    }

    pub fn ask(&mut self, client: u16, lock: &Name, mode: Mode) {
        self.client(client, ClientStep::Submit(lock.clone(), Request::new(mode)));
        self.run(0.01);
    }

    pub fn member_of(&self, client: u16) -> NodeId {
        self.0.client(client).unwrap().member().unwrap()
    }

    #[track_caller]
    pub fn waiter_enters(&mut self, leases: f64) -> f64 {
        self.within(leases, |world| world.client_hold(WAITER, &lock()).is_some())
    }

    /// The hold is still there, and its release lets the waiter in at once.
    #[track_caller]
    fn hands_on(&mut self) {
        assert_eq!(self.0.client_counts().lost_holds + self.0.client_counts().revoked_holds, 0);
        assert!(self.0.client_hold(WAITER, &lock()).is_none());
        self.client(HOLDER, ClientStep::Release(lock()));
        self.waiter_enters(0.01);
    }
}

/// One client holds the lock in this mode through the home, and another waits for all of it.
pub fn contended(setup: Setup, mode: Mode) -> Stage<Homing> {
    let mut stage = Stage::new(setup, Homing::new);
    for (client, mode) in
        [(HOLDER, mode), (WAITER, if mode == Mode::Shared { Mode::Exclusive } else { mode })]
    {
        stage.join(client, Rights::Client);
        stage.ask(client, &lock(), mode);
    }
    assert!(stage.0.client_hold(HOLDER, &lock()).is_some());
    assert_eq!(stage.member_of(HOLDER), A);
    stage
}

/// Every mode, and every moment between two heartbeats.
pub fn variants() -> impl Iterator<Item = Stage<Homing>> {
    let modes = [Mode::Exclusive, Mode::Shared, Mode::Permits { count: 2, limit: 3 }];
    (0..12).zip(modes.into_iter().cycle()).map(|(seed, mode)| {
        let mut stage = contended(Setup { seed, ..Setup::new(3 + 2 * (seed % 2) as u16) }, mode);
        stage.run(seed as f64 / 100.0);
        stage
    })
}

#[test]
fn holds_and_waits_outlive_a_rolling_restart() {
    for mut stage in variants() {
        let roster = stage.0.roster();
        for node in roster.iter().chain(roster.iter()) {
            stage.step(Step::Leave(node));
            stage.within(0.05, |world| world.node(node).is_none());
            stage.step(Step::Restart(node));
            stage.settle(roster);
        }
        stage.run(0.1);
        stage.hands_on();
    }
}

#[test]
fn holds_and_waits_outlive_the_crash_of_their_member() {
    for (is_silent, restarts) in [(false, false), (false, true), (true, false)] {
        for mut stage in variants() {
            if is_silent {
                stage.client(HOLDER, ClientStep::Block(set(&[A])));
            }
            stage.step(if restarts { Step::Restart(A) } else { Step::Crash(A) });
            stage.run(3.0);
            stage.hands_on();
        }
    }
}

#[test]
fn a_hold_outlives_the_crash_of_its_member_with_clocks_at_their_limits() {
    for ppm in [-100_000, 100_000] {
        for mut stage in variants() {
            stage.client(HOLDER, ClientStep::Drift(ppm));
            stage.0.roster().iter().for_each(|node| stage.step(Step::Drift(node, -ppm)));
            stage.run(0.5);
            stage.step(Step::Crash(A));
            stage.run(3.0);
            stage.hands_on();
        }
    }
}

#[test]
fn a_hold_outlives_a_member_that_is_cut_off_from_its_peers_or_from_the_client() {
    for mut stage in variants() {
        stage.isolate(A, Link::Cut);
        stage.run(3.0);
        stage.hands_on();
    }
    for mut stage in variants() {
        stage.client(HOLDER, ClientStep::Block(set(&[A])));
        stage.run(3.0);
        stage.hands_on();
    }
}

#[test]
fn holds_and_waits_outlive_the_removal_of_their_member() {
    for (mut stage, asked) in variants().zip([A, A, B, B].into_iter().cycle()) {
        stage.step(Step::Remove(asked, A));
        stage.run(4.0);
        assert!(!stage.0.roster().contains(A));
        stage.hands_on();
    }
}

#[test]
fn a_closed_connection_is_no_release() {
    for mut stage in variants() {
        stage.client(HOLDER, ClientStep::Reset(stage.0.roster()));
        stage.run(0.5);
        stage.hands_on();
    }
}

#[test]
fn a_dead_clients_lock_is_free_within_two_leases_even_on_a_slow_clock() {
    for mut stage in variants() {
        stage.step(Step::Drift(A, -100_000));
        stage.client(HOLDER, ClientStep::Crash);
        stage.waiter_enters(2.0);
    }
}

#[test]
fn a_clean_exit_frees_a_lock_at_once() {
    for mut stage in variants() {
        stage.client(HOLDER, ClientStep::Exit);
        stage.waiter_enters(0.005);
    }
}

#[test]
fn a_client_that_is_cut_off_learns_of_its_loss_before_anyone_enters() {
    for with_its_member in [false, true] {
        for mut stage in variants() {
            let roster = stage.0.roster();
            stage.client(HOLDER, ClientStep::Drift(-100_000));
            stage.client(
                HOLDER,
                ClientStep::Block(if with_its_member { roster.without(A) } else { roster }),
            );
            if with_its_member {
                stage.isolate(A, Link::Cut);
            }
            stage.within(1.0, |world| world.client_counts().lost_holds == 1);
            assert!(stage.0.client_hold(WAITER, &lock()).is_none());
            stage.waiter_enters(1.3);
        }
    }
}

/// The new member's lease runs on, but no view opens, so nobody else hears of the hold.
#[test]
fn a_hold_that_moves_ends_when_its_old_member_would_free_it_unless_a_view_opens() {
    let mut stage = contended(Setup::new(3), Mode::Exclusive);
    stage.step(Step::OneWay(stage.0.roster(), stage.0.roster(), Link::Losing("propose")));
    stage.client(HOLDER, ClientStep::Block(set(&[A])));
    let took = stage.within(1.5, |world| world.client_counts().lost_holds == 1);
    assert!(took > 1.2, "{took}");
}

#[test]
fn a_member_that_has_promised_a_view_without_the_old_one_takes_no_hold_over() {
    let mut stage = contended(Setup::new(3), Mode::Exclusive);
    stage.force(B, &[B, C]);
    stage.isolate(A, Link::Cut);
    stage.client(HOLDER, ClientStep::Block(set(&[A])));
    stage.within(0.7, |world| world.client_counts().lost_holds == 1);
    stage.waiter_enters(1.0);
}

/// The view between may have opened, with no report of the hold.
#[test]
fn nor_does_it_once_it_has_promised_a_later_view_with_the_old_one() {
    let mut stage = contended(Setup::new(3), Mode::Exclusive);
    stage.isolate(A, Link::Cut);
    stage.force(B, &[B, C]);
    stage.force(B, &[A, B, C]);
    stage.client(HOLDER, ClientStep::Block(set(&[A])));
    stage.client(HOLDER, ClientStep::Reset(set(&[A])));
    stage.within(0.7, |world| world.client_counts().lost_holds == 1);
    assert_eq!(stage.0.client_counts().moved_holds, 0);
}

#[test]
fn a_watch_follows_a_hold_with_its_label_and_age_to_another_member() {
    let mut stage = Stage::new(Setup::new(3), Homing::new);
    let label = Label::new("10.0.0.7:80").unwrap();
    stage.join(HOLDER, Rights::Client);
    stage.join(WAITER, Rights::Client);
    stage.client(HOLDER, ClientStep::Submit(lock(), Request::default().with_label(label.clone())));
    stage.client(WAITER, ClientStep::Watch(lock()));
    stage.run(5.0);
    stage.step(Step::Crash(A));
    stage.run(2.0);
    let [holder] = stage.0.client_list(WAITER, &lock()).unwrap() else { panic!("not one holder") };
    assert_eq!((holder.node, &holder.label), (stage.member_of(HOLDER), &label));
    assert_eq!(Some((holder.mode, holder.fence)), stage.0.client_hold(HOLDER, &lock()));
    assert!(holder.age > Duration::from_secs(5));
}

#[test]
fn a_client_has_a_limit_on_tickets_and_a_member_one_on_clients() {
    let limits = Limits { clients: 1, client_tickets: 2, ..Limits::default() };
    let mut stage = Stage::new(Setup { limits, ..Setup::new(3) }, Homing::new);
    for client in 0..4 {
        stage.client(client, ClientStep::Start(Rights::Client));
        stage.run(1.0);
    }
    let served: Members = (0..3).map(|client| stage.member_of(client)).collect();
    assert_eq!(served, stage.0.roster());
    assert_eq!(stage.0.client(3).unwrap().readiness(), Err(Blocked::Full));

    ["a", "b", "c"].into_iter().for_each(|lock| stage.ask(0, &name(lock), Mode::Exclusive));
    assert_eq!(stage.0.client_counts().grants, 2);
    assert_eq!(stage.0.client_refusal(0), Some(Refusal::TooManyTickets { limit: 2 }));
}

#[test]
fn a_free_lock_is_one_round_trip_and_a_release_has_no_reply() {
    let mut stage = Stage::new(Setup::new(3), Homing::new);
    stage.client(HOLDER, ClientStep::Block(set(&[A])));
    stage.client(HOLDER, ClientStep::Start(Rights::Client));
    stage.within(0.01, |world| world.client(HOLDER).unwrap().member().is_some());
    stage.client(HOLDER, ClientStep::Block(Members::NONE));
    stage.run(0.2);
    assert_eq!(stage.member_of(HOLDER), A, "it finds the home");

    let sent = |world: &World<Homing>| {
        (
            world.client_counts().calls,
            world.client_counts().replies,
            world.counts().algorithm_messages,
        )
    };
    let (calls, replies, between_members) = sent(&stage.0);
    let request = Request::default();
    for step in [
        ClientStep::Submit(lock(), request.clone()),
        ClientStep::Replace(lock(), request),
        ClientStep::Release(lock()),
    ] {
        stage.client(HOLDER, step);
        stage.run(0.005);
    }
    assert_eq!(stage.0.client_counts().grants, 2);
    assert_eq!(sent(&stage.0), (calls + 3, replies + 2, between_members));
}

#[test]
fn ten_thousand_idle_clients_cost_one_heartbeat_each_per_lease() {
    let mut stage = Stage::new(Setup::new(3), Homing::new);
    (0..10_000).for_each(|client| stage.client(client, ClientStep::Start(Rights::Client)));
    stage.run(0.5);
    let before = stage.0.client_counts().calls;
    stage.run(2.0);
    assert_eq!(stage.0.node(A).unwrap().clients(), 10_000);
    assert_eq!(stage.0.client_counts().calls - before, 20_000);
}
