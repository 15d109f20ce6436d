//! A member's links to its clients, and the bytes that their sockets have not taken yet.
//!
//! No flush looks at a client that is idle, or whose socket is full.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use mutex_cluster::ConnectionId;
use rustc_hash::FxHashMap;

use super::link::Link;
use crate::error::PeerError;

/// Room for a list of 3,000 holders with the longest labels.
const MAX_BACKLOG: usize = 4 << 20;
/// A client whose socket takes nothing this many times running, for some seconds, has stopped reading.
const MAX_RETRIES: u32 = 1000;

struct Client {
    link: Arc<Link>,
    backlog: Vec<u8>,
    /// Whether it is in one of the table's lists.
    is_listed: bool,
    retries: u32,
}

#[derive(Default)]
pub(super) struct ClientTable {
    clients: FxHashMap<ConnectionId, Client>,
    next_id: u64,
    due: Vec<ConnectionId>,
    full: Vec<ConnectionId>,
}

impl ClientTable {
    pub fn len(&self) -> usize {
        self.clients.len()
    }

    pub fn insert(&mut self, link: Arc<Link>) -> ConnectionId {
        self.next_id += 1;
        let client = Client { link, backlog: Vec::new(), is_listed: false, retries: 0 };
        self.clients.insert(ConnectionId(self.next_id), client);
        ConnectionId(self.next_id)
    }

    pub fn remove(&mut self, id: ConnectionId) {
        self.clients.remove(&id);
    }

    pub fn push(&mut self, id: ConnectionId, bytes: &[u8]) {
        let Some(client) = self.clients.get_mut(&id) else { return };
        if client.backlog.len() + bytes.len() > MAX_BACKLOG {
            return client.link.close(PeerError::Backlog);
        }
        client.backlog.extend_from_slice(bytes);
        if !mem::replace(&mut client.is_listed, true) {
            self.due.push(id);
        }
    }

    pub fn make_all_due(&mut self) {
        let unlisted = self.clients.iter_mut().filter(|(_, client)| !client.is_listed);
        self.due.extend(unlisted.map(|(&id, client)| {
            client.is_listed = true;
            id
        }));
    }

    #[inline]
    pub fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// Writes what is due, and then the end of each stream if `last`. False if a socket has become full.
    pub fn write(&mut self, last: bool) -> bool {
        let were_full = self.full.len();
        for id in self.due.drain(..) {
            let Some(client) = self.clients.get_mut(&id) else { continue };
            let before = client.backlog.len();
            client.is_listed = !client.link.write(&mut client.backlog, last);
            let is_stuck = client.is_listed && client.backlog.len() == before;
            client.retries = if is_stuck { client.retries + 1 } else { 0 };
            if client.retries > MAX_RETRIES {
                client.link.close(PeerError::Backlog);
            } else if client.is_listed {
                self.full.push(id);
            }
        }
        self.full.len() == were_full
    }

    /// Closes the links that nothing has come on since the last call.
    pub fn close_silent(&self, patience: Duration) {
        let silent = self.clients.values().filter(|client| !client.link.take_heard());
        silent.for_each(|client| client.link.close(PeerError::Silent(patience)));
    }

    pub fn retry_full(&mut self) {
        self.due.append(&mut self.full);
    }

    pub fn close_all(&mut self) {
        self.clients.drain().for_each(|(_, client)| client.link.close(PeerError::Closed));
    }
}
