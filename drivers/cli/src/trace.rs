//! `dmutex trace`.

use clap::{Args, value_parser};
use mutex_sim::RunError;

use crate::Algorithm;
use crate::command::{Exit, Outcome};
use crate::diagram::Style;
use crate::options::{Demand, Timing};

#[derive(Args)]
pub(crate) struct Trace {
    /// A name from `dmutex list`
    algorithm: Algorithm,
    /// The cluster size
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(1..=64))]
    nodes: u16,
    /// light, saturated, or a rate of random requests from the whole cluster
    #[arg(long, default_value = "saturated")]
    load: Demand,
    /// How many requests to serve [default: one for each node that asks]
    #[arg(long, value_parser = value_parser!(u32).range(1..=1000))]
    entries: Option<u32>,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    timing: Timing,
}

impl Trace {
    pub fn run(&self) -> Outcome {
        let Self { algorithm, nodes, style, timing, .. } = self;
        let mut simulation = timing.simulation(*nodes, self.load, 1);
        simulation.entries = self.entries.unwrap_or(simulation.requesters().len().max(1) as u32);
        let title = format!("{algorithm} at {nodes} nodes, {timing}");
        match algorithm.trace(&simulation)? {
            Ok(trace) => Ok((style.render(&title, &trace, None), Exit::Success)),
            Err(RunError::Failed(failure)) => Ok((
                style.render(&title, &failure.trace, Some(&failure.violation)),
                Exit::Violation,
            )),
            Err(error) => Err(error.into()),
        }
    }
}
