//! Checks what clients tell their users, with every clock in sight.
//!
//! Work under a hold goes on until it is released, or past the latest deadline that its client gave,
//! on that client's clock. A crash does not end it sooner.

use std::collections::BTreeMap;

use mutex_cluster::{Fence, Holder, Mode, Name, NodeId, Refusal, Ticket, Time};

use super::ClientCounts;
use crate::faults::Breach;
use crate::faults::mixed::{Question, can_join, exceeds_limit};

/// A ticket that has not ended.
#[derive(Clone, Debug)]
pub(in crate::faults) struct Open {
    pub name: Name,
    pub question: Question,
    pub hold: Option<Hold>,
    pub last_list: Option<Vec<Holder>>,
    /// For a try: the requests that have been open at some moment since it was made.
    rivals: Vec<Rival>,
    /// For a revocation: the holds that there were when it was asked for.
    targets: Vec<(u16, Ticket)>,
}

#[derive(Clone, Copy, Debug)]
struct Rival {
    mode: Mode,
    has_waited: bool,
}

impl Open {
    fn is_try(&self) -> bool {
        matches!(&self.question, Question::Request(request) if request.is_try())
    }

    fn as_rival(&self) -> Option<Rival> {
        let Question::Request(request) = &self.question else { return None };
        // A downgrade that reaches the member after a revocation has no effect there.
        let mode = self.hold.filter(|h| !h.is_revoked).map_or(request.mode(), |hold| hold.mode);
        Some(Rival { mode, has_waited: self.hold.is_none() })
    }

    /// Whether a try had reason to be refused. A dead client's hold is none: it may have been released.
    fn was_busy(&self, mode: Mode) -> bool {
        let modes = Vec::from_iter(self.rivals.iter().map(|rival| rival.mode));
        let is_counted = matches!(mode, Mode::Permits { .. });
        modes.iter().any(|&other| !can_join(mode, other))
            || exceeds_limit(mode, &modes)
            || is_counted && self.rivals.iter().any(|rival| rival.has_waited)
    }
}

#[derive(Clone, Copy, Debug)]
pub(in crate::faults) struct Hold {
    pub mode: Mode,
    pub fence: Fence,
    pub is_revoked: bool,
    until: Time,
    member: Option<NodeId>,
}

#[derive(Clone, Debug, Default)]
struct Record {
    /// The holds of crashed clients.
    orphans: Vec<(u16, Hold)>,
    highest: Option<Fence>,
    highest_exclusive: Option<Fence>,
}

#[derive(Clone, Debug, Default)]
pub(in crate::faults) struct ClientJudge {
    open: BTreeMap<(u16, Ticket), Open>,
    locks: BTreeMap<Name, Record>,
    leases: BTreeMap<u16, Time>,
    pub last_refusal: BTreeMap<u16, Refusal>,
    /// While an assumption of the cluster is broken, only progress is judged.
    pub is_lenient: bool,
    pub counts: ClientCounts,
}

/// What users do.
impl ClientJudge {
    /// Oldest first, for each client.
    pub fn open(&self) -> impl Iterator<Item = (u16, Ticket, &Open)> {
        self.open.iter().map(|(&(client, ticket), open)| (client, ticket, open))
    }

    pub fn asked(&mut self, client: u16, ticket: Ticket, name: &Name, question: Question) {
        let (name, rivals, targets) = (name.clone(), Vec::new(), Vec::new());
        let mut open = Open { name, question, hold: None, last_list: None, rivals, targets };
        for (&key, other) in &mut self.open {
            if other.name != open.name {
                continue;
            }
            if other.is_try() && other.hold.is_none() {
                other.rivals.extend(open.as_rival());
            }
            if open.is_try() {
                open.rivals.extend(other.as_rival());
            } else if open.question == Question::Revoke && other.hold.is_some() {
                open.targets.push(key);
            }
        }
        self.open.insert((client, ticket), open);
    }

    pub fn ended(&mut self, client: u16, ticket: Ticket) {
        self.open.remove(&(client, ticket));
    }

    pub fn downgraded(&mut self, client: u16, ticket: Ticket) {
        let open = self.open.get_mut(&(client, ticket));
        open.and_then(|open| open.hold.as_mut())
            .into_iter()
            .for_each(|hold| hold.mode = Mode::Shared);
    }

    pub fn stopped(&mut self, client: u16, goes_on_working: bool) {
        self.open.retain(|&(owner, _), open| {
            // Its next run numbers its tickets afresh.
            open.targets.retain(|&(holder, _)| holder != client);
            let orphan = open.hold.filter(|_| owner == client && goes_on_working);
            self.locks
                .entry(open.name.clone())
                .or_default()
                .orphans
                .extend(orphan.map(|hold| (client, hold)));
            owner != client
        });
    }
}

/// What clients say.
impl ClientJudge {
    pub fn leased(
        &mut self,
        client: u16,
        member: Option<NodeId>,
        now: Time,
        until: Time,
    ) -> Result<(), Breach> {
        self.leases.insert(client, until);
        let own = self.open.iter_mut().filter(|((owner, _), _)| *owner == client);
        for hold in own.flat_map(|(_, open)| &mut open.hold).filter(|hold| !hold.is_revoked) {
            require(now < hold.until, client, "revived a hold that had run out")?;
            require(hold.until <= until, client, "took back a deadline")?;
            self.counts.moved_holds += u64::from(hold.member != member);
            (hold.until, hold.member) = (until, member);
        }
        Ok(())
    }

