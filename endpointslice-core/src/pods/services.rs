//! The Services, and the rules that each sets for its slices.

use hashbrown::HashMap;

use super::ids::ServiceId;
use super::warnings::{Finding, Topic};
use crate::cluster::{Selector, Service};
use crate::collections::Arena;
use crate::model::{Interner, Name, OwnerReference, Slice, Zones};
use crate::packing::Rules;
use crate::publisher::{ListGeneration, Mode, SetId};

const HEADLESS_LABEL: &str = "service.kubernetes.io/headless";

pub(crate) struct Config {
    pub(crate) managed_by: Name,
    pub(crate) max_endpoints: usize,
    pub(crate) pack_slices: bool,
    pub(crate) delete_orphaned: bool,
    pub(crate) annotated_only: bool,
}

pub(super) struct ServiceRecord {
    pub(super) service: Service,
    pub(super) set: SetId,
    pub(super) seen: ListGeneration,
    /// One that is not is kept only for the warning that its annotation is overruled.
    pub(super) is_ours: bool,
}

impl ServiceRecord {
    pub(super) fn selects_pods(&self) -> bool {
        self.is_ours && self.service.selects_pods()
    }

    pub(super) fn selector(&self) -> Option<Selector> {
        if self.selects_pods() { self.service.effective_selector() } else { None }
    }

    /// What is wrong with the Service itself.
    pub(super) fn warnings(&self) -> Vec<(Topic, Finding)> {
        let mut warnings = Vec::new();
        match self.service.annotated_selector() {
            Some(_) if !self.service.is_annotated() => {
                warnings.push((Topic::Annotation, Finding::AnnotationOverruled))
            }
            Some(Err(error)) => warnings.push((Topic::Annotation, Finding::InvalidSelector(error.clone()))),
            Some(Ok(_)) | None => {}
        }
        if self.selects_pods()
            && let Some(value) = self.service.unknown_distribution()
        {
            warnings.push((Topic::Distribution, Finding::UnknownTrafficDistribution(value.clone())));
        }
        if self.selects_pods()
            && let Some(Err(error)) = self.service.zone_settings()
        {
            warnings.push((Topic::ZoneSettings, Finding::InvalidZoneSettings(error.clone())));
        }
        warnings
    }
}

#[derive(Default)]
pub(super) struct Services {
    pub(super) records: Arena<ServiceRecord, Service>,
    by_name: HashMap<(Name, Name), ServiceId>,
}

impl Services {
    pub(super) fn find(&self, namespace: &Name, name: &Name) -> Option<ServiceId> {
        self.by_name.get(&(namespace.clone(), name.clone())).copied()
    }

    pub(super) fn insert(&mut self, record: ServiceRecord) -> ServiceId {
        let key = (record.service.namespace.clone(), record.service.name.clone());
        let id = self.records.insert(record);
        self.by_name.insert(key, id);
        id
    }

    pub(super) fn remove(&mut self, id: ServiceId) -> ServiceRecord {
        let record = self.records.remove(id);
        self.by_name.remove(&(record.service.namespace.clone(), record.service.name.clone()));
        record
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.by_name.is_empty()
    }
}

pub(super) fn compact(service: &mut Service, interner: &mut Interner) {
    interner.share(&mut service.namespace);
    interner.share(&mut service.name);
    service.labels = interner.labels(&service.labels);
    service.selector = if service.selector == service.labels {
        service.labels.clone()
    } else {
        interner.labels(&service.selector)
    };
    for port in service.ports.iter_mut() {
        interner.share(&mut port.name);
    }
    service.ports.shrink_to_fit();
}

/// A Service that loses its annotation stays ours until it gets `spec.selector`, as one that loses a selector does.
pub(super) fn is_ours(service: &Service, was_ours: bool, config: &Config) -> bool {
    !config.annotated_only || service.is_annotated() || (was_ours && service.selector.is_empty())
}

pub(super) fn mode(service: &Service, config: &Config) -> Mode {
    let has_no_selector = !service.selects_pods() && !service.external_name;
    if has_no_selector && service.is_annotated() {
        Mode::Watching
    } else if has_no_selector && !config.delete_orphaned {
        Mode::Frozen
    } else if service.deleting {
        Mode::Ending
    } else {
        Mode::Publishing
    }
}

pub(super) fn rules(service: &Service, config: &Config, zones: &Zones, interner: &mut Interner) -> Rules {
    let own = service.labels.iter().filter(|(key, _)| **key != HEADLESS_LABEL);
    let mut labels: Vec<(Name, Name)> = own.map(|(key, value)| (key.clone(), value.clone())).collect();
    labels.push((interner.name(Slice::SERVICE_NAME_LABEL), service.name.clone()));
    labels.push((interner.name(Slice::MANAGED_BY_LABEL), config.managed_by.clone()));
    labels.extend(service.headless.then(|| (interner.name(HEADLESS_LABEL), Name::default())));
    let mut rules = Rules {
        labels: labels.into_iter().collect(),
        owner: service
            .uid
            .clone()
            .map(|uid| OwnerReference::new(Name::V1, Name::SERVICE, &service.name, uid)),
        max: config.max_endpoints,
        asks_for_packing: config.pack_slices || service.packs_slices,
        is_node_local: service.internal_local || service.external_local,
        ..Rules::bare(service.namespace.clone(), service.name.clone())
    };
    if service.selects_pods() {
        rules.hints = service.hints(zones);
        for &family in &service.families {
            rules.placeholders.insert(family);
        }
    }
    rules
}
