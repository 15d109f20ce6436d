//! Every algorithm, option and quorum system, by name.

mod entries;
mod recipe;

use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use mutex_core::{ConfigError, NodeId, Protocol};
use mutex_sim::{Measurements, ModelCheck, Report, RunError, Simulation, Trace};
use serde::Serialize;

use crate::command::plain_table;
use entries::{ENTRIES, Entry};
use recipe::{Job, Recipe};

/// Room for any simulated cluster.
const LARGE: usize = Algorithm::MAX_NODES as usize;
/// A model check stores many states of each node, so it uses small ones.
const SMALL: usize = ModelCheck::MAX_NODES as usize;

/// An algorithm with its options. It parses from a name such as `maekawa:grid`.
///
/// Each way of running it has two levels of error. The outer says that the options do not suit the
/// cluster size, and the inner is the run's own.
#[derive(Clone, Debug)]
pub struct Algorithm {
    name: String,
    recipe: Recipe,
}

impl Algorithm {
    /// The largest cluster.
    pub const MAX_NODES: u16 = 1024;

    /// Every name of `dmutex list`, with default values.
    pub fn all() -> impl Iterator<Item = Self> {
        ENTRIES.iter().map(|entry| Self { name: entry.name.into(), recipe: entry.recipe.clone() })
    }

    /// Whether this is an algorithm's plain name, with no option.
    pub fn is_textbook(&self) -> bool {
        !self.name.contains(':')
    }

    /// Checks that the options suit a cluster of this size.
    pub fn check_size(&self, nodes: u16) -> Result<()> {
        self.build::<LARGE, _>(nodes, Nothing)
    }

    /// [`Simulation::measure_with_progress`].
    pub fn measure(
        &self,
        simulation: &Simulation,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Result<Measurements, RunError>> {
        self.build::<LARGE, _>(simulation.nodes, Measure(simulation, progress))
    }

    /// [`Simulation::trace`].
    pub fn trace(&self, simulation: &Simulation) -> Result<Result<Trace, RunError>> {
        self.build::<LARGE, _>(simulation.nodes, Record(simulation))
    }

    /// [`ModelCheck::run_with_progress`].
    pub fn check(
        &self,
        check: &ModelCheck,
        progress: impl FnMut(u64) + Send + 'static,
    ) -> Result<Result<Report, RunError>> {
        self.search(Search(check, Box::new(progress)))
    }

    /// Not generic, so that each algorithm's search is compiled here and nowhere else.
    fn search(&self, search: Search) -> Result<Result<Report, RunError>> {
        self.build::<SMALL, _>(search.0.nodes, search)
    }

    fn build<const CAP: usize, J: Job>(&self, nodes: u16, job: J) -> Result<J::Output> {
        self.recipe.build::<CAP, J>(nodes, job).with_context(|| format!("{self} at {nodes} nodes"))
    }
}

impl FromStr for Algorithm {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, value) = text.split_once('=').map_or((text, None), |(n, v)| (n, Some(v)));
        let is_named = |entry: &&Entry| entry.name == name || entry.alias == Some(name);
        let Some(entry) = ENTRIES.iter().find(is_named) else {
            let names: Vec<_> = ENTRIES.iter().map(|entry| entry.name).collect();
            bail!("the names are {}", names.join(", "));
        };
        let recipe = match (value, &entry.parameter) {
            (None, _) => entry.recipe.clone(),
            (Some(_), None) => bail!("{name} takes no value"),
            (Some(value), Some(parameter)) => (parameter.parse)(value)
                .map_err(|error| anyhow!("{error}; write it like {name}={}", parameter.example))?,
        };
        Ok(Self { name: text.split_whitespace().collect(), recipe })
    }
}

impl Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// The output of `dmutex list`.
pub(crate) fn listing() -> String {
    let mut table = plain_table(&["name", "what it is", "may end in"]);
    for Entry { name, alias, about, parameter, .. } in ENTRIES {
        let alias = alias.map(|alias| format!(" (also {alias})"));
        let value =
            parameter.as_ref().map(|value| format!("={} ({})", value.example, value.meaning));
        let about = format!("{about}{}", alias.unwrap_or_default());
        table.add_row([*name, &about, &value.unwrap_or_default()]);
    }
    table.trim_fmt() + "\n"
}

/// What every job may assume of an algorithm's nodes.
trait Node: Protocol<Message: Serialize + Send> + Send + 'static {}

impl<P: Protocol<Message: Serialize + Send> + Send + 'static> Node for P {}

type Constructor<'a, P> = &'a dyn Fn(NodeId, u16) -> Result<P, ConfigError>;

struct Nothing;

impl Job for Nothing {
    type Output = ();

    fn run<P: Node>(self, _: Constructor<P>) {}
}

struct Measure<'a>(&'a Simulation, &'a mut dyn FnMut(u64));

impl Job for Measure<'_> {
    type Output = Result<Measurements, RunError>;

    fn run<P: Node>(self, new: Constructor<P>) -> Self::Output {
        self.0.measure_with_progress(new, self.1)
    }
}

struct Record<'a>(&'a Simulation);

impl Job for Record<'_> {
    type Output = Result<Trace, RunError>;

    fn run<P: Node>(self, new: Constructor<P>) -> Self::Output {
        self.0.trace(new)
    }
}

struct Search<'a>(&'a ModelCheck, Box<dyn FnMut(u64) + Send>);

impl Job for Search<'_> {
    type Output = Result<Report, RunError>;

    fn run<P: Node>(self, new: Constructor<P>) -> Self::Output {
        self.0.run_with_progress(new, self.1)
    }
}
