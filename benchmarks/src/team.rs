//! The workers of one contender.

use anyhow::{Context, Result};
use rustix::thread::CpuSet;

use crate::Options;
use crate::child::Child;
use crate::clients::ours::Tls;
use crate::contender::Contender;
use crate::keeper::Site;
use crate::machine::{self, Port};
use crate::worker::{Order, Outcome, Role};

pub struct Team {
    pub contender: Contender,
    workers: Vec<Child>,
    _ports: Vec<Port>,
}

impl Team {
    /// Returns at once, so that all teams can sit out their first lease together.
    pub fn spawn(
        contender: Contender,
        tasks: usize,
        site: &Site,
        options: &Options,
    ) -> Result<Self> {
        let ports: Vec<_> =
            (0..options.nodes).map(|_| Port::reserve()).collect::<Result<_, _>>()?;
        let role = Role {
            contender,
            id: 0,
            roster: ports.iter().map(|port| port.address).collect(),
            tasks,
            multi_thread: options.multi_thread,
            tls: (contender == Contender::MutexTokioTls).then(Tls::generate).transpose()?,
            site: site.clone(),
        };
        let mut team = Self { contender, workers: Vec::new(), _ports: ports };
        for id in 0..options.nodes {
            let mut worker = Child::spawn("worker")?;
            worker.tell(&Role { id, ..role.clone() })?;
            team.workers.push(worker);
        }
        Ok(team)
    }

    pub fn size(&self) -> usize {
        self.workers.len()
    }

    pub fn wait_until_ready(&mut self) -> Result<()> {
        let ready = self.workers.iter_mut().try_for_each(Child::hear);
        ready.with_context(|| format!("{} did not start", self.contender))
    }

    pub fn confine(&self, cores: &CpuSet) -> Result<()> {
        self.workers.iter().try_for_each(|worker| machine::confine(worker.id(), cores))
    }

    pub fn order_one(&mut self, worker: usize, order: Order) -> Result<Outcome> {
        self.workers[worker].tell(&order)?;
        self.workers[worker].hear()
    }

    pub fn order_all(&mut self, order: Order) -> Result<Vec<Outcome>> {
        self.workers.iter_mut().try_for_each(|worker| worker.tell(&order))?;
        self.workers.iter_mut().map(Child::hear).collect()
    }
}

impl Drop for Team {
    /// All at once: one at a time, the rest would agree on a new view after each.
    fn drop(&mut self) {
        self.workers.iter_mut().for_each(Child::dismiss);
    }
}
