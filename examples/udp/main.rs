//! Real processes increment one file under each algorithm's lock, over loopback UDP that drops datagrams.
//!
//! `cargo run --release --example udp -- --loss 0.3`. The part to copy is `transport.rs`.

mod transport;

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use examples::job::{self, Job, Lock, Transport};
use mutex_link::{Config, NodeId, Protocol};
use serde::Serialize;
use serde::de::DeserializeOwned;
use transport::UdpLock;

/// Processes increment one file under a distributed lock, over lossy loopback UDP
///
/// Every datagram counts as a message: acknowledgements, repeats and dropped ones too.
#[derive(Parser)]
struct Udp {
    #[command(flatten)]
    job: Job<30>,
    /// The share of datagrams to drop, from 0 to 1
    #[arg(long, default_value_t = 0.3, value_parser = share, allow_negative_numbers = true)]
    loss: f64,
    /// Fail if the whole job takes longer
    #[arg(long, default_value_t = 30, value_name = "SECONDS")]
    time_limit: u64,
}

fn share(text: &str) -> Result<f64> {
    let share = text.parse()?;
    ensure!((0.0..=1.0).contains(&share), "it must be from 0 to 1, such as 0.3 for 30%");
    Ok(share)
}

fn main() -> ExitCode {
    let udp = Udp::parse();
    job::run(&udp.job, &udp)
}

impl Transport for Udp {
    fn connect<P>(
        &self,
        node: P,
        meet: impl FnOnce(SocketAddr) -> Result<Vec<SocketAddr>>,
    ) -> Result<Box<dyn Lock>>
    where
        P: Protocol<Message: Serialize + DeserializeOwned> + Send + 'static,
    {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        let nodes = meet(socket.local_addr()?)?;
        let sent = Arc::new(AtomicU64::new(0));
        let send = {
            let (socket, nodes, sent, loss) =
                (socket.try_clone()?, nodes.clone(), sent.clone(), self.loss);
            move |to: NodeId, datagram: &[u8]| {
                sent.fetch_add(1, Ordering::Relaxed);
                if fastrand::f64() >= loss {
                    let _ = socket.send_to(datagram, nodes[to.index()]);
                }
            }
        };
        // A round trip over loopback takes well under a millisecond.
        let config = Config { timeout: 2, max_timeout: 20, patience: 5_000, ..Config::default() };
        Ok(Box::new(Counted { lock: UdpLock::start(node, config, socket, nodes, send)?, sent }))
    }

    fn time_limit(&self) -> Duration {
        Duration::from_secs(self.time_limit)
    }
}

struct Counted {
    lock: UdpLock,
    sent: Arc<AtomicU64>,
}

impl Lock for Counted {
    fn lock(&mut self) -> Result<()> {
        self.lock.lock().map(|_fence| ())
    }

    fn unlock(&mut self) -> Result<()> {
        self.lock.unlock()
    }

    fn messages_sent(&self) -> u64 {
        self.sent.load(Ordering::Relaxed)
    }
}
