//! What others can see of a hold.

use core::fmt::{self, Display};
use core::str::FromStr;
use core::time::Duration;

use mutex_core::{Fence, NodeId};

use crate::Mode;
use crate::text::Text;

/// One hold of a lock, on any node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Holder {
    /// The node that has it.
    pub node: NodeId,
    /// The [number](crate::Ticket::number) of its ticket on that node.
    pub ticket: u64,
    /// The label of its request.
    pub label: Label,
    /// How it is held.
    pub mode: Mode,
    /// Its fence.
    pub fence: Fence,
    /// How long it had lasted when its node answered.
    pub age: Duration,
    /// Whether its holder knows that it is revoked, so that it will end within a lease.
    pub is_revoked: bool,
}

/// Any text of up to [`MAX_LEN`](Self::MAX_LEN) bytes that describes a hold, such as a leader's address.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Label(Text);

/// A label had this many bytes, which is above [`Label::MAX_LEN`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a label has {0} bytes, above the limit of {max}", max = Label::MAX_LEN)]
pub struct LabelTooLong(pub usize);

impl Label {
    /// The most bytes in a label.
    pub const MAX_LEN: usize = 1024;

    /// Makes a label.
    ///
    /// # Errors
    ///
    /// If it is too long.
    pub fn new(label: &str) -> Result<Self, LabelTooLong> {
        Self::check(label).map(|()| Self(label.into()))
    }

    fn check(label: &str) -> Result<(), LabelTooLong> {
        if label.len() > Self::MAX_LEN { Err(LabelTooLong(label.len())) } else { Ok(()) }
    }

    /// The label as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Label {
    type Err = LabelTooLong;

    fn from_str(label: &str) -> Result<Self, LabelTooLong> {
        Self::new(label)
    }
}

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self.as_str(), f)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Label {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let label = Text::deserialize(deserializer)?;
        Self::check(&label).map(|()| Self(label)).map_err(serde::de::Error::custom)
    }
}
