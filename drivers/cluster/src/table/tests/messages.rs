//! Counts and records that no correct member sends.

use super::*;
use crate::table::message::{Path, Probe};
use crate::table::record::ShareRecord;

/// What the table says to a request that comes with this count of grants and this record.
fn refusal(grants: u32, version: u32, sharers: &[NodeId]) -> Option<Error> {
    let mut record = ShareRecord::default();
    record.version = version;
    sharers.iter().for_each(|&node| record.set(node, Mode::Shared));
    let message = primary_site::PrimarySiteMessage::Request;
    let message =
        LockMessage { name: lock(), grants, shares: Some(record.into()), probe: None, message };
    let Alone { mut table, mut links } = Alone::new(Limits::default());
    table.on_message(PEER, message, &mut Outbox { links: &mut links, out: &mut drop }).err()
}

fn out_of_range(what: &'static str) -> Option<Error> {
    Flaw::out_of_range_if(true, what).err().map(|flaw| Error::BadMessage { from: PEER, flaw })
}

#[test]
fn a_count_of_grants_must_fit_a_fence() {
    assert_eq!(refusal(MAX_GRANTS, 0, &[]), None);
    assert_eq!(refusal(MAX_GRANTS + 1, 0, &[]), out_of_range("count of grants"));
}

#[test]
fn a_record_names_only_members_and_is_no_later_than_the_last_grant() {
    assert_eq!(refusal(3, 7, &[PEER]), None);
    assert_eq!(refusal(3, 8, &[PEER]), out_of_range("record of shares"));
    assert_eq!(refusal(3, 7, &[PEER, NodeId(2)]), out_of_range("record of shares"));
}

#[test]
fn a_probe_is_answered_only_to_another_member() {
    let (own, stranger) = (NodeId(0), NodeId(2));
    let refusal = |asker, first_asked| {
        let probe = Probe { id: 0, mode: Mode::Exclusive, passes_left: 0 };
        let inquiry = Inquiry::Probe(ProbeMessage::Probe(probe, Path { asker, first_asked }));
        let Alone { mut table, mut links } = Alone::new(Limits::default());
        let outbox = &mut Outbox { links: &mut links, out: &mut drop };
        table.on_inquiry(PEER, &lock(), inquiry, outbox).err()
    };
    assert_eq!(refusal(PEER, own), None);
    for (asker, first_asked) in [(stranger, own), (PEER, stranger), (own, PEER), (PEER, PEER)] {
        assert_eq!(refusal(asker, first_asked), out_of_range("path"));
    }
}
