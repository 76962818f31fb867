use std::fmt;

/// How many of a Service's ready endpoints must remain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Floor {
    One,
    Third,
    Half,
}

impl Floor {
    pub(super) fn holds(self, remaining: usize, total: usize) -> bool {
        match self {
            _ if remaining == 0 => false,
            Self::One => true,
            Self::Third => 3 * remaining >= total,
            Self::Half => 2 * remaining >= total,
        }
    }
}

/// Why a Service does not follow a diversion: the counts for one port name of one address family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortfall {
    /// The ready endpoints that would remain.
    pub remaining: usize,
    /// Those that there are.
    pub total: usize,
    /// Whether these count what the slices hold. The Pods would be enough.
    pub are_published: bool,
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.are_published { "published" } else { "ready" };
        match self.remaining {
            0 => write!(f, "no {kind} endpoint would remain"),
            remaining => write!(f, "only {remaining} of {} {kind} endpoints would remain", self.total),
        }
    }
}
