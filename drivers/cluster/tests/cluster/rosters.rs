//! Changing the roster while running. Letters name machines here, and a machine's id may differ.

use std::time::Duration;

use mutex_cluster::{Blocked, Cluster, Config, NodeId, Roster, RosterChange, RosterChangeError};
use mutex_sim::Violation;
use mutex_sim::faults::{Breach, Link, Step};

use crate::bench::{BEAT, Bench, boot};
use crate::stage::{Stage, primary};
use crate::{A, B, C, D, E, Primary, Token, lock, set};

impl Stage<Primary> {
    fn readiness(&self, node: NodeId) -> Result<(), Blocked> {
        self.0.node(node).unwrap().readiness()
    }

    fn roster(&self, node: NodeId) -> &Roster {
        self.0.node(node).unwrap().roster()
    }

    #[track_caller]
    fn list(&mut self, by: NodeId, new: NodeId) {
        self.step(Step::Add(by, new));
        self.within(2.0, |world| world.roster().contains(new));
        self.run(0.3);
    }

    #[track_caller]
    fn add(&mut self, by: NodeId, new: NodeId) {
        self.list(by, new);
        self.step(Step::Join(new));
        self.enters_view(new);
        self.run(1.6);
    }

    #[track_caller]
    fn enters_view(&mut self, node: NodeId) {
        self.within(3.0, |world| world.node(node).is_some_and(|node| node.readiness().is_ok()));
    }

    #[track_caller]
    fn remove(&mut self, by: NodeId, old: NodeId) {
        self.step(Step::Remove(by, old));
        self.within(2.0, |world| !world.roster().contains(old));
        self.run(0.3);
    }

    fn partition(&mut self, these: &[NodeId], those: &[NodeId], link: Link) {
        self.step(Step::Between(set(these), set(those), link));
    }

    /// Runs for `leases`, and returns the longest time in which `node` could not grant.
    fn longest_pause(&mut self, node: NodeId, leases: u32) -> f64 {
        let (mut pause, mut longest) = (0.0, 0f64);
        for _ in 0..leases * 200 {
            self.run(0.005);
            pause = if self.readiness(node).is_ok() { 0.0 } else { pause + 0.005 };
            longest = longest.max(pause);
        }
        longest
    }
}

#[test]
fn the_first_roster_cannot_be_outvoted_until_one_of_its_nodes_would_join() {
    for (size, last_safe) in [(1, 2), (2, 4)] {
        let addresses = ["a", "b", "c", "d"];
        let first = Roster::new(addresses[..size].iter().copied());
        let start = |id: usize, roster: &Roster| {
            let config = Config::new(NodeId(id as u16), 1);
            Cluster::with_roster(config, boot(id as u64), roster.clone(), Primary::new).unwrap()
        };
        let mut bench = Bench::of((0..size).map(|id| start(id, &first)).collect());
        let ask = |bench: &mut Bench<_>, change| {
            bench.beats(50);
            bench.call(A, |node, now, out| node.change_roster(now, change, out))
        };
        for (id, &address) in addresses.iter().enumerate().take(last_safe).skip(size) {
            ask(&mut bench, RosterChange::Add(address.into())).unwrap();
            while bench.nodes[0].roster().find(address).is_none() {
                bench.now = bench.now + BEAT;
                for node in (0..id as u16).map(NodeId) {
                    bench.call(node, |node, now, out| node.tick(now, out));
                }
                if bench.nodes[0].roster().find(address).is_none() {
                    bench.flush();
                }
            }
            bench.nodes.push(start(id, bench.nodes[0].roster()));
        }
        let refusal = Err(RosterChangeError::CouldFoundAgain { founders: first.ids() });
        assert_eq!(ask(&mut bench, RosterChange::Add("e".into())), refusal);
        assert_eq!(ask(&mut bench, RosterChange::Remove("a".into())), refusal);
        bench.nodes[size - 1].set_configured_roster(None).unwrap();
        assert_eq!(ask(&mut bench, RosterChange::Add("e".into())), Ok(()));
    }
}

#[test]
fn a_founder_that_loses_its_disk_and_is_cut_off_is_never_a_second_holder() {
    for rejoins in [false, true] {
        let mut stage = primary(1);
        stage.add(A, B);
        if rejoins {
            stage.step(Step::Rejoin(A));
            stage.settle(set(&[A, B]));
            stage.run(0.3);
        }
        for step in [Step::Add(A, C), Step::Join(C)] {
            stage.step(step);
            stage.run(4.0);
        }
        stage.acquire(B);
        stage.step(Step::Crash(B));
        stage.step(Step::Wipe(A));
        stage.step(Step::Restart(A));
        stage.step(Step::Crash(C));
        stage.partition(&[A], &[B, C], Link::Cut);
        [B, C].into_iter().for_each(|node| stage.step(Step::Restart(node)));
        [A, B].into_iter().for_each(|node| stage.request(node));
        stage.run(5.0);
        assert_eq!([stage.holds(A), stage.holds(B)], [!rejoins, rejoins]);
    }
}

