//! What a main loop needs of its board.

use core::fmt::Arguments;

use mutex_core::{Fence, NodeId};

/// Room for a frame of the radio.
pub type Frame = heapless::Vec<u8, 32, u8>;

pub trait Device {
    /// Milliseconds on a clock that never stops.
    fn millis(&self) -> u64;

    /// Sends a frame, which may get lost.
    fn transmit(&mut self, to: NodeId, frame: &[u8]);
    /// The next frame that has arrived, and its sender.
    fn receive(&mut self) -> Option<(NodeId, Frame)>;

    fn has_work(&self) -> bool;
    /// Starts the work that needs the lock, without waiting for it.
    fn start_work(&mut self, fence: Fence);
    /// Whether work has been started and not stopped, and needs the lock no longer.
    fn work_is_done(&mut self) -> bool;
    fn stop_work(&mut self);

    /// Returns once the count is in flash.
    fn store_boot_count(&mut self, count: u32);

    fn log(&mut self, line: Arguments<'_>);
}
