//! Says `no_std`, and with a feature does what that is taken to rule out.

#![no_std]

#[cfg(feature = "allocates")]
extern crate alloc;
#[cfg(feature = "uses-std")]
extern crate std;

#[cfg(feature = "allocates")]
pub fn boxed() -> alloc::boxed::Box<u8> {
    alloc::boxed::Box::new(0)
}

#[cfg(feature = "uses-std")]
pub fn now() -> std::time::Instant {
    std::time::Instant::now()
}
