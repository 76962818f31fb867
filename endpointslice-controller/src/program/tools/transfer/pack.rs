//! Has the controller pack Services' slices before they are released. kube-controller-manager counts a small write like
//! a full one, and never merges slices.

use std::collections::BTreeMap;
use std::time::Duration;

use endpointslice_core::reconciler::{Config, Kind, Object};
use endpointslice_core::{AddressType, Name, Ports, Slice};
use tokio::time::Instant;

use super::presence;
use super::target::Target;
use crate::api::{self, Api, Collection, Lister};
use crate::program::tools::terminal::{self, count};

/// A controller that has deleted no slice for this long is not at work on them.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(250);

/// How many slices a Service has, and how many it needs.
#[derive(Clone, Copy, Default)]
struct Packing {
    slices: usize,
    fewest: usize,
}

impl Packing {
    fn is_loose(self) -> bool {
        self.slices > 2 * self.fewest
    }
}

/// Nothing here may stand in the way of a release, so whatever goes wrong is only a warning.
pub async fn pack(api: &Api, config: &Config, targets: &mut [Target]) {
    let Ok(mut packings) = read(api, config, targets).await else { return };
    let loose = Vec::from_iter((0..targets.len()).filter(|&at| packings[at].is_loose()));
    if loose.is_empty() {
        return;
    }
    if presence::may_be_running(api, &config.managed_by).await {
        for &at in &loose {
            targets[at].ask_for_packing().await.ok();
        }
        let surplus =
            |all: &[Packing]| loose.iter().map(|&at| all[at].slices.saturating_sub(all[at].fewest)).sum();
        let mut least: usize = surplus(&packings);
        let mut last_progress = Instant::now();
        while least > 0 && last_progress.elapsed() < PATIENCE {
            tokio::time::sleep(POLL).await;
            packings = read(api, config, targets).await.unwrap_or(packings);
            if surplus(&packings) < least {
                (least, last_progress) = (surplus(&packings), Instant::now());
            }
        }
    }
    for at in loose {
        let (target, Packing { slices, fewest }) = (&targets[at], packings[at]);
        if packings[at].is_loose() {
            let problem = format!(
                "{target} has {slices} slices where {fewest} would do, and no controller has packed them. kube-controller-manager is slower on them until its Pods are replaced"
            );
            terminal::remark("warning", &problem);
        } else {
            terminal::remark("note", &format!("{target} is packed into {}", count(slices, "slice")));
        }
    }
}

/// One for each target. A Service that is not adopted counts as having no slice.
async fn read(api: &Api, config: &Config, targets: &[Target]) -> Result<Vec<Packing>, api::Error> {
    let mut by_namespace = BTreeMap::<&str, BTreeMap<Name, Packing>>::new();
    let mut packings = Vec::new();
    for target in targets {
        if !by_namespace.contains_key(target.namespace()) {
            by_namespace.insert(target.namespace(), read_namespace(api, config, target.namespace()).await?);
        }
        let found = by_namespace[target.namespace()].get(target.name()).copied();
        let is_adopted = target.service().is_ok_and(|service| service.is_annotated());
        packings.push(found.filter(|_| is_adopted).unwrap_or_default());
    }
    Ok(packings)
}

async fn read_namespace(
    api: &Api,
    config: &Config,
    namespace: &str,
) -> Result<BTreeMap<Name, Packing>, api::Error> {
    let collection = Collection::new(Kind::Slice, Some(namespace)).managed_by(&config.managed_by);
    let mut lister = Lister::new(api, &collection);
    let mut groups = BTreeMap::<(Name, AddressType, Ports), Vec<usize>>::new();
    while let Some(Object::Slice(slice)) = lister.next().await? {
        if let Some(service) = slice.labels.get(Slice::SERVICE_NAME_LABEL) {
            groups
                .entry((service.clone(), slice.address_type, slice.ports))
                .or_default()
                .push(slice.endpoints.len());
        }
    }
    let mut packings = BTreeMap::<Name, Packing>::new();
    for ((service, ..), sizes) in groups {
        let packing = packings.entry(service).or_default();
        packing.slices += sizes.len();
        packing.fewest += sizes.iter().sum::<usize>().div_ceil(config.max_endpoints).max(1);
    }
    Ok(packings)
}
