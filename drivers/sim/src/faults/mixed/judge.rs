//! Checks each promise about tries, shared holds, permits, lists and revocation, from the outside.
//!
//! It keeps every ticket's history. *Moments* count the events that it has seen, over all nodes.

use std::collections::BTreeMap;

use mutex_cluster::{Fence, Label, Members, Mode, Name, NodeId, Refusal, Request, Ticket, Time};

use super::MixedCounts;
use crate::faults::Breach;

/// The deadline of a hold whose user has stopped working.
const STOPPED: Time = Time(0);

pub(in crate::faults) type Clocks<'a> = &'a dyn Fn(NodeId) -> Time;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::faults) enum Question {
    Request(Request),
    Holders,
    Watch,
    Revoke,
}

/// One entry of a list of holders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::faults) struct Sighting {
    pub node: NodeId,
    pub ticket: u64,
    pub fence: Fence,
    pub label: Label,
}

/// Where an open ticket stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::faults) enum State {
    Waiting,
    Holding(Mode),
    Revoked,
    /// A try or a question, whose answer needs no holder to leave.
    Asking,
    /// A watch that has asked for the next change.
    Watching,
    /// A watch that has not.
    Lagging,
}

#[derive(Clone, Debug)]
struct Claim {
    /// The machine, and the id by which its peers know it.
    node: NodeId,
    id: NodeId,
    ticket: Ticket,
    question: Question,
    state: State,
    asked: u64,
    /// When its user ended it, or was told of its end, or died.
    ended: Option<u64>,
    grant: Option<Grant>,
    /// A watch's last list.
    seen: Option<Vec<Sighting>>,
}

#[derive(Clone, Copy, Debug)]
struct Grant {
    at: u64,
    fence: Fence,
    /// As it is now, after any downgrade.
    mode: Mode,
    /// On its node's clock. Work may go on until then, even after a crash, unless it is released.
    sure_until: Time,
}

impl Claim {
    fn request(&self) -> Option<&Request> {
        if let Question::Request(request) = &self.question { Some(request) } else { None }
    }

    fn lasted_until(&self, moment: u64) -> bool {
        self.ended.is_none_or(|ended| ended >= moment)
    }

    fn is_at_work(&self, clocks: Clocks) -> bool {
        self.grant.is_some_and(|grant| clocks(self.node) < grant.sure_until)
    }

    fn sighting(&self) -> Option<Sighting> {
        let (fence, label) = (self.grant?.fence, self.request()?.label().clone());
        Some(Sighting { node: self.id, ticket: self.ticket.number(), fence, label })
    }

    fn stop_work(&mut self) {
        self.grant.iter_mut().for_each(|grant| grant.sure_until = STOPPED);
    }
}

#[derive(Clone, Debug, Default)]
pub(in crate::faults) struct MixedJudge {
    locks: BTreeMap<Name, Vec<Claim>>,
    leases: BTreeMap<NodeId, Time>,
    /// The nodes that have said why their lease must end early.
    may_end_early: Members,
    moment: u64,
    /// While an assumption of the cluster is broken, only progress is judged.
    pub is_lenient: bool,
    pub counts: MixedCounts,
}

/// What users do.
impl MixedJudge {
    pub fn knows(&self, name: &Name) -> bool {
        self.locks.contains_key(name)
    }

    /// Every open ticket of a lock, oldest first.
    pub fn open(&self, name: &Name) -> impl Iterator<Item = (NodeId, Ticket, State)> {
        let claims = self.claims(name).filter(|claim| claim.ended.is_none());
        claims.map(|claim| (claim.node, claim.ticket, claim.state))
    }

    /// A node with a watch whose last list is not that of the lock's holds.
    pub fn outdated_watcher(&self, name: &Name) -> Option<NodeId> {
        let open = || self.claims(name).filter(|claim| claim.ended.is_none());
        let holds = Vec::from_iter(open().filter_map(Claim::sighting));
        let is_true =
            |seen: &Vec<_>| seen.len() == holds.len() && holds.iter().all(|h| seen.contains(h));
        let mut watches = open().filter(|claim| claim.question == Question::Watch);
        watches.find(|watch| !watch.seen.as_ref().is_some_and(is_true)).map(|watch| watch.node)
    }

