//! Changing the roster, and an operator's slips with rosters and folders.

use std::fs;

use mutex_tokio::{Config, Epoch, Error, LeftOut, Node, NodeId, RosterChangeError, Security};
use tokio::time::sleep;

use crate::support::assert_says;
use crate::support::log::Log;
use crate::support::simulation::{LEASE, Net, settle, simulate};

fn addresses(node: &Node) -> Vec<String> {
    node.roster().unwrap().seats().iter().map(|seat| seat.address().to_owned()).collect()
}

#[test]
fn a_member_is_added_and_another_removed_with_no_hold_lost() {
    simulate(3, async |net: &Net| {
        let mut nodes = net.start_all().await;
        let guard = nodes[1].lock("x").await.unwrap();
        assert!(!nodes[2].add_member("N3:7000").await.unwrap().find("n3:7000").unwrap().votes);
        nodes.push(net.join(3).await.unwrap());
        settle(&nodes).await;

        let removed = nodes.remove(0);
        assert_eq!(nodes[2].remove_member("n0:7000").await.unwrap().seats().len(), 3);
        assert!(matches!(removed.stopped().await, Error::Removed));
        settle(&nodes).await;
        assert!(guard.is_held());
        let fence = guard.fence();
        drop(guard);
        assert!(nodes[2].lock("x").await.unwrap().fence() > fence);

        // Everyone starts again with the settings that it first had.
        for node in &nodes {
            net.shut_down(node).await;
        }
        let nodes = [net.start(1).await, net.start(2).await, net.join(3).await.unwrap()];
        settle(&nodes).await;
        assert_eq!(addresses(&nodes[0]), ["n1:7000", "n2:7000", "n3:7000"]);
        assert!(matches!(net.start(0).await.stopped().await, Error::Removed));
    });
}

#[test]
fn a_dead_member_is_replaced_by_a_node_that_gets_its_id() {
    simulate(3, async |net: &Net| {
        let mut nodes = net.start_all().await;
        net.crash(&nodes.remove(0)).await;
        settle(&nodes).await;
        assert_eq!(nodes[0].status().left_out, [(NodeId(0), LeftOut::Silent)]);
        let refusal = nodes[0].remove_member("n2:7000").await.unwrap_err();
        assert!(matches!(refusal, Error::RosterChange(RosterChangeError::NoMajority { .. })));

        nodes[0].remove_member("n0:7000").await.unwrap();
        nodes[0].add_member("n3:7000").await.unwrap();
        nodes.push(net.join(3).await.unwrap());
        assert_eq!(nodes[2].id(), NodeId(0));
        assert!(matches!(net.start(0).await.stopped().await, Error::Removed));
        settle(&nodes).await;
    });
}

#[test]
fn a_member_removes_itself() {
    simulate(2, async |net: &Net| {
        let nodes = net.start_all().await;
        let roster = nodes[0].remove_member("n0:7000").await.unwrap();
        assert_eq!(roster.ids(), [NodeId(1)].into_iter().collect());
        drop(nodes[1].lock("x").await.unwrap());
        assert_says(nodes[1].remove_member("n1:7000").await.unwrap_err(), &["no live majority"]);
    });
}

#[test]
fn a_node_that_was_not_added_or_finds_no_member_cannot_join() {
    simulate(1, async |net: &Net| {
        assert_says(net.join(1).await.unwrap_err(), &["n1:7000", "no member answers"]);
        let node = net.start(0).await;
        assert_says(net.join(1).await.unwrap_err(), &["n1:7000", "add it first"]);
        assert_says(node.add_member("n0:7000").await.unwrap_err(), &["already"]);
        assert_says(node.add_member("n1").await.unwrap_err(), &["no port"]);
    });
}

