use endpointslice_core::reconciler::Kind;
use tokio::time::Instant;

/// Whether this process may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leadership {
    Standby,
    /// It has taken over from another, and may write until then, or until further notice.
    Elected {
        until: Option<Instant>,
        predecessor: Predecessor,
    },
    /// There is no election.
    Always,
}

/// What is known of the process that wrote before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predecessor {
    None,
    Unknown,
    /// It had seen no change beyond these.
    Reached(Versions),
}

/// A resourceVersion for each [`Kind`], by its number.
pub type Versions = [u64; Kind::ALL.len()];

impl Leadership {
    pub fn holds(self) -> bool {
        match self {
            Self::Standby => false,
            Self::Elected { until, .. } => until.is_none_or(|until| Instant::now() < until),
            Self::Always => true,
        }
    }
}
