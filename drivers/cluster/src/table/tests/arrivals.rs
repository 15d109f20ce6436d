//! Holds that clients bring from another member, whether or not they can still be true.

use alloc::vec::Vec;
use core::time::Duration;

use super::*;
use crate::calls::Claim;

fn permits(count: u32, limit: u32) -> Mode {
    Mode::Permits { count, limit }
}

fn claim(mode: Mode) -> Claim {
    let (label, fence, age) = (Default::default(), Epoch(2).fence(1), Duration::ZERO);
    Claim { ticket: 0, name: lock(), mode, label, fence, age, is_revoked: false }
}

impl Alone {
    /// Promises the next view. Returns each lock's count of holds and their mode.
    fn carried(&mut self) -> Vec<(usize, Option<Mode>)> {
        let view = View { epoch: Epoch(3), members: Members::all(2), home: NodeId(0) };
        let fresh = Primary::new(NodeId(0), 2).unwrap();
        self.table.promise(
            view,
            Fences::of(view.epoch, view.epoch),
            Ranks::new(view.members, NodeId(0)),
            &fresh,
        );
        let carried = Vec::from_iter(self.table.statuses().map(|lock| (lock.holds, lock.mode)));
        let totals = &self.table.node.totals;
        assert_eq!(totals.holds, carried.iter().map(|(holds, _)| holds).sum::<usize>());
        assert_eq!(totals.locks, carried.len());
        carried
    }
}

#[test]
fn a_claim_that_cannot_be_true_is_refused() {
    let mut table = Alone::running(Limits::default()).table;
    assert_eq!(table.arrive(&claim(permits(4, 3))), None);
    assert_eq!(table.arrive(&Claim { fence: Epoch(3).fence(1), ..claim(Mode::Shared) }), None);
    assert!(!table.has_arrivals());
}

#[test]
fn a_claim_must_fit_the_holds_that_are_here_and_those_that_have_arrived() {
    let most = permits(u32::MAX, u32::MAX);
    for (first, second, fits) in [
        (Mode::Shared, Mode::Shared, true),
        (Mode::Shared, Mode::Exclusive, false),
        (Mode::Exclusive, Mode::Exclusive, false),
        (permits(1, 3), permits(2, 3), true),
        (permits(1, 3), permits(1, 4), false),
        (most, most, false),
    ] {
        let [mut here, mut arrived] = [(); 2].map(|()| Alone::running(Limits::default()));
        here.request("lock", first).unwrap();
        assert_eq!(here.table.arrive(&claim(second)).is_some(), fits, "{first}, {second}");
        arrived.table.arrive(&claim(first));
        assert_eq!(arrived.table.arrive(&claim(second)).is_some(), fits, "{first}, {second}");
    }
}

#[test]
fn arrivals_count_towards_the_limits_until_they_are_cancelled() {
    for limits in
        [Limits { locks: 2, ..Limits::default() }, Limits { tickets: 2, ..Limits::default() }]
    {
        let mut alone = Alone::running(limits);
        let third = Claim { name: Name::new("third").unwrap(), ..claim(Mode::Shared) };
        alone.request("other", Mode::Exclusive).unwrap();
        let ticket = alone.table.arrive(&claim(Mode::Exclusive)).unwrap();
        assert_eq!(alone.table.arrive(&third), None);
        assert!(alone.request("third", Mode::Shared).is_err());

        alone.grant(|table, outbox| table.cancel(&lock(), ticket, outbox));
        assert!(!alone.table.has_arrivals());
        assert!(alone.table.arrive(&third).is_some());
        assert_eq!(alone.carried().len(), 2);
    }
}

#[test]
fn a_downgrade_follows_a_hold_that_is_on_its_way() {
    for (mode, expected) in [(Mode::Exclusive, Mode::Shared), (permits(1, 3), permits(1, 3))] {
        let mut alone = Alone::running(Limits::default());
        let ticket = alone.table.arrive(&claim(mode)).unwrap();
        alone.table.downgrade_arrival(&lock(), ticket);
        assert_eq!(alone.carried(), [(1, Some(expected))]);
    }
}

#[test]
fn a_grant_since_the_claim_shows_that_the_hold_was_downgraded_or_has_ended() {
    for (claimed, granted, expected) in [
        (Mode::Exclusive, Mode::Shared, (2, Some(Mode::Shared))),
        (Mode::Exclusive, Mode::Exclusive, (1, Some(Mode::Exclusive))),
        (permits(1, 3), permits(1, 3), (2, Some(permits(2, 3)))),
    ] {
        let mut alone = Alone::running(Limits::default());
        alone.table.arrive(&claim(claimed)).unwrap();
        alone.request("lock", granted).unwrap();
        assert_eq!(alone.carried(), [expected]);
    }
}

#[test]
fn a_hold_that_is_older_than_this_nodes_clock_keeps_its_age() {
    let (mut alone, age) = (Alone::running(Limits::default()), Duration::from_secs(3600));
    let ticket = alone.table.arrive(&Claim { age, ..claim(Mode::Exclusive) }).unwrap();
    alone.carried();
    let hold = alone.table.locks[0].holds.get_mut(ticket).unwrap();
    assert_eq!(hold.age(Time(0) + age), 2 * age);
}