#[test]
fn growing_and_shrinking_lose_no_hold_and_pause_no_longer_than_a_change_of_view() {
    let mut stage = primary(3);
    let fence = stage.acquire(B);
    let steps = [Step::Add(C, D), Step::Join(D), Step::Add(D, E), Step::Join(E)];
    for step in steps.into_iter().chain([Step::Remove(E, A), Step::Remove(C, C)]) {
        stage.step(step);
        assert!(stage.longest_pause(B, 4) <= 0.11);
    }
    assert!(stage.0.is_ready_with(E, set(&[B, D, E])));
    assert_eq!(stage.0.hold(B, &lock()), Some(fence));
    assert_eq!([A, C].map(|node| stage.readiness(node)), [Err(Blocked::Removed); 2]);
    stage.release(B);
    assert!(stage.acquire(E) > fence);
}

#[test]
fn a_roster_shrinks_to_one_and_grows_again() {
    for (goes, stays) in [(A, B), (B, A)] {
        let mut stage = primary(2);
        let fence = stage.acquire(stays);
        stage.remove(stays, goes);
        stage.step(Step::Crash(goes));
        stage.settle(set(&[stays]));
        stage.add(stays, C);
        assert_eq!(stage.0.hold(stays, &lock()), Some(fence));
    }
}

#[test]
fn a_dead_member_is_removed_and_replaced() {
    let mut stage = primary(3);
    let fence = stage.acquire(B);
    stage.step(Step::Crash(A));
    stage.settle(set(&[B, C]));
    stage.remove(C, A);
    stage.add(C, D);
    stage.step(Step::Crash(C));
    stage.settle(set(&[B, D]));
    assert_eq!(stage.0.hold(B, &lock()), Some(fence));
}

#[test]
fn a_node_joins_while_a_member_is_down() {
    let mut stage = primary(3);
    stage.step(Step::Crash(A));
    stage.settle(set(&[B, C]));
    stage.add(B, D);
    assert!(stage.0.is_ready_with(D, set(&[B, C, D])));
}

#[test]
fn a_mistyped_address_costs_nothing() {
    let mut stage = primary(3);
    stage.list(A, D);
    stage.list(A, E);
    stage.step(Step::Wipe(B));
    stage.step(Step::Restart(B));
    stage.settle(set(&[A, B, C]));
    stage.step(Step::Crash(C));
    stage.settle(set(&[A, B]));
    stage.remove(B, D);
}

#[test]
fn a_new_node_gets_no_vote_until_every_member_reaches_it() {
    let mut stage = primary(3);
    stage.list(A, D);
    stage.link(C, D, Link::Cut);
    stage.step(Step::Join(D));
    assert_eq!(stage.longest_pause(A, 5), 0.0);
    assert_eq!(stage.readiness(D), Err(Blocked::Joining));
    stage.link(C, D, Link::Up);
    stage.settle(set(&[A, B, C, D]));
}

#[test]
fn while_a_change_is_pending_a_view_needs_a_majority_of_both_rosters() {
    // A and B are a majority of the new roster only, and then of the old one only.
    let mut shrinking = primary(4);
    shrinking.step(Step::Remove(A, D));
    shrinking.run(0.01);
    let mut growing = primary(3);
    growing.list(A, D);
    growing.step(Step::Join(D));
    growing.enters_view(D);
    for mut stage in [shrinking, growing] {
        // Everyone forgets that the change was decided.
        [C, D].into_iter().for_each(|node| stage.step(Step::Crash(node)));
        [A, B].into_iter().for_each(|node| stage.step(Step::Restart(node)));
        stage.run(4.0);
        assert!(matches!(stage.readiness(A), Err(Blocked::NoMajority { .. })));
        stage.step(Step::Restart(C));
        stage.within(5.0, |world| !world.node(A).unwrap().roster().is_changing());
    }
}

/// A stores a change and tells nobody. The rest, in a view without it, begin another.
fn two_changes_of_one_roster() -> Stage<Primary> {
    let mut stage = primary(5);
    stage.isolate(A, Link::Cut);
    stage.step(Step::Remove(A, E));
    stage.settle(set(&[B, C, D, E]));
    stage.run(0.3);
    assert!(stage.roster(A).is_changing());
    stage
}

