//! Clients on real sockets and threads.

use std::io::{self, Write};
use std::net::TcpStream;
use std::time::Duration;

use futures_util::future::try_join_all;
use mutex_tokio::mutex_cluster::{self, Incarnation, Output, Time, WIRE_VERSION};
use mutex_tokio::{Client, ClientConfig, Node, NodeId, Security};
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::timeout;

use crate::support::certificates::Authority;
use crate::support::loopback::{PATIENCE, Site};

/// Long enough that a busy machine costs no hold.
const LEASE: Duration = Duration::from_secs(2);

async fn member_and_client(site: &Site) -> (Node, Client) {
    let node = Node::start(site.config(0).lease(LEASE)).await.unwrap();
    let config = ClientConfig::new(&site.roster, Security::insecure_plaintext());
    (node, Client::connect(config.connect_timeout(PATIENCE)).await.unwrap())
}

#[tokio::test]
async fn clients_take_turns_over_tls() {
    let (site, security) = (Site::new(3), Authority::new("ours").security("127.0.0.1"));
    let _nodes = site.start(security.clone()).await;
    let last = std::sync::Mutex::new(None);
    let clients = site.roster.iter().map(|address| async {
        let config =
            ClientConfig::new([address.clone()], security.clone()).connect_timeout(PATIENCE);
        let client = Client::connect(config).await?;
        for _ in 0..200 {
            let guard = client.lock("x").await?;
            let before = guard.is_held().then(|| last.lock().unwrap().replace(guard.fence()));
            assert!(before.flatten() < Some(guard.fence()));
            yield_now().await;
            assert!(*last.lock().unwrap() == Some(guard.fence()) || !guard.is_held());
        }
        client.close().await;
        Ok::<_, mutex_tokio::Error>(())
    });
    timeout(PATIENCE, try_join_all(clients)).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_client_keeps_its_hold_while_its_application_blocks_the_runtime() {
    let site = Site::new(1);
    let (node, client) = member_and_client(&site).await;
    let guard = client.lock("x").await.unwrap();
    std::thread::sleep(LEASE * 2);
    assert!(guard.is_held());
    assert!(node.try_lock("x").await.unwrap().is_none());
}

#[tokio::test]
async fn a_clients_release_leaves_although_its_task_never_yields() {
    let site = Site::new(1);
    let (node, client) = member_and_client(&site).await;
    let kept = client.lock("kept").await.unwrap();
    drop(client.lock("x").await.unwrap());
    let other = std::thread::spawn(move || (node.blocking_lock("x").is_ok(), node));
    let (has_entered, _node) = other.join().unwrap();
    // Or else the other got in only because this client was given up for dead.
    assert!(has_entered && kept.is_held());
}

#[test]
fn a_thread_without_a_runtime_can_be_a_client() {
    let site = Site::new(1);
    let node = Node::blocking_start(site.config(0)).unwrap();
    let config = ClientConfig::new(&site.roster, Security::insecure_plaintext());
    let client = Client::blocking_connect(config.connect_timeout(PATIENCE)).unwrap();
    let fence = client.blocking_lock("x").unwrap().fence();
    client.block_on(client.close());
    assert!(node.blocking_lock("x").unwrap().fence() > fence);
}

fn frame(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

/// Opens a session as a client does, then repeats its heartbeat and reads nothing, until it is cut off.
fn flood(address: &str) -> io::Result<()> {
    let (opening, session) = (2_u8, 0_u8);
    let opening =
        postcard::to_extend(&(2_u16, WIRE_VERSION, opening, session), b"mutex-tokio".to_vec());
    let mut frames = vec![frame(&opening.unwrap())];
    mutex_cluster::Client::new(Time(0), Incarnation(1)).connected(Time(0), NodeId(0), |output| {
        if let Output::Call { call, .. } = output {
            frames.push(postcard::to_stdvec(&call).unwrap());
        }
    });
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_write_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(&frames.concat()).unwrap();
    let heartbeats = frames.last().unwrap().repeat(1000);
    (0..100_000).try_for_each(|_| stream.write_all(&heartbeats))
}

#[tokio::test]
async fn a_client_that_floods_and_never_reads_is_cut_off_and_disturbs_nobody() {
    let site = Site::new(1);
    let (node, client) = member_and_client(&site).await;
    let (guard, address) = (client.lock("x").await.unwrap(), site.roster[0].clone());
    let flood = spawn_blocking(move || flood(&address));
    while !flood.is_finished() {
        client.lock_timeout("y", LEASE).await.unwrap().release();
    }
    let cause = flood.await.unwrap().unwrap_err().kind();
    assert!(!matches!(cause, io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut), "{cause}");
    assert!(guard.is_held());
    assert!(
        node.status().counters.messages_received > 100_000,
        "it was served until its replies piled up"
    );
}
