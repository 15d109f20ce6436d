//! What each step does.

use std::time::Duration;

use mutex_cluster::{Epoch, Error, Members, Name, NodeId, RosterChange, Ticket};
use mutex_core::Protocol;

use super::World;
use super::engine::Event;
use super::rosters::first_roster;
use crate::faults::failure::Entry;
use crate::faults::host::{Host, Stored};
use crate::faults::{Breach, Failure, Link, Step};

impl<P: Protocol> World<P> {
    /// Takes a step. No time passes.
    ///
    /// # Errors
    ///
    /// The first breach.
    ///
    /// # Panics
    ///
    /// If the step is to be taken by a node that is neither in the roster nor a spare machine.
    pub fn step(&mut self, step: Step) -> Result<(), Failure> {
        self.log.push(self.now, Entry::Step(step.clone()));
        self.take(step).map_err(|breach| self.failure(breach))
    }

    pub(super) fn take(&mut self, step: Step) -> Result<(), Breach> {
        match step {
            Step::Request(node, name) => self.request(node, &name, None)?,
            Step::Release(node, name) => self.release(node, &name)?,
            Step::Requeue(node, name) => self.requeue(node, &name)?,
            Step::Cancel(node, name) => self.cancel(node, &name)?,
            Step::Use(node, name, action) => self.use_lock(node, &name, action)?,
            Step::Crash(node) => self.stop(node),
            Step::Client(client, step) => self.client_step(client, step)?,
            Step::Leave(node) if self.hand_over(node)? => {}
            Step::Leave(node) => {
                if self.call(node, |cluster, now, out| cluster.leave(now, out)).is_some() {
                    self.judge.end_work(node);
                    self.mixed.end_work(node);
                }
                self.carry_out(node)?;
                self.stop(node);
            }
            Step::Restart(node) => self.restart(node)?,
            Step::Wipe(node) => self.lose_disk(node, None),
            Step::Backup(node) => {
                let host = &mut self.hosts[node.index()];
                host.backup = host.disk.clone();
            }
            Step::RestoreBackup(node) => {
                let Host { backup, configured, .. } = &self.hosts[node.index()];
                let first = Stored { epoch: Epoch::ZERO, roster: configured.clone() };
                self.lose_disk(node, backup.clone().or(Some(first)));
            }
            Step::Pause(node) => self.set_paused(node, true),
            Step::StopClock(node) => self.stop_clock(node),
            Step::Resume(node) => {
                self.run_clock(node);
                self.set_paused(node, false);
            }
            Step::Drift(node, ppm) => {
                self.hosts[node.index()].clock.drift(self.now, ppm);
                self.reset_alarm(node);
            }
            Step::WallClock(node, error) => {
                self.hosts[node.index()].wall_clock_error = error;
                self.reset_alarm(node);
            }
            Step::SlowDisk(node, time) => self.set_write_time(node, time),
            Step::Twin { of, on } => {
                self.may_report_errors = true;
                let Host { id, configured, joins, disk, .. } = &self.hosts[of.index()];
                let settings = (*id, configured.clone(), *joins);
                self.replace_disk(on, disk.clone());
                let twin = &mut self.hosts[on.index()];
                (twin.id, twin.configured, twin.joins) = settings;
                self.restart(on)?;
            }
            Step::Redirect { nodes, id, to } => {
                for node in (nodes & self.machines()).iter() {
                    self.hosts[node.index()].finds[id.index()] = to;
                }
            }
            Step::Reconfigure(node, roster_size) => {
                (self.may_report_errors, self.has_two_rosters) = (true, true);
                let roster = first_roster(roster_size);
                self.hosts[node.index()].configured = roster.clone();
                self.replace_disk(node, Some(Stored { epoch: Epoch::ZERO, roster }));
                self.start(node)?;
            }
            Step::Add(node, new) => self.change_roster(node, RosterChange::Add(new.to_string()))?,
            Step::Remove(node, old) => {
                self.change_roster(node, RosterChange::Remove(old.to_string()))?
            }
            Step::Join(node) => self.join(node)?,
            Step::Rejoin(node) => {
                self.hosts[node.index()].joins = true;
                self.restart(node)?;
            }
            Step::OneWay(from, to, link) => {
                self.network.aim(link);
                self.set_links(from, to, link);
            }
            Step::Between(these, those, link) => {
                self.network.aim(link);
                self.set_links(these, those, link);
                self.set_links(those, these, link);
            }
            Step::ReportLoss(node, peer) => self.report_loss(node, peer)?,
            Step::Replay(kind) => {
                self.network.recall(kind).into_iter().for_each(|p| self.transmit(p))
            }
            Step::Propose(node, members) => {
                // A refusal is a step that makes no sense at the time.
                self.call(node, |cluster, now, out| cluster.propose(now, members, out));
                self.carry_out(node)?;
            }
        }
        Ok(())
    }

