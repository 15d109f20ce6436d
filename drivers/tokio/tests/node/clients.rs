//! Clients, in simulated time. They run on the spare host.

use std::time::Duration;

use futures_util::FutureExt;
use mutex_tokio::{
    Blocked, Client, ClientConfig, Config, Error, Limits, LockRefusal, Mode, Node, NodeId, Security,
};
use rcgen::{CertificateParams, ExtendedKeyUsagePurpose};
use tokio::time::{Instant, sleep, timeout};

use crate::support::assert_says;
use crate::support::certificates::Authority;
use crate::support::simulation::{DELAY, LEASE, Net, PATIENCE, host, settle, simulate};

const SPARE: u16 = 3;

async fn try_connect(net: &Net, config: ClientConfig) -> Result<Client, Error> {
    net.on(SPARE, Client::connect(config.platform(net.machine(SPARE).clone()))).await
}

/// It is told of one member alone, which is not the home.
async fn connect_with(net: &Net, security: Security) -> Client {
    let client = try_connect(net, ClientConfig::new(["n1:7000"], security)).await.unwrap();
    client.ready(PATIENCE).await.unwrap();
    client
}

async fn connect(net: &Net) -> Client {
    connect_with(net, Security::insecure_plaintext()).await
}

async fn at_home(net: &Net) -> Client {
    let client = connect(net).await;
    sleep(DELAY * 20).await;
    assert_eq!(client.member(), Some(NodeId(0)));
    client
}

fn without_a_host(authority: &Authority) -> Security {
    let mut params = CertificateParams::default();
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    let (certificate, key) = authority.sign(&params);
    Security::mutual_tls_from_pem(authority.pem().as_ref(), certificate.as_ref(), key.as_ref())
        .unwrap()
}

async fn start_secured(net: &Net, authority: &Authority) -> Vec<Node> {
    let mut nodes = Vec::new();
    for id in 0..3 {
        let security = authority.security(&host(id));
        nodes.push(net.launch(id, net.custom(id, id, net.roster(), security)).await);
    }
    settle(&nodes).await;
    nodes
}

#[test]
fn a_client_is_ready_in_a_few_round_trips_and_a_free_lock_takes_one() {
    simulate(3, async |net: &Net| {
        let _nodes = net.start_all().await;
        let began = Instant::now();
        let client = connect(net).await;
        assert!(began.elapsed() <= DELAY * 8, "{:?}", began.elapsed());
        assert_eq!(client.lease(), LEASE);
        sleep(DELAY * 20).await;
        for name in ["a", "b", "b"] {
            let began = Instant::now();
            drop(client.lock(name).await.unwrap());
            assert!(began.elapsed() < DELAY * 4, "{:?}", began.elapsed());
        }
    });
}

#[test]
fn clients_and_nodes_share_every_kind_of_lock() {
    simulate(3, async |net: &Net| {
        let nodes = net.start_all().await;
        let (one, two) = (connect(net).await.with_label("one").unwrap(), connect(net).await);
        let mut watch = two.watch("x");
        assert_eq!(watch.next().await.unwrap(), []);
        let mut guard = one.lock("x").await.unwrap();
        assert_eq!(watch.next().await.unwrap()[0].label.as_str(), "one");
        for other in [&*two, &*nodes[0], &*nodes[2]] {
            assert!(other.try_lock_shared("x").await.unwrap().is_none());
        }
        guard.downgrade().unwrap();
        let readers =
            [two.lock_shared("x").await.unwrap(), nodes[2].lock_shared("x").await.unwrap()];
        assert_eq!(one.holders("x").await.unwrap().len(), 3);
        let fence = guard.fence();
        drop((guard, readers));
        assert!(nodes[0].lock("x").await.unwrap().fence() > fence);

        let _permits = one.semaphore("s", 3).acquire(2).await.unwrap();
        assert!(two.semaphore("s", 3).try_acquire(2).await.unwrap().is_none());
        assert!(two.semaphore("s", 3).try_acquire(1).await.unwrap().is_some());
        assert_says(two.lock("s").await.unwrap_err(), &["exclusive", "of 3 permits"]);
    });
}

#[test]
fn a_hold_and_a_wait_outlive_a_rolling_restart() {
    simulate(3, async |net: &Net| {
        let mut nodes = net.start_all().await;
        let (holder, waiter) = (at_home(net).await, at_home(net).await);
        let guard = holder.lock("x").await.unwrap();
        let mut wait = Box::pin(waiter.lock("x"));
        for id in [0, 1, 2, 0, 2, 1] {
            assert!(wait.as_mut().now_or_never().is_none());
            let began = Instant::now();
            net.shut_down(&nodes[usize::from(id)]).await;
            assert!(began.elapsed() < LEASE / 5, "{:?}", began.elapsed());
            nodes[usize::from(id)] = net.start(id).await;
            settle(&nodes).await;
            assert!(guard.is_held());
        }
        assert!(wait.as_mut().now_or_never().is_none());
        drop(guard);
        drop(timeout(LEASE / 5, wait).await.unwrap().unwrap());
    });
}

