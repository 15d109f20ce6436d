//! Keeps the messages of a large cluster small in memory.

use std::collections::HashSet;
use std::hash::Hash;
use std::rc::Rc;

/// Stores equal messages once. A small message is as large in memory as its protocol's largest,
/// which can be kilobytes, and N² of them can be in flight.
pub(super) struct SharedMessages<M> {
    messages: HashSet<Rc<M>>,
    sweep_at: usize,
}

impl<M: Eq + Hash> SharedMessages<M> {
    pub fn new() -> Self {
        Self { messages: HashSet::new(), sweep_at: 0 }
    }

    pub fn share(&mut self, message: &mut Rc<M>) {
        if size_of::<M>() <= 256 {
            return;
        }
        if let Some(equal) = self.messages.get(message) {
            *message = Rc::clone(equal);
            return;
        }
        if self.messages.len() >= self.sweep_at {
            self.messages.retain(|message| Rc::strong_count(message) > 1);
            self.sweep_at = 2 * self.messages.len() + 16;
        }
        self.messages.insert(Rc::clone(message));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_messages_are_stored_once_and_delivered_ones_are_dropped() {
        let mut shared = SharedMessages::new();
        let mut in_flight = [Rc::new([0u32; 100]), Rc::new([0; 100])];
        in_flight.iter_mut().for_each(|message| shared.share(message));
        assert!(Rc::ptr_eq(&in_flight[0], &in_flight[1]));
        (1..1000).for_each(|content| shared.share(&mut Rc::new([content; 100])));
        assert!(shared.messages.len() < 32);
    }
}
