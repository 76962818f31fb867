use std::fmt;

/// What a change to a slice does to traffic. That decides how long it may wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Effect {
    /// It takes traffic from an endpoint.
    Withdraws,
    /// It gives an endpoint traffic, or changes which traffic that is.
    Adds,
    /// It moves none: an unready endpoint comes or goes, or a draining one stops while others are ready.
    Passive,
}

impl Effect {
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
