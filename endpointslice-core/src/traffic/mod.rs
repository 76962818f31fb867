//! Which of the selected endpoints get traffic, and from where?
//!
//! A [`Diversion`] is a [`Reason`] to take traffic off a Node or a zone. It comes from a Node's own state, from the
//! [`DrainList`], or from probes. Each Service then follows it, unless too few of its endpoints would remain.

mod census;
mod damping;
mod demand;
mod drain_list;
mod floor;
mod liveness;
mod places;
mod reason;
mod rulings;
mod service;

pub(crate) use demand::Demands;
pub use drain_list::{DrainList, DrainOrder};
pub use floor::Shortfall;
pub(crate) use liveness::Liveness;
pub use liveness::{Answer, Probes};
pub use places::Announcement;
pub(crate) use places::Places;
pub use reason::{Diversion, Reason};
pub(crate) use rulings::Rulings;
