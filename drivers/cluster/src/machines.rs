//! A fresh state machine for every view that this node could be in.

use alloc::collections::BTreeMap;

use mutex_core::{ConfigError, Digest, NodeId, Protocol, Status};

use crate::{Config, Members, StartError, Terms};

/// Built at the start, so that a change of view cannot fail and a new lock costs only a clone.
#[derive(Clone, Debug)]
pub(crate) struct Machines<P> {
    id: NodeId,
    by_size_and_rank: BTreeMap<(u16, NodeId), P>,
}

impl<P: Protocol> Machines<P> {
    pub fn new(
        config: &Config,
        make: &mut dyn FnMut(NodeId, u16) -> Result<P, ConfigError>,
    ) -> Result<Self, StartError> {
        let mut by_size_and_rank = BTreeMap::new();
        for size in config.majority() as u16..=config.roster_size {
            // Each absent node with a lower id takes one off this node's.
            let absent = config.roster_size - size;
            for id in (config.id.0.saturating_sub(absent)..=config.id.0.min(size - 1)).map(NodeId) {
                let machine = make(id, size).and_then(|machine| check_fresh(machine, id, size));
                let machine = machine.map_err(|error| StartError::Algorithm { id, size, error })?;
                by_size_and_rank.insert((size, id), machine);
            }
        }
        Ok(Self { id: config.id, by_size_and_rank })
    }

    /// `members` must be a majority with this node in it.
    pub fn for_view(&self, members: Members) -> &P {
        &self.by_size_and_rank[&(members.len() as u16, members.rank(self.id))]
    }

    pub fn terms(&self, config: &Config) -> Terms {
        // Collecting keeps one for each size, which is what other nodes have in common with this one.
        let by_size: BTreeMap<u16, u64> =
            self.by_size_and_rank.values().map(|p| (p.cluster_size(), p.config_digest())).collect();
        let mut options = Digest::new();
        by_size.into_values().for_each(|digest| options.add(digest));
        Terms::new(config, self.for_view(config.roster()).name(), options.finish())
    }
}

fn check_fresh<P: Protocol>(machine: P, id: NodeId, size: u16) -> Result<P, ConfigError> {
    if (machine.id(), machine.cluster_size(), machine.status()) == (id, size, Status::Idle) {
        Ok(machine)
    } else {
        Err(ConfigError::Invalid("the constructor must return an idle node with that id and size"))
    }
}
