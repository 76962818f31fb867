use std::time::SystemTime;

use smallvec::SmallVec;

use crate::cluster::{ClientsId, Node, Pod, Service, ServiceId, Unpublished};
use crate::model::{Cause, Edit, Name};

/// What follows from a change to a Pod, a Service or a Node.
pub(crate) enum Change {
    Selected(Selected),
    /// A ready client Pod has come to a zone, or with the sign -1 has gone.
    Client {
        clients: ClientsId,
        zone: Name,
        sign: isize,
    },
}

/// One Pod's endpoints in one Service.
pub(crate) struct Selected {
    pub(crate) service: ServiceId,
    pub(crate) pod: Name,
    /// One for each family in which the Pod has an address.
    pub(crate) edits: SmallVec<[Edit; 2]>,
    /// Why it cannot be published, if that is worth a warning.
    pub(crate) left_out: Option<Unpublished>,
    /// When its readiness changed, if that is new to the Service.
    pub(crate) trigger: Option<SystemTime>,
}

impl Selected {
    /// For a Pod that the Service selects.
    pub(super) fn of(id: ServiceId, service: &Service, pod: &Pod, node: Option<&Node>) -> Self {
        let mut selected = Self::empty(id, pod);
        for &family in &service.families {
            match pod.endpoint(service, node, family) {
                Ok((endpoint, ports)) => selected.edits.push(Edit::Put(endpoint, ports, Cause::Ordinary)),
                Err(why) => {
                    if !matches!(why, Unpublished::Finished | Unpublished::NoAddress(_)) {
                        selected.left_out = Some(why);
                    }
                    let bare = pod.bare_endpoint(service, family);
                    selected.edits.extend(bare.map(|it| Edit::Remove(it, Cause::Failure)));
                }
            }
        }
        selected
    }

    /// For a Pod that it selects no more.
    pub(super) fn withdrawn(id: ServiceId, service: &Service, pod: &Pod, cause: Cause) -> Self {
        let endpoints = service.families.iter().filter_map(|&family| pod.bare_endpoint(service, family));
        Self { edits: endpoints.map(|it| Edit::Remove(it, cause)).collect(), ..Self::empty(id, pod) }
    }

    fn empty(service: ServiceId, pod: &Pod) -> Self {
        Self { service, pod: pod.name.clone(), edits: SmallVec::new(), left_out: None, trigger: None }
    }
}
