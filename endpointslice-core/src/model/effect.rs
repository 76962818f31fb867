use std::fmt;

use super::Endpoint;

/// What a change to a slice does to traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    /// It takes traffic from an endpoint: `ready` or `serving` turns false, or such an endpoint goes.
    Withdraws,
    /// It gives an endpoint traffic.
    Adds,
    /// It moves none: an endpoint that serves nothing comes, changes or goes.
    Passive,
}

impl Effect {
    pub(crate) const ALL: [Self; 3] = [Self::Withdraws, Self::Adds, Self::Passive];

    /// `withdraws`, `adds` or `passive`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Withdraws => "withdraws",
            Self::Adds => "adds",
            Self::Passive => "passive",
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

// Three questions about a published endpoint that changes. They differ on purpose. `new` is `None` if it goes.

/// Whether a proxy must stop sending it some traffic. Such a change is a withdrawal, and pacing never delays it.
pub(crate) fn loses_traffic(old: &Endpoint, new: Option<&Endpoint>) -> bool {
    loses_readiness(old, new)
        || (old.conditions().serving && !new.is_some_and(|new| new.conditions().serving))
}

/// Whether it stops counting as ready. Only that can leave a Service with no ready endpoint.
pub(crate) fn loses_readiness(old: &Endpoint, new: Option<&Endpoint>) -> bool {
    old.is_ready() && !new.is_some_and(Endpoint::is_ready)
}

/// Whether it should go on getting the traffic that it gets, so that dropping it would be a loss.
pub(crate) fn keeps_traffic(old: &Endpoint, new: &Endpoint) -> bool {
    if old.is_ready() { new.is_ready() } else { old.conditions().serving && new.conditions().serving }
}
