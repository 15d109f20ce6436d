//! Which peers need attention, so that the cost of a datagram hardly grows with the cluster.
//!
//! The slots form a search tree: the one in the middle of a range sums up that range, and the two
//! halves are its subtrees. Marking a peer and finding the next marked one take O(log N) steps.

/// What a peer needs, or what any peer of a range needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Marks {
    /// It may have a frame to send or a fault to report.
    pub to_poll: bool,
    /// It has changed since its timers were set.
    pub to_time: bool,
    /// Its outbox may be behind, or its inbox blocked.
    pub held_up: bool,
    /// None of its timers is due before this.
    pub due: Option<u64>,
}

impl Marks {
    pub const NONE: Self = Self { to_poll: false, to_time: false, held_up: false, due: None };
    /// For a peer that may have changed in any way.
    pub const CHANGED: Self = Self { to_poll: true, to_time: true, held_up: true, due: None };

    pub fn and(self, other: Self) -> Self {
        Self {
            to_poll: self.to_poll | other.to_poll,
            to_time: self.to_time | other.to_time,
            held_up: self.held_up | other.held_up,
            due: self.due.into_iter().chain(other.due).min(),
        }
    }
}

/// One slot's part of the tree.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    own: Marks,
    range: Marks,
}

impl Entry {
    pub const fn new() -> Self {
        Self { own: Marks::NONE, range: Marks::NONE }
    }

    pub fn marks(&self) -> Marks {
        self.own
    }
}

/// What has an [`Entry`].
pub(crate) trait Listed {
    fn entry(&self) -> &Entry;
    fn entry_mut(&mut self) -> &mut Entry;
}

/// The marks of all `slots` together.
pub(crate) fn total(slots: &[impl Listed]) -> Marks {
    slots.get(slots.len() / 2).map_or(Marks::NONE, |middle| middle.entry().range)
}

pub(crate) fn set(slots: &mut [impl Listed], index: usize, marks: Marks) {
    let (left, rest) = slots.split_at_mut(slots.len() / 2);
    let Some((middle, right)) = rest.split_first_mut() else { return };
    let middle = middle.entry_mut();
    match index.checked_sub(left.len()) {
        None => set(left, index, marks),
        Some(0) => middle.own = marks,
        Some(beyond) => set(right, beyond - 1, marks),
    }
    middle.range = total(left).and(middle.own).and(total(right));
}

/// The first index from `from` on whose marks are `wanted`. That must hold for a sum of marks whenever
/// it holds for a part.
pub(crate) fn find(
    slots: &[impl Listed],
    from: usize,
    wanted: &impl Fn(Marks) -> bool,
) -> Option<usize> {
    if from >= slots.len() || !wanted(total(slots)) {
        return None;
    }
    let middle = slots.len() / 2;
    let (left, right) = (&slots[..middle], &slots[middle + 1..]);
    find(left, from, wanted)
        .or_else(|| (from <= middle && wanted(slots[middle].entry().own)).then_some(middle))
        .or_else(|| Some(middle + 1 + find(right, from.saturating_sub(middle + 1), wanted)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Listed for Entry {
        fn entry(&self) -> &Entry {
            self
        }

        fn entry_mut(&mut self) -> &mut Entry {
            self
        }
    }

    #[test]
    fn the_tree_agrees_with_a_scan_at_every_size() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in 1..=40 {
            let slots = &mut [const { Entry::new() }; 40][..size];
            for _ in 0..200 {
                let due = random.bool().then(|| random.u64(..100));
                set(slots, random.usize(..size), Marks { due, ..Marks::NONE });
                assert_eq!(total(slots).due, slots.iter().filter_map(|slot| slot.own.due).min());

                let (from, now) = (random.usize(..=size), random.u64(..100));
                let is_due = |marks: Marks| marks.due.is_some_and(|due| due <= now);
                let scanned = (from..size).find(|&index| is_due(slots[index].own));
                assert_eq!(find(slots, from, &is_due), scanned);
            }
        }
    }
}
