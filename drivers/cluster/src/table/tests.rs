//! The lock table alone: no clock and no membership.

mod arrivals;
mod budget;
mod messages;
mod shares;

use mutex_core::Fence;

use super::*;
use crate::links::Links;
use crate::{Config, Epoch, Incarnation, Members, Mode};

type Primary = primary_site::Node<2>;
type Message = <Primary as Protocol>::Message;

const PEER: NodeId = NodeId(1);

/// The table of node 0, which is the primary, in a promised view of two.
struct Alone<P: Protocol = Primary> {
    table: Table<P>,
    links: Links<P::Message>,
}

impl Alone {
    fn new(limits: Limits) -> Self {
        Self::with(limits, &Primary::new(NodeId(0), 2).unwrap())
    }

    fn running(limits: Limits) -> Self {
        Self::new(limits).run()
    }
}

impl<P: Protocol> Alone<P> {
    fn with(limits: Limits, fresh: &P) -> Self {
        let view = View { epoch: Epoch(2), members: Members::all(2), home: NodeId(0) };
        let mut links = Links::new(&Config::new(NodeId(0), 2), Incarnation(0));
        links.restart(view);
        let mut table = Table::new(NodeId(0), limits, 0);
        let (fences, ranks) =
            (Fences::of(view.epoch, view.epoch), Ranks::new(view.members, NodeId(0)));
        table.promise(view, fences, ranks, fresh);
        Self { table, links }
    }

    fn run(mut self) -> Self {
        self.report(HoldReport::Reported).unwrap();
        self.grant(|table, outbox| table.open(outbox));
        self.grant(|table, outbox| table.lease_runs(Time::NEVER, outbox));
        self
    }

    fn request(&mut self, name: &str, mode: Mode) -> Result<Ticket, Error> {
        let outbox = &mut Outbox { links: &mut self.links, out: &mut drop };
        self.table.request(&Name::new(name).unwrap(), Request::new(mode), None, outbox)
    }

    /// Returns the fence of the grant that `input` led to, if any.
    fn grant(
        &mut self,
        input: impl FnOnce(&mut Table<P>, &mut Outbox<'_, P::Message>),
    ) -> Option<Fence> {
        let mut granted = None;
        let out = &mut |output| {
            if let Output::Granted { fence, .. } = output {
                granted = Some(fence);
            }
        };
        input(&mut self.table, &mut Outbox { links: &mut self.links, out });
        granted
    }

    fn report(&mut self, report: HoldReport) -> Result<(), Flaw> {
        self.table.on_report(PEER, report, &mut Outbox { links: &mut self.links, out: &mut drop })
    }
}

fn lock() -> Name {
    Name::new("lock").unwrap()
}

#[test]
fn a_grant_needs_an_open_view_every_report_and_a_lease_in_any_order() {
    type Input = fn(&mut Table<Primary>, &mut Outbox<'_, Message>);
    let conditions: [Input; 4] = [
        |table, outbox| _ = table.request(&lock(), Request::default(), None, outbox),
        |table, outbox| table.open(outbox),
        |table, outbox| table.on_report(PEER, HoldReport::Reported, outbox).unwrap(),
        |table, outbox| table.lease_runs(Time::NEVER, outbox),
    ];
    for first in 0..4 {
        let mut alone = Alone::new(Limits::default());
        let grants = [0, 1, 2, 3].map(|step| alone.grant(conditions[(first + step) % 4]));
        assert_eq!(grants, [None, None, None, Some(Epoch(2).fence(1))]);
    }
}

#[test]
fn a_report_that_is_too_long_or_out_of_turn_is_refused() {
    let holding = |name| HoldReport::Holding { name, mode: Mode::Exclusive };
    let mut alone = Alone::new(Limits { locks: 1, ..Limits::default() });
    assert!(alone.report(HoldReport::Released(lock())).is_err());
    assert!(alone.report(holding(lock())).is_ok());
    assert!(alone.report(HoldReport::Waiting { name: lock(), since: Epoch(1) }).is_ok());
    assert!(alone.report(holding(Name::new("second").unwrap())).is_err());
    assert!(alone.report(HoldReport::Reported).is_ok());
    assert!(alone.report(holding(lock())).is_err());
    assert!(alone.report(HoldReport::Released(lock())).is_ok());
    assert!(alone.table.locks.is_empty());
}
