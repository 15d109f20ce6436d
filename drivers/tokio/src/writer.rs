//! The sending half of a link.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncWrite, WriteHalf};
use tokio::sync::oneshot;

use crate::PeerError;
use crate::platform::Stream;

/// A change of view sends a peer a message or two for each lock in use, all at once.
const MAX_BACKLOG: usize = 32 << 20;

pub(crate) struct Writer {
    stream: WriteHalf<Box<dyn Stream>>,
    backlog: BytesMut,
    /// True until TLS, too, has passed everything on.
    busy: bool,
    /// Ends the reading half, as does dropping it.
    failure: oneshot::Sender<PeerError>,
}

impl Writer {
    pub fn new(stream: WriteHalf<Box<dyn Stream>>, failure: oneshot::Sender<PeerError>) -> Self {
        Self { stream, backlog: BytesMut::new(), busy: false, failure }
    }

    pub fn push(&mut self, frames: &[u8]) {
        self.backlog.extend_from_slice(frames);
        self.busy = true;
    }

    /// Writes what the socket takes without waiting. With `closing`, the end of the stream follows.
    pub fn poll_send(&mut self, cx: &mut Context, closing: bool) -> Poll<Result<(), PeerError>> {
        while !self.backlog.is_empty() {
            match Pin::new(&mut self.stream).poll_write(cx, &self.backlog)? {
                Poll::Ready(0) => return Poll::Ready(Err(PeerError::Closed)),
                Poll::Ready(all) if all == self.backlog.len() => self.backlog.clear(),
                Poll::Ready(some) => self.backlog.advance(some),
                Poll::Pending if self.backlog.len() <= MAX_BACKLOG => return Poll::Pending,
                Poll::Pending => return Poll::Ready(Err(PeerError::Backlog)),
            }
        }
        if self.busy {
            ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
            self.busy = false;
        }
        if closing {
            // The peer may have closed first, and a second shutdown may fail; neither matters.
            let _ = ready!(Pin::new(&mut self.stream).poll_shutdown(cx));
        }
        Poll::Ready(Ok(()))
    }

    pub fn fail(self, problem: PeerError) {
        // The reading half may have ended already.
        let _ = self.failure.send(problem);
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use super::*;

    #[test]
    fn a_peer_that_never_reads_is_given_up_at_the_limit() {
        let (stream, _unread) = tokio::io::duplex(1024);
        let (_, stream) = tokio::io::split(Box::new(stream) as Box<dyn Stream>);
        let mut writer = Writer::new(stream, oneshot::channel().0);
        let mut cx = Context::from_waker(Waker::noop());
        writer.push(&vec![0; MAX_BACKLOG + 1024]);
        assert_eq!(writer.poll_send(&mut cx, false), Poll::Pending);
        writer.push(&[0]);
        assert_eq!(writer.poll_send(&mut cx, false), Poll::Ready(Err(PeerError::Backlog)));
    }
}
