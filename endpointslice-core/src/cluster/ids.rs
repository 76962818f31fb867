//! How the stages name a Service and its clients to each other.

use super::{Clients, Service};
use crate::collections::Id;

pub(crate) type ServiceId = Id<Service>;
/// Stands for the Pods that one client selector matches, whichever Services name it.
pub(crate) type ClientsId = Id<Clients>;
