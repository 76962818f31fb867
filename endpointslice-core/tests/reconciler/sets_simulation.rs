//! Whole runs of a publisher alone, with every fault at once. The seeds are those of the reconciler's simulation.

use std::collections::BTreeMap;

use endpointslice_core::publisher::{
    Action, Checkpoint, Cleanup, Declared, Outcome, Progress, Request, SetId,
};
use endpointslice_core::reconciler::Object;
use endpointslice_core::{AddressType, Conditions, Endpoint, Port, Ports, SliceSet};
use fastrand::Rng;

use crate::chaos;
use crate::sets::{Sets, machine, set};
use crate::simulation::{CALM, for_each_seed};
use crate::world::ms;

/// What the source holds of one set. It outlasts the publisher's restarts.
struct Source {
    set: SliceSet,
    max: usize,
    endpoints: BTreeMap<u8, (Endpoint, Ports)>,
    /// `None` until it is declared.
    id: Option<SetId>,
    /// Taken after its last change, and held while other things happen.
    checkpoint: Option<Checkpoint>,
}

struct Simulation {
    rng: Rng,
    sets: Sets,
    sources: Vec<Source>,
    in_flight: Vec<(Request, Option<Outcome>)>,
    /// Requests that we gave up on, and that the server may still get.
    strays: Vec<Action>,
    /// Only the publisher writes, and it hears how each write ended. So what it calls published must be stored.
    is_informed: bool,
}

impl Source {
    fn declare(&mut self, sets: &mut Sets) -> SetId {
        let Declared { id, rejected, .. } =
            sets.publisher.put_set(sets.now, &self.set, self.endpoints.values().cloned()).unwrap();
        assert_eq!(rejected, []);
        *self.id.insert(id)
    }

