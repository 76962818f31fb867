//! What we do about a Service, and the rules that it sets for its slices.

use super::config::{Config, Services};
use super::notice::Finding;
use super::warnings::Topic;
use crate::cluster::Service;
use crate::model::{Interner, Name, OwnerReference, Slice, Zones};
use crate::packing::Rules;
use crate::publisher::Mode;

/// What a reconciler does about a Service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It keeps the Service's slices to the Pods that it selects.
    Served,
    /// The Service selects nothing, and its slices are deleted.
    Orphaned,
    /// Its selector annotation is faulty or lost. The endpoints in its slices follow their Pods, and none is added.
    Frozen,
    /// It has no selector, so its slices stay as they are.
    Selectorless,
    /// kube-controller-manager keeps its slices, and we [steer](crate::steering) them.
    Steered,
    /// It is left to kube-controller-manager.
    Upstreams,
}

impl Standing {
    /// `was_annotated` if its annotation has selected its Pods, and it has had no `spec.selector` since.
    pub(super) fn of(service: &Service, was_annotated: bool, config: &Config) -> Self {
        let is_ours = config.services == Services::All || service.is_annotated() || was_annotated;
        let may_steer = config.steers
            && !service.declines_steering
            && (config.steers_kube_system || service.namespace != "kube-system");
        if !is_ours && may_steer && service.selects_pods() {
            Self::Steered
        } else if !is_ours {
            Self::Upstreams
        } else if service.selects_pods() {
            Self::Served
        } else if service.external_name {
            Self::Orphaned
        } else if service.is_annotated() {
            Self::Frozen
        } else if config.delete_orphaned {
            Self::Orphaned
        } else if was_annotated {
            Self::Frozen
        } else {
            Self::Selectorless
        }
    }

    /// Whether the Service's Pods are followed.
    pub(super) fn selects(self, service: &Service, config: &Config) -> bool {
        matches!(self, Self::Served | Self::Steered) || (config.foresees && service.selects_pods())
    }

    /// Whether diversions and bounds reach the Service.
    pub(super) fn is_ours(self) -> bool {
        matches!(self, Self::Served | Self::Frozen | Self::Steered)
    }

    pub(super) fn mode(self, service: &Service, config: &Config) -> Mode {
        match self {
            Self::Upstreams | Self::Steered
                if config.foresees && (service.selects_pods() || service.external_name) =>
            {
                Self::Served.mode(service, config)
            }
            Self::Served | Self::Orphaned if service.deleting => Mode::Ending,
            Self::Served | Self::Orphaned => Mode::Publishing,
            Self::Frozen => Mode::Ending,
            Self::Upstreams | Self::Steered => Mode::Watching,
            Self::Selectorless => Mode::Frozen,
        }
    }

    /// What is wrong with the Service itself.
    pub(super) fn faults(self, service: &Service) -> Vec<(Topic, Finding)> {
        let mut faults = Vec::new();
        match service.annotated_selector() {
            Some(_) if !service.is_annotated() => {
                faults.push((Topic::Annotation, Finding::AnnotationOverruled))
            }
            Some(Err(error)) => faults.push((Topic::Annotation, Finding::InvalidSelector(error.clone()))),
            None if self == Self::Frozen => faults.push((Topic::Annotation, Finding::AnnotationLost)),
            Some(Ok(_)) | None => {}
        }
        if let Some(misspelling) = service.misspelling() {
            faults.push((Topic::Misspelling, Finding::MisspeltAnnotation(misspelling.clone())));
        }
        if !matches!(self, Self::Served | Self::Steered) {
            return faults;
        }
        if let Some(value) = service.unknown_distribution().filter(|_| self == Self::Served) {
            faults.push((Topic::Distribution, Finding::UnknownTrafficDistribution(value.clone())));
        }
        if let Some(Err(error)) = service.zone_settings() {
            faults.push((Topic::ZoneSettings, Finding::InvalidZoneSettings(error.clone())));
        }
        faults
    }
}

pub(super) fn rules(
    service: &Service,
    standing: Standing,
    config: &Config,
    zones: &Zones,
    interner: &mut Interner,
) -> Rules {
    let own = service.labels.iter().filter(|(key, _)| **key != Slice::HEADLESS_LABEL);
    let mut labels: Vec<(Name, Name)> = own.map(|(key, value)| (key.clone(), value.clone())).collect();
    labels.push((interner.name(Slice::SERVICE_NAME_LABEL), service.name.clone()));
    labels.push((interner.name(Slice::MANAGED_BY_LABEL), config.managed_by.clone()));
    labels.extend(service.headless.then(|| (interner.name(Slice::HEADLESS_LABEL), Name::default())));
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
    }
    if service.selects_pods() || standing == Standing::Frozen {
        for &family in &service.families {
            rules.placeholders.insert(family);
        }
    }
    rules
}
