//! Interferes with what one node reads.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use turmoil::net::TcpStream;

/// Applies to every connection of the node.
#[derive(Clone, Default)]
pub enum Mode {
    #[default]
    Pass,
    Record,
    /// Delivers again all that each connection has recorded.
    Replay,
    /// Delivers these bytes once, on one connection.
    Inject(Vec<u8>),
    /// Discards what arrives and breaks the connection.
    Reset,
    Deaf,
}

#[derive(Clone, Default)]
pub struct Tap(Arc<Mutex<Mode>>);

impl Tap {
    pub fn set(&self, mode: Mode) {
        *self.0.lock().unwrap() = mode;
    }

    pub fn wrap(&self, stream: TcpStream) -> Box<Tapped> {
        Box::new(Tapped { stream, tap: self.clone(), recorded: Vec::new() })
    }
}

pub struct Tapped {
    stream: TcpStream,
    tap: Tap,
    recorded: Vec<u8>,
}

impl AsyncRead for Tapped {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let Self { stream, tap, recorded } = self.get_mut();
        let mut mode = tap.0.lock().unwrap();
        match &*mode {
            Mode::Replay if !recorded.is_empty() => {
                let count = recorded.len().min(buf.remaining());
                buf.put_slice(recorded.drain(..count).as_slice());
            }
            Mode::Inject(bytes) => {
                buf.put_slice(bytes);
                *mode = Mode::Pass;
            }
            Mode::Reset => return Poll::Ready(Err(io::ErrorKind::ConnectionReset.into())),
            Mode::Deaf => return Poll::Pending,
            Mode::Pass | Mode::Record | Mode::Replay => {
                ready!(Pin::new(stream).poll_read(cx, buf))?;
                if matches!(*mode, Mode::Record) {
                    recorded.extend(buf.filled());
                }
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Tapped {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
