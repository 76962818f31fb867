use super::{Effect, Endpoint};

/// How pressing a change is. Writes are made in this order, within a set and among sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// It takes traffic from an endpoint that has stopped serving.
    Failure,
    /// It takes traffic from one that still serves. Older additions go first.
    Withdrawal,
    /// It gives an endpoint traffic.
    Addition,
    /// It begins or ends a drain.
    Drain,
    /// It changes only hints, labels, or which slice an endpoint is in.
    Hints,
    /// An endpoint that serves nothing comes, changes or goes.
    Passive,
    /// The server has refused or altered it before.
    Retry,
}

impl Priority {
    /// Every priority, the most pressing first.
    pub const ALL: [Self; 7] = [
        Self::Failure,
        Self::Withdrawal,
        Self::Addition,
        Self::Drain,
        Self::Hints,
        Self::Passive,
        Self::Retry,
    ];

    pub(crate) fn of_arrival(endpoint: &Endpoint) -> Self {
        if endpoint.is_ready() || endpoint.conditions().serving { Self::Addition } else { Self::Passive }
    }

    /// Whether it is a failure or a withdrawal.
    pub fn withdraws(self) -> bool {
        self <= Self::Withdrawal
    }

    /// `None` for optional work, whose delay is no fault.
    pub(crate) fn effect(self) -> Option<Effect> {
        match self {
            Self::Failure | Self::Withdrawal => Some(Effect::Withdraws),
            Self::Addition => Some(Effect::Adds),
            Self::Passive => Some(Effect::Passive),
            Self::Drain | Self::Hints | Self::Retry => None,
        }
    }
}