#[test]
fn a_hold_and_a_wait_outlive_a_member_that_falls_silent() {
    simulate(3, async |net: &Net| {
        let _nodes = net.start_all().await;
        let (holder, waiter) = (at_home(net).await, at_home(net).await);
        let guard = holder.lock("x").await.unwrap();
        let mut wait = Box::pin(waiter.lock("x"));
        assert!(timeout(LEASE, wait.as_mut()).await.is_err());
        net.isolate(0);
        turmoil::partition(host(0), host(SPARE));
        assert!(timeout(LEASE * 5, wait.as_mut()).await.is_err());
        assert!(guard.is_held());
        drop(guard);
        drop(timeout(DELAY * 10, wait).await.unwrap().unwrap());
    });
}

#[test]
fn a_client_that_is_cut_off_learns_first_and_its_lock_is_free_within_two_leases() {
    simulate(3, async |net: &Net| {
        let nodes = net.start_all().await;
        let client = at_home(net).await;
        let guard = client.lock("x").await.unwrap();
        (0..3).for_each(|id| turmoil::partition(host(id), host(SPARE)));
        timeout(LEASE * 7 / 10, guard.lost()).await.unwrap();
        let unknown = nodes[1].try_lock("x").await;
        assert!(matches!(unknown, Err(Error::Refused { why: LockRefusal::Unconfirmed, .. })));
        drop(nodes[1].lock_timeout("x", LEASE * 11 / 10).await.unwrap());
        let Err(Error::NotReady(why)) = client.try_lock("y").await else {
            panic!("it cannot know")
        };
        assert_eq!(why.cause, Blocked::NoMember);

        (0..3).for_each(|id| turmoil::repair(host(id), host(SPARE)));
        drop(client.lock_timeout("x", PATIENCE).await.unwrap());
    });
}

#[test]
fn closing_waits_for_the_guards_and_then_frees_the_locks_at_once() {
    simulate(3, async |net: &Net| {
        let nodes = net.start_all().await;
        let client = connect(net).await;
        let guard = client.lock("x").await.unwrap();
        assert!(timeout(LEASE / 4, client.close()).await.is_err());
        assert!(!guard.is_held() && nodes[2].try_lock("x").await.unwrap().is_none());
        // That drop writes the goodbye, which turmoil allows only on the socket's host.
        net.on(SPARE, async move { drop(guard) }).await;
        timeout(DELAY * 5, client.close()).await.unwrap();
        assert!(nodes[2].try_lock("x").await.unwrap().is_some());
        assert!(matches!(client.lock("x").await, Err(Error::Stopped)));
        assert!(nodes.iter().all(|node| node.status().clients == 0));
    });
}

#[test]
fn a_certificate_without_a_host_may_lock_but_not_revoke_change_the_roster_or_be_a_member() {
    simulate(3, async |net: &Net| {
        let authority = Authority::new("ours");
        let _nodes = start_secured(net, &authority).await;
        let client = connect_with(net, without_a_host(&authority)).await;
        let guard = client.lock("x").await.unwrap();
        assert!(matches!(client.revoke("x").await, Err(Error::NotPermitted)));
        assert!(matches!(client.add_member("n9:7000").await, Err(Error::NotPermitted)));
        assert!(matches!(client.remove_member("n2:7000").await, Err(Error::NotPermitted)));
        assert!(guard.is_held());
        let as_member = net.custom(SPARE, 2, net.roster(), without_a_host(&authority));
        assert_says(net.on(SPARE, Node::start(as_member)).await.unwrap_err(), &["certificate"]);

        let operator = connect_with(net, authority.security("n2")).await;
        assert_eq!(operator.revoke("x").await.unwrap()[0].fence, guard.fence());
        timeout(DELAY * 5, guard.lost()).await.unwrap();
        assert!(operator.add_member("n9:7000").await.unwrap().find("n9:7000").is_some());
        assert_says(operator.remove_member("n8:7000").await.unwrap_err(), &["not in the roster"]);
    });
}

#[test]
fn a_failure_to_connect_names_each_address_and_its_cause() {
    simulate(3, async |net: &Net| {
        let authority = Authority::new("ours");
        let _nodes = start_secured(net, &authority).await;
        let config =
            |security| ClientConfig::new(["n0:7000", "n1:1"], security).connect_timeout(LEASE);
        for (config, cause) in [
            (config(without_a_host(&Authority::new("theirs"))), "authority"),
            (config(without_a_host(&authority)).cluster_name("staging"), "cluster name"),
            (config(Security::insecure_plaintext()), "TLS"),
        ] {
            let error = try_connect(net, config).await.unwrap_err();
            assert!(matches!(error, Error::Unreachable(_)));
            assert_says(error, &["n0:7000", cause, "n1:1"]);
        }
        for (members, flaw) in [(&[][..], "at least one"), (&["n0"], "no port")] {
            let config = ClientConfig::new(members, Security::insecure_plaintext());
            assert_says(try_connect(net, config).await.unwrap_err(), &[flaw]);
        }
    });
}

