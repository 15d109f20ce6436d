//! The voter's rules. Every node has one vote, and lends it to one request at a time.

use mutex_core::{Flaw, NodeId, Priority, Timestamp};

use crate::queue::Queue;

/// What a voter tells a request. Each rule has at most one answer.
pub(crate) enum Answer {
    Grant(Priority),
    Failed(Priority),
    Inquire(Priority),
}

/// Every queued request knows that it has failed, or has yielded, except a [challenger]. So the
/// voter needs no record of whom it has told what.
///
/// [challenger]: Self::challenger
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Voter<const CAP: usize> {
    /// The request that has the vote.
    holder: Option<Priority>,
    queue: Queue<CAP>,
}

impl<const CAP: usize> Voter<CAP> {
    pub(crate) const fn new() -> Self {
        Self { holder: None, queue: Queue::new() }
    }

    pub(crate) fn on_request(&mut self, request: Priority) -> Option<Answer> {
        let displaced = self.challenger();
        self.queue.push(request);
        let Some(holder) = self.holder else { return self.grant_to_head() };
        let is_earliest = self.challenger().is_some_and(|earliest| earliest.node == request.node);
        Some(match displaced {
            _ if !is_earliest => Answer::Failed(request),
            // Sanders's correction: unless it is told, the displaced head never yields its votes.
            Some(displaced) => Answer::Failed(displaced),
            None => Answer::Inquire(holder),
        })
    }

    pub(crate) fn on_yield(&mut self) -> Option<Answer> {
        self.queue.push(self.holder?);
        self.grant_to_head()
    }

    pub(crate) fn on_release(&mut self) -> Option<Answer> {
        self.grant_to_head()
    }

    fn grant_to_head(&mut self) -> Option<Answer> {
        self.holder = self.queue.pop();
        self.holder.map(Answer::Grant)
    }

    /// The head of the queue, if it is earlier than the holder. The vote always goes to the head, so
    /// there is one exactly when the holder has been sent an INQUIRE about this grant.
    fn challenger(&self) -> Option<Priority> {
        self.queue.head().filter(|&head| self.holder.is_some_and(|holder| head < holder))
    }
}

/// What cannot occur.
impl<const CAP: usize> Voter<CAP> {
    pub(crate) fn check_request(&self, request: Priority) -> Result<(), Flaw> {
        request.timestamp.check()?;
        Flaw::out_of_range_if(request.timestamp == Timestamp(0), "timestamp")?;
        // The holder may ask again, since its next REQUEST can overtake its RELEASE.
        let repeated = self.queued(request.node).is_some()
            || self.lent_to(request.node).is_some_and(|held| held >= request.timestamp);
        Flaw::impossible_if(repeated, "its sender has already asked")
    }

    pub(crate) fn check_yield(&self, from: NodeId) -> Result<(), Flaw> {
        self.check_release(from)?;
        let unasked = self.challenger().is_none() || self.queued(from).is_some();
        Flaw::impossible_if(unasked, "no inquiry is open")
    }

    pub(crate) fn check_release(&self, from: NodeId) -> Result<(), Flaw> {
        Flaw::impossible_if(self.lent_to(from).is_none(), "its sender does not have the vote")
    }

    pub(crate) fn check_state(&self, is_valid: impl Fn(Priority) -> bool) -> Result<(), Flaw> {
        let mut requests = self.queue.iter().chain(self.holder);
        Flaw::out_of_range_if(!requests.all(is_valid), "request at the voter")?;
        let Some(holder) = self.holder else {
            return Flaw::impossible_if(self.queue.head().is_some(), "a free vote has a queue");
        };
        let repeated = self.queued(holder.node).is_some_and(|next| next <= holder.timestamp);
        Flaw::impossible_if(repeated, "the request that has the vote is queued for it too")
    }

    /// The timestamp of `node`'s request, if it has the vote.
    pub(crate) fn lent_to(&self, node: NodeId) -> Option<Timestamp> {
        self.holder.filter(|holder| holder.node == node).map(|holder| holder.timestamp)
    }

    /// The timestamp of `node`'s request, if it waits for the vote.
    pub(crate) fn queued(&self, node: NodeId) -> Option<Timestamp> {
        self.queue.request_of(node).map(|request| request.timestamp)
    }
}
