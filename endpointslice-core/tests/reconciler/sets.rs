//! A publisher wired to the model server, with no Pods, and what it promises its own callers.

use std::time::{Duration, Instant};

use endpointslice_core::publisher::{
    Cleanup, Config, Outcome, Progress, Publisher, PutError, Request, SetId, SliceEvent,
};
use endpointslice_core::reconciler::{Action, Object};
use endpointslice_core::{
    Conditions, Endpoint, Port, Ports, RejectionReason, SettingsError, SliceSet, SliceSetBuilder, Verb, Write,
};

use crate::objects::with;
use crate::server::{Event, Server};
use crate::world::{ms, outline, plain};

const SLICES: usize = 3;

pub struct Sets {
    pub server: Server,
    pub publisher: Publisher,
    pub now: Instant,
    config: Config,
    cursor: usize,
}

pub fn set(service: &str, cluster: &str) -> SliceSetBuilder {
    SliceSet::builder("shop", service, plain().managed_by).identity_label("cluster", cluster)
}

pub fn machine(number: u8) -> (Endpoint, Ports) {
    (Endpoint::new(format!("192.0.2.{number}")), [Port::new("sql", 5432)].into())
}

impl Sets {
    pub fn new(batch_period: Duration) -> Self {
        Self::paced(batch_period, Duration::ZERO)
    }

    pub fn paced(batch_period: Duration, passive_change_delay: Duration) -> Self {
        let config = with(Config::new(plain().managed_by), |config| {
            (config.identity_labels, config.batch_period) = (vec!["cluster".into()], batch_period);
            (config.overtake_after, config.passive_change_delay) = (Some(ms(100)), passive_change_delay);
        });
        let now = Instant::now();
        let publisher = Publisher::new(config.clone(), now).unwrap();
        with(Self { server: Server::default(), publisher, now, config, cursor: 0 }, Self::relist)
    }

    pub fn restart(&mut self) {
        self.config.seed += 1;
        self.publisher = Publisher::new(self.config.clone(), self.now).unwrap();
        self.relist();
    }

    pub fn relist(&mut self) {
        self.publisher.handle_event(self.now, SliceEvent::ListStart);
        self.server.list(SLICES).into_iter().for_each(|object| self.pass_on(Event::Put(object)));
        self.publisher.handle_event(self.now, SliceEvent::ListEnd(self.server.version));
        self.cursor = self.server.logs[SLICES].len();
    }

    fn pass_on(&mut self, event: Event) {
        let event = match event {
            Event::Put(Object::Slice(slice)) => SliceEvent::Put(slice),
            Event::Delete(Object::Slice(slice)) => SliceEvent::Delete(slice),
            other => panic!("not a slice: {other:?}"),
        };
        self.publisher.handle_event(self.now, event);
    }

    /// Passes on one watch event, if there is one.
    pub fn deliver(&mut self) -> bool {
        let Some(event) = self.server.logs[SLICES].get(self.cursor).cloned() else { return false };
        self.cursor += 1;
        self.pass_on(event);
        true
    }

    pub fn perform(&mut self, request: &Request) -> Outcome {
        self.server.perform(&request.set().namespace, request.action())
    }

    /// Lets time pass, waking only when the publisher asks for it. Returns the writes that were tried.
    pub fn run_for(&mut self, duration: Duration) -> Vec<Write> {
        let (end, mut writes) = (self.now + duration, Vec::new());
        loop {
            while self.deliver() {}
            if let Some(request) = self.publisher.poll_request(self.now) {
                if let Action::Write(write) = request.action() {
                    writes.push((**write).clone());
                }
                let outcome = self.perform(&request);
                self.publisher.handle_response(self.now, request, outcome);
                assert!(writes.len() < 2000, "the requests do not end: {:?}", writes.last());
            } else if let Some(deadline) = self.publisher.poll_timeout().filter(|deadline| *deadline <= end) {
                self.now = self.now.max(deadline);
            } else {
                self.now = end;
                return writes;
            }
        }
    }

    fn put(&mut self, set: SliceSetBuilder, numbers: std::ops::Range<u8>) -> SetId {
        self.publisher.put_set(self.now, &set.build().unwrap(), numbers.map(machine)).unwrap().id
    }

    fn put_machine(&mut self, id: SetId, number: u8) -> Result<(), PutError> {
        let (endpoint, ports) = machine(number);
        self.publisher.put_endpoint(self.now, id, endpoint, ports)
    }

    pub fn progress(&mut self, id: SetId) -> Progress {
        self.publisher.poll_progress(self.now, id, self.publisher.checkpoint())
    }
}

