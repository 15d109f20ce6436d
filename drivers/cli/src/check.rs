//! `dmutex check`.

use clap::{Args, value_parser};
use indicatif::HumanCount;
use mutex_sim::{Limit, ModelCheck, Report, RunError};

use crate::Algorithm;
use crate::command::{Exit, Outcome, remark};
use crate::diagram::Style;
use crate::options::Cluster;
use crate::progress::Progress;

#[derive(Args)]
pub(crate) struct Check {
    /// A name from `dmutex list`
    algorithm: Algorithm,
    /// The cluster size
    #[arg(long, default_value_t = 3)]
    #[arg(value_parser = value_parser!(u16).range(1..=i64::from(ModelCheck::MAX_NODES)))]
    nodes: u16,
    /// How often each node may ask
    #[arg(long, default_value_t = defaults().requests, value_parser = value_parser!(u8).range(1..))]
    requests: u8,
    /// How many cancels the whole cluster may make [default: 1 up to 3 nodes, 0 above]
    #[arg(long)]
    cancels: Option<u8>,
    /// How many requeues the whole cluster may make [default: 1 up to 3 nodes, 0 above]
    #[arg(long)]
    requeues: Option<u8>,
    /// Stop as incomplete past this many states
    #[arg(long, default_value_t = defaults().max_states, value_name = "STATES")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(ModelCheck::MAX_STATES)))]
    max_states: u32,
    /// Stop as incomplete at this many mebibytes
    #[arg(long, default_value_t = defaults().max_memory, value_name = "MIB")]
    max_memory: u32,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    style: Style,
}

fn defaults() -> ModelCheck {
    ModelCheck::new(1)
}

impl Check {
    pub fn run(&self) -> Outcome {
        let Self { nodes, requests, max_states, max_memory, .. } = *self;
        let usual = ModelCheck::new(nodes);
        let check = ModelCheck {
            requests,
            cancels: self.cancels.unwrap_or(usual.cancels),
            requeues: self.requeues.unwrap_or(usual.requeues),
            bystanders: self.cluster.bystanders(),
            links: self.cluster.links(),
            max_states,
            max_memory,
            ..usual
        };
        let mut progress = Progress::start();
        let show = move |states| progress.show(format!("{} states so far", HumanCount(states)));
        let subject = format!("{} at {nodes} nodes", self.algorithm);
        let (summary, exit) = match self.algorithm.check(&check, show)? {
            Ok(report) => {
                (success(&check, &report, &self.cluster.bystanders_remark()), Exit::Success)
            }
            Err(error @ RunError::Incomplete { limit, .. }) => {
                (format!("{error}\n{}", advice(limit)), Exit::Incomplete)
            }
            Err(RunError::Failed(failure)) => {
                let links = check.links.map(|links| format!(", {links}")).unwrap_or_default();
                let title = format!("{subject}{links}: a shortest counterexample");
                let shown = self.style.render(&title, &failure.trace, Some(&failure.violation));
                return Ok((shown, Exit::Violation));
            }
            Err(error) => return Err(error.into()),
        };
        if self.style.is_text() {
            return Ok((format!("{subject}\n{summary}\n"), exit));
        }
        remark(&format!("{subject}\n{summary}\nThere is no counterexample to draw."));
        Ok((String::new(), exit))
    }
}

fn success(check: &ModelCheck, report: &Report, bystanders: &str) -> String {
    let ModelCheck { requests, cancels, requeues, .. } = check;
    let Report { links, depth, .. } = report;
    let mut reached = Vec::from_iter(report.message_kinds.iter().copied());
    reached.extend(report.passed_a_grant_on.then_some("a cancelled grant"));
    let reached = if reached.is_empty() { "no message".into() } else { reached.join(", ") };
    format!(
        "bounds:   {links}; requests per node {requests}, cancels {cancels}, requeues {requeues}\
         {bystanders}\n\
         searched: all {} states, to depth {depth}\n\
         reached:  {reached}\n\
         verified: one holder at a time, fences grow, every request is served",
        HumanCount(report.states)
    )
}

fn advice(limit: Limit) -> String {
    let option = match limit {
        Limit::States(_) => "--max-states",
        Limit::Memory(_) => "--max-memory",
        _ => "the limit",
    };
    format!(
        "This proves nothing. Raise {option}, or lower --nodes, --requests, --cancels or --requeues."
    )
}
