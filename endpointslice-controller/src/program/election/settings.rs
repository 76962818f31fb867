use std::time::Duration;

use crate::program::formats::serving::Serving;

#[derive(Clone, Debug)]
pub struct Election {
    pub namespace: String,
    pub name: String,
    pub managed_by: String,
    pub serving: Serving,
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

impl Election {
    /// Leaves room for a second try, on a new connection, before the deadline.
    pub(super) fn call_limit(&self) -> Duration {
        self.renew_deadline.mul_f64(0.4)
    }
}