#[test]
fn of_two_changes_of_one_roster_only_the_later_is_made() {
    let mut stage = two_changes_of_one_roster();
    stage.step(Step::Remove(B, C));
    stage.run(0.1);
    stage.isolate(A, Link::Up);
    stage.run(4.0);
    assert!(stage.0.is_ready_with(A, set(&[A, B, D, E])));
}

#[test]
fn a_change_is_decided_only_by_the_view_that_introduces_it() {
    let mut stage = two_changes_of_one_roster();
    // B, too, stores a change that nobody hears of. Then A's opens a view, but cannot get further.
    stage.isolate(B, Link::Cut);
    stage.step(Step::Remove(B, D));
    stage.partition(&[A], &[C, D, E], Link::Up);
    stage.within(3.0, |world| world.counts().views == 3);
    stage.isolate(A, Link::Cut);
    stage.partition(&[B], &[C, D, E], Link::Up);
    stage.run(6.0);
    stage.isolate(A, Link::Up);
    stage.run(5.0);
    assert!(stage.0.is_ready_with(A, set(&[A, B, C, E])));
}

#[test]
fn a_member_that_has_promised_another_view_meanwhile_refuses_an_introduction() {
    let mut stage = primary(5);
    stage.inbound(A, Link::Stalled);
    stage.force(B, &[B, C, D]);
    let promised = stage.0.stored(B);
    stage.run(0.15);
    stage.step(Step::Remove(A, E));
    stage.run(0.02);
    assert!(stage.0.stored(A) > promised && stage.roster(B).is_changing());
    assert_eq!(stage.0.stored(B), promised);
}

#[test]
fn a_proposal_under_an_older_roster_is_refused() {
    let mut stage = primary(3);
    stage.isolate(C, Link::Cut);
    stage.settle(set(&[A, B]));
    stage.list(A, D);
    stage.isolate(C, Link::Losing("roster"));
    stage.run(0.12);
    let promised = stage.0.stored(A);
    stage.force(C, &[A, B, C]);
    assert_eq!(stage.0.stored(A), promised);
}

#[test]
fn a_node_without_an_epoch_hears_from_every_voter_of_the_latest_roster() {
    let mut stage = primary(3);
    stage.add(A, D);
    stage.step(Step::Crash(D));
    stage.step(Step::Wipe(A));
    stage.inbound(A, Link::Losing("roster"));
    stage.step(Step::Restart(A));
    stage.run(0.5);
    stage.inbound(A, Link::Up);
    stage.run(1.0);
    assert_eq!(stage.readiness(A), Err(Blocked::Learning { missing: set(&[D]) }));
}

#[test]
fn a_lease_under_the_old_roster_runs_out_before_the_new_one_stands_alone() {
    let mut stage = primary(3);
    stage.step(Step::Remove(A, C));
    stage.within(0.01, |world| world.counts().views == 2);
    assert!(stage.within(2.0, |world| world.counts().roster_changes == 1) > 1.1);
}

#[test]
fn a_restart_with_the_first_roster_is_harmless() {
    for stop in [Step::Crash, Step::Wipe] {
        let mut stage = primary(3);
        stage.add(A, D);
        stage.remove(A, C);
        stage.step(Step::Crash(C));
        stage.step(stop(A));
        stage.step(Step::Restart(A));
        stage.settle(set(&[A, B, D]));
    }
}

#[test]
fn a_change_outlasts_a_restart_of_every_node() {
    let mut stage = primary(3);
    stage.list(A, D);
    [A, B, C].into_iter().for_each(|node| stage.step(Step::Restart(node)));
    assert!(stage.roster(C).find("3").is_some());
}

#[test]
fn removed_members_that_come_back_together_grant_nothing() {
    let mut stage = primary(3);
    stage.add(A, D);
    stage.add(A, E);
    for old in [B, C] {
        stage.step(Step::Crash(old));
        stage.run(1.5);
        stage.remove(A, old);
    }
    stage.acquire(A);
    stage.partition(&[B, C], &[A, D, E], Link::Cut);
    [B, C].into_iter().for_each(|node| stage.step(Step::Restart(node)));
    stage.request(B);
    stage.run(4.0);
    stage.partition(&[B, C], &[A, D, E], Link::Up);
    stage.run(0.3);
    assert_eq!([B, C].map(|node| stage.readiness(node)), [Err(Blocked::Removed); 2]);
}

#[test]
fn a_member_that_was_down_throughout_learns_the_roster_and_returns() {
    let mut stage = primary(3);
    stage.step(Step::Crash(C));
    stage.settle(set(&[A, B]));
    stage.add(A, D);
    stage.add(A, E);
    stage.remove(D, A);
    stage.step(Step::Restart(C));
    stage.settle(set(&[B, C, D, E]));
}

