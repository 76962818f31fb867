//! Zone hints under which little traffic crosses zones, and no endpoint is overloaded.
//!
//! A proxy splits its zone's traffic evenly over the ready endpoints that are hinted for that zone. So an endpoint that
//! serves several zones carries the sum of its parts in each. [`assign`] chooses the hints, and [`Traffic`] says what
//! any hints lead to.
//!
//! ```
//! use endpointslice_core::Endpoint;
//! use endpointslice_core::zones::{self, Demand, Traffic};
//!
//! let demand: Demand = [("a", 1), ("b", 1), ("c", 1)].into_iter().collect();
//! let homes = ["a", "b", "b", "b", "b", "b", "c", "c", "c", "c"];
//! let mut endpoints: Vec<Endpoint> =
//!     (0..10).map(|n| Endpoint::new(format!("192.0.2.{n}").as_str()).with_zone(homes[n])).collect();
//! assert!(Traffic::expect(&demand, &endpoints).crossing > 0.66);
//!
//! zones::assign(&demand, "20%".parse()?, &mut endpoints)?;
//! let traffic = Traffic::expect(&demand, &endpoints);
//! assert!(traffic.crossing < 0.23 && traffic.overload < 0.2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To have slices kept in this way, give their set [`Hints::Bounded`](crate::Hints::Bounded).

mod layout;
mod optimum;
mod problem;
mod search;
mod searches;
mod traffic;

pub use crate::model::{Demand, MaxOverload, MaxOverloadError};
use crate::model::{Endpoint, NoHints};
pub(crate) use layout::{Class, Layout};
pub(crate) use optimum::Optimum;
pub(crate) use problem::Problem;
pub(crate) use searches::Searches;
pub use traffic::Traffic;

/// Hints the ready ones among `endpoints`, which serve the same ports in one address family.
///
/// The hints that they have stay, if those keep the bound and cross within two points of the least possible. Otherwise
/// few of them change.
///
/// # Errors
/// If there are fewer than two zones or more than eight, or no demand. The endpoints then stay as they are.
pub fn assign(demand: &Demand, bound: MaxOverload, endpoints: &mut [Endpoint]) -> Result<(), NoHints> {
    assign_for(demand, bound, false, endpoints)
}

/// As [`assign`]. Under a `Local` traffic policy, every endpoint also serves its own zone.
///
/// # Errors
/// As [`assign`].
pub fn assign_for(
    demand: &Demand,
    bound: MaxOverload,
    is_node_local: bool,
    endpoints: &mut [Endpoint],
) -> Result<(), NoHints> {
    let problem = Problem::new(demand, bound, is_node_local)?;
    let present = problem.layout_of(endpoints.iter());
    let goal = Optimum::new(&problem, &present.without_hints()).goal_from(&problem, present);
    problem.deal(goal, endpoints);
    Ok(())
}
