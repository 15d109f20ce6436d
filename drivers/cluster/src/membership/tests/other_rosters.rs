//! Which of two clusters gives way, for how long, and what the other does.

use super::samples::*;
use crate::membership::Membership;
use crate::membership::message::{Content, Heartbeat, Message};
use crate::{Config, Epoch, Note, Roster};

/// A node of another cluster that has only just started. Alone, it is a majority.
fn stranger(size: u16) -> Membership {
    let roster = Roster::new(["v", "w", "x", "y", "z"].into_iter().take(size.into()));
    start(Config { roster_size: size, ..config() }, roster, Some(Epoch::ZERO))
}

fn greet(node: &mut Membership, millis: u64, other: &Membership) {
    node.read_clock(at(millis));
    node.on_greeting(&other.greeting());
}

#[test]
fn a_greeting_shows_whether_its_sender_runs_and_in_which_epoch() {
    let greeting = running(membership()).greeting();
    assert_eq!((greeting.is_running(), greeting.epoch()), (true, Epoch(5)));
}

#[test]
fn a_node_gives_way_to_a_cluster_that_has_come_further_and_reports_a_danger_once() {
    for (mut node, other, gives_way, notes) in [
        (membership(), stranger(3), false, 0),
        (membership(), stranger(1), true, 1),
        (running(membership()), stranger(1), false, 0),
        (running(membership()), running(stranger(3)), true, 1),
        (running(membership()), running(stranger(5)), false, 1),
    ] {
        [1000, 1001].into_iter().for_each(|now| greet(&mut node, now, &other));
        assert_eq!(
            (node.is_in_conflict(), count_notes(&node, Note::OtherRoster)),
            (gives_way, notes)
        );
    }
}

#[test]
fn a_meeting_is_remembered_for_three_leases_after_the_last() {
    let mut node = membership();
    [0, 2000].into_iter().for_each(|now| greet(&mut node, now, &stranger(1)));
    let gives_way = |now| {
        round(&mut node, now, &[]);
        node.is_in_conflict()
    };
    assert_eq!([4999, 5000].map(gives_way), [true, false]);
}

#[test]
fn a_lesser_cluster_does_not_make_a_node_forget_one_that_runs() {
    let mut node = running(membership());
    greet(&mut node, 1000, &running(stranger(3)));
    round(&mut node, 1100, &[(B, member()), (C, member())]);
    let mut lesser = stranger(5);
    [B, C].into_iter().for_each(|peer| hear_ack(&mut lesser, peer));
    greet(&mut node, 1100, &lesser);
    assert!(node.is_in_conflict());
}

#[test]
fn a_cluster_that_goes_on_changes_its_view_only_to_pass_fences_that_were_given() {
    let mut not_running = promised(stranger(5));
    [B, C].into_iter().for_each(|peer| hear_ack(&mut not_running, peer));
    for (other, wants_view) in [(running(stranger(5)), true), (not_running, false)] {
        let mut node = running(membership());
        greet(&mut node, 1000, &other);
        assert_eq!(node.view_wanted.is_some(), wants_view);
    }
}

#[test]
fn a_heartbeat_from_outside_the_roster_shows_its_cluster_too() {
    let beat = Heartbeat { standing: stranger(1).standing(), ..heartbeat(state(NEW, 1)) };
    let mut node = membership();
    node.overhear(&Message {
        since: 0,
        missed: Epoch::ZERO,
        content: Content::Heartbeat(beat.into()),
    });
    assert!(node.is_in_conflict());
}