#[test]
fn a_cluster_is_rebuilt_from_a_survivor_only_when_its_majority_is_gone() {
    simulate(3, async |net: &Net| {
        let rebuild = async || {
            let config = net.config(2);
            net.on(2, async move { config.rebuild().await }).await
        };
        assert_says(rebuild().await.unwrap_err(), &["n2", "has no stored roster"]);
        assert!(!net.folder(2).exists());
        let nodes = net.start_all().await;
        net.shut_down(&nodes[2]).await;
        settle(&nodes[..2]).await;
        let fence = nodes[0].lock("x").await.unwrap().fence();
        assert_says(rebuild().await.unwrap_err(), &["n0:7000 can grant locks"]);
        net.shut_down(&nodes[0]).await;
        sleep(LEASE * 2).await;
        assert_says(rebuild().await.unwrap_err(), &["{1, 2} are a majority"]);
        net.shut_down(&nodes[1]).await;

        assert_eq!(rebuild().await.unwrap().seats().len(), 1);
        let survivor = net.start(2).await;
        assert!(survivor.lock("x").await.unwrap().fence() > fence);
        survivor.add_member("n3:7000").await.unwrap();
        let nodes = [survivor, net.join(3).await.unwrap()];
        settle(&nodes).await;
        nodes[0].add_member("n0:7000").await.unwrap();
    });
}

#[test]
fn a_cluster_is_not_rebuilt_beside_a_member_that_only_the_settings_name() {
    simulate(2, async |net: &Net| {
        for node in net.start_all().await {
            net.shut_down(&node).await;
        }
        let later = net.custom(2, 0, vec!["n2:7000".into()], Security::insecure_plaintext());
        let later = net.launch(2, later).await;
        later.ready(LEASE * 10).await.unwrap();
        let config = net.custom(
            1,
            0,
            vec!["n1:7000".into(), "n2:7000".into()],
            Security::insecure_plaintext(),
        );
        let refusal = net.on(1, async move { config.rebuild().await }).await.unwrap_err();
        assert_says(refusal, &["n2:7000 can grant locks"]);
    });
}

#[test]
fn a_cluster_is_not_rebuilt_beside_a_node_that_cannot_be_asked() {
    simulate(2, async |net: &Net| {
        for node in net.start_all().await {
            net.shut_down(&node).await;
        }
        fs::remove_dir_all(net.folder(0)).unwrap();
        let _running = net.launch(0, net.config(0).cluster_name("other")).await;
        let config = net.config(1);
        let refusal = net.on(1, async move { config.rebuild().await }).await.unwrap_err();
        assert_says(refusal, &["n0:7000", "cluster name differs"]);
    });
}

#[test]
fn adding_a_member_of_another_cluster_by_mistake_stops_neither() {
    for (asks, mistyped) in [(0, "n2:7000"), (2, "n0:7000")] {
        simulate(2, async move |net: &Net| {
            let mut nodes = net.start_all().await;
            let alone = net.custom(2, 0, vec!["n2:7000".into()], Security::insecure_plaintext());
            nodes.push(net.launch(2, alone).await);
            let guards = [nodes[0].lock("x").await.unwrap(), nodes[2].lock("x").await.unwrap()];
            nodes[asks].add_member(mistyped).await.unwrap();
            sleep(LEASE * 3).await;
            assert!(guards.iter().all(|guard| guard.is_held()));
            nodes[asks].remove_member(mistyped).await.unwrap();
        });
    }
}

/// The settings of node 0 as a cluster of one.
fn alone(net: &Net) -> Config {
    net.custom(0, 0, vec!["n0:7000".into()], Security::insecure_plaintext())
}

#[test]
fn a_node_that_began_alone_must_join_before_the_others_can_do_without_it() {
    simulate(3, async |net: &Net| {
        let mut nodes = vec![net.launch(0, alone(net)).await];
        nodes[0].add_member("n1:7000").await.unwrap();
        nodes.push(net.join(1).await.unwrap());
        settle(&nodes).await;
        sleep(LEASE * 2).await;
        assert_says(nodes[1].add_member("n2:7000").await.unwrap_err(), &["{0}", "join"]);
        assert_says(nodes[1].remove_member("n0:7000").await.unwrap_err(), &["{0}", "join"]);

        net.shut_down(&nodes[0]).await;
        nodes[0] = net.join(0).await.unwrap();
        settle(&nodes).await;
        nodes[1].add_member("n2:7000").await.unwrap();
        nodes.push(net.join(2).await.unwrap());
        settle(&nodes).await;
        sleep(LEASE * 2).await;
        let guard = nodes[1].lock("x").await.unwrap();
        net.shut_down(&nodes[0]).await;
        assert_says(net.on(0, Node::start(alone(net))).await.unwrap_err(), &["outgrown", "join"]);

        fs::remove_dir_all(net.folder(0)).unwrap();
        net.isolate(0);
        assert_says(net.join(0).await.unwrap_err(), &["no member answers"]);
        net.heal();
        nodes[0] = net.join(0).await.unwrap();
        settle(&nodes).await;
        assert!(guard.is_held() && nodes[0].try_lock("x").await.unwrap().is_none());
    });
}

