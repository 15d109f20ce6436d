//! A share that this node keeps, and the nodes that wait for it.

use alloc::vec::Vec;

use super::*;
use crate::message::Body;
use crate::table::message::ShareMessage;

impl Alone {
    fn holds(&self) -> usize {
        self.table.node.totals.holds
    }
}

#[test]
fn a_kept_share_lets_in_only_readers_and_only_under_a_lease() {
    let mut alone = Alone::running(Limits::default());
    alone.request("lock", Mode::Shared).unwrap();
    alone.grant(|table, outbox| table.lease_lapsed(outbox));
    for mode in [Mode::Shared, Mode::Exclusive] {
        alone.request("lock", mode).unwrap();
    }
    assert_eq!(alone.holds(), 0);
    alone.grant(|table, outbox| table.lease_runs(Time::NEVER, outbox));
    assert_eq!(alone.holds(), 1);

    let mut alone = Alone::running(Limits::default());
    let writer = alone.request("lock", Mode::Exclusive).unwrap();
    for mode in [Mode::Shared, Mode::Shared, Mode::Exclusive] {
        alone.request("lock", mode).unwrap();
    }
    alone.grant(|table, outbox| table.cancel(&lock(), writer, outbox));
    assert_eq!(alone.holds(), 2);
}

#[test]
fn a_release_is_told_to_the_nodes_that_asked_with_the_latest_record() {
    let mut alone = Alone::running(Limits::default());
    alone.links = Links::new(&Config::new(NodeId(0), 5), Incarnation(0));
    let ticket = alone.request("lock", Mode::Shared).unwrap();
    for (from, version) in [(1, 2), (2, 4), (3, 4), (4, 3)] {
        let reclaim = Inquiry::Share(ShareMessage::Reclaim { id: 0, waits_at: Some(version) });
        alone.grant(|table, outbox| {
            table.on_inquiry(NodeId(from), &lock(), reclaim, outbox).unwrap()
        });
    }
    let mut told = Vec::new();
    let out = &mut |output| {
        if let Output::Send { to, message: crate::Message(Body::Inquiry { .. }) } = output {
            told.push(to.0);
        }
    };
    alone.table.cancel(&lock(), ticket, &mut Outbox { links: &mut alone.links, out });
    assert_eq!(told, [2, 3]);
}

#[test]
fn a_release_gives_back_exactly_its_own_permits() {
    let permits = |count| Mode::Permits { count, limit: 9 };
    let mut alone = Alone::running(Limits::default());
    let [first, _] = [2, 3].map(|count| alone.request("lock", permits(count)).unwrap());
    alone.grant(|table, outbox| table.cancel(&lock(), first, outbox));
    assert_eq!(alone.table.statuses().next().unwrap().mode, Some(permits(3)));
}
