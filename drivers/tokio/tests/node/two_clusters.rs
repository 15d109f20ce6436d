//! A client beside two clusters that have the same name and authority.

use std::fs;

use mutex_tokio::{Client, ClientConfig, ConfigError, Error, Node, Security};
use tokio::time::{Instant, sleep};

use crate::support::assert_says;
use crate::support::simulation::{DELAY, LEASE, Net, PATIENCE, settle, simulate};

const SPARE: u16 = 3;

async fn connect(net: &Net, members: &[&str]) -> Result<Client, Error> {
    let config = ClientConfig::new(members, Security::insecure_plaintext());
    net.on(SPARE, Client::connect(config.platform(net.machine(SPARE).clone()))).await
}

async fn start(net: &Net, on: u16, id: u16, roster: &[&str]) -> Node {
    let roster = roster.iter().map(|&address| address.into()).collect();
    net.launch(on, net.custom(on, id, roster, Security::insecure_plaintext())).await
}

#[test]
fn addresses_of_two_clusters_are_refused_even_if_their_rosters_read_the_same() {
    for rosters in [["n0:7000", "n1:7000"], ["lock:7000", "lock:7000"]] {
        simulate(3, async move |net: &Net| {
            let _nodes =
                [start(net, 0, 0, &rosters[..1]).await, start(net, 1, 0, &rosters[1..]).await];
            for members in [["n0:7000", "n1:7000", "n2:7000"], ["n2:7000", "n1:7000", "n0:7000"]] {
                let refusal = connect(net, &members).await.unwrap_err();
                assert!(matches!(refusal, Error::Config(ConfigError::TwoClusters(..))));
                assert_says(refusal, &["n0:7000", "n1:7000", "different clusters"]);
            }
        });
    }
}

#[test]
fn a_silent_address_delays_the_start_only_if_the_roster_lacks_it() {
    simulate(3, async |net: &Net| {
        let nodes = net.start_all().await;
        let members = ["n0:7000", "n1:7000", "n2:7000"];
        let time_to_connect = async || {
            let began = Instant::now();
            connect(net, &members).await.unwrap();
            began.elapsed()
        };
        turmoil::hold("n2", "n3");
        assert!(time_to_connect().await < DELAY * 6);
        nodes[0].remove_member("n2:7000").await.unwrap();
        sleep(LEASE).await;
        assert!((500..600).contains(&time_to_connect().await.as_millis()));
    });
}

#[test]
fn other_addresses_of_the_same_cluster_are_accepted() {
    simulate(3, async |net: &Net| {
        let _nodes = net.start_all().await;
        let aliases = ["n0", "n1", "n2"].map(|host| format!("{}:7000", turmoil::lookup(host)));
        let client = connect(net, &aliases.each_ref().map(String::as_str)).await.unwrap();
        drop(client.lock("x").await.unwrap());
    });
}

#[test]
fn a_client_does_not_move_to_another_cluster_that_takes_a_members_address() {
    simulate(3, async |net: &Net| {
        let pair = ["n0:7000", "n1:7000"];
        let nodes = [start(net, 0, 0, &pair).await, start(net, 1, 1, &pair).await];
        settle(&nodes).await;
        let client = connect(net, &pair).await.unwrap();
        client.ready(PATIENCE).await.unwrap();
        net.shut_down(&nodes[0]).await;
        fs::remove_dir_all(net.folder(0)).unwrap();
        let other = start(net, 0, 0, &pair[..1]).await;
        net.shut_down(&nodes[1]).await;
        other.ready(PATIENCE).await.unwrap();
        assert_says(client.lock_timeout("x", LEASE * 8).await.unwrap_err(), &["another cluster"]);
    });
}

#[test]
fn a_client_follows_its_cluster_through_a_rebuild() {
    simulate(3, async |net: &Net| {
        let nodes = net.start_all().await;
        let client = connect(net, &["n0:7000"]).await.unwrap();
        let fence = client.lock("x").await.unwrap().fence();
        for node in &nodes {
            net.shut_down(node).await;
        }
        let config = net.config(2);
        net.on(2, async move { config.rebuild().await }).await.unwrap();
        let _survivor = net.start(2).await;
        assert!(client.lock_timeout("x", PATIENCE).await.unwrap().fence() > fence);
    });
}