#[test]
fn a_node_that_began_alone_and_has_lost_its_folder_learns_the_roster_from_its_caller() {
    simulate(2, async |net: &Net| {
        let mut nodes = vec![net.launch(0, alone(net)).await];
        nodes[0].add_member("n1:7000").await.unwrap();
        nodes.push(net.join(1).await.unwrap());
        settle(&nodes).await;
        sleep(LEASE * 2).await;
        let first = nodes[1].lock("x").await.unwrap();
        net.shut_down(&nodes[0]).await;
        fs::remove_dir_all(net.folder(0)).unwrap();
        net.isolate(0);
        nodes[0] = net.launch(0, alone(net)).await;
        let second = nodes[0].lock("x").await.unwrap();
        assert!(!first.is_held() && second.fence() > first.fence());
        net.heal();
        settle(&nodes).await;
    });
}

#[test]
fn the_old_majority_takes_no_part_if_it_comes_back_after_a_rebuild() {
    simulate(3, async |net: &Net| {
        for node in net.start_all().await {
            net.shut_down(&node).await;
        }
        let config = net.config(2);
        net.on(2, async move { config.rebuild().await }).await.unwrap();
        let survivor = net.start(2).await;
        let guard = survivor.lock("x").await.unwrap();
        let old = [net.start(0).await, net.start(1).await];
        assert_says(old[0].ready(LEASE * 10).await.unwrap_err(), &["another roster"]);
        assert!(guard.is_held());
    });
}

#[test]
fn a_larger_roster_that_is_rolled_out_by_hand_takes_no_part() {
    let log = Log::start();
    simulate(2, async move |net: &Net| {
        let alone = net.custom(0, 0, vec!["n0:7000".into()], Security::insecure_plaintext());
        let old = net.launch(0, alone).await;
        let guard = old.lock("x").await.unwrap();
        let mut new = Vec::new();
        for id in [1, 2] {
            let roster = ["n0:7000", "n1:7000", "n2:7000"].map(String::from).into();
            let config = net.custom(id, id, roster, Security::insecure_plaintext());
            config.initialise(Epoch::ZERO).unwrap();
            new.push(net.launch(id, config).await);
        }
        assert_says(new[1].ready(LEASE * 10).await.unwrap_err(), &["another roster", "n0:7000"]);
        assert_eq!(log.count("stop one of the two"), 2);
        assert!(guard.is_held());
    });
}

#[test]
fn another_roster_in_the_settings_is_ignored_with_a_warning() {
    let log = Log::start();
    simulate(2, async move |net: &Net| {
        let nodes = net.start_all().await;
        net.shut_down(&nodes[0]).await;
        let alone = net.custom(0, 0, vec!["n0:7000".into()], Security::insecure_plaintext());
        settle(&[net.launch(0, alone).await, nodes[1].clone()]).await;
        assert_eq!(log.count("the roster in the settings is ignored"), 1);
    });
}

#[test]
fn fences_grow_when_every_folder_is_emptied() {
    simulate(3, async |net: &Net| {
        let mut last = None;
        for _ in 0..2 {
            let nodes = net.start_all().await;
            let fence = Some(nodes[0].lock("x").await.unwrap().fence());
            assert!(std::mem::replace(&mut last, fence) < fence);
            for node in nodes {
                net.shut_down(&node).await;
                fs::remove_dir_all(net.folder(node.id().0)).unwrap();
            }
        }
    });
}
