//! Who proposes a view, and when. Safety does not depend on it; settling down does.

use core::time::Duration;

use super::candidate::Graph;
use super::message::{Proposal, Stage, Status};
use super::peers::Peers;
use super::promises::Promises;
use crate::{Config, MAX_ROSTER, Members, Time};

/// How long a candidate must be the best before it is proposed: long enough for statuses to spread.
const SETTLE_TENTHS: u32 = 2;
/// How long a proposal is given to succeed, beyond the time that its messages take.
const RETRY_TENTHS: u32 = 3;

#[derive(Clone, Debug)]
pub(super) struct Policy {
    settle: Duration,
    retry: Duration,
    best: Option<Members>,
    settled_at: Time,
    retry_at: Time,
    /// A member has said goodbye, which leaves nothing to wait for.
    is_hurried: bool,
    /// A proposal that was not the best candidate when it came, and when to stop considering it.
    offer: Option<(Proposal, Time)>,
}

impl Policy {
    pub fn new(config: &Config) -> Self {
        Self {
            settle: config.tenths(SETTLE_TENTHS),
            retry: config.tenths(RETRY_TENTHS),
            best: None,
            settled_at: Time::default(),
            retry_at: Time::default(),
            is_hurried: false,
            offer: None,
        }
    }

    pub fn best(&self) -> Option<Members> {
        self.best
    }

    pub fn reconsider(&mut self, now: Time, config: &Config, peers: &Peers) {
        let mut graph = Graph {
            majority: config.majority(),
            nodes: Members::NONE,
            reaches: [Members::NONE; MAX_ROSTER as usize],
            holders: Members::NONE,
        };
        let mut latest = None;
        for node in config.roster().iter() {
            let Some(status) = peers.status(node).filter(|s| is_eligible(s, config)) else {
                continue;
            };
            graph.nodes = graph.nodes.with(node);
            graph.reaches[node.index()] = status.reaches.with(node);
            if status.holds_locks {
                graph.holders = graph.holders.with(node);
            }
            if status.stage != Stage::Outside
                && latest.is_none_or(|latest: &Status| latest.promised < status.promised)
            {
                latest = Some(status);
            }
        }
        let best = graph.best(latest.map_or(Members::NONE, |status| status.members));
        if best != self.best {
            self.best = best;
            self.settled_at = now + self.settle;
        }
    }

    pub fn hurry(&mut self) {
        self.is_hurried = true;
    }

    /// A view was promised, answered or opened: give the others time to catch up.
    pub fn progressed(&mut self, now: Time) {
        self.retry_at = now + self.retry;
    }

    pub fn promised(&mut self, now: Time) {
        self.is_hurried = false;
        self.progressed(now);
    }

    pub fn consider(&mut self, now: Time, proposal: Proposal) {
        self.offer = Some((proposal, now + self.retry));
    }

    /// A node promises only its own best candidate. Otherwise one that can send but not receive would
    /// stall the majority for ever.
    pub fn take_acceptable(&mut self, now: Time) -> Option<Proposal> {
        self.offer.take_if(|(_, expiry)| *expiry <= now);
        let is_acceptable = |offer: &Proposal| offer.is_forced || Some(offer.members) == self.best;
        self.offer.take_if(|(offer, _)| is_acceptable(offer)).map(|(offer, _)| offer)
    }

    /// What this node should propose and when, if nothing changes.
    pub fn plan(&self, config: &Config, peers: &Peers, own: &Promises) -> Option<(Members, Time)> {
        let best = self.best.filter(|best| best.lowest() == Some(config.id))?;
        let statuses = || best.iter().filter_map(|node| peers.status(node));
        let is_current = |status: &Status| status.promised == own.epoch();
        let others = || best.without(config.id).iter().filter_map(|node| peers.status(node));
        // A slow disk is no reason to start again.
        if own.stage() == Stage::Storing
            || others()
                .any(|status| status.stage == Stage::Storing && status.promised >= own.epoch())
        {
            return None;
        }
        let is_open = own.stage() == Stage::Open;
        let when = if self.is_hurried {
            Time::default()
        } else if is_open
            && (best != own.members() || statuses().any(|s| is_current(s) && s.wants_renewal))
        {
            self.settled_at
        } else if is_open && others().all(|s| is_current(s) && s.stage == Stage::Open) {
            return None;
        } else {
            self.settled_at.max(self.retry_at + 2 * peers.slowest_round_trip(best))
        };
        Some((best, when))
    }
}

/// A node that reaches a majority has a neighbour in every candidate, so all their members hear of it.
fn is_eligible(status: &Status, config: &Config) -> bool {
    status.is_available && status.reaches.len() >= config.majority()
}
