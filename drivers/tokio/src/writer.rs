//! The sending halves of the links.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use mutex_cluster::{Limits, Members, Name};
use mutex_core::NodeId;
use tokio::io::{AsyncWrite, WriteHalf};
use tokio::sync::oneshot;

use crate::PeerError;
use crate::platform::Stream;

/// The most that may wait for one peer. A change of view sends it up to two messages for each lock
/// in use, all at once, and a limit below that would break the link at every attempt.
pub(crate) fn max_backlog(limits: &Limits) -> usize {
    limits.locks.saturating_mul(2 * Name::MAX_LEN).saturating_add(32 << 20)
}

/// Empties a buffer, and gives back the memory that a burst made it take.
pub(crate) fn recycle(buffer: &mut BytesMut) {
    buffer.clear();
    if buffer.try_reclaim(1 << 20) {
        *buffer = BytesMut::new();
    }
}

/// The writer of each linked peer.
pub(crate) struct Writers {
    by_peer: Vec<Option<Writer>>,
    /// Those with something left to pass on, here or inside TLS.
    busy: Members,
    max_backlog: usize,
}

impl Writers {
    pub fn new(roster_size: usize, max_backlog: usize) -> Self {
        let by_peer = (0..roster_size).map(|_| None).collect();
        Self { by_peer, busy: Members::default(), max_backlog }
    }

    /// The result tells the reading half when this one has failed or been replaced.
    pub fn insert(
        &mut self,
        peer: NodeId,
        stream: WriteHalf<Box<dyn Stream>>,
    ) -> oneshot::Receiver<PeerError> {
        let (failure, failed) = oneshot::channel();
        self.by_peer[peer.index()] = Some(Writer { stream, backlog: BytesMut::new(), failure });
        failed
    }

    pub fn remove(&mut self, peer: NodeId) {
        self.by_peer[peer.index()] = None;
    }

    pub fn clear(&mut self) {
        self.by_peer.fill_with(|| None);
    }

    pub fn push(&mut self, peer: NodeId, frames: &[u8]) {
        if let Some(writer) = &mut self.by_peer[peer.index()] {
            writer.backlog.extend_from_slice(frames);
            self.busy = self.busy.with(peer);
        }
    }

    /// Writes what the sockets take without waiting. With `closing`, the end of each stream follows.
    pub fn send(&mut self, cx: &mut Context, closing: bool) {
        let due = if closing { Members::all(self.by_peer.len() as u16) } else { self.busy };
        self.busy = Members::default();
        for peer in due.iter() {
            let slot = &mut self.by_peer[peer.index()];
            match slot.as_mut().map(|writer| writer.poll_send(cx, closing, self.max_backlog)) {
                None | Some(Poll::Ready(Ok(()))) => {}
                Some(Poll::Pending) => self.busy = self.busy.with(peer),
                Some(Poll::Ready(Err(problem))) => {
                    // The reading half may have ended already.
                    let _ = slot.take().map(|writer| writer.failure.send(problem));
                }
            }
        }
    }
}

struct Writer {
    stream: WriteHalf<Box<dyn Stream>>,
    backlog: BytesMut,
    failure: oneshot::Sender<PeerError>,
}

impl Writer {
    fn poll_send(
        &mut self,
        cx: &mut Context,
        closing: bool,
        max_backlog: usize,
    ) -> Poll<Result<(), PeerError>> {
        while !self.backlog.is_empty() {
            match Pin::new(&mut self.stream).poll_write(cx, &self.backlog)? {
                Poll::Ready(0) => return Poll::Ready(Err(PeerError::Closed)),
                Poll::Ready(all) if all == self.backlog.len() => recycle(&mut self.backlog),
                Poll::Ready(some) => self.backlog.advance(some),
                Poll::Pending if self.backlog.len() <= max_backlog => return Poll::Pending,
                Poll::Pending => return Poll::Ready(Err(PeerError::Backlog)),
            }
        }
        ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
        if closing {
            // The peer may have closed first, and a second shutdown may fail; neither matters.
            let _ = ready!(Pin::new(&mut self.stream).poll_shutdown(cx));
        }
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use futures_util::FutureExt;
    use tokio::io::{AsyncReadExt, DuplexStream};

    use super::*;

    const PEER: NodeId = NodeId(1);

    /// A link that takes four bytes until its far end is read.
    fn narrow_link() -> (Writers, oneshot::Receiver<PeerError>, DuplexStream) {
        let (near, far) = tokio::io::duplex(4);
        let mut writers = Writers::new(2, 100);
        let failed = writers.insert(PEER, tokio::io::split(Box::new(near) as Box<dyn Stream>).1);
        (writers, failed, far)
    }

    fn send(writers: &mut Writers) {
        writers.send(&mut Context::from_waker(Waker::noop()), false);
    }

    #[test]
    fn what_a_full_socket_refuses_is_sent_later_in_order() {
        let (mut writers, _failed, mut far) = narrow_link();
        writers.push(PEER, b"first ");
        send(&mut writers);
        writers.push(PEER, b"second");
        let mut received = Vec::new();
        while far.read_buf(&mut received).now_or_never().is_some() {
            send(&mut writers);
        }
        assert_eq!(received, b"first second");
    }

    #[test]
    fn a_peer_that_never_reads_is_given_up_at_the_limit() {
        let (mut writers, mut failed, _far) = narrow_link();
        writers.push(PEER, &[0; 4 + 100]);
        send(&mut writers);
        assert!(failed.try_recv().is_err());
        writers.push(PEER, &[0]);
        send(&mut writers);
        assert_eq!(failed.try_recv(), Ok(PeerError::Backlog));
    }
}
