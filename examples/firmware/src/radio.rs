//! Linked nodes on a radio that loses, damages and reorders frames of 16 bytes.

use fastrand::Rng;
use heapless::Vec;
use mutex_link::{Config, Incarnation, Link, MIN_FRAME, NodeId, Output, Protocol, Slot, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::resource::Resource;

pub const NODES: usize = 3;

const LOSS_PERCENT: u8 = 30;
const DAMAGE_PERCENT: u8 = 5;
/// How long a node keeps the lock, on average.
const HOLD_TICKS: u8 = 20;
const MAX_TICKS: u64 = 200_000;

struct Frame {
    from: NodeId,
    to: NodeId,
    bytes: Vec<u8, MIN_FRAME, u8>,
}

struct Air {
    frames: Vec<Frame, 16>,
    rng: Rng,
}

impl Air {
    fn transmit(&mut self, from: NodeId, to: NodeId, datagram: &[u8]) {
        let mut bytes = Vec::from_slice(datagram).unwrap();
        if self.rng.u8(..100) < DAMAGE_PERCENT {
            bytes[self.rng.usize(..datagram.len())] ^= self.rng.u8(1..);
        }
        if self.rng.u8(..100) >= LOSS_PERCENT {
            // A frame that finds the air full is lost as well.
            let _ = self.frames.push(Frame { from, to, bytes });
        }
    }

    fn arrival(&mut self) -> Option<Frame> {
        self.rng.choice(0..self.frames.len()).map(|index| self.frames.swap_remove(index))
    }
}

/// Lets every node take all its turns, and returns the number of entries.
#[inline(never)]
pub fn run<P, const OUTBOX: usize, const INBOX: usize>(new: impl Fn(NodeId) -> P) -> u32
where
    P: Protocol<Message: Serialize + DeserializeOwned>,
{
    // A real device takes this from its random number generator, or a boot counter in flash.
    let incarnation = Incarnation(1);
    let config = Config { frame_size: MIN_FRAME, ..Config::default() };
    let mut slots = [const { Slot::<OUTBOX, INBOX>::new() }; NODES * NODES];
    let mut links: Vec<_, NODES> = (0..)
        .map(NodeId)
        .zip(slots.chunks_mut(NODES))
        .map(|(id, slots)| Link::new(new(id), incarnation, config, slots).unwrap())
        .collect();
    let mut air = Air { frames: Vec::new(), rng: Rng::with_seed(1) };
    let mut resource = Resource::<NODES>::new();
    for now in 0..MAX_TICKS {
        if let Some(Frame { from, to, bytes }) = air.arrival() {
            links[to.index()].receive(from, &bytes);
        }
        for link in &mut links {
            tick(link, now, &mut air, &mut resource);
        }
        if let Some(entries) = resource.finished() {
            return entries;
        }
    }
    panic!("the linked nodes are stuck");
}

/// One turn of a device's main loop.
fn tick<P, const OUTBOX: usize, const INBOX: usize>(
    link: &mut Link<P, &mut [Slot<OUTBOX, INBOX>]>,
    now: u64,
    air: &mut Air,
    resource: &mut Resource<NODES>,
) where
    P: Protocol<Message: Serialize + DeserializeOwned>,
{
    let id = link.node().id();
    if resource.is_wanted_by(id) && link.can_request() {
        link.request().unwrap();
    }
    loop {
        match link.poll(now) {
            Output::Send { to, datagram } => air.transmit(id, to, datagram),
            Output::Enter(fence) => resource.enter(id, fence),
            Output::Fault { peer, fault } => panic!("node {peer}: {fault}"),
            Output::Recovered(_) => {}
            Output::Wait { .. } => break,
        }
    }
    if matches!(link.status(), Status::Held(_)) && air.rng.u8(..HOLD_TICKS) == 0 {
        resource.leave(id);
        link.release().unwrap();
    }
}
