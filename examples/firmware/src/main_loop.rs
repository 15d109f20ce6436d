//! The main loop of a board that runs `mutex-link`. This is the part to copy.

use core::ops::DerefMut;

use mutex_link::{Error, Fault, Link, Output, Protocol, Slot};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::device::Device;

/// One turn. Take the next when a frame arrives, when the work changes, or at the time returned.
///
/// # Errors
///
/// Only if the algorithm sends more than the slots can ever hold. Faults of peers are logged, and the
/// link gets over them by itself.
pub fn turn<P, S, const OUTBOX: usize, const INBOX: usize>(
    link: &mut Link<P, S>,
    device: &mut dyn Device,
) -> Result<Option<u64>, Error>
where
    P: Protocol<Message: Serialize + DeserializeOwned>,
    S: DerefMut<Target = [Slot<OUTBOX, INBOX>]>,
{
    while let Some((from, frame)) = device.receive() {
        link.receive(from, &frame);
    }
    if device.work_is_done() {
        device.stop_work();
        link.release()?;
    }
    if device.has_work() && link.can_request() {
        link.request()?;
    }
    loop {
        match link.poll(device.millis()) {
            Output::Send { to, datagram } => device.transmit(to, datagram),
            Output::Enter(fence) => device.start_work(fence),
            Output::Fault { fault: Fault::BootCountBehind { needed }, .. } => {
                device.store_boot_count(needed);
                link.boot_count_stored(needed);
            }
            Output::Fault { peer, fault } => device.log(format_args!("node {peer}: {fault}")),
            Output::Recovered(peer) => device.log(format_args!("node {peer} is back")),
            Output::Wait { until } => return Ok(until),
        }
    }
}
