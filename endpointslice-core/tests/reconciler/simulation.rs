//! Whole runs with every fault at once. `SIMULATION_SEEDS=0..100000` picks the seeds, and a failure prints its own.

use std::ops::Range;
use std::time::Duration;

use endpointslice_core::cluster::Unpublished;
use endpointslice_core::reconciler::{Action, Finding, Object, Outcome, Reconciler, Request};
use endpointslice_core::{Name, RejectionReason};
use fastrand::Rng;

use crate::objects::with;
use crate::server::{KINDS, Server};
use crate::world::{World, ms, plain};
use crate::{chaos, model};

/// Longer than any back-off, and than a repair after it.
pub const CALM: Duration = Duration::from_secs(120);

/// A list between its first call and its last.
struct Listing {
    /// `None` until the server has taken its snapshot.
    snapshot: Option<(Vec<Object>, u64, usize)>,
}

struct Simulation {
    rng: Rng,
    world: World,
    /// Each request, and its outcome once the server has had it.
    in_flight: Vec<(Request, Option<Outcome>)>,
    /// Requests that we gave up on, and that the server may still get.
    strays: Vec<(Name, Action)>,
    listings: [Option<Listing>; 4],
    backup: Option<Server>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut world = World::new(with(plain(), |config| {
            (config.max_endpoints, config.batch_period) =
                (rng.usize(1..6), ms([0, 0, 300, 2000][rng.usize(..4)]));
            config.passive_change_delay = ms([0, 250, 2000][rng.usize(..3)]);
            if seed.is_multiple_of(5) {
                (config.max_endpoints, config.request_rate) = (13, f64::INFINITY);
            }
            config.overtake_after = rng.bool().then(|| ms(100));
            config.client_namespaces = Some(vec!["shop".into()]);
            config.pack_slices = seed.is_multiple_of(7);
            (config.delete_orphaned, config.seed) = (rng.bool(), seed << 16);
        }));
        world.server.strips_hints = rng.u8(..6) == 0;
        chaos::populate(&mut world.server, &mut rng);
        Self {
            rng,
            world,
            in_flight: Vec::new(),
            strays: Vec::new(),
            listings: Default::default(),
            backup: None,
        }
    }

    fn step(&mut self) {
        let kind = self.rng.usize(..4);
        match self.rng.u16(..1000) {
            0..170 => chaos::change(&mut self.world.server, &mut self.rng),
            170..450 => (0..self.rng.u8(1..4)).for_each(|_| self.feed(kind)),
            450..610 => self.poll(),
            610..900 => self.advance_request(),
            900..950 => self.world.now += ms(self.rng.u64(..700)),
            950..965 => self.start_list(kind),
            965..980 => {
                if let Some((namespace, action)) = self.strays.pop() {
                    self.world.server.perform(&namespace, &action);
                }
            }
            980..990 => chaos::change_admission(&mut self.world.server, &mut self.rng, [10, 0, 0]),
            990..992 => self.hand_over(),
            992..995 => self.restart(),
            995..998 => self.backup = Some(self.world.server.clone()),
            _ => self.restore(),
        }
    }

    fn poll(&mut self) {
        let Some(request) = self.world.poll() else { return };
        if self.in_flight.is_empty() && self.listings.iter().all(Option::is_none) {
            self.world.check_survival(&request);
        }
        self.in_flight.push((request, None));
    }

    fn start_list(&mut self, kind: usize) {
        self.world.reconciler.handle_list_start(KINDS[kind]);
        self.listings[kind] = Some(Listing { snapshot: None });
    }

    /// Moves a kind's list or watch on by one item.
    fn feed(&mut self, kind: usize) {
        let world = &mut self.world;
        let Some(listing) = &mut self.listings[kind] else {
            world.deliver(kind);
            return;
        };
        let server = &world.server;
        let (items, version, cursor) = listing
            .snapshot
            .get_or_insert_with(|| (server.list(kind), server.version, server.logs[kind].len()));
        match items.pop() {
            Some(item) => world.reconciler.handle_put(world.now, item),
            None => {
                world.reconciler.handle_list_end(world.now, KINDS[kind], *version);
                (world.cursors[kind], self.listings[kind]) = (*cursor, None);
            }
        }
    }

    fn advance_request(&mut self) {
        let Some(at) = self.rng.choice(0..self.in_flight.len()) else { return };
        match (self.in_flight.swap_remove(at), self.rng.u8(..25)) {
            ((request, None), 0) => self.world.respond(request, Outcome::Throttled(ms(1000))),
            ((request, None), 1) => {
                self.strays.push((request.set().namespace.clone(), request.action().clone()));
                self.world.respond(request, Outcome::Failed);
            }
            ((request, None), _) => {
                let outcome = self.world.perform(&request);
                self.in_flight.push((request, Some(outcome)));
            }
            ((request, Some(_)), 0 | 1) => self.world.respond(request, Outcome::Failed),
            ((request, Some(outcome)), _) => self.world.respond(request, outcome),
        }
    }

    fn restart(&mut self) {
        let unsent = self.in_flight.drain(..).filter(|(_, outcome)| outcome.is_none());
        self.strays
            .extend(unsent.map(|(request, _)| (request.set().namespace.clone(), request.action().clone())));
        self.world.config.max_endpoints = self.rng.usize(1..6);
        self.world.restart();
        self.listings = Default::default();
    }

    /// A standby whose watches lag takes over. Before it writes, it reads as far as the leader had, or lists again.
    fn hand_over(&mut self) {
        let world = &mut self.world;
        if !self.in_flight.is_empty() || self.listings.iter().any(Option::is_some) {
            return;
        }
        world.config.seed += 1;
        let standby = Reconciler::new(world.config.clone(), world.now).unwrap();
        let mut leader = std::mem::replace(&mut world.reconciler, standby);
        let marks = std::mem::take(&mut world.cursors);
        for (kind, mark) in marks.into_iter().enumerate() {
            world.reconciler.handle_list_start(KINDS[kind]);
            world.reconciler.handle_list_end(world.now, KINDS[kind], 0);
            (0..self.rng.usize(..=mark)).for_each(|_| assert!(world.deliver(kind)));
        }
        world.reconciler.poll_ready(world.now);
        if self.rng.bool() {
            return (0..4).for_each(|kind| world.relist(kind));
        }
        (0..4).for_each(|kind| while world.cursors[kind] < marks[kind] && world.deliver(kind) {});
        if !world
            .findings
            .iter()
            .any(|it| matches!(it, Finding::PodLeftOut(_, Unpublished::Refused(RejectionReason::Denied(_)))))
            && leader.poll_notice().is_none()
        {
            assert_eq!(world.reconciler.figures(world.now).endpoints, leader.figures(world.now).endpoints);
        }
    }

    /// etcd goes back to a backup, with or without raising its revision past all that it gave out.
    fn restore(&mut self) {
        let Some(mut backup) = self.backup.take() else { return };
        backup.last_uid = self.world.server.last_uid;
        if self.rng.bool() {
            backup.version = self.world.server.version + 1;
        } else {
            self.world.reconciler.handle_rollback();
        }
        self.world.server = backup;
        for (request, _) in std::mem::take(&mut self.in_flight) {
            self.world.respond(request, Outcome::Failed);
        }
        (0..4).for_each(|kind| self.start_list(kind));
    }

    /// Ends the faults, and lets everything under way run out.
    fn calm_down(&mut self) {
        while !self.in_flight.is_empty() || self.listings.iter().any(Option::is_some) {
            self.advance_request();
            (0..4).for_each(|kind| self.feed(kind));
        }
        let server = &mut self.world.server;
        (server.refuses, server.quota, server.disguise, server.forces_ready) = Default::default();
        let ending: Vec<_> = server.services().filter(|service| service.deleting).cloned().collect();
        ending.into_iter().for_each(|service| server.remove(&Object::Service(service)));
        if !server.forbids.is_empty() {
            self.world.run_for(CALM);
            self.check_all_but_the_forbidden();
        }
        self.world.server.admit_all();
        self.world.run_for(CALM);
    }

    /// A policy costs only the addresses that it forbids. It may have come too late for some, which then stay.
    fn check_all_but_the_forbidden(&self) {
        let (mut server, forbids) = (self.world.server.clone(), &self.world.server.forbids);
        // A floor counts the forbidden ones among the Pods, and not among the published.
        let is_draining = model::has_diversions(&server);
        if is_draining || self.world.endpoints().iter().any(|endpoint| forbids.contains(endpoint.address())) {
            return;
        }
        for mut pod in self.world.server.pods().cloned() {
            pod.ipv4.take_if(|ip| forbids.contains(&(*ip).into()));
            server.put(Object::Pod(pod));
        }
        model::check(&server, &self.world.config);
    }
}

