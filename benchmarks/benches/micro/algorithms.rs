//! One step of `handle`, and one message through postcard, averaged over what a node meets in a run.
//!
//! Each cluster's `CAP` is its size.

use divan::{Bencher, black_box};
use mutex_core::Protocol;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::tape::{Constructor, Load, Tape};

/// A sample spans many entries, so that rare, costly steps count in the median too.
const SAMPLE_SIZE: u32 = 1 << 15;

fn step<P: Protocol>(bencher: Bencher, new: Constructor<P>, size: usize, load: Load) {
    bencher.bench_local(Tape::record(new, size as u16, load).player());
}

fn encode_and_decode<P>(bencher: Bencher, new: Constructor<P>, size: usize)
where
    P: Protocol<Message: Serialize + DeserializeOwned>,
{
    let tape = Tape::record(new, size as u16, Load::Heavy);
    let mut messages = tape.received().collect::<Vec<_>>().into_iter().cycle();
    let mut buffer = vec![0; 1 << 16];
    bencher.bench_local(|| {
        let bytes = postcard::to_slice(messages.next().unwrap(), &mut buffer).unwrap();
        black_box(&postcard::from_bytes::<P::Message>(black_box(bytes)).unwrap());
    });
}

macro_rules! benchmarks_of {
    ($($algorithm:ident),*) => {$(
        #[divan::bench_group(sample_size = SAMPLE_SIZE, sample_count = 15)]
        mod $algorithm {
            use ::$algorithm::Node;

            use super::*;

            #[divan::bench(consts = [8, 64, 1024])]
            fn step_light<const N: usize>(bencher: Bencher) {
                step(bencher, Node::<N>::new, N, Load::Light);
            }

            #[divan::bench(consts = [8, 64, 1024])]
            fn step_heavy<const N: usize>(bencher: Bencher) {
                step(bencher, Node::<N>::new, N, Load::Heavy);
            }

            #[divan::bench(consts = [8, 64, 1024])]
            fn encoding<const N: usize>(bencher: Bencher) {
                encode_and_decode(bencher, Node::<N>::new, N);
            }
        }
    )*};
}

benchmarks_of!(
    lamport_mutex,
    ricart_agrawala,
    maekawa,
    suzuki_kasami,
    raymond,
    neilsen_mizuno,
    primary_site
);
