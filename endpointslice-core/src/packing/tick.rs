use std::time::Duration;

/// When a change was made, on the caller's scale. Changes are due up to a tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tick(pub(crate) u64);

impl Tick {
    /// For a caller whose ticks are nanoseconds.
    pub(crate) fn after(self, wait: Duration) -> Self {
        Self(self.0.saturating_add(wait.as_nanos().try_into().unwrap_or(u64::MAX)))
    }

    /// The earlier of those that there are.
    pub(crate) fn earliest(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        a.into_iter().chain(b).min()
    }
}
