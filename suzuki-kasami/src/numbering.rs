//! Arithmetic on request numbers, which is where the variants differ.

use core::num::NonZeroU16;

use mutex_core::{COUNTER_LIMIT, Flaw};

use crate::Variant::{self, BoundedNumbers, Textbook};

/// A peer may have heard from W requests fewer than were served to one more, which makes W+2 cases to
/// tell apart. This is the first multiple of W that can, so a number also shows its place in a window.
fn modulus(window: NonZeroU16) -> u32 {
    (2 * u32::from(window.get())).max(3)
}

/// The numbers that end a window. Listing them spares small processors a division.
fn window_ends(window: NonZeroU16) -> [u64; 3] {
    let window = u64::from(window.get());
    [0, window, 2 * window]
}

impl Variant {
    pub(crate) fn after(self, number: u64) -> u64 {
        match self {
            BoundedNumbers { window } if number + 1 == modulus(window).into() => 0,
            _ => number + 1,
        }
    }

    /// What a node has heard from a peer, once the request `number` has arrived.
    pub(crate) fn record(self, heard: u64, number: u64) -> u64 {
        match self {
            Textbook => heard.max(number),
            // Requests overtake each other and a maximum means nothing across a wrap, so count them.
            BoundedNumbers { .. } => self.after(heard),
        }
    }

    pub(crate) fn ends_window(self, number: u64) -> bool {
        match self {
            Textbook => false,
            BoundedNumbers { window } => window_ends(window).contains(&number),
        }
    }

    pub(crate) fn is_unserved(self, heard: u64, served: u64) -> bool {
        heard == self.after(served)
    }

    /// Whether a peer seems to have more than one unserved request, which cannot be.
    pub(crate) fn runs_ahead(self, heard: u64, served: u64) -> bool {
        self == Textbook && heard > served + 1
    }

    pub(crate) fn check_range(self, number: u64) -> Result<(), Flaw> {
        let highest = match self {
            Textbook => COUNTER_LIMIT,
            BoundedNumbers { window } => u64::from(modulus(window)) - 1,
        };
        Flaw::out_of_range_if(number > highest, "request number")
    }

    pub(crate) fn check_request(self, heard: u64, number: u64) -> Result<(), Flaw> {
        self.check_range(number)?;
        match self {
            Textbook => {
                Flaw::impossible_if(number == 0 || number == heard, "its number is not new")
            }
            BoundedNumbers { window } => {
                let previous = number.checked_sub(1).unwrap_or(u64::from(modulus(window)) - 1);
                let elsewhere =
                    window_ends(window).iter().any(|&end| (previous < end) != (heard < end));
                Flaw::impossible_if(elsewhere, "its number is outside the open window")
            }
        }
    }
}
