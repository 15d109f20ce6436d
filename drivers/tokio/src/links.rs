//! Keeps one connection to each peer: dialling, accepting and reading.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use mutex_core::NodeId;
use tokio::io::{AsyncReadExt, ReadHalf};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;
use tokio_util::codec::{Decoder, LengthDelimitedCodec};
use tracing::{Instrument, debug, info, warn};

use crate::PeerError;
use crate::engine::Input;
use crate::handshake::{self, Connection};
use crate::peers::{self, LinkId};
use crate::platform::{Listener, Stream};
use crate::shared::Shared;
use crate::state::State;

/// Twice the largest roster, so that peers alone never fill it.
const MAX_HANDSHAKES: usize = 128;
const FIRST_RETRY: Duration = Duration::from_millis(10);
const READ_SIZE: usize = 16 << 10;

/// Calls `peer` whenever there is no link to it.
pub(crate) async fn dial(shared: Arc<Shared>, peer: NodeId) {
    // A restarted peer sits out one lease, so this finds it in time.
    let longest_retry = (shared.lease / 4).min(Duration::from_secs(1));
    let mut retry = FIRST_RETRY;
    loop {
        let wanted = |state: &mut State| {
            (state.engine.is_ok() && state.effects.peers.incarnation(peer).is_none()).then_some(())
        };
        shared.until(wanted).await;
        let began = shared.platform.now();
        match handshake::dial(&shared, peer).await {
            Ok(connection) if shared.hello.id < peer => serve(&shared, connection).await,
            Ok(_probe) => {}
            Err(problem) => {
                if shared.with(|state| state.effects.peers.call_failed(peer, &problem)) {
                    let address = shared.roster[peer.index()].as_str();
                    warn!(parent: &shared.span, %peer, address, %problem, "cannot connect to peer");
                }
            }
        }
        if shared.platform.now().saturating_sub(began) > longest_retry {
            retry = FIRST_RETRY;
        }
        sleep(retry).await;
        retry = (retry * 2).min(longest_retry);
    }
}

/// Takes calls, with a bounded number of handshakes under way.
pub(crate) async fn accept(shared: Arc<Shared>, mut listener: Box<dyn Listener>) {
    let mut handshakes = JoinSet::new();
    let mut callers: Vec<(IpAddr, AbortHandle)> = Vec::new();
    let mut links = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some(_) = links.join_next() => {}
            Some(ended) = handshakes.join_next() => match ended {
                Ok((_, Ok(connection @ Connection { peer, .. }))) if peer < shared.hello.id => {
                    let shared = shared.clone();
                    links.spawn(async move { serve(&shared, connection).await });
                }
                Ok((_, Ok(_probe))) => {}
                Ok((source, Err(problem))) => refused(&shared, source, &problem),
                Err(_evicted) => {}
            },
            // An evicted handshake keeps its socket until its task has ended.
            call = listener.accept(), if handshakes.len() <= MAX_HANDSHAKES => match call {
                Ok((stream, source)) => {
                    make_room(&shared, &mut callers);
                    let shared = shared.clone();
                    let handshake = async move { (source, handshake::answer(&shared, stream).await) };
                    callers.push((source, handshakes.spawn(handshake.in_current_span())));
                }
                Err(error) => {
                    warn!(%error, "cannot accept a connection");
                    sleep(shared.lease / 10).await;
                }
            },
        }
    }
}

/// Evicts the oldest handshake of the address that has most. Refusing new calls instead would let a
/// flood keep peers out.
fn make_room(shared: &Shared, callers: &mut Vec<(IpAddr, AbortHandle)>) {
    callers.retain(|(_, handshake)| !handshake.is_finished());
    if callers.len() < MAX_HANDSHAKES {
        return;
    }
    let calls_from = |source| callers.iter().filter(|(other, _)| *other == source).count();
    // Of equals, `max_by_key` gives the last.
    if let Some(oldest) = (0..callers.len()).rev().max_by_key(|&i| calls_from(callers[i].0)) {
        let (source, handshake) = callers.remove(oldest);
        handshake.abort();
        refused(shared, source, &PeerError::Refused("too many handshakes at once".to_owned()));
    }
}

/// Warns ever more rarely, so that strangers cannot fill the log.
fn refused(shared: &Shared, source: IpAddr, problem: &PeerError) {
    let so_far = shared.with(|state| {
        state.effects.counters.connections_refused += 1;
        state.effects.counters.connections_refused
    });
    if so_far.is_power_of_two() {
        warn!(%source, %problem, so_far, "connection refused");
    } else {
        debug!(%source, %problem, so_far, "connection refused");
    }
}

/// Makes a connection the link to its peer, until it fails or another replaces it.
async fn serve(shared: &Shared, connection: Connection) {
    let Connection { peer, incarnation, stream, unread } = connection;
    let (reading, writing) = tokio::io::split(stream);
    let (link, failed) = {
        let mut writers = shared.writers();
        let link = shared.with(|state| {
            state.engine.as_ref().ok()?;
            let link = state.effects.peers.link(peer, incarnation);
            state.effects.counters.connections += 1;
            state.input(Input::Connected(peer));
            Some(link)
        });
        let Some(link) = link else { return };
        (link, writers.insert(peer, writing))
    };
    info!(parent: &shared.span, %peer, "peer connected");

    let problem = tokio::select! {
        biased;
        Err(problem) = read(shared, link, reading, unread) => problem,
        problem = failed => problem.unwrap_or(PeerError::Closed),
    };

    info!(parent: &shared.span, %peer, %problem, "peer disconnected");
    let mut writers = shared.writers();
    shared.with(|state| {
        if state.effects.peers.is_current(link) {
            writers.remove(peer);
            state.effects.peers.unlink(peer, problem);
            state.effects.changed = true;
        }
    });
}

async fn read(
    shared: &Shared,
    link: LinkId,
    mut stream: ReadHalf<Box<dyn Stream>>,
    mut buffer: BytesMut,
) -> Result<std::convert::Infallible, PeerError> {
    // Heartbeats flow all the time, so a silent connection is dead, whatever TCP thinks. The timer
    // is set once a period rather than once a read.
    let patience = shared.lease.max(Duration::from_secs(1));
    let mut period = pin!(sleep(patience));
    let mut heard = false;
    let mut codec = peers::codec();
    shared.with(|state| deliver(state, link, &mut codec, &mut buffer))?;
    loop {
        buffer.reserve(READ_SIZE);
        tokio::select! {
            biased;
            count = stream.read_buf(&mut buffer) => {
                if count? == 0 {
                    return Err(PeerError::Closed);
                }
                heard = true;
                shared.with(|state| deliver(state, link, &mut codec, &mut buffer))?;
            }
            () = &mut period => {
                if !std::mem::take(&mut heard) {
                    return Err(PeerError::Silent(patience));
                }
                period.set(sleep(patience));
            }
        }
    }
}

fn deliver(
    state: &mut State,
    link: LinkId,
    codec: &mut LengthDelimitedCodec,
    buffer: &mut BytesMut,
) -> Result<(), PeerError> {
    if !state.effects.peers.is_current(link) {
        return Err(PeerError::Closed);
    }
    // After the read: an acknowledgement dated before its heartbeat arrived would expire early.
    let now = state.now();
    while let Some(frame) = codec.decode(buffer).map_err(PeerError::bad_frame)? {
        state.effects.counters.messages_received += 1;
        if let Ok(engine) = &mut state.engine {
            engine.receive(now, link.peer, &frame, &mut state.effects)?;
        }
    }
    Ok(())
}
