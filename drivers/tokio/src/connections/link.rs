//! The connection to one peer or client, once both have agreed to use it. Any thread may read or write it.

use std::future::poll_fn;
use std::net::TcpStream;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use mutex_cluster::Incarnation;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::codec::FramedParts;

use super::handshake::Greetings;
use super::inbox::Inbox;
use super::outbox::recycle;
use super::security::Channel;
use crate::error::PeerError;

/// Of a link between two members, or a client's own. After this much, other links have their turn.
pub(super) const BYTES_PER_TURN: usize = 64 << 10;
/// After this many heartbeats' time without a byte, a new connection is likely to be quicker: TCP
/// doubles its pause after each loss, so it can stay silent long after the network is back.
const STALLED: u32 = 2;
/// After this many the connection is dead, whatever TCP thinks.
const DEAD: u32 = 10;

/// Takes every whole message. An error closes the link.
type Deliver<'a> = &'a (dyn Fn(&mut Inbox) -> Result<(), PeerError> + Sync);

pub(super) struct Link {
    /// Of a peer.
    incarnation: Option<Incarnation>,
    /// `None` once closed.
    io: Mutex<Option<Io>>,
    detached: Option<Arc<TcpStream>>,
    heard: AtomicBool,
    silent_periods: AtomicU32,
    closed: watch::Sender<Option<PeerError>>,
}

struct Io {
    channel: Box<dyn Channel>,
    inbox: Inbox,
    bytes_per_turn: usize,
}

/// How a turn at reading ended.
#[derive(Clone, Copy)]
struct Read {
    delivered: bool,
    /// Nothing more can be read for now, and the link is open.
    drained: bool,
}

impl Link {
    pub fn new(
        greetings: Greetings,
        detach: bool,
        bytes_per_turn: usize,
    ) -> Result<Self, PeerError> {
        let FramedParts { io: mut channel, read_buf, .. } = greetings.into_parts();
        let detached = if detach { channel.socket().detach()? } else { None };
        // A copy, because thousands of links should not each keep the handshake's large buffer.
        let io = Io { channel, inbox: Inbox::new(&read_buf), bytes_per_turn };
        Ok(Self {
            incarnation: None,
            io: Mutex::new(Some(io)),
            detached,
            // The handshake counts.
            heard: AtomicBool::new(true),
            silent_periods: AtomicU32::new(0),
            closed: watch::Sender::default(),
        })
    }

    pub fn of(self, peer: Incarnation) -> Self {
        Self { incarnation: Some(peer), ..self }
    }

    pub fn incarnation(&self) -> Option<Incarnation> {
        self.incarnation
    }

    pub fn is_stalled(&self) -> bool {
        self.silent_periods.load(Relaxed) >= STALLED && !self.heard.load(Relaxed)
    }

    /// Whether anything has arrived since the last call.
    pub fn take_heard(&self) -> bool {
        self.heard.swap(false, Relaxed)
    }

    /// Nothing is delivered from this link after the call. The first reason given is kept.
    pub fn close(&self, problem: PeerError) {
        if self.io().take().is_some() {
            self.closed.send_replace(Some(problem));
        }
    }

    pub async fn closed(&self) -> PeerError {
        let mut closed = self.closed.subscribe();
        let problem = closed.wait_for(Option::is_some).await;
        problem.ok().and_then(|problem| problem.clone()).unwrap_or(PeerError::Closed)
    }

    fn io(&self) -> MutexGuard<'_, Option<Io>> {
        self.io.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Looks after the link until it closes. Heartbeats come once a `period`, or more often.
    pub async fn supervise(
        &self,
        deliver: Deliver<'_>,
        period: Duration,
        on_stall: impl Fn(),
    ) -> PeerError {
        // Messages may have come with the greeting, and no runtime would be told of those.
        self.read_now(deliver);
        let count_silence = async {
            while self.silent_periods.load(Relaxed) < DEAD {
                sleep(period).await;
                let silent =
                    if self.take_heard() { 0 } else { self.silent_periods.load(Relaxed) + 1 };
                self.silent_periods.store(silent, Relaxed);
                if silent == STALLED {
                    on_stall();
                }
            }
            self.close(PeerError::Silent(period * DEAD));
        };
        tokio::select! {
            biased;
            _ = self.closed() => {}
            () = self.read_attached(deliver, &|| {}) => {}
            () = count_silence => {}
        }
        self.closed().await
    }

    /// Reads a client's link on the current runtime, calling `on_input` after each turn, until it closes.
    pub async fn serve(&self, deliver: Deliver<'_>, on_input: impl Fn()) -> PeerError {
        self.read_now(deliver);
        on_input();
        self.read_on_this_runtime(deliver, &on_input).await;
        if self.detached.is_some() {
            // Still open only if this runtime cannot watch the socket.
            self.close(PeerError::Closed);
        }
        tokio::select! {
            biased;
            problem = self.closed() => problem,
            () = self.read_attached(deliver, &on_input) => PeerError::Closed,
        }
    }

