//! A trace as a Mermaid sequence diagram. Its arrows cannot slant, so each stands where it arrives.

use mutex_core::Status;
use mutex_sim::trace::{Cause, Step};
use mutex_sim::{Trace, Violation};

use super::{Hop, still_in_flight};

pub(super) fn draw(
    title: &str,
    trace: &Trace,
    violation: Option<&Violation>,
    detailed: bool,
) -> String {
    let mut lines: Vec<_> =
        (0..trace.cluster_size).map(|id| format!("participant n{id}")).collect();
    let everyone = format!("n0,n{}", trace.cluster_size - 1);
    lines.push(format!("Note over {everyone}: {}", escaped(title)));
    for step in trace.steps() {
        draw_step(step, detailed, &mut lines);
    }
    for Hop { from, to, message, .. } in still_in_flight(trace) {
        lines.push(format!(
            "n{from}--)n{to}: {} (still in flight)",
            escaped(message.text(detailed))
        ));
    }
    if let Some(violation) = violation {
        lines.push(format!("Note over {everyone}: {}", escaped(&violation.to_string())));
    }
    format!("sequenceDiagram\n    {}\n", lines.join("\n    "))
}

fn draw_step(step: &Step, detailed: bool, lines: &mut Vec<String>) {
    let node = step.node;
    lines.push(match &step.cause {
        Cause::Command(_) => format!("Note over n{node}: {}", step.cause),
        Cause::Receive { from, message } => {
            format!("n{from}->>n{node}: {}", escaped(message.text(detailed)))
        }
    });
    let changed = step.before != step.after;
    if changed && matches!(step.before, Status::Held(_)) {
        lines.push(format!("deactivate n{node}"));
    }
    if changed && matches!(step.after, Status::Held(_)) {
        lines.push(format!("activate n{node}"));
    }
    lines.extend(step.outcome().map(|outcome| format!("Note over n{node}: {outcome}")));
}

/// Writes the characters that Mermaid reads as syntax or markup as its entity codes.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '#' | ';' | '<' | '>' | '&' | '%' | '\n' => format!("#{};", u32::from(c)),
        plain => plain.into(),
    };
    text.chars().map(escape).collect()
}
