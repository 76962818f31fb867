//! Fills the controller's own reconciler from a snapshot, so that the tools decide nothing a second time.

use std::collections::BTreeSet;
use std::time::Instant;

use endpointslice_core::cluster::Service;
use endpointslice_core::reconciler::{
    Config, Diverted, Kind, Notice, Object, Reach, Reconciler, Report, ServiceRef, Services,
};
use endpointslice_core::traffic::DrainList;
use endpointslice_core::{Change, Endpoint, Name, Ports, Slice, Write};
use k8s_openapi::jiff::Timestamp;

use super::snapshot::{Key, Snapshot, Writes, key_of};
use crate::program::tools::settings::Settings;

/// Whose writes to work out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Whose {
    /// This controller's, which serves every Service unless something says otherwise.
    Ours,
    /// Those of whichever controller serves each Service.
    Either,
}

pub struct Foresight {
    reconciler: Reconciler,

    pub config: Config,
    pub writes: Writes,
    pub notices: Vec<Notice>,
    /// The Services that lack a bound or a diversion, while nothing says that this controller serves them.
    pub unserved: BTreeSet<Key>,
}

impl Foresight {
    pub fn new(snapshot: &Snapshot, settings: &Settings, whose: Whose) -> anyhow::Result<Self> {
        let mut config = settings.reconciler.clone();
        config.foresees = whose == Whose::Either;
        // The verdicts in the stored slices stand, unless the Lease says that nobody probes.
        config.probes_nodes = true;
        let serving = snapshot.installation.serving();
        if let Some(serving) = &serving {
            serving.apply(&mut config);
        }
        if settings.names_services {
            config.services = settings.reconciler.services;
        }
        config.steers |= settings.reconciler.steers;
        config.delete_orphaned &= config.services == Services::All || whose == Whose::Ours;

        let now = Instant::now();
        let mut reconciler = fill(snapshot, &config, now)?;
        let mut writes: Writes = reconciler
            .preview(now)
            .into_iter()
            .map(|(it, writes)| ((it.namespace, it.name), writes))
            .collect();
        if whose == Whose::Ours {
            for patch in reconciler.preview_patches(now) {
                let service = patch.slice.labels.get(Slice::SERVICE_NAME_LABEL).cloned().unwrap_or_default();
                writes.entry((patch.slice.namespace.clone(), service)).or_default().push(patch);
            }
        }
        let notices = std::iter::from_fn(|| reconciler.poll_notice()).collect();
        let mut foresight = Self { reconciler, config, writes, notices, unserved: BTreeSet::new() };
        if whose == Whose::Either && serving.is_none() && !settings.names_services && !snapshot.slices_unknown
        {
            for service in &snapshot.services {
                if !service.is_annotated() && !snapshot.is_foreseen(&service.namespace, &service.name) {
                    foresight.doubt(service);
                }
            }
        }
        Ok(foresight)
    }

    /// Drops the writes that kube-controller-manager would not make, in case it serves the Service.
    fn doubt(&mut self, service: &Service) {
        let key = key_of(service);
        let Some(writes) = self.writes.remove(&key) else { return };
        let diverted = BTreeSet::from_iter(self.diversions(service).into_iter().flat_map(|it| it.pods));
        let is_ours_alone = |change: &Change<'_>| match change {
            Change::Changed(old, new) if old.conditions() == new.conditions() => {
                old.for_zones() != new.for_zones() && service.max_zone_overload().is_some()
            }
            Change::Changed(_, new) => {
                new.target().is_some_and(|pod| diverted.contains(&pod.name))
                    && self.reconciler.is_drained(&service.into(), new)
            }
            Change::Added(_) | Change::Removed(_) => false,
        };
        let (ours, common): (Vec<Write>, Vec<Write>) = writes.into_iter().partition(|write| {
            let changes = write.changes();
            !changes.is_empty() && changes.iter().all(is_ours_alone)
        });
        self.unserved.extend((!ours.is_empty()).then(|| key.clone()));
        self.writes.extend((!common.is_empty()).then_some((key, common)));
    }

    pub fn report(&self, service: &Service) -> Option<Report> {
        self.reconciler.report(&service.into())
    }

    pub fn diversions(&self, service: &Service) -> Vec<Diverted> {
        let mut all = self.report(service).map(|report| report.diversions).unwrap_or_default();
        if self.unserved.contains(&key_of(service)) {
            all.iter_mut().filter(|it| it.reach == Reach::Moving).for_each(|it| it.reach = Reach::NotOurs);
        }
        all
    }

    /// What a Service's slices should hold, in no fixed order.
    pub fn endpoints(&self, service: &Service) -> Vec<(&Endpoint, &Ports)> {
        let reference = ServiceRef::from(service);
        self.reconciler.endpoints(&reference).map(|(_, all)| all.collect()).unwrap_or_default()
    }

    pub fn reconciler(&self) -> &Reconciler {
        &self.reconciler
    }
}

fn fill(snapshot: &Snapshot, config: &Config, now: Instant) -> anyhow::Result<Reconciler> {
    let mut reconciler = Reconciler::new(config.clone(), now)?;
    let drains =
        snapshot.installation.drains.as_ref().map_or_else(DrainList::unknown, |it| it.list(Timestamp::now()));
    reconciler.handle_drains(
        now,
        &DrainList { is_incomplete: drains.is_incomplete || snapshot.nodes_unknown, ..drains },
    );
    for &kind in Kind::ALL {
        reconciler.handle_list_start(kind);
    }
    for node in snapshot.nodes.values() {
        reconciler.handle_put(now, Object::Node(node.clone()));
    }
    let mut namespaces: BTreeSet<Name> = snapshot.client_namespaces();

    for service in &snapshot.services {
        let mut service = service.clone();
        let is_unchecked = service.follows_zones() && !snapshot.knows_demand_of(&service);
        if is_unchecked {
            service.set_topology(|_| None);
            service.traffic_distribution = None;
        }
        for slice in snapshot.slices_of(&service) {
            let mut slice = slice.clone();
            if is_unchecked {
                slice.endpoints = slice.endpoints.into_iter().map(Endpoint::without_hints).collect();
            }
            reconciler.handle_put(now, Object::Slice(slice));
        }
        namespaces.insert(service.namespace.clone());
        let reference = ServiceRef::from(&service);
        let is_lost = snapshot.lost.contains(&key_of(&service));
        reconciler.handle_put(now, Object::Service(service));
        reconciler.handle_endpoints_object(now, &reference, is_lost);
    }
    for pod in namespaces.iter().flat_map(|namespace| snapshot.pods_in(Some(namespace))) {
        reconciler.handle_put(now, Object::Pod(pod.clone()));
    }
    for &kind in Kind::ALL {
        reconciler.handle_list_end(now, kind, 0);
    }
    Ok(reconciler)
}