    /// Never ends, and leaves a detached link alone.
    async fn read_attached(&self, deliver: Deliver<'_>, on_input: &impl Fn()) {
        poll_fn(|cx| {
            if self.detached.is_none() {
                if !self.read(cx, deliver).drained {
                    cx.waker().wake_by_ref();
                }
                on_input();
            }
            Poll::Pending
        })
        .await
    }

    /// Reads a detached link on the current runtime, calling `on_input` at each turn, until it closes.
    pub async fn read_on_this_runtime(&self, deliver: Deliver<'_>, on_input: &impl Fn()) {
        #[cfg(unix)]
        if let Some(socket) = self.detached.clone() {
            use tokio::io::{Interest, unix::AsyncFd};

            // If this runtime cannot watch the socket, the link is read elsewhere or falls silent.
            #[allow(
                deprecated,
                reason = "its successor is unsafe; the `Arc` keeps the socket open"
            )]
            let Ok(socket) = AsyncFd::with_interest(socket, Interest::READABLE) else { return };
            // Closing the link makes its socket readable.
            while let Ok(mut ready) = poll_fn(|cx| socket.poll_read_ready(cx)).await {
                let Read { drained, .. } =
                    self.read(&mut Context::from_waker(Waker::noop()), deliver);
                on_input();
                if drained {
                    ready.clear_ready();
                } else if self.closed.borrow().is_some() {
                    return;
                } else {
                    tokio::task::yield_now().await;
                }
            }
        }
        #[cfg(not(unix))]
        let _ = (deliver, on_input);
    }

    /// Reads what a detached link has. True if there was anything.
    pub fn read_now(&self, deliver: Deliver<'_>) -> bool {
        self.detached.is_some()
            && self.read(&mut Context::from_waker(Waker::noop()), deliver).delivered
    }

    /// Delivers under the link's mutex, which keeps messages in order whichever threads read them.
    fn read(&self, cx: &mut Context, deliver: Deliver<'_>) -> Read {
        let mut slot = self.io();
        let Some(io) = &mut *slot else { return Read { delivered: false, drained: false } };
        let (arrived, mut drained) = io.fill(cx);
        if arrived {
            self.heard.store(true, Relaxed);
        }
        if !io.inbox.is_empty()
            && let Err(problem) = deliver(&mut io.inbox)
        {
            drained = Err(problem);
        }
        drop(slot);
        let drained = drained.map_err(|problem| self.close(problem)).unwrap_or(false);
        Read { delivered: arrived, drained }
    }

    /// Writes what the socket takes without waiting, and then the end of the stream if `last`.
    /// False if something is left, in `backlog` or inside TLS.
    pub fn write(&self, backlog: &mut Vec<u8>, last: bool) -> bool {
        let mut slot = self.io();
        let Some(io) = &mut *slot else { return true };
        let written = io.poll_write(&mut Context::from_waker(Waker::noop()), backlog, last);
        drop(slot);
        written.map_err(|problem| self.close(problem)).is_ready()
    }
}

impl Io {
    /// Whether any bytes arrived, and whether they were all that there is for now.
    fn fill(&mut self, cx: &mut Context) -> (bool, Result<bool, PeerError>) {
        self.channel.socket().expect_input();
        let mut total = 0;
        while total < self.bytes_per_turn {
            let mut buffer = ReadBuf::new(self.inbox.space());
            let drained = match Pin::new(&mut self.channel).poll_read(cx, &mut buffer) {
                Poll::Ready(Ok(())) if !buffer.filled().is_empty() => {
                    let count = buffer.filled().len();
                    self.inbox.advance(count);
                    total += count;
                    continue;
                }
                Poll::Ready(Ok(())) => Err(PeerError::Closed),
                Poll::Ready(Err(error)) => Err(error.into()),
                Poll::Pending => Ok(true),
            };
            return (total > 0, drained);
        }
        (true, Ok(false))
    }

    fn poll_write(
        &mut self,
        cx: &mut Context,
        backlog: &mut Vec<u8>,
        last: bool,
    ) -> Poll<Result<(), PeerError>> {
        while !backlog.is_empty() {
            match ready!(Pin::new(&mut self.channel).poll_write(cx, backlog))? {
                0 => return Poll::Ready(Err(PeerError::Closed)),
                all if all == backlog.len() => recycle(backlog),
                some => drop(backlog.drain(..some)),
            }
        }
        ready!(Pin::new(&mut self.channel).poll_flush(cx))?;
        if last {
            // The peer may have closed first, and a second shutdown may fail; neither matters.
            let _ = ready!(Pin::new(&mut self.channel).poll_shutdown(cx));
        }
        Poll::Ready(Ok(()))
    }
}
