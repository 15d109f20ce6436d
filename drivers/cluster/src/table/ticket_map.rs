//! Values in the order of their tickets.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;

use crate::Ticket;

/// A sorted map that holds its first entry inline, because most locks have one ticket at most.
#[derive(Clone, Debug)]
pub(super) struct TicketMap<T> {
    /// The lowest ticket. `None` only if the map is empty.
    first: Option<(Ticket, T)>,
    #[expect(clippy::box_collection, reason = "it keeps every lock small and quick to drop")]
    rest: Option<Box<BTreeMap<Ticket, T>>>,
}

impl<T> Default for TicketMap<T> {
    fn default() -> Self {
        Self { first: None, rest: None }
    }
}

impl<T> TicketMap<T> {
    pub fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.as_ref().map_or(0, |rest| rest.len())
    }

    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    pub fn first(&self) -> Option<(Ticket, &T)> {
        self.first.as_ref().map(|(ticket, value)| (*ticket, value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Ticket, &T)> {
        let rest = self.rest.iter().flat_map(|rest| rest.iter());
        self.first().into_iter().chain(rest.map(|(ticket, value)| (*ticket, value)))
    }

    pub fn get(&self, ticket: Ticket) -> Option<&T> {
        match &self.first {
            Some((first, value)) if *first == ticket => Some(value),
            _ => self.rest.as_ref()?.get(&ticket),
        }
    }

    pub fn get_mut(&mut self, ticket: Ticket) -> Option<&mut T> {
        match &mut self.first {
            Some((first, value)) if *first == ticket => Some(value),
            _ => self.rest.as_mut()?.get_mut(&ticket),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, ticket: Ticket, value: T) {
        match self.first {
            None => self.first = Some((ticket, value)),
            Some(_) => self.push_beside_first(ticket, value),
        }
    }

    #[inline(never)]
    fn push_beside_first(&mut self, ticket: Ticket, value: T) {
        let (ticket, value) = match &mut self.first {
            Some(first) if ticket < first.0 => core::mem::replace(first, (ticket, value)),
            _ => (ticket, value),
        };
        self.rest.get_or_insert_default().insert(ticket, value);
    }

    #[inline(always)]
    pub fn remove(&mut self, ticket: Ticket) -> Option<T> {
        let Some((_, value)) = self.first.take_if(|(first, _)| *first == ticket) else {
            return self.rest.as_mut()?.remove(&ticket);
        };
        if let Some(rest) = &mut self.rest {
            self.first = rest.pop_first();
        }
        Some(value)
    }
}
