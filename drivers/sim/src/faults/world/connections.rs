//! The driver of every client: its timer, its connections, and what follows from its outputs.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::time::Duration;

use mutex_cluster::{
    Call, Client, ClientOutput, ConnectionId, Members, NodeId, Output, Reply, Rights, Time,
};
use mutex_core::Protocol;

use super::World;
use super::engine::Event;
use super::rosters::machine_of;
use crate::faults::Breach;
use crate::faults::clients::ClientJudge;
use crate::faults::failure::Entry;
use crate::faults::host::Clock;

/// Messages with the times at which they arrive. `None` is the end of the stream.
type Stream<T> = VecDeque<(Duration, Option<T>)>;

#[derive(Debug, Default)]
pub(super) struct Clients {
    pub hosts: BTreeMap<u16, ClientHost>,
    /// Whose each connection is.
    owners: Vec<u16>,
    pub outputs: Vec<ClientOutput>,
    pub judge: ClientJudge,
    pub leaving: Members,
}

#[derive(Debug)]
pub(super) struct ClientHost {
    pub clock: Clock,
    pub process: Option<ClientProcess>,
    pub blocked: Members,
    /// Those of earlier processes too, while calls are under way.
    connections: BTreeMap<ConnectionId, Connection>,
    /// The earliest wake-up that is planned.
    alarm: Duration,
}

#[derive(Debug)]
pub(super) struct ClientProcess {
    pub client: Client,
    pub is_paused: bool,
    rights: Rights,
    links: BTreeMap<NodeId, ConnectionId>,
    /// When each call to a member ends.
    dials: BTreeMap<NodeId, Duration>,
}

#[derive(Debug)]
struct Connection {
    /// The id by which the client knows the machine.
    member: NodeId,
    machine: NodeId,
    rights: Rights,
    /// Each is `None` once its receiver has closed the connection or died.
    calls: Option<Stream<Call>>,
    replies: Option<Stream<Reply>>,
}

impl Clients {
    pub fn host(&mut self, client: u16) -> &mut ClientHost {
        self.hosts.get_mut(&client).expect("a client's first step makes its host")
    }
}

impl ClientHost {
    pub fn new(origin: Time) -> Self {
        let (clock, connections) = (Clock::starting_at(origin), BTreeMap::new());
        Self { clock, process: None, blocked: Members::NONE, connections, alarm: Duration::MAX }
    }

    pub fn awake(&mut self) -> Option<&mut ClientProcess> {
        self.process.as_mut().filter(|process| !process.is_paused)
    }
}

impl ClientProcess {
    pub fn new(client: Client, rights: Rights) -> Self {
        Self { client, is_paused: false, rights, links: BTreeMap::new(), dials: BTreeMap::new() }
    }

    fn deals_with(&self, member: NodeId) -> bool {
        self.client.wanted().contains(member)
            || self.links.contains_key(&member)
            || self.dials.contains_key(&member)
    }
}

fn take_due<T>(stream: &mut Option<Stream<T>>, now: Duration) -> Option<Option<T>> {
    let queue =
        stream.as_mut().filter(|queue| queue.front().is_some_and(|first| first.0 <= now))?;
    let (_, message) = queue.pop_front()?;
    stream.take_if(|_| message.is_none());
    Some(message)
}

fn first_due<T>(stream: &Option<Stream<T>>) -> Option<Duration> {
    Some(stream.as_ref()?.front()?.0)
}

/// The members' ends.
impl<P: Protocol> World<P> {
    pub(super) fn send_reply(&mut self, to: ConnectionId, reply: Reply) {
        let (client, due) = (self.clients.owners[to.0 as usize], self.arrival_time());
        self.clients.judge.counts.replies += 1;
        let connection = self.clients.host(client).connections.get_mut(&to);
        if let Some(replies) = connection.and_then(|connection| connection.replies.as_mut()) {
            replies.push_back((due, Some(reply)));
        }
        self.wake_client(client, due);
    }

    /// Clients hear of it at once, or if the whole machine has died, when they give up on the silence.
    pub(super) fn close_connections_of(&mut self, machine: NodeId) {
        self.clients.leaving = self.clients.leaving.without(machine);
        for client in Vec::from_iter(self.clients.hosts.keys().copied()) {
            let due =
                if self.rng.bool() { self.arrival_time() } else { self.now + self.setup.lease };
            for connection in
                self.clients.host(client).connections.values_mut().filter(|c| c.machine == machine)
            {
                connection.calls = None;
                connection.replies.iter_mut().for_each(|replies| replies.push_back((due, None)));
            }
            self.wake_client(client, due);
        }
    }

