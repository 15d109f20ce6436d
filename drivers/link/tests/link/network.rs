//! A network that loses, repeats, delays and damages datagrams. It polls a node only when a driver would.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use mutex_link::{Config, Fault, Fence, Incarnation, NodeId, Output, Receipt, Status};

use crate::station::Station;

/// Chances per datagram, and the longest delay.
#[derive(Clone, Copy, Debug)]
pub struct Weather {
    pub loss: f64,
    pub repeat: f64,
    pub damage: f64,
    /// An extra copy of some datagram from any time in the past.
    pub replay: f64,
    pub delay: u64,
}

impl Weather {
    pub const CALM: Self = Self { loss: 0.0, repeat: 0.0, damage: 0.0, replay: 0.0, delay: 1 };
    pub const STORM: Self = Self { loss: 0.3, repeat: 0.1, damage: 0.05, replay: 0.1, delay: 30 };
}

#[derive(Clone, Debug)]
pub struct Datagram {
    pub sent_at: u64,
    pub from: usize,
    pub to: usize,
    pub bytes: Vec<u8>,
}

type Boot = Box<dyn Fn(NodeId, Incarnation) -> Box<dyn Station>>;

pub struct Network {
    pub now: u64,
    pub weather: Weather,
    pub rng: Rng,
    /// Directions that carry nothing.
    pub cut: BTreeSet<(usize, usize)>,
    /// A node's transmit queue: it loses whatever follows this many datagrams at once.
    pub longest_burst: usize,
    pub history: Vec<Datagram>,
    pub grants: Vec<(usize, Fence)>,
    /// Who reported what of whom. `None` is a recovery.
    pub reports: Vec<(usize, usize, Option<Fault>)>,
    boot: Boot,
    boots: Vec<u64>,
    nodes: Vec<Box<dyn Station>>,
    wake_at: Vec<Option<u64>>,
    in_flight: BTreeMap<u64, Vec<Datagram>>,
}

pub fn with_frames_of(frame_size: usize) -> Config {
    Config { frame_size, ..Config::default() }
}

impl Network {
    /// Incarnations are boot counters, the same on every node: the hardest case for telling them apart.
    pub fn new(
        size: u16,
        boot: impl Fn(NodeId, Incarnation) -> Box<dyn Station> + 'static,
    ) -> Self {
        Self {
            now: 0,
            weather: Weather::CALM,
            rng: Rng::with_seed(0),
            cut: BTreeSet::new(),
            longest_burst: usize::MAX,
            history: Vec::new(),
            grants: Vec::new(),
            reports: Vec::new(),
            nodes: (0..size).map(|id| boot(NodeId(id), Incarnation(0))).collect(),
            boot: Box::new(boot),
            boots: vec![0; size.into()],
            wake_at: vec![Some(0); size.into()],
            in_flight: BTreeMap::new(),
        }
    }

    pub fn in_storm(self, seed: u64) -> Self {
        Self { weather: Weather::STORM, rng: Rng::with_seed(seed), ..self }
    }

