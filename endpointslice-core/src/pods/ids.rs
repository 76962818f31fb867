//! The ids by which the records of this room refer to each other.

use crate::cluster::{Clients, Pod, Service};
use crate::collections::Id;
use crate::model::Labels;

pub(super) type PodId = Id<Pod>;
pub(super) type ServiceId = Id<Service>;
/// Stands for the Pods that no selector can tell apart.
pub(super) type GroupId = Id<Labels>;
/// Stands for the Pods that one client selector matches, whichever Services name it.
pub(super) type ClientsId = Id<Clients>;

/// What has a selector in the label index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Selecting {
    Service(ServiceId),
    Clients(ClientsId),
}
