//! A link as a transport of `mutex-sim`, and short ways to drive a network of them.

use std::fmt::{self, Debug};

use fastrand::Rng;
use mutex_link::{Config, Error, Fault, NodeId, Output, Receipt, Status};
use mutex_sim::Command;
use mutex_sim::transport::{self, Io, Millis, Outcome, Transport, TransportMove};

use crate::station::Station;

pub type Network = transport::Network<Board>;

pub struct Board {
    pub link: Box<dyn Station>,
    /// What it has reported of whom. `None` is a recovery.
    pub reports: Vec<(usize, Option<Fault>)>,
    pub grants: usize,
    /// The last boot count that the link asked it to store.
    pub stored_count: Option<u32>,
    /// Its transmit queue: it loses whatever follows this many datagrams at once.
    pub longest_burst: usize,
    /// Its clock is this far ahead, and wraps at 32 bits.
    pub clock_offset: u32,
    frame_size: usize,
    /// The simulator's user has taken over, so grants are checked. A puppet's would not pass.
    has_user: bool,
}

impl Board {
    pub fn new(link: Box<dyn Station>, config: Config) -> Self {
        Self {
            link,
            reports: Vec::new(),
            grants: 0,
            stored_count: None,
            longest_burst: usize::MAX,
            clock_offset: 0,
            frame_size: config.frame_size,
            has_user: false,
        }
    }

    /// Every call that is not allowed now must be refused, and have no effect.
    fn check_misuse(&mut self) {
        let link = &mut *self.link;
        let before = (link.status(), link.ledger().clone());
        match before.0 {
            Status::Waiting | Status::Held(_) => {
                assert!(!link.can_request() && matches!(link.request(), Err(Error::Protocol(_))));
            }
            _ if link.can_request() => {}
            _ => assert!(is_busy(link.request())),
        }
        if !matches!(before.0, Status::Held(_)) {
            assert_eq!(
                [link.release(), link.requeue()],
                [Err(mutex_core::Error::NotHeld.into()); 2]
            );
        }
        assert_eq!((link.status(), link.ledger()), (before.0, &before.1));
    }
}

fn is_busy(outcome: Result<(), Error>) -> bool {
    matches!(outcome, Err(Error::NotAccepted { .. } | Error::Backlog { .. }))
}

impl Debug for Board {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, has reported {:?}", self.link.status(), self.reports)
    }
}

impl Transport for Board {
    fn command(&mut self, command: Command, io: &mut Io) -> Outcome {
        self.has_user = true;
        self.check_misuse();
        let outcome = match command {
            Command::Request => self.link.request(),
            Command::Release => self.link.release(),
            Command::Requeue => self.link.requeue(),
            Command::Cancel => self.link.cancel(),
        };
        if command == Command::Requeue && is_busy(outcome) {
            io.abandon();
            return Ok(self.link.release()?);
        }
        let asks = matches!(self.link.status(), Status::Waiting | Status::Held(_));
        outcome?;
        assert_eq!(asks, matches!(command, Command::Request | Command::Requeue));
        Ok(())
    }

    fn receive(&mut self, from: NodeId, datagram: &[u8], _: &mut Io) -> Outcome {
        assert_ne!(self.link.receive(from, datagram), Receipt::NotAPeer);
        Ok(())
    }

    fn poll(&mut self, io: &mut Io) -> Outcome<Option<Millis>> {
        let now = (io.now() as u32).wrapping_add(self.clock_offset).into();
        let mut room = self.longest_burst;
        loop {
            match self.link.poll(now) {
                Output::Send { .. } if room == 0 => {}
                Output::Send { to, datagram } => {
                    assert!(datagram.len() <= self.frame_size);
                    room -= 1;
                    io.send(to, datagram);
                }
                Output::Enter(fence) => {
                    assert_eq!(self.link.status(), Status::Held(fence));
                    self.grants += 1;
                    if self.has_user {
                        io.enter(fence);
                    }
                }
                Output::Fault { fault: Fault::BootCountBehind { needed }, .. } => {
                    self.stored_count = Some(needed);
                    self.link.boot_count_stored(needed);
                }
                Output::Fault { peer, fault } => self.reports.push((peer.index(), Some(fault))),
                Output::Recovered(peer) => self.reports.push((peer.index(), None)),
                Output::Wait { until } => {
                    assert!(until.is_none_or(|until| until > now));
                    return Ok(until.map(|until| io.now() + (until - now)));
                }
            }
        }
    }