fn run(seed: u64) {
    let mut simulation = Simulation::new(seed);
    (0..simulation.rng.usize(..600)).for_each(|_| simulation.step());
    simulation.calm_down();
    let Simulation { mut world, mut rng, strays, backup, .. } = simulation;
    model::check(&world.server, &world.config);
    assert_eq!(world.reconciler.preview(world.now), [], "planning again");
    assert_eq!(world.reconciler.figures(world.now).oldest_waiting, Duration::ZERO);

    world.server.collect_garbage();
    assert_eq!(world.run_for(CALM), [], "after garbage collection");
    if rng.bool() {
        world.relist(rng.usize(..4));
        assert_eq!(world.run_for(CALM), [], "after a relist");
    } else if rng.bool() && !world.server.strips_hints {
        world.restart();
        assert_eq!(world.run_for(CALM), [], "after a restart");
    }

    let mut everything = world.server.all();
    rng.shuffle(&mut everything);
    everything.into_iter().for_each(|object| world.remove(object));
    // A quota counts as full for ten minutes.
    world.run_for(6 * CALM);
    assert_eq!(world.server.all(), []);
    // Our own copies would keep shared names alive.
    drop((strays, backup, world.server, world.findings));
    assert!(!world.reconciler.poll_ready(world.now));
    assert!(world.reconciler.is_empty(), "state is left for deleted objects");
}

