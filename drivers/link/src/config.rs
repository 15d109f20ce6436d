//! What the caller supplies.

use crate::{ConfigError, MAX_FRAME, MIN_FRAME};

/// Tells one boot of a node from all its others: 64 random bits. A board with no source of them uses
/// [`Link::with_boot_count`](crate::Link::with_boot_count).
///
/// Incarnations need not grow, and different nodes may use the same ones. A node that uses one twice
/// is taken for its former self, which can give the lock two holders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Incarnation(pub u64);

/// Frame size and timing. Nodes need not agree on them.
///
/// Times are in the unit of the clock that you pass to [`Link::poll`](crate::Link::poll). The defaults
/// suit milliseconds and a local network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Config {
    /// The longest datagram to send: at least [`MIN_FRAME`]. Default, and longest used: [`MAX_FRAME`].
    pub frame_size: usize,
    /// How long to wait for an answer before sending again: about two round trips. Default: 20.
    pub timeout: u64,
    /// The timeout doubles on each try, up to this. Default: 500.
    pub max_timeout: u64,
    /// How long a peer may fail to answer before it is reported as silent. Default: 10,000.
    pub patience: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { frame_size: MAX_FRAME, timeout: 20, max_timeout: 500, patience: 10_000 }
    }
}

impl Config {
    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let Self { frame_size, timeout, max_timeout, patience } = *self;
        if frame_size < MIN_FRAME {
            return Err(ConfigError::FrameTooSmall { frame_size });
        }
        if timeout == 0 || max_timeout < timeout || patience <= max_timeout {
            return Err(ConfigError::Timing { timeout, max_timeout, patience });
        }
        Ok(())
    }
}
