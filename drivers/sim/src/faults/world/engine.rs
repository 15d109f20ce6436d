//! The driver of every node: timers, deliveries, writes, and what follows from outputs.

use std::cmp::Reverse;
use std::mem;
use std::time::Duration;

use mutex_cluster::{
    Boot, Cluster, Epoch, Error, Incarnation, MAX_ROSTER, Members, NodeId, Note, Output, Time, View,
};
use mutex_core::Protocol;

use super::World;
use crate::faults::failure::Entry;
use crate::faults::host::{Process, Stored, wall_clock};
use crate::faults::judge::require;
use crate::faults::network::Packet;
use crate::faults::{Breach, Step};

/// Nearly all are messages under way. Without a limit, a flood would use up the memory unexplained.
const MAX_EVENTS: usize = 1 << 18;

/// A reason to look at something. Each checks whether it is still due, so none is ever withdrawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    Arrival { from: NodeId, to: NodeId },
    Reconnection { from: NodeId, to: NodeId },
    Written(NodeId),
    Alarm(NodeId),
    Client(u16),
    Leaving(NodeId),
}

pub(super) type Sink<'a, P> = &'a mut dyn FnMut(Output<<P as Protocol>::Message>);

impl<P: Protocol> World<P> {
    pub(super) fn start(&mut self, node: NodeId) -> Result<(), Breach> {
        let incarnation = Incarnation(self.rng.u64(..));
        let boot = Boot { now: self.clock(node), incarnation, stored: self.stored(node) };
        let host = &mut self.hosts[node.index()];
        let roster = host.disk.as_ref().map_or(&host.configured, |disk| &disk.roster).clone();
        // Machines for views that this world cannot have would only slow each start.
        let largest = self.ever_stored.len().max(roster.seats().len());
        let make = |id, size| {
            mutex_core::ConfigError::check_size(usize::from(size), largest)?;
            (self.make)(id, size)
        };
        let mut cluster = Cluster::with_roster(self.setup.config(host.id), boot, roster, make)?;
        cluster.set_configured_roster((!host.joins).then_some(&host.configured))?;
        let missed = vec![Epoch::ZERO; MAX_ROSTER.into()];
        host.process = Some(Process {
            cluster,
            is_paused: false,
            write: None,
            alarm: None,
            missed,
            last_open: View::default(),
        });
        self.plan(self.now, Event::Alarm(node));
        Ok(())
    }

    pub(super) fn stop(&mut self, node: NodeId) {
        self.run_clock(node);
        let write = self.hosts[node.index()].process.take().and_then(|process| process.write);
        if let Some((stored, _)) = write.filter(|_| self.rng.bool()) {
            self.write(node, stored);
        }
        self.judge.stopped(node);
        self.mixed.stopped(node);
        self.close_connections_of(node);
    }

    fn write(&mut self, node: NodeId, stored: Stored) {
        self.note_relearning(node, &stored.roster);
        let host = &mut self.hosts[node.index()];
        let epoch = host.disk.insert(stored).epoch;
        self.ever_stored[host.id.index()] = epoch.max(self.ever_stored[host.id.index()]);
    }

    pub(super) fn plan(&mut self, at: Duration, event: Event) {
        self.events.push(Reverse((at.max(self.now), event)));
    }

    /// Handles the next event, or returns `false` if there is none up to `end`.
    pub(super) fn next_event(&mut self, end: Duration) -> Result<bool, Breach> {
        let Some(&Reverse((at, event))) = self.events.peek().filter(|next| next.0.0 <= end) else {
            return Ok(false);
        };
        if self.events.len() > MAX_EVENTS {
            return Err(Breach::Flood { limit: MAX_EVENTS });
        }
        self.events.pop();
        self.now = at;
        match event {
            Event::Arrival { from, to } => self.deliver(from, to)?,
            Event::Client(client) => self.run_client(client)?,
            Event::Leaving(node) if self.leaving().contains(node) => {
                self.take(Step::Leave(node))?
            }
            Event::Leaving(_) => {}
            Event::Written(node) => self.finish_write(node)?,
            Event::Reconnection { from, to } => {
                if let Some(next) = self.network.reconnect(from, to, at) {
                    self.plan(next, event);
                    self.report_loss(from, self.hosts[to.index()].id)?;
                }
            }
            Event::Alarm(node) => {
                let wall_clock = wall_clock(at, self.hosts[node.index()].wall_clock_error);
                self.call(node, |cluster, now, out| {
                    cluster.set_wall_clock(now, wall_clock);
                    cluster.tick(now, out);
                });
                self.carry_out(node)?;
            }
        }
        Ok(true)
    }

