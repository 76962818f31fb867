//! Random lives of Pods, with every wait checked against a model of what proxies do.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use endpointslice_core::cluster::{Pod, Service};
use endpointslice_core::reconciler::Object;
use endpointslice_core::{Change, Conditions, Name, Verb};
use fastrand::Rng;

use crate::objects::{deleting, pod, service, unready, with};
use crate::simulation::for_each_seed;
use crate::world::{DEFAULT_DELAY, PASSIVE_DELAY, World, ms, plain};

type States = BTreeMap<Name, Conditions>;

fn published(world: &World) -> States {
    world.endpoints().iter().map(|it| (it.target().unwrap().name.clone(), it.conditions())).collect()
}

fn desired(world: &World, service: &Service) -> States {
    let conditions = |pod: &Pod| {
        with(Conditions::READY, |it| {
            (it.serving, it.terminating) = (pod.ready, pod.deleting);
            it.ready = service.publish_not_ready || (pod.ready && !pod.deleting);
        })
    };
    world.server.pods().map(|pod| (pod.name.clone(), conditions(pod))).collect()
}

/// How long a slice may show `old` in place of `new`.
fn allowance(old: Option<&Conditions>, new: Option<&Conditions>, passive_delay: Duration) -> Duration {
    let moves_traffic = [old, new].into_iter().flatten().any(|it| it.ready || it.serving);
    if moves_traffic { Duration::ZERO } else { passive_delay }
}

struct Referee {
    service: Service,
    misstated: BTreeMap<Name, Misstated>,
}

/// A Pod that the slices show otherwise than it is.
struct Misstated {
    since: Instant,
    /// `None` when the Pod has just changed.
    deadline: Option<Instant>,
}

impl Referee {
    fn check(&mut self, world: &World) {
        let (published, desired) = (published(world), desired(world, &self.service));
        let passive_delay = world.config.passive_change_delay;
        assert_eq!(published.values().any(|it| it.ready), desired.values().any(|it| it.ready));
        self.misstated.retain(|name, _| published.get(name) != desired.get(name));
        for name in published.keys().chain(desired.keys()) {
            let (old, new) = (published.get(name), desired.get(name));
            if old != new {
                let it = self
                    .misstated
                    .entry(name.clone())
                    .or_insert(Misstated { since: world.now, deadline: None });
                let allowed = world.now + allowance(old, new, passive_delay);
                let deadline = *it.deadline.get_or_insert(allowed.min(it.since + passive_delay));
                assert!(deadline > world.now, "{name} is {old:?} and not {new:?}");
            }
        }
    }

    /// The publisher's clock counts inputs too, so it may be some nanoseconds ahead.
    fn run_for(&mut self, world: &mut World, duration: Duration) {
        let end = world.now + duration;
        loop {
            let before = published(world);
            for write in world.settle().iter().filter(|write| write.verb != Verb::Delete) {
                for change in write.changes() {
                    let is_move = matches!(change, Change::Added(it) if before.contains_key(&it.target().unwrap().name));
                    assert!(!is_move, "{change:?} was published already");
                }
            }
            self.check(world);
            if world.now >= end {
                return;
            }
            let slack = Duration::from_micros(1);
            let deadlines =
                self.misstated.values().filter_map(|it| it.deadline).chain(world.reconciler.poll_timeout());
            world.now = deadlines.fold(end, Instant::min) + slack;
        }
    }
}

fn run(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    // A long backlog, which has an index of its own, needs more than 64 slices.
    let (pods, max) = match seed % 100 {
        0 => (300, 2),
        1..20 => (rng.u32(1..70), 60),
        _ => (rng.u32(1..20), rng.usize(1..8)),
    };
    let config = with(plain(), |it| {
        (it.max_endpoints, it.request_rate) = (max, f64::INFINITY);
        it.passive_change_delay = if rng.bool() { DEFAULT_DELAY } else { PASSIVE_DELAY };
    });
    let mut world = World::web_under(pods, config);
    let web = with(service("web"), |it| it.publish_not_ready = rng.u8(..5) == 0);
    world.service(web.clone());
    let mut referee = Referee { service: web, misstated: BTreeMap::new() };
    let (mut most_pods, pause) = (pods as usize, [5, 100, 1500][rng.usize(..3)]);
    for _ in 0..30 {
        for _ in 0..rng.u32(1..=pods.div_ceil(3)) {
            let fresh = pod("web", rng.u32(..2 * pods));
            let known = world.server.pods().find(|it| it.name == fresh.name).cloned();
            referee.misstated.entry(fresh.name.clone()).and_modify(|it| it.deadline = None);
            match (known, rng.u8(..4)) {
                (None, 0) => world.pod(fresh),
                (None, _) => world.pod(unready(fresh)),
                (Some(pod), 0) => {
                    // Its name may be back before the referee looks.
                    referee.misstated.remove(&pod.name);
                    world.remove(Object::Pod(pod));
                }
                (Some(pod), 1) => world.pod(deleting(pod)),
                (Some(pod), _) => world.pod(with(pod, |it| it.ready = !it.ready)),
            }
            most_pods = most_pods.max(world.server.pods().count());
        }
        referee.run_for(&mut world, ms(rng.u64(..pause)));
        let (slices, fewest) = (world.server.slices().count(), most_pods.div_ceil(max.min(10)));
        assert!(slices <= if fewest == 1 { 1 } else { 2 * fewest }, "{slices} slices for {most_pods} Pods");
    }
    referee.run_for(&mut world, PASSIVE_DELAY);
    assert_eq!(published(&world), desired(&world, &referee.service));
}

#[test]
fn no_change_waits_longer_than_its_effect_allows() {
    for_each_seed(run);
}