fn seeds() -> Range<u64> {
    let text = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| "0..1500".into());
    let (from, to) = text.split_once("..").expect("SIMULATION_SEEDS is a range such as 7..8");
    from.parse().unwrap()..to.parse().unwrap()
}

#[test]
fn every_run_converges_and_leaks_nothing() {
    for_each_seed(run);
}

pub fn for_each_seed(run: fn(u64)) {
    assert!(!seeds().is_empty());
    for seed in seeds() {
        assert!(
            std::panic::catch_unwind(|| run(seed)).is_ok(),
            "to repeat: SIMULATION_SEEDS={seed}..{}",
            seed + 1
        );
    }
}

#[test]
fn without_faults_every_change_is_followed_exactly() {
    for seed in 0..150 {
        let Simulation { mut world, mut rng, .. } = Simulation::new(seed);
        for _ in 0..40 {
            chaos::change(&mut world.server, &mut rng);
            // Bounded hints follow a change of demand, and a drain resumes, within a minute.
            world.run_for(ms(2400));
            if model::has_diversions(&world.server)
                || world.server.services().any(|service| service.max_zone_overload().is_some())
            {
                world.run_for(ms(60_000));
            }
            if world.server.services().all(|service| !service.deleting) {
                let check = std::panic::catch_unwind(|| model::check(&world.server, &world.config));
                assert!(check.is_ok(), "seed {seed}");
            }
        }
    }
}
