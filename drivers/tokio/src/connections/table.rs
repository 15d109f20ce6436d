//! Each peer's link, or why it has none, and the bytes that its socket has not taken yet.

use std::mem::{self, Discriminant, discriminant};
use std::sync::Arc;

use mutex_cluster::{Limits, MAX_ROSTER, Members, Name, Roster};
use mutex_core::NodeId;

use super::Address;
use super::client_table::ClientTable;
use super::link::Link;
use super::outbox::{Outbox, recycle};
use crate::error::{PeerError, Refusal};

/// The kinds of problem that have been logged, so that a lasting one is logged once.
#[derive(Default)]
pub(super) struct Logged(Vec<(Discriminant<PeerError>, Option<Discriminant<Refusal>>)>);

impl Logged {
    pub fn is_news(&mut self, problem: &PeerError) -> bool {
        let refusal =
            if let PeerError::Refused(why) = problem { Some(discriminant(why)) } else { None };
        let kind = (discriminant(problem), refusal);
        let is_news = !self.0.contains(&kind);
        self.0.extend(is_news.then_some(kind));
        is_news
    }
}

#[derive(Default)]
struct Peer {
    link: Option<Arc<Link>>,
    backlog: Vec<u8>,
    problem: Option<PeerError>,
    logged: Logged,
}

pub(super) struct Table {
    peers: Vec<Peer>,
    /// The roster by id: each node's address, and the generation that added it.
    seats: Vec<Option<(Address, u64)>>,
    /// For a client: by id, an address other than its seat's at which a member has answered.
    aliases: Vec<Option<Address>>,
    pub clients: ClientTable,
    /// Those with something left to write.
    busy: Members,
    max_backlog: usize,
    /// The node has stopped: each stream ends after its backlog, and no link is made.
    ending: bool,
}

impl Table {
    pub fn new(limits: &Limits) -> Self {
        // A change of view sends a peer up to two messages for each lock in use, and a limit below
        // that would break the link at every attempt.
        let max_backlog = limits.locks.saturating_mul(2 * Name::MAX_LEN).saturating_add(32 << 20);
        let peers = (0..MAX_ROSTER).map(|_| Peer::default()).collect();
        Self {
            peers,
            seats: Vec::new(),
            aliases: vec![None; MAX_ROSTER.into()],
            clients: ClientTable::default(),
            busy: Members::default(),
            max_backlog,
            ending: false,
        }
    }

    pub fn seat(&self, node: NodeId) -> Option<&(Address, u64)> {
        self.seats.get(node.index())?.as_ref()
    }

    /// Closes the links to nodes that have left it.
    pub fn set_roster(&mut self, roster: &Roster) {
        let seat =
            |id| roster.seat(id).and_then(|s| Some((Address::parse(s.address()).ok()?, s.since)));
        let seats = Vec::from_iter((0..MAX_ROSTER).map(NodeId).map(seat));
        let entries = self.peers.iter_mut().zip(&mut self.aliases);
        for ((peer, alias), (old, new)) in entries.zip(self.seats.iter().zip(&seats)) {
            if old != new {
                *alias = None;
                (peer.problem, peer.logged) = (None, Logged::default());
                peer.link.iter().for_each(|link| link.close(PeerError::Closed));
            }
        }
        self.seats = seats;
    }

    pub fn set_alias(&mut self, node: NodeId, address: &Address) {
        if self.seat(node).is_some_and(|(own, _)| own != address) {
            self.aliases[node.index()] = Some(address.clone());
        }
    }

    /// Its seat's address, and then any alias.
    pub fn addresses(&self, node: NodeId) -> Vec<Address> {
        let seat = self.seat(node).map(|(address, _)| address);
        seat.into_iter()
            .chain(self.aliases.get(node.index()).into_iter().flatten())
            .cloned()
            .collect()
    }

    pub fn link(&self, peer: NodeId) -> Option<Arc<Link>> {
        self.peers[peer.index()].link.clone()
    }

    pub fn links(&self) -> impl Iterator<Item = (NodeId, &Arc<Link>)> {
        (0..).map(NodeId).zip(&self.peers).filter_map(|(id, peer)| Some((id, peer.link.as_ref()?)))
    }

    pub fn is_empty(&self) -> bool {
        self.links().next().is_none() && self.clients.len() == 0
    }

    pub fn is_ending(&self) -> bool {
        self.ending
    }

    pub fn problem(&self, peer: NodeId) -> Option<PeerError> {
        self.peers[peer.index()].problem.clone()
    }

    pub fn wants_link(&self, peer: NodeId) -> bool {
        !self.ending
            && self.seat(peer).is_some()
            && self.link(peer).is_none_or(|link| link.is_stalled())
    }

    /// Closes the link that it replaces. False if the node has stopped.
    pub fn insert(&mut self, peer: NodeId, link: Link) -> bool {
        if !self.ending {
            let entry = Peer { link: Some(Arc::new(link)), ..Peer::default() };
            let old = mem::replace(&mut self.peers[peer.index()], entry);
            old.link.inspect(|old| old.close(PeerError::Closed));
        }
        !self.ending
    }

    /// False if another link has replaced it.
    pub fn remove(&mut self, peer: NodeId, link: &Arc<Link>, problem: PeerError) -> bool {
        let entry = &mut self.peers[peer.index()];
        let is_current = entry.link.as_ref().is_some_and(|current| Arc::ptr_eq(current, link));
        if is_current {
            *entry = Peer { problem: Some(problem), ..Peer::default() };
        }
        is_current
    }

    /// Records why a call failed, unless the peer has a link. True if that is worth logging.
    pub fn call_failed(&mut self, peer: NodeId, problem: &PeerError) -> bool {
        let entry = &mut self.peers[peer.index()];
        entry.link.is_none() && entry.logged.is_news(entry.problem.insert(problem.clone()))
    }

    /// True if there was anything to take.
    #[inline]
    pub fn take(&mut self, outbox: &mut Outbox) -> bool {
        let has_any = !outbox.is_empty();
        outbox.drain(|peer, bytes| {
            let backlog = &mut self.peers[peer.index()].backlog;
            if backlog.is_empty() {
                mem::swap(backlog, bytes);
            } else {
                backlog.extend_from_slice(bytes);
                recycle(bytes);
            }
            self.busy = self.busy.with(peer);
        });
        outbox.drain_replies(|client, bytes| self.clients.push(client, bytes));
        has_any
    }

    pub fn end(&mut self) {
        if !mem::replace(&mut self.ending, true) {
            self.busy = Members::all(self.peers.len() as u16);
            self.clients.make_all_due();
        }
    }

    /// Writes what the sockets take without waiting. False if something is left.
    #[inline]
    pub fn write(&mut self) -> bool {
        for peer in mem::take(&mut self.busy).iter() {
            let Peer { link, backlog, .. } = &mut self.peers[peer.index()];
            match link {
                None => backlog.clear(),
                Some(link) if link.write(backlog, self.ending) => {}
                Some(link) if backlog.len() > self.max_backlog => link.close(PeerError::Backlog),
                Some(_) => self.busy = self.busy.with(peer),
            }
        }
        (!self.clients.has_due() || self.clients.write(self.ending)) && self.busy.is_empty()
    }

    /// [`write`](Self::write), to the clients whose sockets were full as well.
    pub fn write_again(&mut self) -> bool {
        self.clients.retry_full();
        self.write()
    }

    pub fn close_all(&mut self) {
        self.ending = true;
        self.clients.close_all();
        for peer in &mut self.peers {
            mem::take(peer).link.inspect(|link| link.close(PeerError::Closed));
        }
    }
}
