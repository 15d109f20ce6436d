//! Who is alive, and what each node last said of itself. Safety does not depend on any of it.

use alloc::vec;
use alloc::vec::Vec;
use core::time::Duration;

use mutex_core::NodeId;

use super::message::{Heartbeat, Status};
use crate::{Config, Error, Incarnation, Members, Time};

/// Suspecting sooner recovers no faster, since a view waits for leases, and costs paused holders
/// their locks.
const PATIENCE_TENTHS: u32 = 7;

#[derive(Clone, Copy, Debug, Default)]
struct Peer {
    /// Who answered the newest heartbeat, and when that was sent. Incarnations have no order, so only
    /// a round trip shows which is the living one.
    answer: Option<(Incarnation, Time)>,
    round_trip: Duration,
    /// Its latest status, and when that came.
    status: Option<(Status, Time)>,
    /// Another incarnation that uses this id, and when it was first heard.
    stranger: Option<(Incarnation, Time)>,
    departed: Option<Incarnation>,
}

#[derive(Clone, Debug)]
pub(super) struct Peers {
    id: NodeId,
    patience: Duration,
    by_id: Vec<Peer>,
    /// This node, and the peers that answer it.
    reaches: Members,
    /// Whether the best candidate may have changed.
    has_news: bool,
}

impl Peers {
    pub fn new(config: &Config) -> Self {
        Self {
            id: config.id,
            patience: config.tenths(PATIENCE_TENTHS),
            by_id: vec![Peer::default(); config.roster_size.into()],
            reaches: Members::NONE.with(config.id),
            has_news: false,
        }
    }

    pub fn reaches(&self) -> Members {
        self.reaches
    }

    pub fn status(&self, node: NodeId) -> Option<&Status> {
        self.by_id.get(node.index())?.status.as_ref().map(|(status, _)| status)
    }

    pub fn slowest_round_trip(&self, nodes: Members) -> Duration {
        nodes.iter().map(|node| self.by_id[node.index()].round_trip).max().unwrap_or_default()
    }

    pub fn take_news(&mut self) -> bool {
        core::mem::take(&mut self.has_news)
    }

    /// Takes the answer to a heartbeat sent at `sent`. Returns whether the peer is newly reached.
    pub fn answered(&mut self, now: Time, node: NodeId, by: Incarnation, sent: Time) -> bool {
        let peer = &mut self.by_id[node.index()];
        let is_old = peer.answer.is_some_and(|(_, newest)| sent < newest);
        if is_old || peer.departed == Some(by) || sent + self.patience <= now {
            return false;
        }
        peer.answer = Some((by, sent));
        peer.round_trip = now.since(sent);
        peer.stranger.take_if(|(stranger, _)| *stranger == by);
        self.has_news |= peer.status.take_if(|(status, _)| status.incarnation != by).is_some();
        let is_new = !self.reaches.contains(node);
        self.reaches = self.reaches.with(node);
        is_new
    }

    pub fn heard(&mut self, now: Time, from: NodeId, heartbeat: &Heartbeat) -> Result<(), Error> {
        let speaker = heartbeat.status.incarnation;
        let peer = &mut self.by_id[from.index()];
        match peer.answer.filter(|_| self.reaches.contains(from)) {
            Some((living, answered)) if living != speaker => {
                peer.stranger.take_if(|(stranger, _)| *stranger != speaker);
                let (_, first_heard) = *peer.stranger.get_or_insert((speaker, now));
                // After a restart the old incarnation answers nothing more. This one has.
                return if answered > first_heard { Err(Error::Twin { from }) } else { Ok(()) };
            }
            _ => self.record(now, from, heartbeat.status),
        }
        for &(node, status) in &heartbeat.relayed {
            if !self.reaches.contains(node) {
                self.record(now, node, status);
            }
        }
        Ok(())
    }

    pub fn record(&mut self, now: Time, node: NodeId, status: Status) {
        let peer = &mut self.by_id[node.index()];
        let known = peer.status.map(|(known, _)| known);
        let is_old = known.is_some_and(|known| {
            known.incarnation == status.incarnation && known.version >= status.version
        });
        if !is_old && peer.departed != Some(status.incarnation) {
            self.has_news |=
                known.is_none_or(|k| Status { version: status.version, ..k } != status);
            peer.status = Some((status, now));
        }
    }

    /// Returns whether this is news of the incarnation that this node knew.
    pub fn departed(&mut self, node: NodeId, incarnation: Incarnation) -> bool {
        let peer = &mut self.by_id[node.index()];
        if peer.answer.take_if(|(living, _)| *living == incarnation).is_none() {
            return false;
        }
        peer.departed = Some(incarnation);
        peer.status = None;
        self.reaches = self.reaches.without(node);
        self.has_news = true;
        true
    }

    /// Forgets what is too old to trust, and returns the peers that are newly suspected.
    pub fn expire(&mut self, now: Time) -> Members {
        let is_recent = |time: Time| now < time + self.patience;
        for peer in &mut self.by_id {
            self.has_news |= peer.status.take_if(|(_, came)| !is_recent(*came)).is_some();
        }
        let silent = self.reaches.without(self.id).filter(|node| {
            !self.by_id[node.index()].answer.is_some_and(|(_, sent)| is_recent(sent))
        });
        self.reaches = self.reaches - silent;
        silent
    }

    /// The statuses that `peer` can get only through others. One hop is enough: majorities overlap, so
    /// each member of one candidate has a neighbour in every other.
    pub fn relay_to(&self, peer: NodeId) -> Vec<(NodeId, Status)> {
        let Some(theirs) = self.status(peer) else { return Vec::new() };
        let unseen = (self.reaches - theirs.reaches).without(self.id).without(peer);
        unseen.iter().filter_map(|node| Some((node, *self.status(node)?))).collect()
    }
}
