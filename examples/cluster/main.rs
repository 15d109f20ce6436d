//! `mutex-cluster` on a transport of one's own. Three nodes take turns at a lock over loopback UDP.
//! One crashes while it holds the lock, and comes back.
//!
//! `cargo run --example cluster`

mod driver;
mod store;

use std::net::{SocketAddr, UdpSocket};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mutex_cluster::{Config, Fence, Name, NodeId};

use crate::driver::Driver;

const SIZE: u16 = 3;
const TURNS: usize = 3;
const CRASHES: NodeId = NodeId(0);
const LEASE: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(30);

/// What the lock guards. It takes a write only with a fence above every earlier one.
struct Ledger {
    began: Instant,
    fences: Mutex<Vec<Fence>>,
}

impl Ledger {
    fn write(&self, id: NodeId, fence: Fence) -> Result<()> {
        let mut fences = self.fences.lock().unwrap();
        ensure!(fences.last() < Some(&fence), "node {id} wrote with the stale fence {fence}");
        fences.push(fence);
        self.say(id, &format!("writes with fence {fence}"));
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.fences.lock().unwrap().len() == usize::from(SIZE) * TURNS
    }

    fn say(&self, id: NodeId, what: &str) {
        println!("{:5.2} s  node {id} {what}", self.began.elapsed().as_secs_f64());
    }
}

fn main() -> Result<()> {
    let sockets =
        (0..SIZE).map(|_| UdpSocket::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
    let roster = &sockets.iter().map(UdpSocket::local_addr).collect::<Result<Vec<_>, _>>()?;
    let ledger = &Ledger { began: Instant::now(), fences: Mutex::default() };
    thread::scope(|scope| {
        let spawn = |(id, socket)| scope.spawn(move || node(NodeId(id), socket, roster, ledger));
        let nodes: Vec<_> = (0..).zip(&sockets).map(spawn).collect();
        nodes.into_iter().try_for_each(|node| node.join().expect("a node panicked"))
    })
}

fn node(id: NodeId, socket: &UdpSocket, roster: &[SocketAddr], ledger: &Ledger) -> Result<()> {
    let (folder, lock) = (tempfile::tempdir()?, Name::new("ledger")?);
    let config = Config { lease: LEASE, ..Config::new(id, SIZE) };
    let mut driver = Driver::start(config, socket, roster, folder.path())?;
    driver.request(&lock)?;
    let mut turns = 0;
    while !ledger.is_full() {
        ensure!(ledger.began.elapsed() < PATIENCE, "node {id} has waited for too long");
        let Some((ticket, fence)) = driver.poll()? else { continue };
        let is_sure = driver.is_sure(&lock, ticket);
        if is_sure {
            ledger.write(id, fence)?;
            turns += 1;
        }
        if is_sure && (id, turns) == (CRASHES, 1) {
            ledger.say(id, "crashes with the lock, and starts again");
            drop(driver);
            driver = Driver::start(config, socket, roster, folder.path())?;
        } else {
            driver.release(&lock, ticket);
        }
        if turns < TURNS {
            driver.request(&lock)?;
        }
    }
    Ok(())
}
