//! What has arrived on one link: messages in postcard, one after another. Each shows where it ends.

use serde::de::DeserializeOwned;

use crate::error::PeerError;

/// Far above what `mutex-cluster` adds to any algorithm's message.
pub(super) const MAX_MESSAGE: usize = 64 << 10;
/// Small, because a member has one buffer for each of thousands of clients.
const FIRST_SIZE: usize = 512;
/// An empty buffer keeps no more than this of what a burst made it take.
const KEPT_SIZE: usize = 16 << 10;

#[derive(Debug, thiserror::Error)]
#[error("a message is longer than {MAX_MESSAGE} bytes")]
struct TooLong;

pub(crate) struct Inbox {
    buffer: Vec<u8>,
    /// The part of the buffer that is filled, and not yet taken.
    start: usize,
    end: usize,
}

impl Inbox {
    pub(super) fn new(bytes: &[u8]) -> Self {
        Self { buffer: bytes.to_vec(), start: 0, end: bytes.len() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.start == self.end
    }

    /// Room to read into. Say with [`advance`](Self::advance) how much of it was filled.
    #[inline]
    pub(super) fn space(&mut self) -> &mut [u8] {
        if self.is_empty() {
            (self.start, self.end) = (0, 0);
            if self.buffer.len() > KEPT_SIZE {
                self.buffer = vec![0; KEPT_SIZE];
            }
        }
        if self.buffer.len() < self.end + FIRST_SIZE {
            self.make_room();
        }
        &mut self.buffer[self.end..]
    }

    #[inline]
    pub(super) fn advance(&mut self, count: usize) {
        self.end += count;
    }

    #[cold]
    fn make_room(&mut self) {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.buffer.len() < self.end + FIRST_SIZE {
            self.buffer.resize(2 * self.end + FIRST_SIZE, 0);
        }
    }

    /// Takes the next message, if all of it is here.
    #[inline]
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<Option<T>, PeerError> {
        if self.is_empty() {
            return Ok(None);
        }
        let bytes = &self.buffer[self.start..self.end.min(self.start + MAX_MESSAGE)];
        match postcard::take_from_bytes(bytes) {
            Ok((message, rest)) => {
                self.start += bytes.len() - rest.len();
                Ok(Some(message))
            }
            Err(error) => unless_cut_short(error, bytes.len()).map(|()| None),
        }
    }

    /// Drops what has arrived, for a node that has stopped.
    pub fn clear(&mut self) {
        self.start = self.end;
    }
}

#[cold]
fn unless_cut_short(error: postcard::Error, length: usize) -> Result<(), PeerError> {
    match error {
        postcard::Error::DeserializeUnexpectedEnd if length < MAX_MESSAGE => Ok(()),
        postcard::Error::DeserializeUnexpectedEnd => Err(PeerError::bad_frame(TooLong)),
        error => Err(PeerError::bad_frame(error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Feeds `bytes` in pieces of random size, and takes each message as soon as it is whole.
    fn receive(mut bytes: &[u8], seed: u64) -> Result<Vec<String>, PeerError> {
        let (mut inbox, mut random) = (Inbox::new(&[]), fastrand::Rng::with_seed(seed));
        let mut messages = Vec::new();
        while !bytes.is_empty() {
            let space = inbox.space();
            let count = random.usize(1..=space.len().min(bytes.len()));
            space[..count].copy_from_slice(bytes.split_off(..count).unwrap());
            inbox.advance(count);
            while let Some(message) = inbox.take()? {
                messages.push(message);
            }
        }
        assert!(inbox.space().len() <= KEPT_SIZE);
        Ok(messages)
    }

    #[test]
    fn messages_come_whole_however_the_bytes_are_cut() {
        let sizes = [0, 1, 200, 511, 5000, MAX_MESSAGE - 3, 7].repeat(5);
        let sent = Vec::from_iter(sizes.into_iter().map(|size| "x".repeat(size)));
        let bytes = sent.iter().flat_map(|text| postcard::to_stdvec(text).unwrap());
        let bytes = Vec::from_iter(bytes);
        (0..20).for_each(|seed| assert_eq!(receive(&bytes, seed).unwrap(), sent));
    }

    #[test]
    fn a_message_above_the_limit_or_one_that_is_garbled_is_refused() {
        let too_long = postcard::to_stdvec(&"x".repeat(MAX_MESSAGE - 2)).unwrap();
        assert!(matches!(receive(&too_long, 0), Err(PeerError::BadFrame(_))));
        assert!(matches!(receive(&[2, 0xff, 0xff], 0), Err(PeerError::BadFrame(_))));
    }
}
