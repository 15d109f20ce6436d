//! The event loop of a timed run.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use fastrand::Rng;
use mutex_core::{Message, NodeId, Protocol};

use super::meter::{Meter, Plan, Ticks};
use super::shared::SharedMessages;
use super::{Load, Measurements, Purpose, Simulation};
use crate::nodes::{Input, Nodes};
use crate::{Command, Failure, Links, Trace, Violation};

/// Time is an integer, so that events that tie in theory also tie here.
const TICKS_PER_DELAY: f64 = 1e6;

/// Enough for a small cluster to forget how it started. A large one is timed in rounds.
const WARM_UP_ENTRIES: u64 = 200;

/// Under random load, a queue closes most of the gap to its steady length in each round.
const RANDOM_WARM_UP_ROUNDS: u64 = 6;

/// How many steps pass between reports of progress.
const REPORT_EVERY: u64 = 1 << 16;

pub(crate) struct Engine<P: Protocol> {
    nodes: Nodes<P>,
    agenda: BinaryHeap<Appointment<P::Message>>,
    appointments_made: u64,
    now: Ticks,
    world: World,
    meter: Meter,
    shared: SharedMessages<P::Message>,
    size_of: fn(&P::Message) -> Option<usize>,
}

impl<P: Protocol> Engine<P> {
    pub fn new(
        settings: &Simulation,
        mut nodes: Nodes<P>,
        purpose: Purpose,
        size_of: fn(&P::Message) -> Option<usize>,
    ) -> Self {
        let mut world = World::new(settings, settings.links.unwrap_or(nodes.weakest_links()));
        let meter = match purpose {
            Purpose::Measure => Meter::new(settings.nodes, Some(world.stagger()), u32::MAX),
            Purpose::Serve { traced, bound } => {
                nodes.tracing = traced;
                world.requests_left = settings.entries.into();
                Meter::new(settings.nodes, None, bound)
            }
        };
        let shared = SharedMessages::new();
        let agenda = BinaryHeap::new();
        Self { nodes, agenda, appointments_made: 0, now: 0, world, meter, shared, size_of }
    }

    pub fn measurements(self) -> Measurements {
        self.meter.measurements(self.world.ticks_per_unit())
    }

    pub fn into_trace(self) -> Trace {
        self.nodes.trace
    }

    pub fn run(&mut self, progress: &mut dyn FnMut(u64)) -> Result<(), Box<Failure>> {
        self.event_loop(progress)
            .map_err(|violation| self.nodes.failure(violation, &self.world.describe()))
    }

    fn event_loop(&mut self, progress: &mut dyn FnMut(u64)) -> Result<(), Violation> {
        for (place, node) in (0..).zip(self.world.requesters.clone()) {
            self.plan_request(node, place * self.world.start_gap);
        }
        let (mut steps, mut steps_without_command) = (0_u64, 0);
        while !self.meter.is_done() {
            let Some(Appointment { time, input, .. }) = self.agenda.pop() else {
                self.nodes.check_all_served()?;
                let Some(node) = self.world.next_turn() else { break };
                self.meter.start_cycle(self.now);
                self.plan(self.now, Input::Command(node, Command::Request));
                continue;
            };
            self.now = time;
            steps_without_command += 1;
            if let Input::Command(..) = input {
                steps_without_command = 0;
            } else if steps_without_command > self.nodes.patience() {
                return Err(Violation::Livelock);
            }
            self.step(input)?;
            steps += 1;
            if steps.is_multiple_of(REPORT_EVERY) {
                progress(self.meter.entries_measured());
            }
        }
        Ok(())
    }

    fn step(&mut self, input: Input<P::Message>) -> Result<(), Violation> {
        let (node, command) = match input {
            Input::Command(node, command) => (node, Some(command)),
            Input::Arrival(ref envelope) => (envelope.to, None),
        };
        if let Some(Command::Release | Command::Requeue) = command {
            self.meter.released(node, self.now);
        }
        if let Some(Command::Request | Command::Requeue) = command {
            self.meter.requested(node, self.now);
        }
        self.nodes.now = Some(self.now as f64 / self.world.ticks_per_unit());
        let entered = self.nodes.apply(input)?;
        self.post(node)?;
        if entered.is_some() {
            self.meter.entered(node, self.now)?;
            if self.world.settings.load != Load::Light {
                self.meter.start_cycle(self.now);
            }
            let (hold, leave) = self.world.end_of_hold();
            self.plan(self.now + hold, Input::Command(node, leave));
        }
        if command == Some(Command::Release) {
            self.plan_request(node, self.now);
        }
        Ok(())
    }

    fn plan_request(&mut self, node: NodeId, idle_from: Ticks) {
        if let Some(pause) = self.world.pause_before_request() {
            self.plan(idle_from + pause, Input::Command(node, Command::Request));
        }
    }

    fn plan(&mut self, time: Ticks, input: Input<P::Message>) {
        self.agenda.push(Appointment { time, order: self.appointments_made, input });
        self.appointments_made += 1;
    }

