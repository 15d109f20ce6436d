//! What `mutex-tokio` aims for. Ratios are taken within one run, so they carry to other machines.

use std::fmt;

use serde::Serialize;

use self::Goal::{AtLeast, AtMost};
use crate::contender::Contender::{MutexTokio, MutexTokioTls, Postgres, Redis, Ring};
use crate::report::{Metric, Report};
use crate::scenario::Scenario;

#[derive(Serialize)]
pub struct Target {
    pub what: &'static str,
    pub measured: f64,
    pub goal: Goal,
    pub met: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            AtLeast(bound) => write!(f, "≥ {bound}"),
            AtMost(bound) => write!(f, "≤ {bound}"),
        }
    }
}

/// The targets for which the run has every figure.
pub fn of(report: &Report) -> Vec<Target> {
    let ours = |metric| report.median(MutexTokio, metric);
    let ratio = |metric, a, b| Some(report.median(a, metric)? / report.median(b, metric)?);
    let over = |metric, rival| ratio(metric, MutexTokio, rival);
    let rate = Metric::HandoffsPerSecond;
    let targets = match report.scenario {
        Scenario::Handoffs => vec![
            (
                "hand-offs / the better of postgres and redis",
                over(rate, Postgres).zip(over(rate, Redis)).map(|(a, b)| a.min(b)),
                AtLeast(4.0),
            ),
            ("hand-offs / ring", over(rate, Ring), AtLeast(0.8)),
            ("Jain fairness", ours(Metric::Fairness), AtLeast(0.99)),
            ("p99 wait / postgres", over(Metric::P99WaitUs, Postgres), AtMost(0.5)),
            ("with TLS / plaintext", ratio(rate, MutexTokioTls, MutexTokio), AtLeast(0.85)),
        ],
        Scenario::Relock => {
            vec![("postgres / time", ratio(Metric::RelockNs, Postgres, MutexTokio), AtLeast(50.0))]
        }
        Scenario::Elsewhere if report.nodes <= 3 => {
            vec![("median wait / postgres", over(Metric::MedianWaitUs, Postgres), AtMost(1.5))]
        }
        Scenario::Elsewhere | Scenario::Paused => vec![],
        Scenario::Names => {
            let measured = over(Metric::AcquisitionsPerSecond, Postgres);
            vec![("acquisitions / postgres", measured, AtLeast(2.0))]
        }
        Scenario::Idle => vec![("% of a core", ours(Metric::BusiestNodePercent), AtMost(1.0))],
    };
    let judge = |(what, measured, goal): (_, Option<f64>, _)| {
        let measured = measured?;
        let met = match goal {
            AtLeast(bound) => measured >= bound,
            AtMost(bound) => measured <= bound,
        };
        Some(Target { what, measured, goal, met })
    };
    targets.into_iter().filter_map(judge).collect()
}