    pub fn settled(mut self) -> Self {
        self.settle();
        self
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn node(&self, id: usize) -> &dyn Station {
        &*self.nodes[id]
    }

    /// For input: the node is polled on the next tick.
    pub fn user(&mut self, id: usize) -> &mut dyn Station {
        self.wake_at[id] = Some(self.now);
        &mut *self.nodes[id]
    }

    pub fn restart(&mut self, id: usize) {
        self.boots[id] += 1;
        self.nodes[id] = (self.boot)(NodeId(id as u16), Incarnation(self.boots[id]));
        self.wake_at[id] = Some(self.now);
    }

    pub fn holders(&self) -> Vec<usize> {
        (0..self.size()).filter(|&id| matches!(self.node(id).status(), Status::Held(_))).collect()
    }

    /// Lets only these pairs talk.
    pub fn connect_only(&mut self, pairs: &[(usize, usize)]) {
        let size = self.size();
        let all = (0..size).flat_map(|a| (0..size).map(move |b| (a, b)));
        self.cut =
            all.filter(|&(a, b)| !pairs.contains(&(a, b)) && !pairs.contains(&(b, a))).collect();
    }

    pub fn deliver(&mut self, datagram: &Datagram) -> Receipt {
        self.user(datagram.to).receive(NodeId(datagram.from as u16), &datagram.bytes)
    }

    pub fn tick(&mut self) {
        for datagram in self.in_flight.remove(&self.now).unwrap_or_default() {
            if datagram.to < self.size() && !self.cut.contains(&(datagram.from, datagram.to)) {
                self.deliver(&datagram);
            }
        }
        for id in 0..self.size() {
            if self.wake_at[id].is_some_and(|time| time <= self.now) {
                self.poll(id);
            }
        }
        self.now += 1;
    }

    pub fn run(&mut self, ticks: u64) {
        (0..ticks).for_each(|_| self.tick());
    }

    /// Whether nothing will ever happen again without a user.
    pub fn is_silent(&self) -> bool {
        self.in_flight.is_empty() && self.wake_at.iter().all(Option::is_none)
    }

    #[track_caller]
    pub fn run_until(&mut self, goal: &str, reached: impl Fn(&Self) -> bool) {
        let limit = self.now + 1_000_000;
        while !reached(self) {
            assert!(self.now < limit, "{goal}: not reached; reports: {:?}", self.reports);
            self.tick();
        }
    }

    /// Runs until the network falls silent. By then each message must have been handled once, in order.
    #[track_caller]
    pub fn settle(&mut self) {
        self.run_until("silence", Self::is_silent);
        for (from, to) in (0..self.size()).flat_map(|a| (0..self.size()).map(move |b| (a, b))) {
            let (sent, handled) =
                (self.node(from).ledger().sent[to], self.node(to).ledger().handled[from]);
            assert_eq!(sent, handled, "the messages from {from} to {to}");
        }
    }

    fn poll(&mut self, id: usize) {
        let mut room = self.longest_burst;
        self.wake_at[id] = loop {
            match self.nodes[id].poll(self.now) {
                Output::Send { .. } if room == 0 => {}
                Output::Send { to, datagram } => {
                    room -= 1;
                    let bytes = datagram.to_vec();
                    self.send(Datagram { sent_at: self.now, from: id, to: to.index(), bytes });
                }
                Output::Enter(fence) => {
                    assert_eq!(self.node(id).status(), Status::Held(fence));
                    self.grants.push((id, fence));
                }
                Output::Fault { peer, fault } => self.reports.push((id, peer.index(), Some(fault))),
                Output::Recovered(peer) => self.reports.push((id, peer.index(), None)),
                Output::Wait { until } => break until.inspect(|&until| assert!(until > self.now)),
            }
        };
    }

    fn send(&mut self, datagram: Datagram) {
        self.history.push(datagram.clone());
        if self.rng.f64() < self.weather.replay {
            let old = self.history[self.rng.usize(..self.history.len())].clone();
            self.launch(old);
        }
        if self.rng.f64() < self.weather.repeat {
            self.launch(datagram.clone());
        }
        self.launch(datagram);
    }

    fn launch(&mut self, mut datagram: Datagram) {
        if self.rng.f64() < self.weather.loss {
            return;
        }
        if self.rng.f64() < self.weather.damage {
            let at = self.rng.usize(..datagram.bytes.len());
            match self.rng.u8(..4) {
                0 => datagram.bytes[at] ^= 1 << self.rng.u8(..8),
                1 => self.rng.fill(&mut datagram.bytes[at..]),
                2 => datagram.bytes.truncate(at),
                _ => datagram.to = self.rng.usize(..self.nodes.len()),
            }
        }
        let arrival = self.now + self.rng.u64(1..=self.weather.delay);
        self.in_flight.entry(arrival).or_default().push(datagram);
    }
}
