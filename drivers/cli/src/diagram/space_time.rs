//! A trace as an SVG space-time diagram: a lane for each node, with time running to the right.

use std::collections::HashMap;

use mutex_core::{NodeId, Status};
use mutex_sim::trace::Step;
use mutex_sim::{Trace, Violation};
use svg::node::element::{Line, Marker, Path, Rectangle, Text, Title};
use svg::{Document, Node};

use super::{Hop, PALETTE, arrival_in, hops, still_in_flight};

const LEFT: f64 = 56.0;
const TOP: f64 = 72.0;
const LANE: f64 = 68.0;
const BAR: f64 = 16.0;
/// Room after the last step, for holds and messages that have not ended.
const TAIL: f64 = 64.0;
const LEAST_WIDTH: f64 = 760.0;

const DASHES: &str = "4 4";
const INK: &str = "#333";
const ALARM: &str = "#c00";
const WAITING: (&str, &str) = ("waiting", "#fbe3a8");
const CANCELLED: (&str, &str) = ("cancelled", "#d9d9d9");
const HOLDING: (&str, &str) = ("holding", "#26466d");

pub(super) fn draw(title: &str, trace: &Trace, violation: Option<&Violation>) -> String {
    let mut canvas = Canvas::new(trace);
    canvas.put(text(16.0, 26.0, title).set("font-size", 16));
    canvas.draw_time_axis();
    for node in (0..trace.cluster_size).map(NodeId) {
        canvas.draw_lane(node);
    }
    let kinds = canvas.draw_messages(&hops(trace));
    for node in (0..trace.cluster_size).map(NodeId) {
        canvas.draw_holds(node);
    }
    canvas.draw_legend(&kinds, trace);
    if let Some(violation) = violation {
        canvas.put(text(16.0, 46.0, &violation.to_string()).set("fill", ALARM));
    }
    format!("{}\n", canvas.document)
}

struct Canvas<'a> {
    document: Document,
    steps: Vec<&'a Step>,
    /// The time of the last step. In a trace without a clock, time is the number of the step.
    duration: f64,
    /// Pixels per unit of time.
    scale: f64,
    axis_y: f64,
}

impl<'a> Canvas<'a> {
    fn new(trace: &'a Trace) -> Self {
        let steps: Vec<_> = trace.steps().collect();
        let end = steps.last().and_then(|step| step.time).unwrap_or(steps.len() as f64);
        let duration = if end > 0.0 { end } else { 1.0 };
        let steps_per_lane = steps.len() as f64 / f64::from(trace.cluster_size);
        let plot_width = LEAST_WIDTH.max((24.0 * steps_per_lane).round());
        let axis_y = lane_y(NodeId(trace.cluster_size)) - LANE / 2.0;
        let (width, height) = (LEFT + plot_width + TAIL + 16.0, axis_y + 64.0);
        let document = Document::new()
            .set("viewBox", (0, 0, width, height))
            .set("width", width)
            .set("height", height)
            .set("font-family", "sans-serif")
            .set("font-size", 13)
            .set("fill", INK)
            .add(Rectangle::new().set("width", width).set("height", height).set("fill", "white"));
        Self { document, steps, duration, scale: plot_width / duration, axis_y }
    }

    fn put(&mut self, element: impl Node) {
        self.document.append(element);
    }

    fn x_at(&self, time: f64) -> f64 {
        (LEFT + time * self.scale).round()
    }

    fn x_of(&self, step: usize) -> f64 {
        self.x_at(self.steps[step].time.unwrap_or(step as f64 + 1.0))
    }

    fn right_edge(&self) -> f64 {
        self.x_at(self.duration) + TAIL
    }

    fn draw_time_axis(&mut self) {
        let is_timed = self.steps.iter().all(|step| step.time.is_some());
        let least_gap = (48.0 / self.scale).max(if is_timed { 0.0 } else { 1.0 });
        let magnitude = least_gap.log10().floor();
        let round_gaps = [1.0, 2.0, 5.0, 10.0].map(|factor| factor * 10f64.powf(magnitude));
        let gap = round_gaps.into_iter().find(|&gap| gap >= least_gap).unwrap_or(least_gap);
        let decimals = (-magnitude).max(0.0) as usize;
        for tick in u32::from(!is_timed)..=(self.duration / gap) as u32 {
            let time = f64::from(tick) * gap;
            let (x, y) = (self.x_at(time), self.axis_y);
            self.put(line((x, TOP - BAR), (x, y), "#eee"));
            self.put(centred(x, y + 14.0, &format!("{time:.decimals$}")));
        }
        self.put(text(8.0, self.axis_y + 14.0, if is_timed { "time" } else { "step" }));
    }

    /// Each stretch of a node's lane with one status: its left and right ends, and the status.
    fn stretches(&self, node: NodeId) -> Vec<(f64, f64, Status)> {
        let mut stretches: Vec<(f64, f64, Status)> = Vec::new();
        for (index, step) in self.steps.iter().enumerate() {
            if step.node == node && step.before != step.after {
                if let Some(previous) = stretches.last_mut() {
                    previous.1 = self.x_of(index);
                }
                stretches.push((self.x_of(index), self.right_edge(), step.after));
            }
        }
        stretches
    }

