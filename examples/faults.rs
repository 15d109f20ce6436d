//! Runs every algorithm under `mutex-cluster` through seeded storms of faults.
//!
//! `cargo run --example faults -- --storms 100000`

use std::ops::Range;

use anyhow::{Context, Result};
use clap::Parser;
use mutex_sim::faults::{Failure, Storms, Totals};

const CAP: usize = 8;

type Run = fn(u16, Range<u64>) -> Result<Totals, Failure>;

macro_rules! algorithm {
    ($name:literal, $module:ident) => {
        ($name, |size, seeds| Storms::new(size, $module::Node::<CAP>::new).run(seeds))
    };
}

const ALGORITHMS: [(&str, Run); 7] = [
    algorithm!("lamport", lamport_mutex),
    algorithm!("ricart-agrawala", ricart_agrawala),
    algorithm!("maekawa", maekawa),
    algorithm!("suzuki-kasami", suzuki_kasami),
    algorithm!("raymond", raymond),
    algorithm!("neilsen-mizuno", neilsen_mizuno),
    algorithm!("primary-site", primary_site),
];

const SIZES: [u16; 4] = [3, 4, 5, 7];

/// Fails at the first double hold, fence out of order or stuck lock.
#[derive(Parser)]
struct Arguments {
    /// At least this many storms, spread evenly over the algorithms and sizes.
    #[arg(long, default_value_t = 1000)]
    storms: u32,
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    seed: u32,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let each = u64::from(arguments.storms).div_ceil((ALGORITHMS.len() * SIZES.len()) as u64);
    let mut seed = u64::from(arguments.seed);
    println!("algorithm        nodes  storms   faults    views    grants  lost holds  recovery");
    for (name, run) in ALGORITHMS {
        for size in SIZES {
            let Totals { storms, faults, counts, slowest_recovery, .. } =
                run(size, seed..seed + each).with_context(|| format!("{name} at {size} nodes"))?;
            seed += each;
            println!(
                "{name:16} {size:5} {storms:7} {faults:8} {:8} {:9} {:11} {:7.2} L",
                counts.views,
                counts.grants,
                counts.lost_holds,
                slowest_recovery.as_secs_f64(),
            );
        }
    }
    let storms = seed - u64::from(arguments.seed);
    println!("{storms} storms: no double hold, no fence out of order, no stuck lock");
    Ok(())
}
