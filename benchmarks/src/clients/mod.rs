//! One way to lock for each contender.

pub mod ours;
pub mod postgres;
pub mod redis;
pub mod ring;

use std::sync::LazyLock;

use anyhow::Result;

/// How many locks there are.
pub const LOCKS: u16 = 1000;

/// One of the locks, by number.
pub type Lock = u16;

/// A grant's fence, from those contenders that give one.
pub type Grant = Option<u64>;

/// What one task locks with. It holds one lock at a time.
pub trait Client: Send + 'static {
    fn lock(&mut self, lock: Lock) -> impl Future<Output = Result<Grant>> + Send;

    fn unlock(&mut self, lock: Lock) -> impl Future<Output = Result<()>> + Send;

    fn swap(&mut self, held: Lock, next: Lock) -> impl Future<Output = Result<Grant>> + Send {
        async move {
            self.unlock(held).await?;
            self.lock(next).await
        }
    }
}

fn name(lock: Lock) -> &'static str {
    static NAMES: LazyLock<Vec<String>> =
        LazyLock::new(|| (0..LOCKS).map(|lock| format!("reports/{lock}")).collect());
    &NAMES[usize::from(lock)]
}
