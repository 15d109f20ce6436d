//! The sockets and the clock, behind a trait so that a simulator can stand in for them.

use std::future::Future;
use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

/// An I/O operation under way.
pub type Operation<'a, T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send + 'a>>;

/// A reliable, ordered stream of bytes.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for T {}

/// A source of incoming connections.
pub trait Listener: Send + 'static {
    /// The next connection and where it comes from. Dropping the future must lose no connection.
    fn accept(&mut self) -> Operation<'_, (Box<dyn Stream>, IpAddr)>;
}

/// What a node needs of its machine. Replace it, with [`Config::platform`](crate::Config::platform),
/// to run a service under a simulator such as turmoil.
pub trait Platform: Send + Sync + 'static {
    /// Listens on `host:port`.
    fn listen<'a>(&'a self, address: &'a str) -> Operation<'a, Box<dyn Listener>>;

    /// Connects to a roster entry.
    fn connect<'a>(&'a self, address: &'a str) -> Operation<'a, Box<dyn Stream>>;

    /// The time since any fixed moment. Leases rest on it: it must never go back, and must go on
    /// while the process is frozen or the machine is suspended.
    fn now(&self) -> Duration;
}

/// TCP, and a clock that counts suspend: on Linux `CLOCK_BOOTTIME`, where `Instant` would stop.
#[derive(Debug)]
pub struct System {
    origin: boot_time::Instant,
}

impl Default for System {
    fn default() -> Self {
        Self { origin: boot_time::Instant::now() }
    }
}

impl Platform for System {
    fn listen<'a>(&'a self, address: &'a str) -> Operation<'a, Box<dyn Listener>> {
        Box::pin(async move { Ok(Box::new(TcpListener::bind(address).await?) as _) })
    }

    fn connect<'a>(&'a self, address: &'a str) -> Operation<'a, Box<dyn Stream>> {
        Box::pin(async move { without_delay(TcpStream::connect(address).await?) })
    }

    fn now(&self) -> Duration {
        self.origin.elapsed()
    }
}

impl Listener for TcpListener {
    fn accept(&mut self) -> Operation<'_, (Box<dyn Stream>, IpAddr)> {
        Box::pin(async move {
            let (stream, source) = TcpListener::accept(self).await?;
            Ok((without_delay(stream)?, source.ip()))
        })
    }
}

/// Writes are batched already, and Nagle's algorithm would hold back a hand-off.
fn without_delay(stream: TcpStream) -> io::Result<Box<dyn Stream>> {
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}
