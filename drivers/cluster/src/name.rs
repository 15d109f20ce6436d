//! Names of locks.

use core::fmt::{self, Debug, Display};
use core::str::FromStr;

use crate::text::Text;

/// The name of a lock: any 1 to [`MAX_LEN`](Self::MAX_LEN) bytes of UTF-8.
///
/// Names are compared byte for byte and have no structure, so `a` and `a/b` are unrelated locks.
/// Cloning never allocates, except on processors without atomics.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Name(Text);

/// Why a string is not a [`Name`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameError {
    /// It is empty.
    #[error("a lock's name cannot be empty")]
    Empty,
    /// It has this many bytes, which is above [`Name::MAX_LEN`].
    #[error("a lock's name has {0} bytes, above the limit of {max}", max = Name::MAX_LEN)]
    TooLong(usize),
}

impl Name {
    /// The most bytes in a name.
    pub const MAX_LEN: usize = 1024;

    /// Makes a name.
    ///
    /// # Errors
    ///
    /// If it is empty or too long.
    #[inline]
    pub fn new(name: &str) -> Result<Self, NameError> {
        Self::check(name)?;
        Ok(Self(Text::from(name)))
    }

    /// The name as text.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    #[inline]
    fn check(name: &str) -> Result<(), NameError> {
        match name.len() {
            0 => Err(NameError::Empty),
            len if len > Self::MAX_LEN => Err(NameError::TooLong(len)),
            _ => Ok(()),
        }
    }
}

impl FromStr for Name {
    type Err = NameError;

    fn from_str(name: &str) -> Result<Self, NameError> {
        Self::new(name)
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self.as_str(), f)
    }
}

impl Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Debug::fmt(self.as_str(), f)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Name {
    #[inline]
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = Text::deserialize(deserializer)?;
        Self::check(&name).map_err(serde::de::Error::custom)?;
        Ok(Self(name))
    }
}