    fn draw_lane(&mut self, node: NodeId) {
        let y = lane_y(node);
        self.put(text(16.0, y + 4.0, &format!("n{node}")));
        self.put(line((LEFT, y), (self.right_edge(), y), "#aaa"));
        for (left, right, status) in self.stretches(node) {
            match status {
                Status::Waiting => self.put(bar(left, right, y, WAITING)),
                Status::Cancelled => self.put(bar(left, right, y, CANCELLED)),
                Status::Idle | Status::Held(_) => {}
            }
        }
    }

    /// Drawn over the arrows, so that nothing hides a fence.
    fn draw_holds(&mut self, node: NodeId) {
        let y = lane_y(node);
        for (left, right, status) in self.stretches(node) {
            let Status::Held(fence) = status else { continue };
            self.put(bar(left, right.max(left + 2.0), y, HOLDING));
            let labels = [format!("fence {fence}"), fence.to_string()];
            if let Some(label) = labels.iter().find(|label| width_of(label) <= right - left) {
                let label = centred((left + right) / 2.0, y + 4.0, label);
                self.put(label.set("fill", "white").set("font-size", 11));
            }
        }
    }

    /// Returns the kinds of message, in the order of their colours.
    fn draw_messages(&mut self, hops: &[Hop]) -> Vec<&'static str> {
        let steps = self.steps.iter().enumerate();
        let arrivals: HashMap<_, _> =
            steps.filter_map(|(index, step)| Some((arrival_in(step)?, index))).collect();
        let mut kinds = Vec::new();
        for hop in hops {
            let kind =
                kinds.iter().position(|&kind| kind == hop.message.kind).unwrap_or_else(|| {
                    self.put(arrowhead(kinds.len()));
                    kinds.push(hop.message.kind);
                    kinds.len() - 1
                });
            let to_edge = if hop.to > hop.from { BAR / 2.0 } else { -BAR / 2.0 };
            let start = (self.x_of(hop.sent_in), lane_y(hop.from) + to_edge);
            let end_y = lane_y(hop.to) - to_edge;
            let drawn = match arrivals.get(&hop.key()) {
                Some(&step) => arrow(start, (self.x_of(step), end_y), kind),
                None => arrow(start, (self.right_edge(), end_y - to_edge), kind)
                    .set("stroke-dasharray", DASHES),
            };
            self.put(drawn.add(Title::new(&hop.message.content)));
        }
        kinds
    }

    fn draw_legend(&mut self, kinds: &[&str], trace: &Trace) {
        let (mut x, y) = (LEFT, self.axis_y + 42.0);
        let mut label = |canvas: &mut Self, name: &str| {
            let left = x;
            canvas.put(text(left + 28.0, y + 4.0, name));
            x += 44.0 + width_of(name);
            left
        };
        let cancels = self.steps.iter().any(|step| step.after == Status::Cancelled);
        for style in [WAITING, HOLDING].into_iter().chain(cancels.then_some(CANCELLED)) {
            let left = label(self, style.0);
            self.put(bar(left, left + 22.0, y, style));
        }
        for (kind, name) in kinds.iter().enumerate() {
            let left = label(self, name);
            self.put(arrow((left, y), (left + 22.0, y), kind));
        }
        if still_in_flight(trace).next().is_some() {
            let left = label(self, "still in flight");
            self.put(line((left, y), (left + 22.0, y), INK).set("stroke-dasharray", DASHES));
        }
    }
}

fn lane_y(node: NodeId) -> f64 {
    TOP + LANE * f64::from(node.0)
}

fn width_of(label: &str) -> f64 {
    6.5 * label.len() as f64
}

fn text(x: f64, y: f64, content: &str) -> Text {
    Text::new(content).set("x", x).set("y", y)
}

fn centred(x: f64, y: f64, content: &str) -> Text {
    text(x, y, content).set("text-anchor", "middle")
}

fn line((x1, y1): (f64, f64), (x2, y2): (f64, f64), colour: &str) -> Line {
    Line::new().set("x1", x1).set("y1", y1).set("x2", x2).set("y2", y2).set("stroke", colour)
}

fn bar(left: f64, right: f64, y: f64, (name, colour): (&str, &str)) -> Rectangle {
    let place = Rectangle::new().set("x", left).set("y", y - BAR / 2.0);
    place.set("width", right - left).set("height", BAR).set("fill", colour).set("class", name)
}

fn colour_of(kind: usize) -> String {
    let [red, green, blue] = PALETTE[kind % PALETTE.len()];
    format!("rgb({red},{green},{blue})")
}

fn arrow(from: (f64, f64), to: (f64, f64), kind: usize) -> Line {
    let shaft = line(from, to, &colour_of(kind)).set("stroke-width", 1.4);
    shaft.set("marker-end", format!("url(#head{kind})"))
}

fn arrowhead(kind: usize) -> Marker {
    Marker::new()
        .set("id", format!("head{kind}"))
        .set("viewBox", (0, 0, 10, 10))
        .set("refX", 9)
        .set("refY", 5)
        .set("markerWidth", 6)
        .set("markerHeight", 6)
        .set("orient", "auto")
        .add(Path::new().set("d", "M0 1L10 5L0 9z").set("fill", colour_of(kind)))
}