    /// Puts what the last step sent on its way.
    fn post(&mut self, node: NodeId) -> Result<(), Violation> {
        let mut outbox = std::mem::take(&mut self.nodes.outbox);
        for copies in outbox.chunk_by_mut(|a, b| a.id == b.id) {
            let message = &copies[0].message;
            let Some(bytes) = (self.size_of)(message) else {
                let fault = "sent a message that postcard cannot encode";
                return Err(Violation::Contract { node, fault });
            };
            self.meter.sent(message.kind(), bytes, copies.len());
            if let [single] = copies {
                self.shared.share(&mut single.message);
            }
        }
        for envelope in outbox.drain(..) {
            let time = self.world.arrival(envelope.link(), self.now);
            self.plan(time, Input::Arrival(envelope));
        }
        self.nodes.outbox = outbox;
        Ok(())
    }
}

/// All that is left to chance: how long messages take, and when nodes ask.
struct World {
    settings: Simulation,
    links: Links,
    rng: Rng,
    requesters: Vec<NodeId>,
    /// The time between one node's start and the next one's.
    start_gap: Ticks,
    turns_taken: usize,
    requests_left: u64,
    /// The last arrival on each link, if jitter could otherwise reorder an ordered link.
    last_arrivals: Vec<Ticks>,
}

impl World {
    fn new(settings: &Simulation, links: Links) -> Self {
        let must_order = links == Links::Ordered && settings.jitter > 0.0;
        let link_count = if must_order { usize::from(settings.nodes).pow(2) } else { 0 };
        Self {
            settings: settings.clone(),
            links,
            rng: Rng::with_seed(settings.seed),
            requesters: settings.requesters(),
            start_gap: 0,
            turns_taken: 0,
            requests_left: u64::MAX,
            last_arrivals: vec![0; link_count],
        }
    }

    fn describe(&self) -> String {
        let Simulation { load, delay, jitter, hold, seed, .. } = self.settings;
        format!("{}, {load:?} load, delay {delay} ± {jitter}, hold {hold}, seed {seed}", self.links)
    }

    fn ticks_per_unit(&self) -> f64 {
        TICKS_PER_DELAY / self.settings.delay
    }

    fn ticks(&self, time: f64) -> Ticks {
        (time * self.ticks_per_unit()).round() as Ticks
    }

    /// Lets the nodes join one by one in a random order, and says what to measure after that.
    ///
    /// Nodes that start together take turns by id for ever, which flatters quorums of neighbours.
    fn stagger(&mut self) -> Plan {
        self.rng.shuffle(&mut self.requesters);
        self.start_gap = TICKS_PER_DELAY as Ticks;
        // Whole rounds weigh every node equally.
        let round = self.requesters.len() as u64;
        let is_light = self.settings.load == Load::Light;
        let is_random = matches!(self.settings.load, Load::Random { .. });
        let least_rounds = if is_random { RANDOM_WARM_UP_ROUNDS } else { 1 };
        Plan {
            all_joined_at: if is_light { 0 } else { (round + 1) * self.start_gap },
            warm_up: WARM_UP_ENTRIES.next_multiple_of(round).max(least_rounds * round),
            entries: u64::from(self.settings.entries).next_multiple_of(round),
        }
    }

    fn arrival(&mut self, (from, to): (NodeId, NodeId), now: Ticks) -> Ticks {
        let (delay, jitter) = (TICKS_PER_DELAY as Ticks, self.ticks(self.settings.jitter));
        let time = now + self.rng.u64(delay - jitter..=delay + jitter);
        let link = from.index() * usize::from(self.settings.nodes) + to.index();
        self.last_arrivals.get_mut(link).map_or(time, |last| {
            *last = time.max(*last);
            *last
        })
    }

    fn take_request(&mut self) -> Option<()> {
        self.requests_left = self.requests_left.checked_sub(1)?;
        Some(())
    }

    fn end_of_hold(&mut self) -> (Ticks, Command) {
        let again = self.settings.load == Load::Requeue && self.take_request().is_some();
        (self.ticks(self.settings.hold), if again { Command::Requeue } else { Command::Release })
    }

    /// How long a node stays idle, if it asks of its own accord.
    fn pause_before_request(&mut self) -> Option<Ticks> {
        let pause = match self.settings.load {
            Load::Light => return None,
            Load::Random { rate } => {
                -(1.0 - self.rng.f64()).ln() * self.requesters.len() as f64 / rate
            }
            Load::Saturated | Load::Requeue => 0.0,
        };
        self.take_request().map(|()| self.ticks(pause))
    }

    /// The node that asks once all is silent, which before the end happens only under light load.
    fn next_turn(&mut self) -> Option<NodeId> {
        self.take_request()?;
        let place = self.turns_taken % self.requesters.len();
        if place == 0 {
            let previous = self.requesters.last().copied();
            self.rng.shuffle(&mut self.requesters);
            if self.requesters.first().copied() == previous {
                self.requesters.reverse();
            }
        }
        self.turns_taken += 1;
        Some(self.requesters[place])
    }
}

struct Appointment<M> {
    time: Ticks,
    /// Breaks ties: first planned, first done.
    order: u64,
    input: Input<M>,
}

impl<M> Ord for Appointment<M> {
    /// The earliest is the greatest, since the heap yields the greatest first.
    fn cmp(&self, other: &Self) -> Ordering {
        (other.time, other.order).cmp(&(self.time, self.order))
    }
}

impl<M> PartialOrd for Appointment<M> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<M> PartialEq for Appointment<M> {
    fn eq(&self, other: &Self) -> bool {
        self.order == other.order
    }
}

impl<M> Eq for Appointment<M> {}
