//! What is measured, and how a turn becomes figures.

use std::collections::BTreeSet;
use std::ops::Range;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::Serialize;

use crate::Options;
use crate::clients::{LOCKS, Lock};
use crate::contender::Contender;
use crate::history::{Entry, History, fairness, quantile};
use crate::keeper::{Needs, Site};
use crate::machine::{self, Cores, Nanos, nanos, now};
use crate::report::{Figures, Metric, Report};
use crate::team::Team;
use crate::worker::{Order, Pace};

/// The start of each turn, which is checked but not counted.
const WARM_UP: Duration = Duration::from_millis(50);
/// Between lone requests, so that each finds the last one's messages delivered.
const SETTLE: Duration = Duration::from_micros(500);
const TASKS_PER_NODE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scenario {
    Handoffs,
    Paused,
    Relock,
    Elsewhere,
    Names,
    Idle,
}

impl Scenario {
    pub fn default_turn(self) -> Duration {
        // A whole lease, and so a whole number of heartbeats.
        Duration::from_millis(if self == Self::Idle { 3000 } else { 300 })
    }

    /// Starts everything, then lets the contenders take turns, so that a slow spell hits all alike.
    pub fn run(self, options: &Options) -> Result<Report> {
        let contenders = self.contenders(&options.only)?;
        let tasks = if self == Self::Names { TASKS_PER_NODE } else { 1 };
        let servers = contenders.iter().filter_map(|contender| contender.server()).collect();
        // Two contenders share PostgreSQL.
        let connections = 2 * usize::from(options.nodes) * tasks;
        let cores = Cores::new(!options.unpinned)?;
        machine::allow_many_files()?;

        let (_keeper, site) = Site::open(&Needs { servers, connections })?;
        for server in site.servers.values() {
            machine::confine(server.process, &cores.stage)?;
        }
        let spawn = |&contender| Team::spawn(contender, tasks, &site, options);
        let mut teams: Vec<_> = contenders.iter().map(spawn).collect::<Result<_>>()?;
        teams.iter_mut().try_for_each(Team::wait_until_ready)?;
        teams.iter().try_for_each(|team| team.confine(&cores.wings))?;
        machine::confine(std::process::id(), &cores.wings)?;

        let mut report = Report::new(self, options, &site);
        for _ in 0..options.rounds {
            for team in &mut teams {
                team.confine(&cores.stage)?;
                let figures = self.turn(team, nanos(options.turn(self)));
                report.add(team.contender, figures.context(team.contender)?);
                team.confine(&cores.wings)?;
            }
        }
        Ok(report)
    }

    fn contenders(self, only: &[Contender]) -> Result<BTreeSet<Contender>> {
        for &contender in only {
            ensure!(self.suits(contender), "{contender} takes no part in this scenario");
        }
        let wanted = if only.is_empty() { Contender::value_variants() } else { only };
        Ok(wanted.iter().copied().filter(|&contender| self.suits(contender)).collect())
    }

    fn suits(self, contender: Contender) -> bool {
        match (self, contender) {
            (Self::Handoffs, _) | (_, Contender::MutexTokio | Contender::MutexTokioTls) => true,
            // An idle node does the same under every algorithm, and the ring is never idle.
            (Self::Idle, _) | (_, Contender::Ring) => false,
            (Self::Elsewhere | Self::Paused, Contender::PostgresCombined) => false,
            _ => true,
        }
    }

    fn turn(self, team: &mut Team, length: Nanos) -> Result<Figures> {
        let start = now() + nanos(WARM_UP);
        let window = start..start + length;
        match self {
            Self::Handoffs => handoffs(team, Pace::AtOnce, &window),
            Self::Paused => handoffs(team, Pace::AfterYield, &window),
            Self::Relock => relock(team, &window),
            Self::Elsewhere => elsewhere(team, &window),
            Self::Names => names(team, &window),
            Self::Idle => idle(team, length),
        }
    }
}

fn handoffs(team: &mut Team, pace: Pace, window: &Range<Nanos>) -> Result<Figures> {
    let history = contend(team, 1, pace, window)?;
    Ok(vec![
        (Metric::HandoffsPerSecond, per_second(history.handoffs(window).count(), window)),
        (Metric::Fairness, fairness(history.entries(window), team.size())),
        (Metric::P99WaitUs, wait(history.handoffs(window), 0.99)),
    ])
}

fn relock(team: &mut Team, window: &Range<Nanos>) -> Result<Figures> {
    // Not node 0, which some algorithms favour.
    let worker = team.size() - 1;
    team.order_one(worker, Order::Relock { until: window.start })?;
    let outcome = team.order_one(worker, Order::Relock { until: window.end })?;
    Ok(vec![(Metric::RelockNs, outcome.elapsed as f64 / outcome.relocks as f64)])
}

fn elsewhere(team: &mut Team, window: &Range<Nanos>) -> Result<Figures> {
    let mut logs = vec![Vec::new(); team.size()];
    let mut worker = 0;
    while now() < window.end {
        worker = (worker + fastrand::usize(1..team.size())) % team.size();
        let once = Order::Contend { locks: 1, pace: Pace::AtOnce, until: 0 };
        logs[worker].extend(team.order_one(worker, once)?.holds);
        sleep(SETTLE);
    }
    let history = History::check(logs)?;
    Ok(vec![
        (Metric::MedianWaitUs, wait(history.handoffs(window), 0.5)),
        (Metric::P99WaitUs, wait(history.handoffs(window), 0.99)),
    ])
}

fn names(team: &mut Team, window: &Range<Nanos>) -> Result<Figures> {
    let history = contend(team, LOCKS, Pace::AtOnce, window)?;
    Ok(vec![
        (Metric::AcquisitionsPerSecond, per_second(history.entries(window).count(), window)),
        (Metric::Fairness, fairness(history.entries(window), team.size())),
        (Metric::P99WaitUs, wait(history.entries(window), 0.99)),
    ])
}

fn idle(team: &mut Team, length: Nanos) -> Result<Figures> {
    let outcomes = team.order_all(Order::Rest { until: now() + length })?;
    let shares = outcomes.iter().map(|node| node.processor_time as f64 / node.elapsed as f64);
    Ok(vec![(Metric::BusiestNodePercent, 100.0 * shares.fold(0.0, f64::max))])
}

fn contend(team: &mut Team, locks: Lock, pace: Pace, window: &Range<Nanos>) -> Result<History> {
    let outcomes = team.order_all(Order::Contend { locks, pace, until: window.end })?;
    History::check(outcomes.into_iter().map(|outcome| outcome.holds))
}

fn per_second(count: usize, window: &Range<Nanos>) -> f64 {
    count as f64 * 1e9 / (window.end - window.start) as f64
}

/// In microseconds.
fn wait<'a>(entries: impl Iterator<Item = &'a Entry>, fraction: f64) -> f64 {
    let waits = entries.map(|Entry { hold, .. }| (hold.entered - hold.asked) as f64 / 1e3);
    quantile(&mut waits.collect::<Vec<_>>(), fraction)
}
