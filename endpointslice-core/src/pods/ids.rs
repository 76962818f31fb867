//! The ids by which the records of this room refer to each other.

use crate::cluster::{Pod, Service};
use crate::collections::Id;
use crate::model::Labels;

pub(super) type PodId = Id<Pod>;
pub(super) type ServiceId = Id<Service>;
/// Stands for the Pods that no selector can tell apart.
pub(super) type GroupId = Id<Labels>;
