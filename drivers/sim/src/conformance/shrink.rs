//! Looks for a schedule that fails, and makes it short.

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use quickcheck::Arbitrary;

use crate::{Failure, Schedule, schedules};

/// Runs a schedule, with a trace if the flag is set.
type Property<'a> = dyn FnMut(&Schedule, bool) -> Result<(), Box<Failure>> + 'a;

pub(super) fn check(seed: u64, cases: u32, property: &mut Property) -> Result<(), Box<Failure>> {
    let mut runner =
        TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    let strategy = schedules();
    for _ in 0..cases {
        let tree = strategy.new_tree(&mut runner).expect("the strategy rejects nothing");
        let mut schedule = tree.current();
        if let Err(untraced) = property(&schedule, false) {
            // Removing one move can make an earlier one needless, so this starts over each time.
            while let Some(shorter) = schedule.shrink().find(|next| property(next, false).is_err())
            {
                schedule = shorter;
            }
            return property(&schedule, true).and(Err(untraced));
        }
    }
    Ok(())
}
