//! Real processes increment one file under each algorithm's lock, over loopback TCP.
//!
//! `cargo run --release --example counter`. The part to copy is `transport.rs`.

mod transport;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use examples::job::{self, Job, Lock, Transport};
use mutex_core::Protocol;
use serde::Serialize;
use serde::de::DeserializeOwned;
use transport::TcpLock;

/// Processes increment one file under a distributed lock, over loopback TCP
#[derive(Parser)]
struct Tcp {
    #[command(flatten)]
    job: Job<2000>,
}

fn main() -> ExitCode {
    let tcp = Tcp::parse();
    job::run(&tcp.job, &tcp)
}

impl Transport for Tcp {
    fn connect<P>(
        &self,
        node: P,
        meet: impl FnOnce(SocketAddr) -> Result<Vec<SocketAddr>>,
    ) -> Result<Box<dyn Lock>>
    where
        P: Protocol<Message: Serialize + DeserializeOwned> + Send + 'static,
    {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let addresses = meet(listener.local_addr()?)?;
        Ok(Box::new(TcpLock::connect(node, &listener, &addresses)?))
    }
}

impl<P: Protocol<Message: Serialize + DeserializeOwned> + Send + 'static> Lock for TcpLock<P> {
    fn lock(&mut self) -> Result<()> {
        TcpLock::lock(self).map(|_fence| ())
    }

    fn unlock(&mut self) -> Result<()> {
        TcpLock::unlock(self)
    }

    fn messages_sent(&self) -> u64 {
        TcpLock::messages_sent(self)
    }
}
