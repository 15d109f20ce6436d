//! What the state machines, their encoding, the link layer and the test tools cost, without I/O.
//!
//! `cargo bench -p benchmarks` runs them all, and a word after `--` picks some.

mod algorithms;
mod link;
mod loopback;
mod tape;
mod tools;

fn main() {
    divan::main();
}
