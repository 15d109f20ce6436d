//! State counts are pinned: a drop means that a search has stopped reaching something.

use mutex_any::NodeId;
use mutex_cli::Algorithm;
use mutex_sim::trace::Step;
use mutex_sim::{ModelCheck, Sometimes};

use crate::{algorithm, every_algorithm};

const CANCELLED_GRANT: Sometimes = Sometimes("a cancelled grant", Step::passes_grant_on);

const YIELD: Sometimes =
    Sometimes("a yield", |step| step.sent.iter().any(|sent| sent.message.kind == "yield"));

/// Numbers start at 1, so a 0 has been all the way round.
const WRAP: Sometimes = Sometimes("a wrap", |step| {
    let zeroes = ["Request(0)", "Request(Timestamp(0))"];
    step.sent.iter().any(|sent| zeroes.contains(&sent.message.content.as_str()))
});

#[track_caller]
fn states(algorithm: &Algorithm, check: &ModelCheck) -> u64 {
    match check.run(|id, size| algorithm.node::<4>(id, size)) {
        Ok(report) => report.states,
        Err(error) => panic!("{algorithm}: {error}"),
    }
}

fn state_counts(algorithms: impl Iterator<Item = Algorithm>, check: &ModelCheck) -> String {
    let line = |algorithm: Algorithm| format!("{algorithm} {}", states(&algorithm, check));
    algorithms.map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn every_name_at_three_nodes_with_a_cancel_and_a_requeue() {
    let check = ModelCheck { sometimes: vec![CANCELLED_GRANT], ..ModelCheck::new(3) };
    assert_eq!((check.cancels, check.requeues), (1, 1));
    insta::assert_snapshot!(state_counts(every_algorithm(), &check), @r"
    primary-site 1997
    lamport 677158
    lamport:omitted-replies 200742
    ricart-agrawala 71321
    ricart-agrawala:retained-permissions 35866
    ricart-agrawala:bounded-numbers 71321
    maekawa 33497
    maekawa:plane 33497
    maekawa:grid 196153
    maekawa:triangle 37280
    maekawa:tree 33830
    maekawa:majority 33497
    maekawa:weighted 33830
    maekawa:explicit 324969
    suzuki-kasami 11161
    suzuki-kasami:bounded-numbers 11161
    raymond 2313
    raymond:line 2330
    raymond:star 2313
    neilsen-mizuno 2445
    neilsen-mizuno:balanced 2445
    neilsen-mizuno:line 2463
    neilsen-mizuno:path-reversal 2537
    banerjee-chrysanthis 22427
    homing-token 1823
    ");
}

/// Lamport has millions of states with these bounds, and so is left to the deeper run.
#[test]
fn the_other_algorithms_at_three_nodes_that_each_ask_twice() {
    let check = ModelCheck { requests: 2, cancels: 0, requeues: 0, ..ModelCheck::new(3) };
    let others = every_algorithm()
        .filter(|name| !name.to_string().contains(':') && name.to_string() != "lamport");
    insta::assert_snapshot!(state_counts(others, &check), @r"
    primary-site 1832
    ricart-agrawala 86216
    maekawa 112211
    suzuki-kasami 70847
    raymond 2112
    neilsen-mizuno 2312
    banerjee-chrysanthis 126858
    homing-token 2486
    ");
}

fn four_nodes_that_yield() -> ModelCheck {
    ModelCheck { sometimes: vec![YIELD], ..ModelCheck::new(4) }
}

#[test]
fn maekawa_at_four_nodes() {
    assert_eq!(states(&algorithm("maekawa"), &four_nodes_that_yield()), 1_609_580);
}

/// Four nodes have no plane, and their majorities are the cyclic quorums.
#[test]
fn the_other_quorum_systems_at_four_nodes() {
    let systems = ["grid", "triangle", "tree", "weighted", "explicit"];
    let systems = systems.into_iter().map(|system| algorithm(&format!("maekawa:{system}")));
    insta::assert_snapshot!(state_counts(systems, &four_nodes_that_yield()), @r"
    maekawa:grid 1095467
    maekawa:triangle 113717
    maekawa:tree 519455
    maekawa:weighted 7894
    maekawa:explicit 137703
    ");
}

#[test]
fn maekawa_with_quorums_that_leave_out_the_requester() {
    let outside = algorithm("maekawa:explicit=1,2/2,0/0,1");
    let sometimes = vec![YIELD, CANCELLED_GRANT];
    let all_ask = ModelCheck { requeues: 0, sometimes, ..ModelCheck::new(3) };
    assert_eq!(states(&outside, &all_ask), 369_820);
    // Only a node that asks again can get an INQUIRE about its earlier request.
    let one_asks_again = ModelCheck { requeues: 1, bystanders: vec![NodeId(2)], ..all_ask };
    assert_eq!(states(&outside, &one_asks_again), 91_021);
}

#[test]
fn ricart_agrawala_across_a_wrap() {
    let check = ModelCheck { requeues: 2, sometimes: vec![WRAP], ..ModelCheck::new(3) };
    assert_eq!(states(&algorithm("ricart-agrawala:bounded-numbers"), &check), 220_657);
}

#[test]
fn suzuki_kasami_across_a_wrap_with_the_smallest_window() {
    let (bystanders, sometimes) = (vec![NodeId(0)], vec![WRAP]);
    let check = ModelCheck { requests: 3, bystanders, sometimes, ..ModelCheck::new(3) };
    assert_eq!(states(&algorithm("suzuki-kasami:bounded-numbers=1"), &check), 190_939);
}
