use std::fmt;

use super::Endpoint;

/// What a change to a slice does to traffic. That decides how long it may wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Effect {
    /// It takes traffic from an endpoint: `ready` or `serving` turns false, or such an endpoint goes.
    Withdraws,
    /// It gives an endpoint traffic, or changes which traffic that is.
    Adds,
    /// It moves none: an endpoint that serves nothing comes, changes or goes.
    Passive,
}

impl Effect {
    pub(crate) const ALL: [Self; 3] = [Self::Withdraws, Self::Adds, Self::Passive];

    /// The effect of a change to a published endpoint. `new` is `None` if it goes.
    pub(crate) fn of_change(old: &Endpoint, new: Option<&Endpoint>) -> Self {
        match new {
            Some(new) if old.is_withdrawn_by(new) => Self::Withdraws,
            Some(new) => Self::of_arrival(new),
            None if old.takes_traffic() => Self::Withdraws,
            None => Self::Passive,
        }
    }

    pub(crate) fn of_arrival(endpoint: &Endpoint) -> Self {
        if endpoint.takes_traffic() { Self::Adds } else { Self::Passive }
    }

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