    fn deliver(&mut self, from: NodeId, to: NodeId) -> Result<(), Breach> {
        if self.hosts[to.index()].process.as_ref().is_some_and(|process| process.is_paused) {
            return Ok(());
        }
        while let Some(Packet { ids: (id, addressee), message, missed, .. }) =
            self.network.arrival(from, to, self.now)
        {
            let is_heartbeat = message.kind().starts_with("heartbeat");
            if self.route(to, id) != Some(from) || self.hosts[to.index()].id != addressee {
                if is_heartbeat && self.network.delivers(to, from) {
                    self.greet(from, to)?;
                    self.greet(to, from)?;
                }
                continue;
            }
            match self.call(to, |cluster, now, out| cluster.receive(now, id, message, out)) {
                Some(Ok(())) if is_heartbeat => {
                    self.carry_out(to)?;
                    self.judge.told_of(to, missed)?;
                }
                // Limits are there to be reached, and a replayed heartbeat looks like a twin's.
                Some(Err(
                    Error::TableFull { .. }
                    | Error::TooManyEarlyMessages { .. }
                    | Error::Twin { .. },
                ))
                | Some(Ok(()))
                | None => self.carry_out(to)?,
                Some(Err(Error::NotAPeer { .. })) if self.has_roster_changes => {
                    self.carry_out(to)?
                }
                Some(Err(_)) if self.has_two_rosters => self.carry_out(to)?,
                Some(Err(error)) => return Err(Breach::Refused { node: to, error }),
            }
        }
        Ok(())
    }

    pub(super) fn report_loss(&mut self, node: NodeId, peer: NodeId) -> Result<(), Breach> {
        self.call(node, |cluster, now, out| cluster.link_lost(now, peer, out));
        self.carry_out(node)
    }

    fn finish_write(&mut self, node: NodeId) -> Result<(), Breach> {
        let host = &mut self.hosts[node.index()];
        let write = host.awake().and_then(|p| p.write.take_if(|(_, end)| *end <= self.now));
        let Some((stored, _)) = write else { return Ok(()) };
        let epoch = stored.epoch;
        require(self.stored(node) <= Some(epoch), node, "stored an epoch below its last")?;
        self.write(node, stored);
        let result = self.call(node, |cluster, now, out| cluster.stored(now, epoch, out));
        result.transpose().map_err(|error| Breach::Refused { node, error })?;
        self.carry_out(node)
    }