#[test]
fn a_removed_member_does_not_pass_for_the_next_one_with_its_id_and_address() {
    let mut stage = primary(3);
    stage.step(Step::Crash(C));
    stage.settle(set(&[A, B]));
    stage.remove(A, C);
    stage.list(A, C);
    for _ in 0..2 {
        stage.step(Step::Restart(C));
        stage.run(3.0);
        assert_eq!(stage.readiness(C), Err(Blocked::Removed));
        assert!(stage.0.node(A).unwrap().suspects().contains(C));
    }
    stage.step(Step::Join(C));
    stage.settle(set(&[A, B, C]));
}

#[test]
fn a_removed_member_stays_until_the_new_roster_is_stored() {
    let mut stage = primary(2);
    stage.step(Step::Remove(A, B));
    stage.run(0.1);
    stage.step(Step::SlowDisk(A, Duration::MAX));
    stage.run(2.0);
    assert_ne!(stage.readiness(B), Err(Blocked::Removed));
}

#[test]
fn a_removal_is_made_even_if_only_the_removed_member_knows_that_it_was_decided() {
    let mut stage = primary(2);
    stage.step(Step::Remove(A, A));
    stage.run(0.1);
    stage.step(Step::Restart(B));
    stage.within(6.0, |world| world.is_ready_with(B, set(&[B])));
}

#[test]
fn a_change_that_cannot_be_made_is_refused_with_the_reason() {
    let node = |id: u16| {
        let (config, roster) = (Config::new(NodeId(id), 3), Roster::new(["a", "b", "c"]));
        Cluster::with_roster(config, boot(id.into()), roster, primary_site::Node::<3>::new).unwrap()
    };
    let mut bench = Bench::of((0..3).map(node).collect());
    let refusal = |bench: &mut Bench<_>, change: fn(String) -> RosterChange, address: &str| {
        bench
            .call(A, |node, now, out| node.change_roster(now, change(address.into()), out))
            .unwrap_err()
    };
    assert_eq!(
        refusal(&mut bench, RosterChange::Add, "d"),
        RosterChangeError::NotReady(Blocked::Starting)
    );
    bench.divert = |(from, ..)| *from == C;
    bench.beats(16);
    assert_eq!(refusal(&mut bench, RosterChange::Add, "b"), RosterChangeError::AlreadyAMember);
    assert_eq!(refusal(&mut bench, RosterChange::Remove, "d"), RosterChangeError::NotAMember);
    assert_eq!(
        refusal(&mut bench, RosterChange::Add, "d"),
        RosterChangeError::Algorithm { size: 4 }
    );
    let no_majority = RosterChangeError::NoMajority { live: set(&[A]), voters: set(&[A, C]) };
    assert_eq!(refusal(&mut bench, RosterChange::Remove, "b"), no_majority);
}

#[test]
fn a_roster_that_is_not_stored_or_would_not_fit_a_message_cannot_change() {
    let alone = Cluster::with_roster(Config::new(A, 1), boot(0), Roster::new(["a"]), Token::new);
    let fixed = Cluster::new(Config::new(A, 1), boot(0), Token::new);
    for (node, error) in [(alone, RosterChangeError::TooLong), (fixed, RosterChangeError::Fixed)] {
        let mut bench = Bench::of(vec![node.unwrap()]);
        bench.beats(16);
        let change = RosterChange::Add("x".repeat(6000));
        assert_eq!(
            bench.call(A, |node, now, out| node.change_roster(now, change, out)),
            Err(error)
        );
    }
}

/// A, D and E are the roster, and D holds the lock. A and B start from their first disks, with C down.
fn forget_four_changes(link: Link) -> Stage<Primary> {
    let mut stage = primary(3);
    [D, E].into_iter().for_each(|new| stage.add(A, new));
    [B, C].into_iter().for_each(|old| stage.remove(A, old));
    stage.acquire(D);
    stage.step(Step::Crash(C));
    stage.partition(&[A, B], &[D, E], link);
    for node in [A, B] {
        stage.step(Step::RestoreBackup(node));
        stage.step(Step::Restart(node));
    }
    stage.request(A);
    stage
}

#[test]
fn restored_members_learn_the_roster_again_before_they_take_part() {
    let mut stage = forget_four_changes(Link::Up);
    stage.settle(set(&[A, D, E]));
    assert_eq!(stage.readiness(B), Err(Blocked::Removed));
    stage.release(D);
    stage.enters(A, 0.01);
}

#[test]
fn a_restored_majority_that_is_out_of_reach_gives_a_second_holder() {
    let mut stage = forget_four_changes(Link::Cut);
    let breach = *stage.0.run(Duration::from_secs(3)).unwrap_err().breach;
    assert!(matches!(breach, Breach::Lock { violation: Violation::TwoHolders { .. }, .. }));
}
