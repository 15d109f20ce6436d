//! Bad settings, bad peers and misuse get an error that names the cause.

use std::time::Duration;

use mutex_cluster::{
    Blocked, Boot, Cluster, Config, Epoch, Error, Limits, NodeId, Output, StartError, Time,
};
use mutex_core::ConfigError;

use crate::bench::{BEAT, Bench, Packet, boot};
use crate::{A, B, C, Primary, Token, lock, set};

fn start_error(config: Config) -> String {
    Cluster::new(config, boot(0), Token::new).unwrap_err().to_string()
}

#[test]
fn settings_out_of_range_are_named() {
    let sound = Config::new(A, 3);
    assert_eq!(start_error(Config::new(A, 0)), "the roster's size must be 1 to 64");
    assert_eq!(start_error(Config::new(A, 65)), "the roster's size must be 1 to 64");
    assert!(start_error(Config::new(NodeId(3), 3)).contains("id"));
    assert!(start_error(Config { lease: Duration::ZERO, ..sound }).contains("lease"));
    assert!(start_error(Config { lease: Duration::MAX, ..sound }).contains("lease"));
    assert!(start_error(Config { drift_ppm: u32::MAX, ..sound }).contains("drift"));
    let limits = Limits { grants_per_epoch: 1 << 27, ..sound.limits };
    assert!(start_error(Config { limits, ..sound }).contains("grants"));
    let damaged = Boot { stored: Some(Epoch(u64::MAX)), ..boot(0) };
    assert!(Cluster::new(sound, damaged, Token::new).unwrap_err().to_string().contains("epoch"));
}

#[test]
fn the_constructor_is_checked_for_every_size_from_a_majority_up() {
    for bad in 1..=7 {
        let error = ConfigError::Invalid("not this size");
        let make = |id, size| if size == bad { Err(error) } else { Token::new(id, size) };
        match Cluster::new(Config::new(A, 7), boot(0), make) {
            Ok(_) => assert!(bad < 4),
            Err(refusal) => assert_eq!(refusal, StartError::Algorithm { id: A, size: bad, error }),
        }
    }
    let ignores_the_view = Cluster::new(Config::new(C, 3), boot(0), |_, _| Token::new(C, 3));
    assert!(matches!(ignores_the_view, Err(StartError::Algorithm { size: 2, .. })));
}

#[test]
fn a_node_with_other_settings_is_kept_out_and_told_the_difference() {
    let sound = Config::new(C, 3);
    let limits = Limits { locks: 7, ..sound.limits };
    for (config, primary, difference) in [
        (
            Config { lease: Duration::from_secs(4), ..sound },
            A,
            "the lease differs: 3s here, 4s there",
        ),
        (Config { drift_ppm: 0, ..sound }, A, "the clock drift in ppm differs"),
        (Config { limits, ..sound }, A, "the limit on locks differs: 65536 here, 7 there"),
        (sound, B, "the digest of the algorithm's options differs"),
    ] {
        let mut bench = Bench::cold(3, Limits::default(), Primary::new);
        let make = |id, size| Primary::with_primary(id, size, primary);
        bench.nodes[2] = Cluster::new(config, boot(2), make).unwrap();
        bench.beats(30);
        let said = |error: &Error| error.to_string().contains(difference);
        assert!(bench.errors.iter().any(said), "{:?}", bench.errors[0]);
        assert_eq!(bench.nodes[0].view().unwrap().members, set(&[A, B]));
        assert_eq!(bench.nodes[2].readiness(), Err(Blocked::NoMajority { missing: set(&[A, B]) }));
    }
}

#[test]
fn terms_name_a_different_roster_or_algorithm_and_ignore_capacity() {
    let ours = Cluster::new(Config::new(A, 3), boot(0), Token::new).unwrap();
    let check = |theirs| ours.terms().check(theirs).map_err(|mismatch| mismatch.to_string());
    let larger = Cluster::new(Config::new(B, 5), boot(1), Token::new).unwrap();
    assert_eq!(check(larger.terms()).unwrap_err(), "the roster size differs: 3 here, 5 there");
    let other = Cluster::new(Config::new(B, 3), boot(1), Primary::new).unwrap();
    let expected = r#"the algorithm differs: "suzuki-kasami" here, "primary-site" there"#;
    assert_eq!(check(other.terms()).unwrap_err(), expected);
    let roomier = Cluster::new(Config::new(C, 3), boot(2), suzuki_kasami::Node::<64>::new).unwrap();
    assert_eq!(check(roomier.terms()), Ok(()));
}