    fn deliver_calls(&mut self, client: u16, id: ConnectionId) -> Result<(), Breach> {
        while let Some(connection) = self.clients.host(client).connections.get_mut(&id)
            && self.hosts[connection.machine.index()].awake().is_some()
            && let Some(call) = take_due(&mut connection.calls, self.now)
        {
            let (node, rights) = (connection.machine, connection.rights);
            let result = self.call(node, |cluster, now, out| match call {
                Some(call) => cluster.receive_call(now, id, rights, call, out),
                None => {
                    cluster.client_disconnected(now, id, out);
                    Ok(())
                }
            });
            result.transpose().map_err(|error| Breach::Refused { node, error })?;
            self.carry_out(node)?;
        }
        Ok(())
    }
}

/// The clients' ends.
impl<P: Protocol> World<P> {
    pub(super) fn wake_client(&mut self, client: u16, at: Duration) {
        let host = self.clients.host(client);
        if at < host.alarm {
            host.alarm = at;
            self.plan(at, Event::Client(client));
        }
    }

    /// Does all that is due for a client and its connections.
    pub(super) fn run_client(&mut self, client: u16) -> Result<(), Breach> {
        let now = self.now;
        let host = self.clients.host(client);
        if now < host.alarm {
            return Ok(());
        }
        host.alarm = Duration::MAX;
        let clear = host.connections.iter().filter(|(_, c)| !host.blocked.contains(c.machine));
        for id in Vec::from_iter(clear.map(|(&id, _)| id)) {
            self.deliver_calls(client, id)?;
            self.deliver_replies(client, id)?;
        }
        self.client_input(client, |c, now, out| c.tick(now, out));
        self.carry_out_for(client)?;
        for member in self.machines().iter() {
            self.keep_link(client, member)?;
        }

        let retry = now + self.setup.lease / 50;
        let host = self.clients.host(client);
        host.connections.retain(|_, c| c.calls.is_some() || c.replies.is_some());
        let streams =
            host.connections.values().flat_map(|c| [first_due(&c.calls), first_due(&c.replies)]);
        let mut times = Vec::from_iter(streams.flatten());
        let clock = host.clock;
        if let Some(process) = host.awake() {
            times.extend(
                process.dials.values().copied().chain([clock.when(process.client.next_deadline())]),
            );
            self.clients.judge.has_told_of_losses(client, clock.read(now))?;
        }
        // What is overdue is blocked, or waits for a process that is frozen.
        let next = times.into_iter().map(|time| if time <= now { retry } else { time }).min();
        next.inspect(|&next| self.wake_client(client, next));
        Ok(())
    }

    fn deliver_replies(&mut self, client: u16, id: ConnectionId) -> Result<(), Breach> {
        while self.clients.host(client).awake().is_some()
            && let Some(connection) = self.clients.host(client).connections.get_mut(&id)
            && let Some(reply) = take_due(&mut connection.replies, self.now)
        {
            let member = connection.member;
            match reply {
                Some(reply) => {
                    _ = self.client_input(client, |c, now, out| c.receive(now, member, reply, out))
                }
                None => self.drop_link(client, member),
            }
            self.carry_out_for(client)?;
        }
        Ok(())
    }

    /// Dials the member or hangs up, as the client wants.
    fn keep_link(&mut self, client: u16, member: NodeId) -> Result<(), Breach> {
        if !self.clients.host(client).awake().is_some_and(|process| process.deals_with(member)) {
            return Ok(());
        }
        let (now, seat) = (self.now, self.latest_roster().seat(member).and_then(machine_of));
        let answering = seat.filter(|machine| {
            let host = &mut self.hosts[machine.index()];
            host.id == member && host.awake().is_some()
        });
        let (id, lease) = (ConnectionId(self.clients.owners.len() as u64), self.setup.lease);
        let round_trip = self.arrival_time() - now + self.arrival_time();
        let host = self.clients.host(client);
        let reached = answering.filter(|&machine| !host.blocked.contains(machine));
        let link = host.process.as_ref().and_then(|process| process.links.get(&member));
        let linked = link.and_then(|id| host.connections.get(id)).map(|link| link.machine);
        let Some(process) = host.awake() else { return Ok(()) };
        let is_wanted = process.client.wanted().contains(member) && seat.is_some();
        match (is_wanted && (linked.is_none() || linked == seat), linked.is_some()) {
            (true, true) => {}
            (false, false) => _ = process.dials.remove(&member),
            (false, true) => self.drop_link(client, member),
            (true, false) if now < *process.dials.entry(member).or_insert(round_trip) => {}
            (true, false) if reached.is_some() => {
                let machine = reached.unwrap_or(member);
                process.dials.remove(&member);
                process.links.insert(member, id);
                let (rights, calls, replies) =
                    (process.rights, Some(Stream::new()), Some(Stream::new()));
                host.connections.insert(id, Connection { member, machine, rights, calls, replies });
                self.clients.owners.push(client);
                self.client_input(client, |c, now, out| c.connected(now, member, out));
            }
            (true, false) => {
                process.dials.insert(member, round_trip + lease / 20);
                self.drop_link(client, member);
            }
        }
        self.carry_out_for(client)
    }

