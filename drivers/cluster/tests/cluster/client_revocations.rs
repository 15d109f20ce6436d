//! Revoking the holds of clients, which may be silent or on the move.

use mutex_cluster::{Mode, Refusal, Rights};
use mutex_sim::faults::{ClientStep, Link, Setup, Step};

use crate::clients::{HOLDER, WAITER, contended, variants};
use crate::{A, B, C, D, E, lock, name, set};

const REVOKER: u16 = 2;

#[test]
fn only_a_caller_with_a_members_rights_may_revoke() {
    let mut stage = contended(Setup::new(3), Mode::Exclusive);
    stage.client(WAITER, ClientStep::Revoke(lock()));
    stage.run(1.0);
    assert_eq!(stage.0.client_refusal(WAITER), Some(Refusal::NotPermitted));
    assert!(stage.0.client_hold(HOLDER, &lock()).is_some());

    stage.join(REVOKER, Rights::Member);
    stage.client(REVOKER, ClientStep::Revoke(lock()));
    stage.within(0.01, |world| world.client_counts().revoked_holds == 1);
    assert!(stage.waiter_enters(1.0) > 0.4);
}

/// It may have moved, and be counting on the member to keep the hold.
#[test]
fn a_revoked_hold_whose_client_does_not_answer_is_kept_as_any_silent_clients_is() {
    let mut stage = contended(Setup::new(3), Mode::Exclusive);
    stage.join(REVOKER, Rights::Member);
    stage.client(HOLDER, ClientStep::Block(stage.0.roster()));
    stage.client(REVOKER, ClientStep::Revoke(lock()));
    assert!(stage.waiter_enters(2.0) > 1.5);
}

#[test]
fn a_client_that_moves_before_it_hears_of_a_revocation_loses_its_hold() {
    for mut stage in variants() {
        stage.join(REVOKER, Rights::Member);
        stage.client(HOLDER, ClientStep::Block(set(&[A])));
        stage.client(REVOKER, ClientStep::Revoke(lock()));
        stage.within(0.6, |world| world.client_counts().revoked_holds == 1);
        stage.waiter_enters(1.5);
        stage.run(0.01);
        assert_eq!(stage.0.client_waits(REVOKER, &lock()), 0);
        assert_eq!(stage.0.client_refusal(REVOKER), None);
    }
}

/// The others answer before the hold comes to them, and `A` after it has gone.
#[test]
fn a_member_that_a_view_has_left_behind_does_not_finish_a_revocation() {
    let mut stage = contended(Setup::new(5), Mode::Exclusive);
    stage.client(REVOKER, ClientStep::Block(set(&[A, B, C, D])));
    stage.join(REVOKER, Rights::Member);
    stage.link(E, A, Link::Stalled);
    stage.client(REVOKER, ClientStep::Revoke(lock()));
    stage.run(0.01);
    stage.step(Step::Between(set(&[A, E]), set(&[B, C, D]), Link::Cut));
    stage.client(HOLDER, ClientStep::Block(set(&[A, E])));
    stage.run(2.5);
    stage.link(E, A, Link::Up);
    stage.run(0.1);
    assert!(stage.0.client_hold(HOLDER, &lock()).is_some());
    assert_eq!(stage.0.client_waits(REVOKER, &lock()), 1);
}

/// Readers on one member share a fence, and a revocation follows holds by their fences.
#[test]
fn a_reader_that_comes_while_a_revocation_waits_is_left_alone() {
    let mut stage = contended(Setup::new(3), Mode::Shared);
    stage.client(WAITER, ClientStep::Cancel(lock()));
    stage.run(0.01);
    stage.ask(HOLDER, &lock(), Mode::Shared);
    stage.join(REVOKER, Rights::Member);
    stage.client(HOLDER, ClientStep::Pause(true));
    stage.client(REVOKER, ClientStep::Revoke(lock()));
    stage.run(0.01);
    stage.ask(WAITER, &lock(), Mode::Shared);
    stage.within(2.0, |world| world.client_waits(REVOKER, &lock()) == 0);
    assert!(stage.0.client_hold(WAITER, &lock()).is_some());
}

/// The new member takes over the other hold alone, so the revoked one rests on the old member's lease.
#[test]
fn a_member_that_stops_waits_for_a_revoked_hold_whose_client_has_moved() {
    let mut stage = contended(Setup::new(3), Mode::Exclusive);
    stage.ask(HOLDER, &name("other"), Mode::Exclusive);
    stage.join(REVOKER, Rights::Member);
    stage.client(REVOKER, ClientStep::Revoke(lock()));
    stage.run(0.15);
    stage.step(Step::Leave(A));
    stage.within(0.2, |world| world.client_counts().moved_holds == 1);
    assert!(stage.waiter_enters(1.0) > 0.1);
    assert!(stage.0.client_hold(HOLDER, &name("other")).is_some());
}