    pub fn asked(
        &mut self,
        (node, id): (NodeId, NodeId),
        name: &Name,
        ticket: Ticket,
        question: Question,
    ) {
        let state = match &question {
            Question::Request(request) if !request.is_try() => State::Waiting,
            _ => State::Asking,
        };
        let asked = self.tick();
        let claim = Claim {
            node,
            id,
            ticket,
            question,
            state,
            asked,
            ended: None,
            grant: None,
            seen: None,
        };
        self.locks.entry(name.clone()).or_default().push(claim);
    }

    pub fn asked_again(&mut self, node: NodeId, name: &Name, ticket: Ticket) -> Result<(), Breach> {
        let now = self.tick();
        let watch = self.claim(node, name, ticket)?;
        (watch.state, watch.asked) = (State::Watching, now);
        Ok(())
    }

    pub fn downgraded(&mut self, node: NodeId, name: &Name, ticket: Ticket) -> Result<(), Breach> {
        let claim = self.claim(node, name, ticket)?;
        claim.state = State::Holding(Mode::Shared);
        claim.grant.iter_mut().for_each(|grant| grant.mode = Mode::Shared);
        self.counts.downgrades += 1;
        Ok(())
    }

    pub fn ended(&mut self, node: NodeId, name: &Name, ticket: Ticket) -> Result<(), Breach> {
        self.close(node, name, ticket).map(Claim::stop_work)
    }

    /// The node's users have stopped all work under its holds.
    pub fn end_work(&mut self, node: NodeId) {
        self.open_on(node).for_each(Claim::stop_work);
    }

    pub fn stopped(&mut self, node: NodeId) {
        let now = self.tick();
        self.leases.remove(&node);
        self.open_on(node).for_each(|claim| claim.ended = Some(now));
    }
}

/// What nodes say.
impl MixedJudge {
    /// The node was removed, or has found an assumption broken. Work under its holds may still go on.
    pub fn gave_cause(&mut self, node: NodeId) {
        self.may_end_early = self.may_end_early.with(node);
    }

    pub fn leased(&mut self, node: NodeId, until: Time) {
        self.may_end_early = self.may_end_early.without(node);
        self.leases.insert(node, until);
        let extended = self.open_on(node).filter(|claim| claim.state != State::Revoked);
        let at_work =
            extended.flat_map(|claim| &mut claim.grant).filter(|g| g.sure_until != STOPPED);
        at_work.for_each(|grant| grant.sure_until = until);
    }

    pub fn granted(
        &mut self,
        node: NodeId,
        name: &Name,
        (ticket, fence): (Ticket, Fence),
        clocks: Clocks,
    ) -> Result<(), Breach> {
        let is_pending = |c: &&Claim| c.node == node && c.ended.is_none() && c.grant.is_none();
        let next =
            self.claims(name).filter(is_pending).find_map(|c| Some((c.ticket, c.request()?)));
        let Some((_, request)) = next.filter(|(next, _)| *next == ticket) else {
            return Err(breach(node, name, "granted a request that was not its oldest"));
        };
        let (mode, is_try) = (request.mode(), request.is_try());
        let sure_until = self.leases.get(&node).copied().unwrap_or_default();
        self.require(clocks(node) < sure_until, node, name, "granted without a running lease")?;

        let at_work = self.claims(name).filter(|claim| claim.is_at_work(clocks));
        let others = Vec::from_iter(at_work.filter_map(|claim| Some(claim.grant?.mode)));
        let can_join_all = others.iter().all(|&other| can_join(mode, other));
        self.require(can_join_all, node, name, "granted a hold that conflicts with another")?;
        self.require(!exceeds_limit(mode, &others), node, name, "granted too many permits")?;

        let is_shared = |claim: &Claim| claim.request().is_some_and(|r| r.mode() == Mode::Shared);
        let earlier = || self.claims(name).filter(|c| mode != Mode::Shared || !is_shared(c));
        let grows = earlier().all(|claim| claim.grant.is_none_or(|grant| grant.fence < fence));
        self.require(grows, node, name, "gave a fence that is not above an earlier one")?;

        self.counts.joint_grants += u64::from(!others.is_empty());
        self.counts.won_tries += u64::from(is_try);
        let grant = Grant { at: self.tick(), fence, mode, sure_until };
        let claim = self.claim(node, name, ticket)?;
        (claim.state, claim.grant) = (State::Holding(mode), Some(grant));
        Ok(())
    }

