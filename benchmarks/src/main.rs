//! Measures `mutex-tokio` side by side with PostgreSQL, Redis and a bare token ring, on Linux.
//!
//! This process only gives orders and does the sums. Each client is a [`worker`] process, and the
//! servers belong to a [`keeper`] process. Both end when their pipe from this one closes.

mod child;
mod clients;
mod contender;
mod history;
mod keeper;
mod machine;
mod report;
mod scenario;
mod targets;
mod team;
mod worker;

use std::io::{Write, stdout};
use std::time::Duration;

use anyhow::Result;
use clap::{Args, Parser, Subcommand, value_parser};

use crate::contender::Contender;
use crate::scenario::Scenario;

/// Measures mutex-tokio side by side with PostgreSQL, Redis and a bare token ring.
///
/// It starts scratch servers and one process per client, all on loopback, and removes them afterwards.
#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Every node wants one lock all the time: changes of holder per second
    Handoffs(Options),
    /// Like handoffs, but each task yields between letting go and asking again
    Paused(Options),
    /// One node locks again and again while nobody else asks
    Relock(Options),
    /// The wait for a free lock that another node held last
    Elsewhere(Options),
    /// 64 tasks per node lock 1,000 names at random: acquisitions per second
    Names(Options),
    /// The processor time that a node uses while nobody locks
    Idle(Options),
    #[command(hide = true)]
    Worker,
    #[command(hide = true)]
    Keeper,
}

#[derive(Args)]
struct Options {
    /// Client processes for each contender
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u16).range(2..=64))]
    nodes: u16,
    /// Measure only these contenders
    #[arg(long, value_delimiter = ',')]
    only: Vec<Contender>,
    /// Contenders take turns this many times, and each figure is the median of its turns
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u16).range(1..=100))]
    rounds: u16,
    /// Milliseconds in a turn [default: 300, or 3000 for `idle`]
    #[arg(long, value_parser = value_parser!(u64).range(10..=10_000))]
    millis: Option<u64>,
    /// Let servers and clients use every core, rather than share one
    #[arg(long)]
    unpinned: bool,
    /// Give each client tokio's multi-threaded runtime
    #[arg(long)]
    multi_thread: bool,
    /// Print one JSON object rather than tables
    #[arg(long)]
    json: bool,
}

impl Options {
    fn turn(&self, scenario: Scenario) -> Duration {
        self.millis.map_or(scenario.default_turn(), Duration::from_millis)
    }
}

fn main() -> Result<()> {
    let (scenario, options) = match Cli::parse().command {
        Command::Handoffs(options) => (Scenario::Handoffs, options),
        Command::Paused(options) => (Scenario::Paused, options),
        Command::Relock(options) => (Scenario::Relock, options),
        Command::Elsewhere(options) => (Scenario::Elsewhere, options),
        Command::Names(options) => (Scenario::Names, options),
        Command::Idle(options) => (Scenario::Idle, options),
        Command::Worker => return worker::main(),
        Command::Keeper => return keeper::main(),
    };
    if cfg!(debug_assertions) {
        eprintln!("warning: without --release, the figures mean nothing");
    }
    let report = scenario.run(&options)?;
    let text = if options.json { report.to_json() } else { report.to_markdown() };
    Ok(writeln!(stdout(), "{text}")?)
}
