//! A trace as text, as a Mermaid sequence diagram, or as an SVG space-time diagram.

mod mermaid;
mod space_time;

use std::collections::HashSet;

use clap::{Args, ValueEnum};
use mutex_core::NodeId;
use mutex_sim::trace::{Cause, Label, Step};
use mutex_sim::{Trace, Violation};

/// Okabe and Ito's colours, which stay apart for colour-blind readers, without their yellow.
pub(crate) const PALETTE: [[u8; 3]; 7] = [
    [0, 114, 178],
    [213, 94, 0],
    [0, 158, 115],
    [204, 121, 167],
    [230, 159, 0],
    [86, 180, 233],
    [0, 0, 0],
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// One line for each step
    Text,
    /// A sequence diagram
    Mermaid,
    /// A space-time diagram that shows who waits and who holds
    Svg,
}

#[derive(Args)]
pub(crate) struct Style {
    /// The form of the run
    #[arg(long, default_value = "text")]
    format: Format,
    /// Show the content of messages as well as their kind (in SVG, it is always a tooltip)
    #[arg(long)]
    detailed: bool,
}

impl Style {
    pub fn is_text(&self) -> bool {
        self.format == Format::Text
    }

    pub fn render(&self, title: &str, trace: &Trace, violation: Option<&Violation>) -> String {
        match self.format {
            Format::Text => {
                let steps = if self.detailed { format!("{trace:#}") } else { trace.to_string() };
                let verdict = violation.map(|violation| format!("{violation}\n"));
                format!("{title}\n{steps}{}", verdict.unwrap_or_default())
            }
            Format::Mermaid => mermaid::draw(title, trace, violation, self.detailed),
            Format::Svg => space_time::draw(title, trace, violation),
        }
    }
}

/// One message on one link.
struct Hop<'a> {
    /// The index of the step that sent it.
    sent_in: usize,
    from: NodeId,
    to: NodeId,
    message: &'a Label,
}

/// Every message that was sent, with a broadcast as one hop for each receiver.
fn hops(trace: &Trace) -> Vec<Hop<'_>> {
    let mut hops = Vec::new();
    for (sent_in, Step { node: from, sent, .. }) in trace.steps().enumerate() {
        for sent in sent {
            let peers = (0..trace.cluster_size).map(NodeId).filter(|to| to != from);
            let receivers = peers.filter(|&to| sent.to.is_none_or(|only| only == to));
            hops.extend(receivers.map(|to| Hop {
                sent_in,
                from: *from,
                to,
                message: &sent.message,
            }));
        }
    }
    hops
}

/// Names a hop, so that its arrival can be matched to its sending.
type HopKey = (Option<u64>, NodeId);

impl Hop<'_> {
    fn key(&self) -> HopKey {
        (self.message.id, self.to)
    }
}

fn arrival_in(step: &Step) -> Option<HopKey> {
    match &step.cause {
        Cause::Receive { message, .. } => Some((message.id, step.node)),
        Cause::Command(_) => None,
    }
}

fn still_in_flight(trace: &Trace) -> impl Iterator<Item = Hop<'_>> {
    let arrived: HashSet<_> = trace.steps().filter_map(arrival_in).collect();
    hops(trace).into_iter().filter(move |hop| !arrived.contains(&hop.key()))
}