    fn drop_link(&mut self, client: u16, member: NodeId) {
        self.hang_up(client, member);
        self.client_input(client, |c, now, out| c.disconnected(now, member, out));
    }

    pub(super) fn hang_up(&mut self, client: u16, member: NodeId) {
        let due = self.arrival_time();
        let host = self.clients.host(client);
        let id = host.process.as_mut().and_then(|process| process.links.remove(&member));
        if let Some(connection) = id.and_then(|id| host.connections.get_mut(&id)) {
            connection.replies = None;
            connection.calls.iter_mut().for_each(|calls| calls.push_back((due, None)));
        }
    }

    pub(super) fn reset_connections(&mut self, client: u16, members: Members) {
        let connections = self
            .clients
            .hosts
            .get_mut(&client)
            .into_iter()
            .flat_map(|host| host.connections.values_mut());
        for connection in connections.filter(|connection| members.contains(connection.machine)) {
            connection.replies.iter_mut().for_each(|replies| *replies = [(self.now, None)].into());
            if let Some(calls) = &mut connection.calls {
                // The rest comes late, perhaps after a newer connection has been used.
                let late = self.now + self.setup.lease * self.rng.u32(..30) / 100;
                calls.truncate(self.rng.usize(..=calls.len()));
                calls.iter_mut().for_each(|call| call.0 = late);
                calls.push_back((late, None));
            }
        }
    }

    fn arrival_time(&mut self) -> Duration {
        self.now + self.setup.latency * self.rng.u32(10..=100) / 100
    }

    /// Gives a client one input, if it is awake. Its outputs wait for `carry_out_for`.
    pub(super) fn client_input<T>(
        &mut self,
        client: u16,
        input: impl FnOnce(&mut Client, Time, &mut dyn FnMut(ClientOutput)) -> T,
    ) -> Option<T> {
        let Clients { hosts, outputs, .. } = &mut self.clients;
        let host = hosts.get_mut(&client)?;
        let now = host.clock.read(self.now);
        Some(input(&mut host.awake()?.client, now, &mut |output| outputs.push(output)))
    }

    pub(super) fn carry_out_for(&mut self, client: u16) -> Result<(), Breach> {
        while !self.clients.outputs.is_empty() {
            let outputs = mem::take(&mut self.clients.outputs);
            outputs.into_iter().try_for_each(|output| self.on_client_output(client, output))?;
        }
        Ok(())
    }

    fn on_client_output(&mut self, client: u16, output: ClientOutput) -> Result<(), Breach> {
        let (member, due) = (self.client(client).and_then(Client::member), self.arrival_time());
        self.clients.judge.is_lenient = self.is_lenient();
        let Clients { hosts, judge, .. } = &mut self.clients;
        let clocks = |client| hosts[&client].clock.read(self.now);
        if !matches!(output, Output::Call { .. } | Output::Lease { .. } | Output::Holders { .. }) {
            self.log.push(self.now, Entry::Client(client, format!("on {member:?}: {output:?}")));
        }
        match output {
            Output::Call { to, call } => {
                judge.counts.calls += 1;
                let host = self.clients.host(client);
                let id = host.process.as_ref().and_then(|process| process.links.get(&to));
                let connection = id.and_then(|id| host.connections.get_mut(id));
                if let Some(calls) = connection.and_then(|connection| connection.calls.as_mut()) {
                    calls.push_back((due, Some(call)));
                }
                self.wake_client(client, due);
            }
            Output::Lease { until } => judge.leased(client, member, clocks(client), until)?,
            Output::Granted { ticket, fence, .. } => {
                judge.granted((client, ticket), member, fence, &clocks)?
            }
            Output::Refused { ticket, why, .. } => judge.refused(client, ticket, why)?,
            Output::Revoked { ticket, until, .. } => judge.revoked(client, ticket, until)?,
            Output::Lost { ticket, .. } => judge.lost(client, ticket, clocks(client))?,
            Output::Holders { name, ticket, holders } => {
                if judge.listed(client, ticket, holders, &clocks)? {
                    self.client_input(client, |c, now, out| c.watch_again(now, &name, ticket, out));
                }
            }
            Output::Note(_) => {}
            _ => {
                return Err(Breach::Client { client, fault: "gave an output that is for members" });
            }
        }
        Ok(())
    }
}
