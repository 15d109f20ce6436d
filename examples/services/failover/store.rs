//! A resource that checks fences.

use mutex_tokio::Fence;

/// A counter. Its errors give the highest fence seen.
#[derive(Default)]
pub struct Store {
    value: u64,
    highest: Fence,
    refusals: u32,
}

impl Store {
    /// Reads are fenced too, or an old holder could write between a new holder's read and write.
    pub fn read(&mut self, fence: Fence) -> Result<u64, Fence> {
        self.admit(fence).map(|()| self.value)
    }

    pub fn write(&mut self, fence: Fence, value: u64) -> Result<(), Fence> {
        self.admit(fence).map(|()| self.value = value)
    }

    pub fn value(&self) -> u64 {
        self.value
    }

    pub fn refusals(&self) -> u32 {
        self.refusals
    }

    fn admit(&mut self, fence: Fence) -> Result<(), Fence> {
        if fence < self.highest {
            self.refusals += 1;
            return Err(self.highest);
        }
        self.highest = fence;
        Ok(())
    }
}
