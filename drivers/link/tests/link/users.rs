//! Users who take the lock at random, and check the life cycle and exclusion as they go.

use mutex_link::{Error, Status};

use crate::network::Network;
use crate::station::Station;

/// One tick, in which each user acts with this chance.
pub fn busy_tick(network: &mut Network, chance: f64) {
    for id in 0..network.size() {
        if network.rng.f64() < chance {
            let choice = network.rng.u8(..20);
            act(network.user(id), choice);
        }
    }
    exclusive_tick(network);
}

fn exclusive_tick(network: &mut Network) {
    network.tick();
    assert!(network.holders().len() <= 1, "two holders: {:?}", network.holders());
}

fn act(node: &mut dyn Station, choice: u8) {
    use Status::{Cancelled, Held, Idle, Waiting};
    let (before, ledger, could_request) =
        (node.status(), node.ledger().clone(), node.can_request());
    let (name, outcome) = match (before, choice) {
        (_, 0) => ("cancel", node.cancel()),
        (_, 1) | (Held(_), 10..) => ("release", node.release()),
        (_, 2) | (Held(_), 4..) => ("requeue", node.requeue()),
        _ => ("request", node.request()),
    };
    let after = node.status();
    let lawful = match (before, name, outcome) {
        (Idle | Cancelled, "request", Ok(())) => {
            could_request && matches!(after, Waiting | Held(_))
        }
        (Idle | Cancelled, "request", Err(Error::NotAccepted { .. } | Error::Backlog { .. })) => {
            !could_request
        }
        (Waiting | Held(_), "request", Err(Error::Protocol(_))) => !could_request,
        (Held(_), "release" | "cancel", Ok(())) => after == Idle,
        (Held(_), "requeue", Ok(())) => after != before && matches!(after, Waiting | Held(_)),
        (Held(_), "requeue", Err(Error::Backlog { .. })) => true,
        (Idle | Waiting | Cancelled, "release" | "requeue", Err(Error::Protocol(_))) => true,
        (Waiting, "cancel", Ok(())) => after == Cancelled,
        (Idle | Cancelled, "cancel", Ok(())) => after == before,
        _ => false,
    };
    assert!(lawful, "{name} when {before:?} gave {outcome:?} and {after:?}");
    if outcome.is_err() {
        assert_eq!((after, node.ledger()), (before, &ledger), "a refused {name} had an effect");
    }
}

/// Every user takes the lock once more. Then the network must fall silent, with every node idle.
pub fn serve_everyone(network: &mut Network) {
    let mut served = vec![false; network.size()];
    let limit = network.now + 1_000_000;
    while served.contains(&false) {
        assert!(network.now < limit, "deadlock: served {served:?}");
        for (id, served) in served.iter_mut().enumerate().filter(|(_, served)| !**served) {
            if matches!(network.node(id).status(), Status::Held(_)) {
                network.user(id).release().unwrap();
                *served = true;
            } else if network.node(id).can_request() {
                network.user(id).request().unwrap();
            }
        }
        exclusive_tick(network);
    }
    network.settle();
    assert!((0..network.size()).all(|id| network.node(id).node_status() == Status::Idle));
}
