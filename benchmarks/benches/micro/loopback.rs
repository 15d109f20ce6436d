//! The yardstick for a step.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use divan::Bencher;

/// One write and one read in the same thread. Nobody sleeps or wakes, so no real message is cheaper.
#[divan::bench(sample_size = 1000)]
fn message(bencher: Bencher) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let dialled = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let accepted = listener.accept().unwrap().0;
    let (mut from, mut to) = (&dialled, &accepted);
    from.set_nodelay(true).unwrap();
    to.set_nodelay(true).unwrap();
    let mut message = [0; 24];
    bencher.bench_local(|| {
        from.write_all(&message).unwrap();
        to.read_exact(&mut message).unwrap();
        // Turn about, so that acknowledgements ride on messages.
        (from, to) = (to, from);
    });
}