#[test]
fn a_restart_writes_nothing_before_a_set_is_declared_or_after() {
    let mut sets = Sets::new(ms(0));
    sets.put(set("db", "east").max_endpoints(2), 1..4);
    sets.put(set("db", "west"), 1..3);
    assert_eq!(sets.run_for(ms(0)).len(), 3);
    sets.restart();
    assert_eq!(sets.run_for(ms(600_000)), []);
    sets.put(set("db", "east").max_endpoints(2), 1..4);
    assert_eq!(sets.run_for(ms(600_000)), []);
}

#[test]
fn declaring_a_set_again_batches_only_its_differences() {
    let mut sets = Sets::new(ms(1000));
    let id = sets.put(set("db", "east"), 1..4);
    assert_eq!(outline(&sets.run_for(ms(0))), ["create 3"]);
    assert_eq!(sets.put(set("db", "east"), 2..4), id);
    assert_eq!(sets.run_for(ms(999)), []);
    assert_eq!(outline(&sets.run_for(ms(1))), ["update 2"]);
    sets.put(set("db", "east").label("team", "red"), 2..4);
    assert_eq!(outline(&sets.run_for(ms(0))), ["update 2"]);
}

#[test]
fn a_set_with_other_label_keys_is_refused() {
    let mut sets = Sets::new(ms(0));
    let others = [
        set("db", "east").identity_label("tier", "a"),
        set("db", "east").service_label("example.com/service"),
        SliceSet::builder("shop", "db", "another").identity_label("cluster", "east"),
    ];
    for other in others {
        assert_eq!(
            sets.publisher.put_set(sets.now, &other.build().unwrap(), []),
            Err(SettingsError::OtherPublisher)
        );
    }
}

#[test]
fn the_id_of_a_removed_set_never_reaches_another() {
    let mut sets = Sets::new(ms(0));
    let old = sets.put(set("db", "east"), 0..0);
    sets.publisher.remove_set(sets.now, old, Cleanup::Keep);
    sets.run_for(ms(0));
    sets.put(set("db", "west"), 0..0);
    assert_eq!((sets.put_machine(old, 1), sets.run_for(ms(0))), (Err(PutError::SetRemoved), vec![]));
}

#[test]
fn an_endpoint_that_turns_invalid_is_withdrawn() {
    let mut sets = Sets::new(ms(0));
    let (id, (endpoint, ports)) = (sets.put(set("db", "east"), 1..3), machine(1));
    sets.run_for(ms(0));
    let invalid = endpoint.with_conditions(Conditions::NOT_READY).with_node("No Name");
    let result = sets.publisher.put_endpoint(sets.now, id, invalid, ports);
    assert!(
        matches!(result, Err(PutError::Rejected(it)) if it.reason == RejectionReason::NodeName("No Name".into()))
    );
    assert_eq!(outline(&sets.run_for(ms(0))), ["update 1"]);
}

#[test]
fn a_dropped_request_stops_its_set_for_a_second_and_a_held_one_until_it_is_back() {
    let mut sets = Sets::new(ms(0));
    sets.put(set("db", "east"), 1..2);
    let held = sets.publisher.poll_request(sets.now).unwrap();
    assert_eq!(sets.run_for(ms(60_000)), []);
    drop(held);
    assert_eq!(outline(&sets.run_for(ms(1100))), ["create 1"]);
}

#[test]
fn a_change_that_is_undone_is_not_published_while_its_write_is_in_flight() {
    let mut sets = Sets::new(ms(0));
    let id = sets.put(set("db", "east"), 1..2);
    sets.run_for(ms(0));
    sets.put_machine(id, 2).unwrap();
    let request = sets.publisher.poll_request(sets.now).unwrap();
    sets.publisher.remove_endpoint(sets.now, id, &machine(2).0);
    assert_eq!(sets.progress(id), Progress::Pending);
    let outcome = sets.perform(&request);
    sets.publisher.handle_response(sets.now, request, outcome);
    assert_eq!(sets.progress(id), Progress::Pending);
    sets.run_for(ms(0));
    assert!(matches!(sets.progress(id), Progress::Published(status) if status.endpoints == 1));
}

#[test]
fn later_changes_do_not_hold_up_a_checkpoint_and_a_refusal_is_told() {
    let mut sets = Sets::new(ms(0));
    let id = sets.put(set("db", "east").max_endpoints(1), 1..2);
    let checkpoint = sets.publisher.checkpoint();
    sets.run_for(ms(0));
    sets.server.refuses = vec![Verb::Create];
    sets.put_machine(id, 2).unwrap();
    assert!(matches!(sets.publisher.poll_progress(sets.now, id, checkpoint), Progress::Published(_)));
    sets.run_for(ms(0));
    assert!(matches!(sets.progress(id), Progress::Refused { rest_is_stored: false, .. }));
}

