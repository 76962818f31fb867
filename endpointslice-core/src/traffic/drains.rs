//! Moves new traffic off the endpoints on drained Nodes, as long as at least half of a Service's ready endpoints remain.
//!
//! A drained endpoint is published as serving and terminating, so proxies use it only as a last resort. Hints could not
//! do this, since some proxies ignore them. Only Services with a ready Pod on a drained Node have any state here.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use crate::cluster::ServiceId;
use crate::collections::Queue;
use crate::model::{AddressType, Cause, Conditions, Edit, Endpoint, Identity, PortNames, Ports};
use crate::packing::Packer;
use crate::publisher::When;

/// The ready endpoints among which the same clients choose.
#[derive(Default)]
struct Group {
    /// Each as it would be without the drain.
    on_drained_nodes: BTreeMap<Identity, Ports>,
    elsewhere: HashSet<Identity>,
    /// Whether the former are published as drained.
    is_drained: bool,
}

#[derive(Default)]
struct ServiceDrain {
    groups: BTreeMap<(AddressType, PortNames), Group>,
    is_refused: bool,
}

impl ServiceDrain {
    fn new(packer: &Packer) -> Self {
        let mut drain = Self::default();
        for (endpoint, ports) in packer.wanted().chain(packer.held_versions()) {
            drain.put(endpoint, ports, false);
        }
        drain
    }

    /// Returns whether the endpoint is to be published as drained.
    fn put(&mut self, endpoint: &Endpoint, ports: &Ports, is_on_drained_node: bool) -> bool {
        self.remove(endpoint);
        if !endpoint.is_ready() {
            return false;
        }
        let group =
            self.groups.entry((endpoint.address().address_type(), PortNames(ports.clone()))).or_default();
        if is_on_drained_node {
            group.on_drained_nodes.insert(Identity(endpoint.clone()), ports.clone());
        } else {
            group.elsewhere.insert(Identity(endpoint.clone()));
        }
        is_on_drained_node && group.is_drained
    }

    fn is_drained(&self, endpoint: &Endpoint) -> bool {
        let identity = Identity(endpoint.clone());
        self.groups.values().any(|group| group.is_drained && group.on_drained_nodes.contains_key(&identity))
    }

    fn remove(&mut self, endpoint: &Endpoint) {
        let identity = Identity(endpoint.clone());
        for group in self.groups.values_mut() {
            group.on_drained_nodes.remove(&identity);
            group.elsewhere.remove(&identity);
        }
    }
}

/// What the rule of half makes of a Service's changes.
pub(crate) struct Ruling {
    pub(crate) edits: Vec<Edit>,
    /// Whether the drain is refused, if that is news.
    pub(crate) is_refused: Option<bool>,
}

#[derive(Default)]
pub(crate) struct Drains {
    by_service: BTreeMap<ServiceId, ServiceDrain>,
    /// The Services to rule on, and when what follows is due.
    changed: BTreeMap<ServiceId, When>,
    /// The Services with a Pod on a Node whose drain has begun or ended.
    stale: Queue<ServiceId>,
}

fn drained(endpoint: &Endpoint) -> Endpoint {
    endpoint.clone().with_conditions(Conditions::DRAINING)
}

impl Drains {
    /// Takes note of an edit to a Service whose endpoints `packer` has, and returns it as the drain has it.
    pub(crate) fn pass(
        &mut self,
        id: ServiceId,
        edit: Edit,
        is_on_drained_node: bool,
        when: When,
        packer: &Packer,
    ) -> Edit {
        if is_on_drained_node && matches!(&edit, Edit::Put(endpoint, ..) if endpoint.is_ready()) {
            self.by_service.entry(id).or_insert_with(|| ServiceDrain::new(packer));
        }
        let Some(drain) = self.by_service.get_mut(&id) else { return edit };
        if self.changed.get(&id) != Some(&When::Now) {
            self.changed.insert(id, when);
        }
        match &edit {
            Edit::Remove(endpoint, _) => drain.remove(endpoint),
            Edit::Put(endpoint, ports, _) => {
                let was_drained = drain.is_drained(endpoint);
                if drain.put(endpoint, ports, is_on_drained_node) {
                    return Edit::Put(drained(endpoint), ports.clone(), Cause::Drain);
                }
                if was_drained && endpoint.is_ready() {
                    return Edit::Put(endpoint.clone(), ports.clone(), Cause::Drain);
                }
            }
        }
        edit
    }

    /// Rules on the next Service that has changed. That is done once for any number of edits.
    pub(crate) fn rule_on_next(&mut self) -> Option<(ServiceId, When, Ruling)> {
        let (id, when) = self.changed.pop_first()?;
        let drain = self.by_service.entry(id).or_default();
        let mut edits = Vec::new();
        for group in drain.groups.values_mut() {
            let may_drain = group.elsewhere.len() >= group.on_drained_nodes.len();
            if std::mem::replace(&mut group.is_drained, may_drain) == may_drain {
                continue;
            }
            for (Identity(ready), ports) in &group.on_drained_nodes {
                // An end that the floor forces is as pressing as any addition.
                let (endpoint, cause) =
                    if may_drain { (drained(ready), Cause::Drain) } else { (ready.clone(), Cause::Ordinary) };
                edits.push(Edit::Put(endpoint, ports.clone(), cause));
            }
        }
        drain.groups.retain(|_, group| !group.elsewhere.is_empty() || !group.on_drained_nodes.is_empty());
        let is_refused = drain.groups.values().any(|group| !group.is_drained);
        let is_news = std::mem::replace(&mut drain.is_refused, is_refused) != is_refused;
        if drain.groups.values().all(|group| group.on_drained_nodes.is_empty()) {
            self.by_service.remove(&id);
        }
        Some((id, when, Ruling { edits, is_refused: is_news.then_some(is_refused) }))
    }

    pub(crate) fn note_stale(&mut self, id: ServiceId) {
        self.stale.push(id);
    }

    pub(crate) fn pop_stale(&mut self) -> Option<ServiceId> {
        self.stale.pop()
    }

    pub(crate) fn has_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    pub(crate) fn forget(&mut self, id: ServiceId) {
        self.stale.remove(id);
        self.by_service.remove(&id);
        self.changed.remove(&id);
    }

    /// Whether this backend's Pod is ready, and on a drained Node.
    pub(crate) fn concerns(&self, id: ServiceId, endpoint: &Endpoint) -> bool {
        let mut groups = self.by_service.get(&id).into_iter().flat_map(|drain| drain.groups.values());
        groups.any(|group| group.on_drained_nodes.contains_key(&Identity(endpoint.clone())))
    }

    pub(crate) fn is_refused(&self, id: ServiceId) -> bool {
        self.by_service.get(&id).is_some_and(|drain| drain.is_refused)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_service.is_empty() && self.changed.is_empty()
    }
}
