//! A hash that is the same on every platform and in every release.

use crc::{CRC_64_XZ, Crc, NoTable};

// Without a table, which would cost firmware 2 KB of flash for a value that is rarely needed.
static CRC: Crc<u64, NoTable> = Crc::<u64, NoTable>::new(&CRC_64_XZ);

/// Builds a [`config_digest`](crate::Protocol::config_digest). It catches mistakes, not attacks.
#[derive(Clone)]
pub struct Digest(crc::Digest<'static, u64, NoTable>);

impl Digest {
    /// The digest of nothing.
    pub fn new() -> Self {
        Self(CRC.digest())
    }

    /// Adds a number.
    pub fn add(&mut self, value: u64) {
        self.add_bytes(&value.to_le_bytes());
    }

    /// Adds bytes.
    pub fn add_bytes(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// The digest of all that was added.
    pub fn finish(self) -> u64 {
        self.0.finalize()
    }
}

impl Default for Digest {
    fn default() -> Self {
        Self::new()
    }
}
