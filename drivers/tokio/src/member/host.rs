//! What a member does for its clients.

use std::time::Duration;

use futures_util::future::BoxFuture;
use mutex_cluster::{ConnectionId, Rights, Roster, RosterChange};

use super::Member;
use super::engine::Input;
use crate::connections::{Host, Inbox, LockPart, Report};
use crate::error::{Error, PeerError};

impl Host for Member {
    fn receive_calls(
        &self,
        from: ConnectionId,
        rights: Rights,
        inbox: &mut Inbox,
    ) -> Result<(), PeerError> {
        self.with(|state| {
            // Waking another thread to write the reply would cost more than all the rest.
            state.flush_follows = true;
            let now = state.now();
            state.end_dropped(now);
            let Some(node) = state.engine.as_mut().and_then(|engine| engine.as_node_mut()) else {
                inbox.clear();
                return Ok(());
            };
            node.receive_calls(now, from, rights, inbox, &mut state.effects)
        })
    }

    fn disconnected(&self, client: ConnectionId) {
        self.with(|state| state.input(state.now(), Input::ClientDisconnected(client)));
    }

    fn roster(&self) -> Option<Roster> {
        self.with(|state| state.roster().cloned())
    }

    fn report(&self) -> (Report, Vec<LockPart>) {
        self.with(|state| {
            let problem = match state.obstacle() {
                Ok(obstacle) => obstacle.map(|obstacle| obstacle.cause.to_string()),
                Err(stopped) => Some(stopped.to_string()),
            };
            let (mut report, mut parts) = (Report { view: None, problem, clients: 0 }, Vec::new());
            let engine = state.engine.as_deref();
            if let Some((engine, node)) = engine.zip(engine.and_then(|engine| engine.as_node())) {
                (report.view, report.clients) = (engine.view(), node.clients() as u64);
                for lock in engine.locks() {
                    let part =
                        |holder, waiters| LockPart { name: lock.name.clone(), holder, waiters };
                    parts.extend(
                        node.holders_here(&lock.name)
                            .into_iter()
                            .map(|holder| part(Some(holder), 0)),
                    );
                    parts.extend((lock.waiters > 0).then(|| part(None, lock.waiters as u64)));
                }
            }
            (report, parts)
        })
    }

    fn change(
        &self,
        change: RosterChange,
        lease: Duration,
    ) -> BoxFuture<'_, Result<Roster, Error>> {
        Box::pin(self.change_roster(change, lease))
    }
}