#[test]
fn a_second_process_with_the_same_id_is_named_and_disturbs_nothing() {
    let mut bench = Bench::ready(3, Limits::default(), Token::new);
    let (ticket, _) = bench.acquire(B, &lock());
    let epoch = bench.epoch();
    let mut twin = Cluster::new(Config::new(B, 3), boot(99), Token::new).unwrap();
    for _ in 0..30 {
        twin.tick(bench.now, |output| {
            if let Output::Send { to, message } = output {
                bench.deliver((B, to, message));
            }
        });
        bench.beats(1);
    }
    assert!(bench.errors.len() > 50 && bench.errors.iter().all(|e| *e == Error::Twin { from: B }));
    assert_eq!(bench.epoch(), epoch);
    bench.release(B, &lock(), ticket).unwrap();
}

/// Two proposals may have one epoch, and a restarted node may have promised the other.
#[test]
fn a_report_from_another_process_than_the_member_is_ignored() {
    let [mut bench, other] = [1, 99].map(|incarnation| {
        let mut bench = Bench::cold(3, Limits::default(), Primary::new);
        bench.nodes[1] = Cluster::new(Config::new(B, 3), boot(incarnation), Primary::new).unwrap();
        bench.beats(16);
        bench.divert = |&(from, to, _)| (from, to) == (B, C);
        bench.change_view();
        bench
    });
    assert_eq!(bench.epoch(), other.epoch());
    let is_report = |packet: &Packet<Primary>| !packet.2.kind().starts_with("heartbeat");
    let reports = Vec::from_iter(other.diverted.into_iter().filter(is_report));
    assert!(!reports.is_empty());
    reports.into_iter().for_each(|packet| bench.deliver(packet));
    assert_eq!(bench.nodes[2].readiness(), Err(Blocked::ChangingView));
    bench.undivert();
    assert_eq!(bench.nodes[2].readiness(), Ok(()));
}

#[test]
fn messages_from_no_peer_are_refused() {
    let mut bench = Bench::ready(3, Limits::default(), Token::new);
    bench.divert = |_| true;
    bench.beats(1);
    let (_, _, message) = bench.diverted.pop().unwrap();
    for from in [A, NodeId(3), NodeId(64), NodeId(u16::MAX)] {
        bench.deliver((from, A, message.clone()));
        assert_eq!(bench.errors.pop(), Some(Error::NotAPeer { from }));
        bench.call(A, |node, now, out| node.link_lost(now, from, out));
        assert!(!bench.step());
    }
}

#[test]
fn an_epoch_that_was_not_asked_for_cannot_be_reported_stored() {
    let mut bench = Bench::ready(3, Limits::default(), Token::new);
    let (node, now, mut outputs) = (&mut bench.nodes[0], bench.now, Vec::new());
    node.propose(now, set(&[A, B, C]), |output| outputs.push(output)).unwrap();
    let Output::Store(epoch) = outputs[0] else { panic!("{outputs:?}") };
    assert!(!outputs.iter().any(|output| matches!(output, Output::Send { .. })));
    let other = Epoch(epoch.0 + 1);
    assert_eq!(
        node.stored(now, other, |output| panic!("{output:?}")),
        Err(Error::NotStoring(other))
    );
    node.stored(now, epoch, |output| outputs.push(output)).unwrap();
    assert!(outputs.iter().any(|output| matches!(output, Output::Send { .. })));
}

#[test]
fn a_forced_view_must_be_a_majority_with_its_proposer() {
    let mut bench = Bench::ready(3, Limits::default(), Token::new);
    for members in [set(&[A]), set(&[B, C]), set(&[A, NodeId(9)])] {
        let result = bench.call(A, |node, now, out| node.propose(now, members, out));
        assert!(matches!(result, Err(Error::CannotPropose(_))));
    }
}

#[test]
fn a_clock_that_steps_back_or_ends_revives_nothing() {
    let mut bench = Bench::ready(3, Limits::default(), Token::new);
    let (ticket, _) = bench.acquire(A, &lock());
    let node = &mut bench.nodes[0];
    node.tick(bench.now + 20 * BEAT, drop);
    assert_eq!(node.release(Time(0), &lock(), ticket, drop), Err(Error::NotHeld));
    node.request(bench.now, &lock(), drop).unwrap();
    node.tick(Time::NEVER, drop);
    assert_eq!(node.locks().next().unwrap().hold, None);
}

#[test]
fn a_node_whose_write_fails_is_left_out_until_it_succeeds() {
    let mut bench = Bench::ready(3, Limits::default(), Token::new);
    let mut outputs = Vec::new();
    bench.nodes[0].propose(bench.now, set(&[A, B, C]), |output| outputs.push(output)).unwrap();
    let Output::Store(epoch) = outputs[0] else { panic!("{outputs:?}") };
    bench.call(A, |node, now, out| node.store_failed(now, out));
    bench.beats(15);
    assert_eq!(bench.nodes[0].readiness(), Err(Blocked::CannotStore));
    assert_eq!(bench.nodes[1].view().unwrap().members, set(&[B, C]));
    bench.call(A, |node, now, out| node.stored(now, epoch, out)).unwrap();
    bench.beats(60);
    assert_eq!(bench.nodes[0].view().unwrap().members, set(&[A, B, C]));
}
