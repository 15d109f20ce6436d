//! Three processes share a counter under `mutex-tokio`, over mutual TLS, while their holders are
//! killed and frozen.
//!
//! `worker.rs` is the part to copy, and `store.rs` shows how a resource checks fences. This file
//! causes the failures, tells the story, and fails if anything goes other than promised.

mod fleet;
mod store;
mod worker;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use mutex_tokio::Fence;

use crate::fleet::Fleet;
use crate::store::Store;
use crate::worker::{Reply, Report};

const LEASE: Duration = Duration::from_secs(3);
const TIME_LIMIT: Duration = Duration::from_secs(38);

/// Kills one holder of a lock and freezes the next, and shows that no update is lost.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    role: Option<Role>,
}

#[derive(clap::Subcommand)]
enum Role {
    #[command(hide = true)]
    Worker(worker::Arguments),
}

fn main() -> Result<()> {
    match Arguments::parse().role {
        Some(Role::Worker(arguments)) => worker::run(arguments),
        None => Story::begin()?.tell(),
    }
}

struct Story {
    fleet: Fleet,
    store: Store,
    began: Instant,
    /// The worker that holds the lock and is running.
    holder: Option<usize>,
    last_grant: Option<Fence>,
}

impl Story {
    fn begin() -> Result<Self> {
        let (began, store) = (Instant::now(), Store::default());
        Ok(Self { fleet: Fleet::start(3)?, store, began, holder: None, last_grant: None })
    }

    fn tell(mut self) -> Result<()> {
        self.say(format!("3 nodes start, with mutual TLS and a lease of {LEASE:?}"));
        self.await_writes(5)?;
        let takeover = self.kill_the_holder()?;
        self.freeze_the_holder()?;
        self.await_writes(5)?;
        self.say(format!("the counter is at {}, and no update was lost", self.store.value()));
        println!("takeover: {:.2} leases", takeover.div_duration_f64(LEASE));
        Ok(())
    }

    /// Returns the time from the kill to the next grant.
    fn kill_the_holder(&mut self) -> Result<Duration> {
        let victim = self.holder.take().context("nobody holds the lock")?;
        self.say(format!("KILL node {victim}, the holder"));
        let killed = Instant::now();
        self.fleet.kill(victim)?;
        self.serve_until(|_, report| matches!(report, Report::Granted(_)))?;
        let takeover = killed.elapsed();
        self.say(format!("that is the takeover, {takeover:.2?} after the kill"));

        self.say(format!("RESTART node {victim}"));
        self.fleet.spawn(victim)?;
        self.serve_until(|node, report| node == victim && matches!(report, Report::Ready))?;
        Ok(takeover)
    }

    /// Freezes it at the worst moment: it has checked its guard, and has yet to write.
    fn freeze_the_holder(&mut self) -> Result<()> {
        let (victim, fence) = loop {
            match self.next_report()? {
                (node, Report::Read(fence)) => break (node, fence),
                (node, report) => self.serve(node, report)?,
            }
        };
        self.say(format!("FREEZE node {victim}, the holder, between its read and its write"));
        self.fleet.freeze(victim)?;
        self.holder = None;
        self.serve(victim, Report::Read(fence))?;
        self.await_writes(5)?;

        self.say(format!("WAKE node {victim}, whose lease has run out"));
        self.fleet.wake(victim)?;
        self.serve_until(|node, report| node == victim && matches!(report, Report::Lost))?;
        ensure!(self.store.refusals() == 1, "the store did not refuse exactly one stale write");
        Ok(())
    }

    fn await_writes(&mut self, count: u64) -> Result<()> {
        let target = self.store.value() + count;
        while self.store.value() < target {
            self.serve_until(|_, _| true)?;
        }
        Ok(())
    }

    /// Plays the store, up to and including the first report that is `wanted`.
    fn serve_until(&mut self, wanted: impl Fn(usize, Report) -> bool) -> Result<()> {
        loop {
            let (node, report) = self.next_report()?;
            self.serve(node, report)?;
            if wanted(node, report) {
                return Ok(());
            }
        }
    }

    fn next_report(&mut self) -> Result<(usize, Report)> {
        self.fleet.next_report(self.began + TIME_LIMIT)
    }

    fn serve(&mut self, node: usize, report: Report) -> Result<()> {
        match report {
            Report::Ready => self.say(format!("node {node} is in the cluster")),
            Report::Granted(fence) => {
                if let Some(other) = self.holder.replace(node) {
                    bail!("nodes {other} and {node} hold the lock at once");
                }
                ensure!(self.last_grant.replace(fence) < Some(fence), "a fence went back");
                self.say(format!("node {node} holds the lock, with fence {fence}"));
            }
            Report::Read(fence) => {
                let reply = self.store.read(fence).map_or(Reply::Refused, Reply::Value);
                self.fleet.reply(node, reply)?;
            }
            Report::Write(fence, value) => self.serve_write(node, fence, value)?,
            Report::Lost => {
                self.holder.take_if(|holder| *holder == node);
                self.say(format!("node {node}'s guard says that its hold is lost"));
            }
        }
        Ok(())
    }

    fn serve_write(&mut self, node: usize, fence: Fence, value: u64) -> Result<()> {
        let before = self.store.value();
        let written = self.store.write(fence, value);
        match written {
            Ok(()) => ensure!(value == before + 1, "lost update: {value} replaced {before}"),
            Err(highest) => self.say(format!(
                "the store refuses node {node}'s stale write of {value} over {before}: \
                 fence {fence} is below {highest}"
            )),
        }
        self.fleet.reply(node, written.map_or(Reply::Refused, |()| Reply::Value(value)))
    }

    fn say(&self, line: String) {
        println!("{:5.1} s  {line}", self.began.elapsed().as_secs_f64());
    }
}