    pub fn granted(
        &mut self,
        (client, ticket): (u16, Ticket),
        member: Option<NodeId>,
        fence: Fence,
        clocks: &dyn Fn(u16) -> Time,
    ) -> Result<(), Breach> {
        let Some(Open { name, question: Question::Request(request), hold: None, .. }) =
            self.open.get(&(client, ticket)).cloned()
        else {
            return require(false, client, "granted a ticket that was not waiting");
        };
        let (mode, until) = (request.mode(), self.leases.get(&client).copied().unwrap_or_default());
        require(clocks(client) < until, client, "granted a hold that had run out")?;

        let record = self.locks.entry(name.clone()).or_default();
        record.orphans.retain(|(owner, hold)| clocks(*owner) < hold.until);
        let living = self.open.iter().filter(|(_, open)| open.name == name);
        let living = living.filter_map(|(&(owner, _), open)| Some((owner, open.hold?)));
        let at_work = living
            .chain(record.orphans.iter().copied())
            .filter(|(owner, hold)| clocks(*owner) < hold.until);
        let others = Vec::from_iter(at_work.map(|(_, hold)| hold.mode));
        // Grants that can be held together may reach their clients in either order.
        let floor = if mode == Mode::Exclusive { record.highest } else { record.highest_exclusive };
        if !self.is_lenient {
            let fits =
                others.iter().all(|&other| can_join(mode, other)) && !exceeds_limit(mode, &others);
            require(fits, client, "was granted a hold that conflicts with another")?;
            require(
                floor < Some(fence),
                client,
                "was given a fence that is not above an earlier one",
            )?;
        }
        record.highest = record.highest.max(Some(fence));
        record.highest_exclusive =
            record.highest_exclusive.max(Some(fence).filter(|_| mode == Mode::Exclusive));
        self.counts.grants += 1;
        self.find(client, ticket)?.hold =
            Some(Hold { mode, fence, is_revoked: false, until, member });
        Ok(())
    }

    pub fn refused(&mut self, client: u16, ticket: Ticket, why: Refusal) -> Result<(), Breach> {
        let open = self.find(client, ticket)?.clone();
        require(open.hold.is_none(), client, "refused a ticket that held")?;
        if let (Refusal::Busy | Refusal::Unconfirmed, Question::Request(request)) =
            (why, &open.question)
        {
            require(request.is_try(), client, "refused a request that was willing to wait")?;
            let is_true = why != Refusal::Busy || open.was_busy(request.mode());
            require(is_true || self.is_lenient, client, "called a free lock busy")?;
        }
        self.counts.busy_tries += u64::from(why == Refusal::Busy);
        self.counts.refusals += 1;
        self.last_refusal.insert(client, why);
        self.ended(client, ticket);
        Ok(())
    }

    pub fn revoked(&mut self, client: u16, ticket: Ticket, until: Time) -> Result<(), Breach> {
        self.counts.revoked_holds += 1;
        let hold = self.find(client, ticket)?.hold.as_mut().filter(|hold| hold.until == until);
        require(
            hold.map(|hold| hold.is_revoked = true).is_some(),
            client,
            "moved a revoked hold's deadline",
        )?;
        let revoked = self.find(client, ticket)?.clone();
        let tries = self.open.values_mut().filter(|it| it.name == revoked.name && it.is_try());
        let exclusive = revoked.as_rival().filter(|rival| rival.mode == Mode::Exclusive);
        tries.for_each(|attempt| attempt.rivals.extend(exclusive));
        Ok(())
    }

    pub fn lost(&mut self, client: u16, ticket: Ticket, now: Time) -> Result<(), Breach> {
        let was_due = self.find(client, ticket)?.hold.is_some_and(|hold| hold.until <= now);
        self.counts.lost_holds += 1;
        self.ended(client, ticket);
        require(was_due, client, "ended a hold before its deadline")
    }

    /// Returns whether the ticket is a watch.
    pub fn listed(
        &mut self,
        client: u16,
        ticket: Ticket,
        holders: Vec<Holder>,
        clocks: &dyn Fn(u16) -> Time,
    ) -> Result<bool, Breach> {
        for key in std::mem::take(&mut self.find(client, ticket)?.targets) {
            let hold = self.open.get(&key).and_then(|open| open.hold);
            let is_over = hold.is_none_or(|hold| hold.is_revoked || hold.until <= clocks(key.0));
            require(
                is_over || self.is_lenient,
                client,
                "finished revoking before a holder was told",
            )?;
        }
        self.counts.lists += u64::from(!holders.is_empty());
        let open = self.find(client, ticket)?;
        require(
            !matches!(open.question, Question::Request(_)),
            client,
            "sent a list for a request",
        )?;
        let is_watch = open.question == Question::Watch;
        open.last_list = Some(holders);
        if !is_watch {
            self.ended(client, ticket);
        }
        Ok(is_watch)
    }

    /// After a client that is awake has had its turn.
    pub fn has_told_of_losses(&self, client: u16, now: Time) -> Result<(), Breach> {
        let mut holds = self.open().filter(|open| open.0 == client).filter_map(|open| open.2.hold);
        require(holds.all(|hold| now < hold.until), client, "did not report a loss at its deadline")
    }

    fn find(&mut self, client: u16, ticket: Ticket) -> Result<&mut Open, Breach> {
        let fault = "spoke of a ticket that was not open";
        self.open.get_mut(&(client, ticket)).ok_or(Breach::Client { client, fault })
    }
}

fn require(holds: bool, client: u16, fault: &'static str) -> Result<(), Breach> {
    if holds { Ok(()) } else { Err(Breach::Client { client, fault }) }
}
