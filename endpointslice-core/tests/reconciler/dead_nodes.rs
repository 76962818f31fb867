//! Nodes that are dead, silent or leaving.

use endpointslice_core::Name;
use endpointslice_core::cluster::Node;
use endpointslice_core::reconciler::Config;
use endpointslice_core::traffic::{Answer, Probes};
use fastrand::Rng;

use crate::drains::{drained, list, spread};
use crate::objects::{node, service, time, with};
use crate::world::{World, ms};

/// One Pod on each Node. A Node's zone is its first letter.
fn probed(names: &[&str]) -> World {
    let nodes = Vec::from_iter(names.iter().map(|name| (*name, 1)));
    let mut world = spread(service("web"), with(Config::default(), |it| it.probes_nodes = true), &nodes);
    rounds(&mut world, 1, &[]);
    world
}

/// Lets rounds of a second pass, and returns the Nodes whose endpoints are withdrawn.
fn rounds(world: &mut World, count: usize, silent: &[&str]) -> Vec<Name> {
    for _ in 0..count {
        let answer = |it: &Node| {
            (it.name.clone(), if silent.contains(&it.name.as_str()) { Answer::Silence } else { Answer::Life })
        };
        world.reconciler.handle_answers(world.now, &Vec::from_iter(world.server.nodes().map(answer)));
        world.run_for(ms(1000));
    }
    withdrawn(world)
}

fn withdrawn(world: &mut World) -> Vec<Name> {
    world.run_for(ms(10));
    let dead =
        world.endpoints().into_iter().filter(|it| it.conditions().terminating && !it.conditions().serving);
    with(dead.map(|it| it.node().unwrap().clone()).collect(), |names: &mut Vec<Name>| names.sort())
}

const NONE: [&str; 0] = [];

#[test]
fn the_node_object_says_dead_or_leaving_and_a_cordon_says_nothing() {
    let signs = |status: &str, message: &str, taint: &str| {
        let mut world = probed(&["a", "b"]);
        let mut a = node("a", "a");
        a.set_conditions([("Ready", status, message)]);
        a.set_taints([(taint, "")]);
        world.node(a);
        (withdrawn(&mut world).len(), drained(&mut world).len())
    };
    assert_eq!(signs("Unknown", "", "other"), (1, 0));
    assert_eq!(signs("True", "", "node.kubernetes.io/out-of-service"), (1, 0));
    assert_eq!(signs("False", "", "node.cloudprovider.kubernetes.io/shutdown"), (1, 0));
    assert_eq!(signs("False", "[runtime is down, node is shutting down]", "other"), (0, 1));
    assert_eq!(signs("True", "", "aws-node-termination-handler/spot-itn"), (0, 1));
    assert_eq!(signs("False", "PLEG is not healthy", "node.kubernetes.io/unschedulable"), (0, 0));
}

#[test]
fn a_service_keeps_its_last_endpoints_and_a_drain_gives_way_to_a_death() {
    let mut world = probed(&["a", "b"]);
    let dead = |name: &str| with(node(name, name), |it| it.unreachable = true);
    world.drain(list(&["b"]));
    assert_eq!(drained(&mut world), [1]);
    world.node(dead("a"));
    assert_eq!((withdrawn(&mut world), drained(&mut world)), (vec!["a".into()], vec![]));
    world.node(dead("b"));
    assert_eq!(withdrawn(&mut world), NONE);
}

#[test]
fn a_silent_node_goes_after_three_rounds_and_is_held_out_longer_each_time() {
    let mut world = probed(&["a", "b", "c"]);
    for hold in [5, 10, 20] {
        assert_eq!(rounds(&mut world, 2, &["a"]), NONE);
        assert_eq!(rounds(&mut world, 1, &["a"]), ["a"]);
        assert_eq!(rounds(&mut world, hold, &[]), ["a"]);
        assert_eq!(rounds(&mut world, 1, &[]), NONE);
    }
}

#[test]
fn a_renewed_lease_brings_a_node_back_until_it_has_answered() {
    let mut world = probed(&["a", "b", "c"]);
    rounds(&mut world, 3, &["a"]);
    assert_eq!(world.reconciler.probes().suspects, ["a"]);
    for (renewed, is_out) in [(1, true), (1, true), (11, false)] {
        world.reconciler.handle_node_lease(world.now, &"a".into(), time(renewed).unwrap());
        assert_eq!(rounds(&mut world, 5, &["a"]).len(), usize::from(is_out));
    }
    rounds(&mut world, 1, &[]);
    assert_eq!(rounds(&mut world, 3, &["a"]), ["a"]);
}

