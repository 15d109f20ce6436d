//! The tools that users test with, all on Ricart-Agrawala.

use divan::Bencher;
use divan::counter::ItemsCount;
use mutex_sim::{Load, ModelCheck, Simulation, assert_conforms};
use ricart_agrawala::Node;

/// A saturated run of 1,000 entries and its warm-up.
#[divan::bench(consts = [8, 64, 1024], sample_size = 1, sample_count = 3)]
fn simulator<const N: usize>(bencher: Bencher) {
    let simulation = Simulation::new(N as u16, Load::Saturated);
    bencher.bench(|| simulation.measure(Node::<N>::new).unwrap());
}

/// Every default size and case.
#[divan::bench(sample_size = 1, sample_count = 3)]
fn conformance_suite() {
    assert_conforms(Node::<32>::new, |size| size - 1);
}

/// Three nodes, with the default bounds. The items are states.
#[divan::bench(sample_size = 1, sample_count = 3)]
fn model_checker(bencher: Bencher) {
    let check = || ModelCheck::new(3).run(Node::<4>::new).unwrap();
    bencher.counter(ItemsCount::new(check().states)).bench(check);
}
