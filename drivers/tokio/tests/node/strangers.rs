//! Callers that are not nodes.

use futures_util::FutureExt;
use mutex_tokio::{Node, Security};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};
use turmoil::net::TcpStream;

use crate::support::certificates::Authority;
use crate::support::simulation::{DELAY, LEASE, Net, PATIENCE, host, settle, simulate};

/// Runs `nuisance` against a cluster, in plaintext and then with TLS. Nothing may change.
fn undisturbed_by(nuisance: impl AsyncFn(&Net, &[Node]) + Copy + 'static) {
    for authority in [None, Some(Authority::new("ours"))] {
        simulate(3, async move |net: &Net| {
            let mut nodes = Vec::new();
            for id in 0..3 {
                let tls = authority.as_ref().map(|authority| authority.security(&host(id)));
                let security = tls.unwrap_or_else(Security::insecure_plaintext);
                nodes.push(net.launch(id, net.custom(id, id, net.roster(), security)).await);
            }
            settle(&nodes).await;
            let (guard, view) = (nodes[1].lock("x").await.unwrap(), nodes[1].status().view);
            nuisance(net, &nodes).await;
            assert!(guard.is_held());
            assert_eq!(nodes[1].status().view, view);
            drop(guard);
            assert!(nodes[2].lock_timeout("x", DELAY * 10).await.is_ok());
        });
    }
}

async fn closed(stream: &mut TcpStream) {
    let _ = stream.read_to_end(&mut Vec::new()).await;
}

#[test]
fn garbage_and_oversized_frames_are_refused_at_once() {
    undisturbed_by(async |_, nodes| {
        let garbage: [&[u8]; 4] = [
            b"GET / HTTP/1.1\r\n\r\n",
            &[0xff; 64],
            &[0; 64],
            b"\0\0\0\x0emutex-tokio\x01\xff\xff",
        ];
        for bytes in garbage {
            let mut stream = TcpStream::connect("n1:7000").await.unwrap();
            stream.write_all(bytes).await.unwrap();
            timeout(DELAY * 5, closed(&mut stream)).await.unwrap();
        }
        assert_eq!(nodes[1].status().counters.connections_refused, 4);
    });
}

#[test]
fn a_stalled_handshake_is_closed() {
    undisturbed_by(async |_, _| {
        let mut stream = TcpStream::connect("n1:7000").await.unwrap();
        timeout(PATIENCE, closed(&mut stream)).await.unwrap();
    });
}

#[test]
fn a_flood_keeps_few_connections_open_and_cannot_evict_another_caller() {
    undisturbed_by(async |net, _| {
        let mut slow_caller = TcpStream::connect("n1:7000").await.unwrap();
        let flood = net.on(3, async {
            let calls = (0..1000).map(|_| TcpStream::connect("n1:7000"));
            let mut streams = futures_util::future::try_join_all(calls).await.unwrap();
            sleep(LEASE).await;
            streams.retain_mut(|stream| {
                tokio::task::unconstrained(closed(stream)).now_or_never().is_none()
            });
            streams.len()
        });
        assert_eq!(flood.await, 127);
        assert!(closed(&mut slow_caller).now_or_never().is_none());
    });
}