    /// Returns the number of its slices.
    fn check(&self, sets: &Sets) -> usize {
        let slices: Vec<_> =
            sets.server.slices().filter(|slice| self.set.contains(slice) && !slice.deleting).collect();
        assert!(slices.iter().all(|slice| slice.endpoints.len() <= self.max), "{slices:?}");
        let each = slices
            .iter()
            .flat_map(|slice| slice.endpoints.iter().map(|it| (it.clone(), slice.ports.clone())));
        let mut published: Vec<_> = each.collect();
        published.sort_by_key(|(endpoint, _)| endpoint.address().clone());
        assert_eq!(published, Vec::from_iter(self.endpoints.values().cloned()));
        slices.len()
    }
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let sources = [("web", "east"), ("web", "west"), ("db", "east")].map(|(service, cluster)| {
            let (set, max) = (set(service, cluster), rng.usize(1..6));
            let set = if rng.bool() { set.placeholder(AddressType::Ipv4) } else { set };
            Source {
                set: set.max_endpoints(max).build().unwrap(),
                max,
                endpoints: BTreeMap::new(),
                id: None,
                checkpoint: None,
            }
        });
        let sets = Sets::paced(ms([0, 0, 300, 2000][rng.usize(..4)]), ms([0, 2000][rng.usize(..2)]));
        let is_informed = rng.u8(..3) == 0;
        Self { rng, sets, sources: sources.into(), in_flight: Vec::new(), strays: Vec::new(), is_informed }
    }

    fn step(&mut self) {
        let sets = &mut self.sets;
        match self.rng.u16(..1000) {
            0..200 => self.change(),
            200..400 => drop(sets.deliver()),
            400..570 => {
                self.in_flight.extend(sets.publisher.poll_request(sets.now).map(|request| (request, None)))
            }
            570..870 => self.advance_request(),
            870..930 => sets.now += ms(self.rng.u64(..700)),
            930..940 => sets.relist(),
            940..950 => {
                chaos::change_admission(&mut sets.server, &mut self.rng, [192, 0, 2]);
                sets.server.forces_ready &= !self.is_informed;
            }
            _ if self.is_informed => self.check_published(),
            950..980 => chaos::meddle(&mut sets.server, &mut self.rng),
            980..995 => drop(self.strays.pop().map(|action| sets.server.perform(&"shop".into(), &action))),
            _ => {
                self.in_flight.clear();
                self.sources.iter_mut().for_each(|source| source.id = None);
                sets.restart();
            }
        }
    }

    fn change(&mut self) {
        let (rng, sets) = (&mut self.rng, &mut self.sets);
        let (source, number) = (&mut self.sources[rng.usize(..3)], rng.u8(1..12));
        let (endpoint, ports) = machine(number);
        let id = source.id.filter(|_| rng.u8(..8) > 0);
        match (rng.u8(..20), id) {
            (0, Some(id)) => {
                sets.publisher.remove_set(
                    sets.now,
                    id,
                    if rng.bool() { Cleanup::Delete } else { Cleanup::Keep },
                );
                return source.id = None;
            }
            (..7, _) => {
                source.endpoints.remove(&number);
                id.into_iter().for_each(|id| sets.publisher.remove_endpoint(sets.now, id, &endpoint));
            }
            _ => {
                let conditions =
                    [Conditions::READY, Conditions::NOT_READY, Conditions::DRAINING][rng.usize(..3)];
                let ports = if rng.u8(..5) == 0 { [Port::new("sql", 5433)].into() } else { ports };
                let endpoint = endpoint.with_conditions(conditions);
                let earlier = source.endpoints.insert(number, (endpoint.clone(), ports.clone()));
                if let Some(id) = id {
                    let put = sets.publisher.put_endpoint(sets.now, id, endpoint.clone(), ports.clone());
                    assert_eq!(put.is_err(), earlier.is_some_and(|(_, earlier)| earlier != ports), "{put:?}");
                    if put.is_err() {
                        sets.publisher.change_ports(sets.now, id, endpoint, ports).unwrap();
                    }
                }
            }
        }
        if id.is_none() {
            source.declare(sets);
        }
        source.checkpoint = Some(sets.publisher.checkpoint());
    }

    fn advance_request(&mut self) {
        let Some(at) = self.rng.choice(0..self.in_flight.len()) else { return };
        let fault = self.rng.u8(if self.is_informed { 2..25 } else { 0..25 });
        let (request, outcome) = match (self.in_flight.swap_remove(at), fault) {
            ((request, outcome), 0 | 1) => {
                self.strays.extend(outcome.is_none().then(|| request.action().clone()));
                if fault == 0 {
                    return drop(request);
                }
                (request, Outcome::Failed)
            }
            ((request, None), 2) => (request, Outcome::Throttled(ms(1000))),
            ((request, None), _) => {
                let outcome = self.sets.perform(&request);
                return self.in_flight.push((request, Some(outcome)));
            }
            ((request, Some(outcome)), _) => (request, outcome),
        };
        self.sets.publisher.handle_response(self.sets.now, request, outcome);
    }

    fn check_published(&mut self) {
        for source in &self.sources {
            let poll = |(id, checkpoint)| self.sets.publisher.poll_progress(self.sets.now, id, checkpoint);
            if let Some(Progress::Published(status)) = source.id.zip(source.checkpoint).map(poll) {
                assert_eq!(
                    (status.endpoints, status.slices),
                    (source.endpoints.len(), source.check(&self.sets))
                );
            }
        }
    }
}

fn run(seed: u64) {
    let mut simulation = Simulation::new(seed);
    (0..simulation.rng.usize(..600)).for_each(|_| simulation.step());
    while !simulation.in_flight.is_empty() {
        simulation.advance_request();
    }
    let Simulation { mut sets, mut sources, .. } = simulation;
    sets.server.admit_all();
    let ids: Vec<SetId> = sources.iter_mut().map(|source| source.declare(&mut sets)).collect();
    sets.run_for(CALM);
    sources.iter().for_each(|source| _ = source.check(&sets));
    assert!(ids.iter().all(|&id| matches!(sets.progress(id), Progress::Published(_))));

    sets.restart();
    let ids: Vec<SetId> = sources.iter_mut().map(|source| source.declare(&mut sets)).collect();
    assert_eq!(sets.run_for(CALM), [], "after a restart");

    ids.into_iter().for_each(|id| sets.publisher.remove_set(sets.now, id, Cleanup::Delete));
    sets.run_for(CALM);
    let is_left = |slice| sources.iter().any(|source| source.set.contains(slice));
    assert!(!sets.server.slices().any(|slice| is_left(slice) && !slice.deleting));
    let rest: Vec<Object> = sets.server.all();
    rest.iter().for_each(|object| sets.server.remove(object));
    sets.run_for(CALM);
    let Sets { mut publisher, now, server, .. } = sets;
    // Our own copies would keep shared names alive.
    drop((sources, rest, server, simulation.strays));
    while publisher.poll_notice().is_some() {}
    assert!(!publisher.poll_ready(now) && publisher.is_empty(), "state is left for removed sets");
}

#[test]
fn every_run_converges_and_leaks_nothing() {
    for_each_seed(run);
}