    /// Gives a node one input, if it is awake. Its outputs wait for [`carry_out`](Self::carry_out).
    pub(super) fn call<T>(
        &mut self,
        node: NodeId,
        input: impl FnOnce(&mut Cluster<P>, Time, Sink<'_, P>) -> T,
    ) -> Option<T> {
        let now = self.clock(node);
        let process = self.hosts[node.index()].awake()?;
        Some(input(&mut process.cluster, now, &mut |output| self.outputs.push(output)))
    }

    pub(super) fn carry_out(&mut self, node: NodeId) -> Result<(), Breach> {
        let mut outputs = mem::take(&mut self.outputs);
        outputs.drain(..).try_for_each(|output| self.on_output(node, output))?;
        self.outputs = outputs;

        let host = &mut self.hosts[node.index()];
        let clock = host.clock;
        let Some(process) = host.awake() else { return Ok(()) };
        let deadline = process.cluster.next_deadline();
        if process.alarm.replace(deadline) != Some(deadline) {
            require(deadline > clock.read(self.now), node, "left a deadline that has passed")?;
            self.plan(clock.when(deadline), Event::Alarm(node));
        }
        self.keep_assumptions(node)
    }

    fn on_output(&mut self, node: NodeId, output: Output<P::Message>) -> Result<(), Breach> {
        if self.judge_mixed(node, &output)? {
            return Ok(());
        }
        match output {
            Output::Send { to, message } => {
                let host = &self.hosts[node.index()];
                require(to != host.id, node, "sent to itself")?;
                self.counts.algorithm_messages += u64::from(message.is_algorithm());
                self.counts.upkeep_messages += u64::from(!message.is_algorithm());
                let missed = host.process.as_ref().map_or(Epoch::ZERO, |p| p.missed[to.index()]);
                let ids = (host.id, to);
                let Some(to) = self.route(node, to) else { return Ok(()) };
                let packet = Packet { from: node, to, ids, message, missed };
                self.network.remember(&packet, &mut self.rng);
                self.transmit(packet);
            }
            Output::Granted { name, ticket, fence } => {
                self.counts.grants += 1;
                let is_exact = fence.0 < 1 << f64::MANTISSA_DIGITS;
                let began_low = self.setup.stored <= Some(Epoch::floor(wall_clock(self.now, 0)));
                require(is_exact || !began_low, node, "gave a fence that a double would round")?;
                self.log.push(self.now, Entry::Granted(node, name.clone(), fence));
                let read_clock = |node: NodeId| self.hosts[node.index()].clock.read(self.now);
                let process = self.hosts[node.index()].process.as_ref();
                let epoch = process.map_or(Epoch::ZERO, |process| process.last_open.epoch);
                self.judge.granted(node, &name, (ticket, fence, epoch), &read_clock)?;
            }
            Output::Lost { name, ticket } => {
                self.counts.lost_holds += 1;
                self.log.push(self.now, Entry::Lost(node, name.clone()));
                self.judge.lost(node, &name, ticket)?;
            }
            Output::Lease { until } => {
                self.note_absences(node);
                self.judge.leased(node, self.clock(node), until)?;
            }
            Output::Store(epoch) => {
                self.log.push(self.now, Entry::Store(node, epoch));
                let host = &mut self.hosts[node.index()];
                let end = self.now.saturating_add(host.write_time);
                let overtaken = host.awake().and_then(|process| {
                    let roster = process.cluster.roster().clone();
                    process.write.replace((Stored { epoch, roster }, end))
                });
                require(overtaken.is_none(), node, "asked for two writes at once")?;
                self.plan(end, Event::Written(node));
            }
            Output::Reply { to, reply } => self.send_reply(to, reply),
            Output::Call { .. } => require(false, node, "called a member as a client does")?,
            Output::Note(note) => self.on_note(node, note)?,
            Output::Refused { .. } | Output::Revoked { .. } | Output::Holders { .. } => {
                require(false, node, "answered a question that nobody asked")?;
            }
        }
        Ok(())
    }

    fn on_note(&mut self, node: NodeId, note: Note) -> Result<(), Breach> {
        self.log.push(self.now, Entry::Note(node, note.clone()));
        match note {
            Note::ViewOpened(view) => return self.on_open(node, view),
            Note::RosterChanged => return self.on_roster_changed(node),
            Note::OnProbation(..) => self.counts.probations += 1,
            Note::MissedView(_) => self.counts.missed_views += 1,
            Note::Twin(_) => self.counts.twins += 1,
            _ => {}
        }
        require(self.may_report_errors || !note.is_error(), node, "raised a false alarm")
    }

    fn note_absences(&mut self, node: NodeId) {
        let Some(process) = &mut self.hosts[node.index()].process else { return };
        let Some(view) = process.cluster.view().filter(|&view| view == process.last_open) else {
            return;
        };
        for absent in (Members::all(MAX_ROSTER) - view.members).iter() {
            process.missed[absent.index()] = view.epoch;
        }
    }

    fn on_open(&mut self, node: NodeId, view: View) -> Result<(), Breach> {
        self.counts.views += u64::from(view.epoch > self.latest_view);
        self.latest_view = self.latest_view.max(view.epoch);
        self.hosts[node.index()].process.iter_mut().for_each(|process| process.last_open = view);
        let is_durable = view.members.iter().all(|id| self.ever_stored[id.index()] >= view.epoch);
        require(is_durable, node, "opened a view that a member had not stored")
    }

    pub(super) fn transmit(&mut self, packet: Packet<P::Message>) {
        let Packet { from, to, .. } = packet;
        let latency = self.setup.latency * self.rng.u32(10..=100) / 100;
        if let Some(due) = self.network.send(packet, self.now, latency, &mut self.rng) {
            self.plan(due, Event::Arrival { from, to });
        }
    }
}