    fn restart(&mut self, node: NodeId) -> Result<(), Breach> {
        self.stop(node);
        // A spare machine that has not joined has nothing to start.
        let host = &self.hosts[node.index()];
        if host.joins && host.disk.is_none() {
            return self.join(node);
        }
        if host.configured.seat(host.id).is_some() { self.start(node) } else { Ok(()) }
    }

    fn request(&mut self, node: NodeId, name: &Name, old: Option<Ticket>) -> Result<(), Breach> {
        match self.call(node, |cluster, now, out| match old {
            None => cluster.request(now, name, out),
            Some(old) => cluster.requeue(now, name, old, out),
        }) {
            Some(Ok(ticket)) => self.judge.requested(node, name, ticket),
            Some(Err(Error::TooManyLocks { .. } | Error::TooManyTickets { .. })) | None => {}
            Some(Err(error)) => return Err(Breach::Refused { node, error }),
        }
        self.carry_out(node)
    }

    fn release(&mut self, node: NodeId, name: &Name) -> Result<(), Breach> {
        if self.catch_up(node)?
            && let Some(ticket) = self.judge.end_hold(node, name)
        {
            let result =
                self.call(node, |cluster, now, out| cluster.release(now, name, ticket, out));
            result.transpose().map_err(|error| Breach::Refused { node, error })?;
        }
        self.carry_out(node)
    }

    fn requeue(&mut self, node: NodeId, name: &Name) -> Result<(), Breach> {
        if self.catch_up(node)?
            && let Some(ticket) = self.judge.end_hold(node, name)
        {
            self.request(node, name, Some(ticket))?;
        }
        Ok(())
    }

    fn cancel(&mut self, node: NodeId, name: &Name) -> Result<(), Breach> {
        if self.catch_up(node)?
            && let Some(ticket) = self.judge.next_waiter(node, name)
        {
            self.call(node, |cluster, now, out| cluster.cancel(now, name, ticket, out));
        }
        self.carry_out(node)
    }

    /// Lets users hear what is due before they pick a ticket. Returns whether the node is awake.
    pub(super) fn catch_up(&mut self, node: NodeId) -> Result<bool, Breach> {
        let is_awake = self.call(node, |cluster, now, out| cluster.tick(now, out)).is_some();
        self.carry_out(node).map(|()| is_awake)
    }

    pub(super) fn replace_disk(&mut self, node: NodeId, content: Option<Stored>) {
        self.stop(node);
        self.hosts[node.index()].disk = content;
    }

    fn stop_clock(&mut self, node: NodeId) {
        if self.node(node).is_some() {
            self.may_report_errors = true;
            self.judge.excuse(node, self.clock(node) + self.setup.lease);
            self.hosts[node.index()].clock.set_stopped(self.now, true);
            self.stopped_clocks = self.stopped_clocks.with(node);
            self.set_paused(node, true);
        }
    }

    pub(super) fn run_clock(&mut self, node: NodeId) {
        if self.stopped_clocks.contains(node) {
            self.stopped_clocks = self.stopped_clocks.without(node);
            self.hosts[node.index()].clock.set_stopped(self.now, false);
            // The node's old lease has to run out, and then those that it gave to clients.
            self.lenient_until = self.now + 2 * self.setup.lease;
        }
    }

    fn set_write_time(&mut self, node: NodeId, time: Duration) {
        let (host, latest) = (&mut self.hosts[node.index()], self.now.saturating_add(time));
        host.write_time = time;
        if let Some((_, end)) = host.process.as_mut().and_then(|process| process.write.as_mut()) {
            *end = latest.min(*end);
            self.plan(latest, Event::Written(node));
        }
    }

    fn set_paused(&mut self, node: NodeId, is_paused: bool) {
        let Some(process) = &mut self.hosts[node.index()].process else { return };
        process.is_paused = is_paused;
        self.reset_alarm(node);
        self.plan(self.now, Event::Written(node));
        for from in self.machines().without(node).iter() {
            self.plan(self.now, Event::Arrival { from, to: node });
        }
    }

    fn reset_alarm(&mut self, node: NodeId) {
        if let Some(process) = &mut self.hosts[node.index()].process {
            process.alarm = None;
            self.plan(self.now, Event::Alarm(node));
        }
    }

    fn set_links(&mut self, senders: Members, receivers: Members, link: Link) {
        for from in (senders & self.machines()).iter() {
            for to in (receivers & self.machines()).without(from).iter() {
                if let Some(reconnects) = self.network.set(from, to, link, self.now) {
                    self.plan(reconnects, Event::Reconnection { from, to });
                }
                self.plan(self.now, Event::Arrival { from, to });
            }
        }
    }
}
