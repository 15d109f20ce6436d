//! Runs every algorithm under `mutex-cluster` through seeded storms of faults.
//!
//! `cargo run --example faults -- --storms 100000`

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use mutex_any::Algorithm;
use mutex_sim::faults::{Storms, Totals};

const CAP: usize = 8;

const SIZES: [u16; 4] = [3, 4, 5, 7];

/// Fails at the first double hold, fence out of order or stuck lock.
#[derive(Parser)]
struct Arguments {
    /// How many storms, spread evenly over the algorithms and sizes.
    #[arg(long, default_value_t = 1000)]
    storms: u32,
    /// The first seed. A seed decides its storm's algorithm and size too.
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// What users do in each storm, besides taking plain locks.
    #[arg(long, num_args = 0.., value_delimiter = ',', default_value = "kinds,clients,roster")]
    users: Vec<Users>,
}

#[derive(Clone, ValueEnum)]
enum Users {
    /// They take every kind of lock.
    Kinds,
    /// They take locks through clients.
    Clients,
    /// They change the roster.
    Roster,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let mut setups = Vec::new();
    for (name, size) in Algorithm::plain().flat_map(|name| SIZES.map(|size| (name.clone(), size))) {
        let label = format!("{name} at {size} nodes");
        let plain = Storms::new(size, move |id, size| name.node::<CAP>(id, size));
        let storms = arguments.users.iter().fold(plain, |storms, users| match users {
            Users::Kinds => storms.with_every_kind(),
            Users::Clients => storms.with_clients(),
            Users::Roster => storms.with_roster_changes(),
        });
        setups.push((label, storms));
    }
    let mut totals = Totals::default();
    for seed in (u64::from(arguments.seed)..).take(arguments.storms as usize) {
        let (label, storms) = &setups[(seed % setups.len() as u64) as usize];
        totals += storms.run(seed..seed + 1).with_context(|| label.clone())?;
    }
    let Totals { storms, faults, counts, mixed, clients, slowest_recovery, .. } = totals;
    for (what, count) in [
        ("faults", faults),
        ("views", counts.views),
        ("changes of roster", counts.roster_changes),
        ("plain grants", counts.grants),
        ("lost plain holds", counts.lost_holds),
        ("grants beside another hold", mixed.joint_grants),
        ("tries", mixed.won_tries + mixed.busy_tries),
        ("grants to clients", clients.grants),
        ("moved holds of clients", clients.moved_holds),
        ("reports of a twin", counts.twins),
        ("twins stopped", counts.stopped_twins),
        ("forgotten rosters learned again", counts.relearned_rosters),
        ("disks given back", counts.returned_disks),
    ] {
        println!("{count:10} {what}");
    }
    println!("{:8.1} L slowest return to a full view", slowest_recovery.as_secs_f64());
    println!("{storms} storms: no double hold, no fence out of order, no stuck lock");
    Ok(())
}