#[test]
fn a_member_has_a_limit_on_clients_and_each_one_on_its_locks() {
    simulate(3, async |net: &Net| {
        let limits = Limits { clients: 1, client_tickets: 2, ..Limits::default() };
        let _nodes = net.start_all_with(|config| Node::start(config.limits(limits))).await;
        let config = || ClientConfig::new(["n0:7000"], Security::insecure_plaintext());
        let client = try_connect(net, config()).await.unwrap();
        let _guards = client.lock_all(["a", "b"]).await.unwrap();
        let Err(Error::Refused { why, .. }) = client.lock("c").await else { panic!("not refused") };
        assert_eq!(why, LockRefusal::TooManyTickets { limit: 2 });
        assert_says(try_connect(net, config()).await.unwrap_err(), &["as many clients"]);
    });
}

/// Calls keep coming for longer than a handshake takes, so evicting the oldest would finish none.
#[test]
fn a_crowd_of_slow_callers_does_not_keep_each_other_out() {
    simulate(3, async |net: &Net| {
        let _nodes = net.start_all().await;
        let first = net.on(SPARE, async {
            let mut first = turmoil::net::TcpStream::connect("n0:7000").await.unwrap();
            let crowd = (0..300).map(|_| turmoil::net::TcpStream::connect("n0:7000"));
            let _crowd = futures_util::future::try_join_all(crowd).await.unwrap();
            timeout(LEASE, tokio::io::AsyncReadExt::read_u8(&mut first)).await
        });
        assert!(first.await.is_err(), "the first caller was turned away");
        drop(connect(net).await.lock("x").await.unwrap());
    });
}

#[test]
fn the_status_has_every_member_and_every_hold() {
    simulate(3, async |net: &Net| {
        let nodes = net.start_all().await;
        net.shut_down(&nodes[2]).await;
        settle(&nodes[..2]).await;
        let client = at_home(net).await;
        let _held = client.with_label("nightly").unwrap().lock("a").await.unwrap();
        let _many = nodes[1].lock_all((0..40).map(|n| format!("b{n:01000}"))).await.unwrap();
        let mut wait = Box::pin(nodes[1].lock("a"));
        assert!(timeout(LEASE, wait.as_mut()).await.is_err());

        let status = client.cluster_status().await;
        let members: Vec<_> =
            status.members.iter().map(|m| (m.reachable, m.ready, m.in_view, m.clients)).collect();
        assert_eq!(
            members,
            [(true, true, true, 1), (true, true, true, 0), (false, false, false, 0)]
        );
        let (lock, holder) = (&status.locks[0], &status.locks[0].holders[0]);
        assert_eq!((status.locks.len(), lock.name.as_str(), lock.waiters), (41, "a", 1));
        assert_eq!((holder.label.as_str(), holder.mode), ("nightly", Mode::Exclusive));
        assert!(holder.age >= LEASE);

        net.shut_down(&nodes[1]).await;
        sleep(LEASE * 2).await;
        assert_says(
            client.cluster_status().await.members[0].problem.as_ref().unwrap(),
            &["no majority"],
        );
    });
}

#[test]
fn a_client_follows_the_roster_to_a_member_that_it_was_never_told_of() {
    simulate(1, async |net: &Net| {
        net.shut_down(&net.start_all().await[0]).await;
        let (first, plaintext) = (net.join(0).await.unwrap(), Security::insecure_plaintext);
        let config = ClientConfig::new(["n0:7000"], plaintext()).platform(net.machine(0).clone());
        let client = net.on(0, Client::connect(config)).await.unwrap();
        let guard = client.lock("x").await.unwrap();
        client.add_member("n1:7000").await.unwrap();
        let joins = Config::join("n1:7000", ["n0:7000"], net.folder(1), plaintext());
        let joins = joins.lease(LEASE).listen("0.0.0.0:7000").platform(net.machine(1).clone());
        let second = net.launch(1, joins).await;
        while second.roster().unwrap().seats().iter().any(|seat| !seat.votes)
            || second.roster().unwrap().is_changing()
        {
            sleep(Duration::from_millis(100)).await;
        }
        client.remove_member("n0:7000").await.unwrap();
        first.stopped().await;
        sleep(LEASE * 2).await;
        assert!(guard.is_held());
        drop(guard);
        drop(client.lock_timeout("x", PATIENCE).await.unwrap());
        assert_eq!(client.member(), Some(second.id()));
    });
}