#[test]
fn a_deferred_change_holds_up_only_the_checkpoints_after_it() {
    let mut sets = Sets::paced(ms(0), ms(2000));
    let id = sets.put(set("db", "east").max_endpoints(1), 1..2);
    let (spare, ports) = machine(9);
    let spare = spare.with_conditions(endpointslice_core::Conditions::NOT_READY);
    sets.publisher.put_endpoint(sets.now, id, spare.clone(), ports.clone()).unwrap();
    sets.run_for(ms(0));
    sets.server.refuses = vec![Verb::Create];
    sets.put_machine(id, 2).unwrap();
    let checkpoint = sets.publisher.checkpoint();
    sets.run_for(ms(260));
    sets.publisher.put_endpoint(sets.now, id, spare.with_zone("a"), ports).unwrap();
    assert_eq!(sets.run_for(ms(0)), []);
    assert!(matches!(sets.publisher.poll_progress(sets.now, id, checkpoint), Progress::Refused { .. }));
    assert_eq!(sets.progress(id), Progress::Pending);
}

#[test]
fn a_removed_set_still_deletes_a_create_that_lands_late() {
    let mut sets = Sets::new(ms(0));
    let id = sets.put(set("db", "east"), 1..2);
    let request = sets.publisher.poll_request(sets.now).unwrap();
    let stray = request.action().clone();
    sets.publisher.handle_response(sets.now, request, Outcome::Failed);
    sets.publisher.remove_set(sets.now, id, Cleanup::Delete);
    sets.run_for(ms(30_000));
    sets.server.perform(&"shop".into(), &stray);
    assert_eq!(outline(&sets.run_for(ms(5000))), ["delete 1"]);
}

#[test]
fn a_set_may_ask_for_the_trigger_time_annotation() {
    let mut sets = Sets::new(ms(0));
    let stamped = || set("db", "east").annotation("endpoints.kubernetes.io/last-change-trigger-time", "noon");
    sets.put(stamped(), 1..2);
    assert_eq!(outline(&sets.run_for(ms(60_000))), ["create 1"]);
    sets.restart();
    sets.put(stamped(), 1..2);
    assert_eq!(sets.run_for(ms(60_000)), []);
}

#[test]
fn a_checkpoint_waits_for_changes_that_a_list_new_rules_or_a_deleted_slice_bring_later() {
    let disturbances: [fn(&mut Sets); 3] = [
        |sets| _ = sets.put(set("db", "east").label("team", "red"), 1..4),
        |sets| {
            let slice = sets.server.slices().next().unwrap().clone();
            sets.server.delete_slice(slice);
            assert!(sets.deliver() && sets.deliver());
        },
        |sets| sets.relist(),
    ];
    for (at, disturb) in disturbances.into_iter().enumerate() {
        let mut sets = Sets::new(ms(0));
        sets.put(set("db", "east"), 1..3);
        let create = sets.publisher.poll_request(sets.now).unwrap();
        let outcome = sets.perform(&create);
        sets.publisher.handle_response(sets.now, create, outcome);
        if at == 2 {
            sets.publisher = Publisher::new(sets.config.clone(), sets.now).unwrap();
        }
        let id = sets.put(set("db", "east"), [1..4, 1..2, 0..0][at].clone());
        let checkpoint = sets.publisher.checkpoint();
        disturb(&mut sets);
        assert_eq!(sets.publisher.poll_progress(sets.now, id, checkpoint), Progress::Pending, "{at}");
        sets.run_for(ms(2000));
        assert!(matches!(sets.publisher.poll_progress(sets.now, id, checkpoint), Progress::Published(_)));
    }
}

#[test]
fn a_create_whose_answer_was_lost_is_looked_for_even_if_it_is_no_longer_needed() {
    let mut sets = Sets::new(ms(0));
    let id = sets.put(set("db", "east"), 1..2);
    let create = sets.publisher.poll_request(sets.now).unwrap();
    sets.perform(&create);
    sets.publisher.handle_response(sets.now, create, Outcome::Failed);
    sets.publisher.remove_set(sets.now, id, Cleanup::Delete);
    assert_eq!(sets.progress(id), Progress::Pending);
    sets.run_for(ms(2000));
    assert_eq!((sets.progress(id), sets.server.slices().count()), (Progress::Removed, 0));
}

#[test]
fn the_id_of_a_removed_set_does_not_reach_it_once_it_is_declared_again() {
    let mut sets = Sets::new(ms(0));
    let old = sets.put(set("db", "east"), 1..2);
    sets.run_for(ms(0));
    sets.publisher.remove_set(sets.now, old, Cleanup::Keep);
    sets.put(set("db", "east"), 1..2);
    assert_eq!(
        (sets.put_machine(old, 2), sets.progress(old)),
        (Err(PutError::SetRemoved), Progress::Removed)
    );
}