#[test]
fn a_new_leader_keeps_a_stored_verdict_and_judges_no_node_that_never_answered() {
    let mut world = probed(&["a", "b", "c", "d", "e"]);
    rounds(&mut world, 3, &["a"]);
    world.restart();
    assert_eq!(rounds(&mut world, 10, &["a", "b"]), ["a"]);
    assert_eq!(world.reconciler.figures(world.now).probed_nodes, Some((5, 4)));
    assert_eq!(rounds(&mut world, 6, &[]), NONE);

    rounds(&mut world, 3, &["a"]);
    world.config.probes_nodes = false;
    world.restart();
    assert_eq!(withdrawn(&mut world), NONE);
}

#[test]
fn when_half_fall_silent_only_a_whole_zone_is_believed() {
    let all = ["a1", "a2", "b", "c"];
    assert_eq!(rounds(&mut probed(&all), 10, &["a1", "b"]), NONE);
    assert_eq!(rounds(&mut probed(&["a1", "a2", "b1", "b2"]), 10, &["a1", "a2"]), NONE);
    assert_eq!(rounds(&mut probed(&all), 3, &["a1", "a2"]), ["a1", "a2"]);

    // Our own link goes and comes back, each in the middle of a round.
    let mut world = probed(&all);
    rounds(&mut world, 1, &["c"]);
    rounds(&mut world, 10, &all);
    assert_eq!(rounds(&mut world, 1, &["c"]), NONE);
}

#[test]
fn a_node_that_is_held_out_is_a_witness_and_is_not_blamed_for_our_link() {
    let all = ["a", "b", "c", "d"];
    let mut world = probed(&all);
    assert_eq!(rounds(&mut world, 3, &["a"]), ["a"]);
    rounds(&mut world, 1, &[]);
    rounds(&mut world, 1, &all);
    assert_eq!(rounds(&mut world, 4, &[]), NONE);

    // Of the two that answer, one is held out. The endpoints on the third go as soon as the floor allows.
    let mut world = probed(&all[..3]);
    rounds(&mut world, 3, &["a"]);
    assert_eq!(rounds(&mut world, 6, &["c"]), ["c"]);
}

#[test]
fn a_suspicion_takes_at_most_half_of_a_service() {
    let config = with(Config::default(), |it| it.probes_nodes = true);
    let mut world = spread(service("web"), config, &[("a", 3), ("b", 1), ("c", 1)]);
    rounds(&mut world, 1, &[]);
    assert_eq!(rounds(&mut world, 10, &["a"]), NONE);
}

#[test]
fn ten_minutes_of_packet_loss_cost_none_of_5000_nodes() {
    let mut world = World::new(with(Config::default(), |it| it.probes_nodes = true));
    let names = Vec::from_iter((0..5000).map(|number| Name::from(format!("node-{number}"))));
    names.iter().for_each(|name| world.node(node(name, "a")));
    let mut rng = Rng::with_seed(1);
    for _ in 0..600 {
        let mut answer = || {
            let is_heard = (0..Probes::TRIES).any(|_| rng.f64() >= 0.05 && rng.f64() >= 0.05);
            if is_heard { Answer::Life } else { Answer::Silence }
        };
        world
            .reconciler
            .handle_answers(world.now, &Vec::from_iter(names.iter().map(|name| (name.clone(), answer()))));
        assert_eq!(world.reconciler.poll_announcement(), None);
        world.now += ms(1000);
    }
    assert_eq!(world.reconciler.figures(world.now).probed_nodes, Some((5000, 5000)));
}

#[test]
fn no_local_or_virtual_address_is_probed() {
    let address = |text: &str, label: Option<&str>| {
        with(node("a", "a"), |it| {
            it.set_addresses([("ExternalIP", "192.0.2.9"), ("InternalIP", text)], label)
        })
        .address
    };
    assert_eq!(address("10.0.0.1", None), "10.0.0.1".parse().ok());
    assert_eq!(address("10.0.0.1", Some("virtual-kubelet")), None);
    assert_eq!(
        ["127.0.0.1", "169.254.1.1", "::1", "fe80::1", "0.0.0.0", "name"].map(|it| address(it, None)),
        [None; 6]
    );
}