    pub fn refused(
        &mut self,
        node: NodeId,
        name: &Name,
        ticket: Ticket,
        why: Refusal,
    ) -> Result<(), Breach> {
        let claim = self.close(node, name, ticket)?.clone();
        let Some(request) = claim.request().filter(|_| claim.grant.is_none()) else {
            return Err(breach(node, name, "refused a ticket that was not a pending request"));
        };
        let mode = request.mode();
        // The holds and waiters during the call, each with the mode that it began with.
        let others = self.claims(name).filter(|other| other.lasted_until(claim.asked));
        let others = others.filter(|other| (other.node, other.ticket) != (node, ticket));
        let others = others.filter_map(|other| {
            let began = other.request().filter(|r| other.grant.is_some() || !r.is_try())?;
            Some((other, began.mode()))
        });
        let others = Vec::from_iter(others);
        if let Refusal::Mismatch { asked, held, node: holder } = why {
            let is_named = |&(other, began): &(&Claim, Mode)| {
                other.id == holder && other.grant.is_some() && limit(began) == limit(held)
            };
            let is_true =
                asked == mode && limit(held) != limit(mode) && others.iter().any(is_named);
            self.require(is_true, node, name, "reported a mismatch that did not exist")?;
            self.counts.mismatches += 1;
            return Ok(());
        }
        self.require(request.is_try(), node, name, "refused a request that was willing to wait")?;
        let modes = Vec::from_iter(others.iter().map(|&(_, began)| began));
        let waited = |other: &Claim| other.grant.is_none_or(|grant| grant.at > claim.asked);
        let is_behind_waiter = limit(mode).is_some() && others.iter().any(|(o, _)| waited(o));
        let conflicts = modes.iter().any(|&other| !can_join(mode, other));
        let was_busy = conflicts || exceeds_limit(mode, &modes) || is_behind_waiter;
        self.require(was_busy, node, name, "called a free lock busy")?;
        self.counts.busy_tries += 1;
        Ok(())
    }

    pub fn revoked(
        &mut self,
        node: NodeId,
        name: &Name,
        ticket: Ticket,
        until: Time,
    ) -> Result<(), Breach> {
        let claim = self.claim(node, name, ticket)?;
        let (State::Holding(_), Some(grant)) = (claim.state, claim.grant) else {
            return Err(breach(node, name, "revoked a ticket that did not hold"));
        };
        claim.state = State::Revoked;
        let is_cause = |c: &Claim| c.question == Question::Revoke && c.lasted_until(grant.at);
        let was_asked = self.claims(name).any(is_cause);
        self.require(was_asked, node, name, "revoked a hold that nobody had asked it to")?;
        self.require(until == grant.sure_until, node, name, "moved a revoked hold's deadline")?;
        self.counts.revoked_holds += 1;
        Ok(())
    }

    pub fn lost(
        &mut self,
        node: NodeId,
        name: &Name,
        ticket: Ticket,
        clocks: Clocks,
    ) -> Result<(), Breach> {
        let has_cause = self.may_end_early.contains(node);
        let claim = self.close(node, name, ticket)?;
        let was_due = claim.grant.is_some() && (has_cause || !claim.is_at_work(clocks));
        self.require(was_due, node, name, "ended a hold before its deadline")
    }

