//! The ids by which the records of this room refer to each other.

use crate::cluster::{ClientsId, Pod, ServiceId};
use crate::collections::Id;
use crate::model::Labels;

pub(super) type PodId = Id<Pod>;
/// Stands for the Pods that no selector can tell apart.
pub(super) type GroupId = Id<Labels>;

/// What has a selector in the label index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Selecting {
    Service(ServiceId),
    Clients(ClientsId),
}
