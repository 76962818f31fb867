//! A reconciler wired to the model server, with a virtual clock.

use std::time::{Duration, Instant};

use endpointslice_core::cluster::{Node, Pod, Service};
use endpointslice_core::reconciler::{Action, Config, Finding, Object, Outcome, Reconciler, Request};
use endpointslice_core::traffic::DrainList;
use endpointslice_core::{Endpoint, Slice, Write};

use crate::objects::{node, pod, service, with};
use crate::server::{Event, KINDS, Server};
use crate::survival;

/// More requests than this without a pause mean a write loop.
const STEP_LIMIT: usize = 2000;

pub const PASSIVE_DELAY: Duration = Duration::from_secs(2);
pub const DEFAULT_DELAY: Duration = Duration::from_millis(250);

pub struct World {
    pub server: Server,
    pub reconciler: Reconciler,
    pub config: Config,
    pub now: Instant,
    /// How far each watch has got in the server's log.
    pub cursors: [usize; 4],
    pub findings: Vec<Finding>,
    drains: DrainList,
}

/// Settings under which every change is due at once, slices are filled, and one request is out at a time.
pub fn plain() -> Config {
    with(Config::default(), |config| {
        config.passive_change_delay = Duration::ZERO;
        config.request_rate = 20.0;
        config.overtake_after = None;
    })
}

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Each write's verb and the size of its slice, such as `update 3`.
pub fn outline(writes: &[Write]) -> Vec<String> {
    writes.iter().map(|write| format!("{} {}", write.verb, write.slice.endpoints.len())).collect()
}

pub fn write_of(request: &Request) -> &Write {
    let Action::Write(write) = request.action() else { panic!("not a write: {request:?}") };
    write
}

impl World {
    pub fn new(config: Config) -> Self {
        let now = Instant::now();
        let reconciler = Reconciler::new(config.clone(), now).unwrap();
        let mut world = Self {
            server: Server::default(),
            reconciler,
            config,
            now,
            cursors: [0; 4],
            findings: Vec::new(),
            drains: DrainList::default(),
        };
        world.restart();
        world
    }

    /// The Service `web` with this many Pods, all written, in slices of at most `max`.
    pub fn web(pods: u32, max: usize, period: Duration) -> Self {
        Self::web_under(pods, with(plain(), |it| (it.max_endpoints, it.batch_period) = (max, period)))
    }

    /// As [`Self::web`], with the program's pacing. Its first writes have left it busy.
    pub fn paced(pods: u32, max: usize) -> Self {
        let paced = |it: &mut Config| (it.max_endpoints, it.passive_change_delay) = (max, PASSIVE_DELAY);
        Self::web_under(pods, with(plain(), paced))
    }

    pub fn web_under(pods: u32, config: Config) -> Self {
        let mut world = Self::new(config);
        world.node(node("node", "a"));
        (0..pods).for_each(|number| world.pod(pod("web", number)));
        world.service(service("web"));
        world.settle();
        world.findings.clear();
        world
    }

    pub fn restart(&mut self) {
        self.config.seed += 1;
        self.reconciler = Reconciler::new(self.config.clone(), self.now).unwrap();
        self.reconciler.handle_drains(self.now, &self.drains);
        (0..4).for_each(|kind| self.relist(kind));
    }

    pub fn drain(&mut self, list: DrainList) {
        self.reconciler.handle_drains(self.now, &list);
        self.drains = list;
    }

    pub fn relist(&mut self, kind: usize) {
        self.reconciler.handle_list_start(KINDS[kind]);
        self.server.list(kind).into_iter().for_each(|object| self.reconciler.handle_put(self.now, object));
        self.reconciler.handle_list_end(self.now, KINDS[kind], self.server.version);
        self.cursors[kind] = self.server.logs[kind].len();
    }

    pub fn pod(&mut self, pod: Pod) {
        self.put(Object::Pod(pod));
    }

    pub fn service(&mut self, service: Service) {
        self.put(Object::Service(service));
    }

    pub fn node(&mut self, node: Node) {
        self.put(Object::Node(node));
    }

    pub fn put(&mut self, object: Object) {
        self.server.put(object);
        self.deliver_all();
    }

    pub fn remove(&mut self, object: Object) {
        self.server.remove(&object);
        self.deliver_all();
    }

    /// Passes on one watch event, if there is one.
    pub fn deliver(&mut self, kind: usize) -> bool {
        match self.server.logs[kind].get(self.cursors[kind]) {
            Some(Event::Put(object)) => self.reconciler.handle_put(self.now, object.clone()),
            Some(Event::Delete(object)) => self.reconciler.handle_delete(self.now, object),
            None => return false,
        }
        self.cursors[kind] += 1;
        true
    }

    pub fn deliver_all(&mut self) {
        (0..4).for_each(|kind| while self.deliver(kind) {});
    }

    pub fn poll(&mut self) -> Option<Request> {
        let request = self.reconciler.poll_request(self.now);
        self.findings
            .extend(std::iter::from_fn(|| self.reconciler.poll_notice()).map(|notice| notice.finding));
        request
    }

    /// Holds a request to [`survival::check`], if the reconciler has seen all that it should have judged by.
    pub fn check_survival(&self, request: &Request) {
        let has_seen_all = (0..4).all(|kind| self.cursors[kind] == self.server.logs[kind].len());
        if has_seen_all && !self.server.forbids.is_empty() {
            survival::check(&self.server, &self.config, request);
        }
    }

    /// Has the server carry out a request, as a worker would.
    pub fn perform(&mut self, request: &Request) -> Outcome {
        if request.replaces_owner() && !self.server.has(&request.set().into()) {
            return Outcome::Failed;
        }
        self.server.perform(&request.set().namespace, request.action())
    }

    pub fn respond(&mut self, request: Request, outcome: Outcome) {
        self.reconciler.handle_response(self.now, request, outcome);
    }

    /// Makes one request from start to end, and returns it if it was a write.
    pub fn step(&mut self) -> Option<Option<Write>> {
        let request = self.poll()?;
        self.check_survival(&request);
        let write = if let Action::Write(write) = request.action() { Some((**write).clone()) } else { None };
        let outcome = self.perform(&request);
        self.respond(request, outcome);
        self.deliver_all();
        Some(write)
    }

    /// Makes every request that is due now. Returns the writes that were tried.
    pub fn settle(&mut self) -> Vec<Write> {
        self.deliver_all();
        let steps: Vec<_> = std::iter::from_fn(|| self.step()).take(STEP_LIMIT).collect();
        assert!(steps.len() < STEP_LIMIT, "the requests do not end: {:?}", steps.last());
        steps.into_iter().flatten().collect()
    }

    /// Lets time pass, waking only when the reconciler asks for it.
    pub fn run_for(&mut self, duration: Duration) -> Vec<Write> {
        let (end, mut writes) = (self.now + duration, self.settle());
        while let Some(deadline) = self.reconciler.poll_timeout().filter(|deadline| *deadline <= end) {
            self.now = self.now.max(deadline);
            writes.extend(self.settle());
        }
        self.now = end;
        writes
    }

    pub fn slices(&self) -> Vec<Slice> {
        self.server.slices().cloned().collect()
    }

    pub fn endpoints(&self) -> Vec<Endpoint> {
        self.server.slices().flat_map(|slice| slice.endpoints.clone()).collect()
    }
}