    pub fn listed(
        &mut self,
        node: NodeId,
        name: &Name,
        (ticket, list): (Ticket, Vec<Sighting>),
        clocks: Clocks,
    ) -> Result<(), Breach> {
        let query = self.claim(node, name, ticket)?.clone();
        let is_wanted = query.request().is_none() && query.state != State::Lagging;
        self.require(is_wanted, node, name, "sent a list that nobody waited for")?;

        let during = || self.claims(name).filter(|claim| claim.lasted_until(query.asked));
        let existed = |seen: &Sighting| during().any(|c| c.sighting().as_ref() == Some(seen));
        self.require(list.iter().all(existed), node, name, "listed a hold that did not exist")?;

        let began_before = |claim: &Claim| claim.grant.is_some_and(|grant| grant.at < query.asked);
        let throughout =
            || during().filter(|c| began_before(c) && c.ended.is_none() && c.is_at_work(clocks));
        let is_complete = throughout().filter_map(Claim::sighting).all(|hold| list.contains(&hold));
        self.require(is_complete, node, name, "left a hold out of a list")?;
        if query.question == Question::Revoke {
            let all_know = throughout().all(|claim| claim.state == State::Revoked);
            self.require(all_know, node, name, "finished revoking before a holder was told")?;
        }

        self.counts.lists += u64::from(!list.is_empty());
        if query.question == Question::Watch {
            let watch = self.claim(node, name, ticket)?;
            (watch.state, watch.seen) = (State::Lagging, Some(list));
            return Ok(());
        }
        self.close(node, name, ticket).map(drop)
    }
}

impl MixedJudge {
    fn tick(&mut self) -> u64 {
        self.moment += 1;
        self.moment
    }

    fn claims(&self, name: &Name) -> impl Iterator<Item = &Claim> + use<'_> {
        self.locks.get(name).into_iter().flatten()
    }

    fn open_on(&mut self, node: NodeId) -> impl Iterator<Item = &mut Claim> {
        self.locks.values_mut().flatten().filter(move |c| c.node == node && c.ended.is_none())
    }

    fn claim(&mut self, node: NodeId, name: &Name, ticket: Ticket) -> Result<&mut Claim, Breach> {
        let mut claims = self.locks.get_mut(name).into_iter().flatten();
        let claim = claims.rfind(|c| (c.node, c.ticket, c.ended) == (node, ticket, None));
        claim.ok_or_else(|| breach(node, name, "spoke of a ticket that was not open"))
    }

    fn close(&mut self, node: NodeId, name: &Name, ticket: Ticket) -> Result<&mut Claim, Breach> {
        let now = self.tick();
        let claim = self.claim(node, name, ticket)?;
        claim.ended = Some(now);
        Ok(claim)
    }

    fn require(
        &self,
        holds: bool,
        node: NodeId,
        name: &Name,
        fault: &'static str,
    ) -> Result<(), Breach> {
        if holds || self.is_lenient { Ok(()) } else { Err(breach(node, name, fault)) }
    }
}

pub(super) fn breach(node: NodeId, name: &Name, fault: &'static str) -> Breach {
    Breach::Promise { node, name: name.clone(), fault }
}

fn limit(mode: Mode) -> Option<u32> {
    if let Mode::Permits { limit, .. } = mode { Some(limit) } else { None }
}

pub(in crate::faults) fn can_join(one: Mode, other: Mode) -> bool {
    one != Mode::Exclusive && other != Mode::Exclusive && limit(one) == limit(other)
}

pub(in crate::faults) fn exceeds_limit(mode: Mode, others: &[Mode]) -> bool {
    let count = |&mode| if let Mode::Permits { count, .. } = mode { u64::from(count) } else { 0 };
    limit(mode)
        .is_some_and(|limit| others.iter().chain([&mode]).map(count).sum::<u64>() > limit.into())
}
