//! Three boards on one chip, with a radio that loses, damages and reorders frames.

use core::fmt::Arguments;

use fastrand::Rng;
use heapless::Vec;
use mutex_core::{Fence, NodeId};

use crate::device::{Device, Frame};
use crate::resource::Resource;

pub const NODES: usize = 3;

const DAMAGE_PERCENT: u8 = 5;
/// How many turns a board keeps the lock, on average.
const HOLD_TURNS: u8 = 20;

pub fn ids() -> impl Iterator<Item = NodeId> {
    (0..NODES as u16).map(NodeId)
}

pub struct Bench {
    pub millis: u64,
    pub resource: Resource<NODES>,
    pub log_lines: u32,
    /// What each board keeps in flash.
    pub boot_counts: [u32; NODES],
    loss_percent: u8,
    /// The frames on their way to each board, with their senders.
    air: [Vec<(NodeId, Frame), 12>; NODES],
    rng: Rng,
}

impl Bench {
    pub fn new(loss_percent: u8) -> Self {
        let (resource, boot_counts, air) = Default::default();
        Self {
            millis: 0,
            resource,
            log_lines: 0,
            boot_counts,
            loss_percent,
            air,
            rng: Rng::with_seed(1),
        }
    }

    pub fn board(&mut self, id: NodeId) -> Board<'_> {
        Board { id, bench: self }
    }

    /// A board that loses power stops its work.
    pub fn cut_power(&mut self, id: NodeId) {
        if self.resource.holder() == Some(id) {
            self.resource.leave(id);
        }
    }
}

pub struct Board<'a> {
    id: NodeId,
    bench: &'a mut Bench,
}

impl Device for Board<'_> {
    fn millis(&self) -> u64 {
        self.bench.millis
    }

    fn transmit(&mut self, to: NodeId, frame: &[u8]) {
        let Bench { air, rng, loss_percent, .. } = self.bench;
        let mut frame = Frame::from_slice(frame).unwrap();
        if rng.u8(..100) < DAMAGE_PERCENT {
            let at = rng.usize(..frame.len());
            frame[at] ^= rng.u8(1..);
        }
        if rng.u8(..100) >= *loss_percent {
            // A frame that finds the air full is lost as well.
            let _ = air[to.index()].push((self.id, frame));
        }
    }

    fn receive(&mut self) -> Option<(NodeId, Frame)> {
        let frames = &mut self.bench.air[self.id.index()];
        // One choice more than there are frames, so that some wait for a later turn.
        let index = self.bench.rng.usize(..=frames.len());
        (index < frames.len()).then(|| frames.swap_remove(index))
    }

    fn has_work(&self) -> bool {
        self.bench.resource.is_wanted_by(self.id)
    }

    fn start_work(&mut self, fence: Fence) {
        self.bench.resource.enter(self.id, fence);
    }

    fn work_is_done(&mut self) -> bool {
        self.bench.resource.holder() == Some(self.id) && self.bench.rng.u8(..HOLD_TURNS) == 0
    }

    fn stop_work(&mut self) {
        self.bench.resource.leave(self.id);
    }

    fn store_boot_count(&mut self, count: u32) {
        self.bench.boot_counts[self.id.index()] = count;
    }

    fn log(&mut self, _: Arguments<'_>) {
        self.bench.log_lines += 1;
    }
}
