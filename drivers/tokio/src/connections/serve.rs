//! A member's side of connections from clients.
//!
//! They are read on the node's own thread alone, and whichever thread has a reply writes it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mutex_cluster::{ConnectionId, Rights, Roster, RosterChange};
use tokio::time::{sleep, timeout};
use tracing::debug;

use super::Connections;
use super::errands::{ChangeOutcome, Errand, Introduction, LockPart, Report};
use super::handshake::{Greetings, PATIENCE, Visitor, send};
use super::inbox::Inbox;
use super::link::Link;
use crate::error::{Error, PeerError, Refusal};
use crate::log;

/// Bounds how long one client keeps the others waiting.
const BYTES_PER_TURN: usize = 8 << 10;
/// So many of the largest fit in one greeting.
const PARTS_PER_FRAME: usize = 12;

/// What serves clients.
pub(crate) trait Host: Send + Sync {
    /// Takes every whole message, and leaves it to the caller to flush. An error closes the link.
    fn receive_calls(
        &self,
        from: ConnectionId,
        rights: Rights,
        inbox: &mut Inbox,
    ) -> Result<(), PeerError>;

    fn disconnected(&self, client: ConnectionId);

    /// `None` once the node has stopped.
    fn roster(&self) -> Option<Roster>;

    fn report(&self) -> (Report, Vec<LockPart>);

    fn change(&self, change: RosterChange, lease: Duration)
    -> BoxFuture<'_, Result<Roster, Error>>;
}

/// A connection that is to carry a client's calls.
pub(super) struct Session {
    id: ConnectionId,
    link: Arc<Link>,
    rights: Rights,
}

impl Connections {
    /// `None` if the errand is done.
    pub(super) async fn answer_client(
        &self,
        errand: Errand,
        mut greetings: Greetings,
    ) -> Result<Option<Visitor>, PeerError> {
        let (setup, channel) = (&self.setup, greetings.get_ref());
        let roster = setup.host.roster().ok_or(PeerError::Closed)?;
        let (is_member, clients, processes) = {
            let table = self.links.table();
            let mut seats = roster.ids().iter().filter_map(|id| table.seat(id));
            let is_member = seats.any(|(address, _)| channel.is_entitled_to(address));
            let peers = table.links().filter_map(|(id, link)| Some((id, link.incarnation()?)));
            (is_member, table.clients.len(), peers.chain([(setup.id, setup.incarnation)]).collect())
        };
        let is_full = matches!(errand, Errand::Session) && clients >= self.client_limit();
        let verdict = if is_full { Err(Refusal::TooManyClients) } else { Ok(()) };
        let (cluster_name, id, lease) = (setup.cluster_name.clone(), setup.id, setup.lease);
        send(
            &mut greetings,
            &Introduction { cluster_name, id, lease, roster, processes, verdict: verdict.clone() },
        )
        .await?;
        verdict?;
        match errand {
            Errand::Session => {
                return Ok(Some(Visitor::Client(
                    greetings,
                    if is_member { Rights::Member } else { Rights::Client },
                )));
            }
            Errand::Report => {
                let patience = PATIENCE * 6;
                timeout(patience, self.report(&mut greetings))
                    .await
                    .map_err(|_| PeerError::Backlog)??;
            }
            Errand::ChangeRoster { cluster_name, change } => {
                let outcome = if is_member && cluster_name == setup.cluster_name {
                    match setup.host.change(change, lease).await {
                        Ok(roster) => ChangeOutcome::Changed(roster),
                        Err(Error::RosterChange(why)) => ChangeOutcome::Refused(why),
                        Err(_) => ChangeOutcome::Unknown,
                    }
                } else {
                    ChangeOutcome::NotPermitted
                };
                send(&mut greetings, &outcome).await?;
            }
        }
        Ok(None)
    }

    async fn report(&self, greetings: &mut Greetings) -> Result<(), PeerError> {
        let (report, parts) = self.setup.host.report();
        send(greetings, &report).await?;
        for frame in parts.chunks(PARTS_PER_FRAME).chain([&[][..]]) {
            send(greetings, &frame).await?;
        }
        Ok(())
    }

    /// Clients must leave the process descriptors for its files and its peers.
    fn client_limit(&self) -> usize {
        let files = self.descriptor_limit();
        self.setup.limits.clients.min(files - (files / 2).min(1024))
    }

    /// `None` if other handshakes have taken the last places, or the node has stopped.
    pub(super) fn admit(
        &self,
        greetings: Greetings,
        rights: Rights,
    ) -> Result<Option<Session>, PeerError> {
        let link =
            Arc::new(Link::new(greetings, self.setup.platform.allows_threads(), BYTES_PER_TURN)?);
        let mut table = self.links.table();
        let has_room = !table.is_ending() && table.clients.len() < self.client_limit();
        Ok(has_room.then(|| Session { id: table.clients.insert(link.clone()), link, rights }))
    }

    /// Writes the replies once every client that has called is read, so that each gets its own in one
    /// write. Never ends.
    pub(super) async fn answer_calls(self: Arc<Self>) {
        loop {
            self.has_calls.notified().await;
            self.links.flush();
        }
    }

    /// Never ends.
    pub(super) async fn close_silent_clients(self: Arc<Self>) {
        // By then its session is over, so even an idle client that still runs has called.
        let patience = self.setup.lease * 2;
        loop {
            sleep(patience).await;
            self.links.table().clients.close_silent(patience);
        }
    }

    pub(super) async fn serve(self: Arc<Self>, Session { id, link, rights }: Session) {
        let host = &self.setup.host;
        let deliver = |inbox: &mut Inbox| host.receive_calls(id, rights, inbox);
        let problem = link.serve(&deliver, || self.has_calls.notify_one()).await;
        log::write(move || debug!(connection = id.0, %problem, "client disconnected"));
        host.disconnected(id);
        let mut table = self.links.table();
        table.clients.remove(id);
        if table.is_ending() {
            self.links.announce_change();
        }
    }
}