    fn can_request(&self) -> bool {
        self.link.can_request()
    }
}

pub fn with_frames_of(frame_size: usize) -> Config {
    Config { frame_size, ..Config::default() }
}

/// A network that has every fault, once noise or a schedule brings it about.
pub fn network(size: u16, boot: impl Fn(NodeId, u32) -> Board + 'static) -> Network {
    Network::new(size, transport::Fault::ALL, move |it| boot(it.id, it.count as u32))
}

fn id(index: usize) -> NodeId {
    NodeId(index as u16)
}

/// Each method panics at a violation.
pub trait Drive: Sized {
    fn link(&self, index: usize) -> &dyn Station;
    /// For calls that the simulator's user would not make.
    fn link_mut(&mut self, index: usize) -> &mut dyn Station;
    fn user(&mut self, index: usize, command: Command);
    fn reset(&mut self, index: usize);
    fn pass(&mut self, time: Millis);
    /// Lets only these pairs talk.
    fn connect_only(&mut self, pairs: &[(usize, usize)]);
    /// Users act at random, each about once in `pause`.
    fn keep_busy(&mut self, time: Millis, pause: Millis, rng: &mut Rng);
    /// Runs until the network falls silent. By then each message of the run must have been handled once,
    /// in order.
    fn settle(&mut self);
    /// Heals the network and serves everyone. Then it must fall silent, with every node idle.
    fn serve_everyone(&mut self);
    /// Who has reported what of whom.
    fn reports(&self) -> Vec<(usize, usize, Option<Fault>)>;

    fn settled(mut self) -> Self {
        self.settle();
        self
    }
}

impl Drive for Network {
    fn link(&self, index: usize) -> &dyn Station {
        &*self.node(id(index)).link
    }

    fn link_mut(&mut self, index: usize) -> &mut dyn Station {
        &mut *self.node_mut(id(index)).link
    }

    #[track_caller]
    fn user(&mut self, index: usize, command: Command) {
        self.command(id(index), command).unwrap();
    }

    fn reset(&mut self, index: usize) {
        self.restart(id(index)).unwrap();
    }

    #[track_caller]
    fn pass(&mut self, time: Millis) {
        self.run_for(time).unwrap();
    }

    fn connect_only(&mut self, pairs: &[(usize, usize)]) {
        self.heal();
        let listed = |a: NodeId, b: NodeId| pairs.contains(&(a.index(), b.index()));
        self.cut(|a, b| !listed(a, b) && !listed(b, a));
    }

    fn keep_busy(&mut self, time: Millis, pause: Millis, rng: &mut Rng) {
        let end = self.now() + time;
        while self.now() < end {
            self.pass(rng.u64(..=(pause / u64::from(self.size())).max(1)));
            let next = match rng.u8(..20) {
                0 => TransportMove::Cancel(rng.u16(..)),
                1..5 => TransportMove::Requeue,
                5..10 => TransportMove::Release,
                _ => TransportMove::Request(rng.u16(..)),
            };
            self.play(next).unwrap();
        }
    }

    #[track_caller]
    fn settle(&mut self) {
        let silent = (0..20).any(|_| self.run_until(Self::is_silent).unwrap());
        assert!(silent, "the network does not fall silent: {:?}", self.reports());
        for (from, to) in self.ids().flat_map(|a| self.ids().map(move |b| (a.index(), b.index()))) {
            let (sent, handled) =
                (self.link(from).ledger().sent[to], self.link(to).ledger().handled[from]);
            assert_eq!(sent, handled, "the messages from {from} to {to}");
        }
    }

    #[track_caller]
    fn serve_everyone(&mut self) {
        self.finish().unwrap();
        self.settle();
        assert!(self.ids().all(|id| self.node(id).link.node_status() == Status::Idle));
    }

    fn reports(&self) -> Vec<(usize, usize, Option<Fault>)> {
        let by = |id: NodeId| self.node(id).reports.iter().map(move |it| (id.index(), it.0, it.1));
        let mut reports: Vec<_> = self.ids().flat_map(by).collect();
        reports.sort_by_key(|&(by, of, _)| (by, of));
        reports
    }
}
