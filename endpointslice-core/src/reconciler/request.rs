use std::time::Duration;

use super::notice::ServiceRef;
use crate::model::Effect;
use crate::publisher::{self, Action, Lane};

/// One call to the API server. Its Service gets no other until it is back in
/// [`Reconciler::handle_response`](super::Reconciler::handle_response), but see
/// [`Config::overtake_after`](super::Config::overtake_after).
///
/// One that is dropped counts as [`Outcome::Failed`](super::Outcome::Failed) within a second.
#[derive(Debug)]
#[must_use]
pub struct Request {
    pub(super) inner: publisher::Request,
    pub(super) service: ServiceRef,
}

impl Request {
    /// The Service for which it is made.
    pub fn service(&self) -> &ServiceRef {
        &self.service
    }

    /// What to do.
    pub fn action(&self) -> &Action {
        self.inner.action()
    }

    /// The lane from which it came.
    pub fn lane(&self) -> Lane {
        self.inner.lane()
    }

    /// How long the Service waited for this turn.
    pub fn waited(&self) -> Duration {
        self.inner.waited()
    }

    /// The size of its slice as a part of a full one's, up to 1, for a rate limit that counts by size. A read is 1.
    pub fn size(&self) -> f64 {
        self.inner.size()
    }

    /// For each effect among its changes to endpoints, how long the oldest had waited when the request was made.
    pub fn delays(&self) -> impl Iterator<Item = (Effect, Duration)> {
        self.inner.delays()
    }

    /// Whether it touches the slice of another Service of that name, which may be the newer one if our cache is stale.
    ///
    /// If so, first read the Service, and answer `Outcome::Failed` unless it has the UID in [`Self::service`].
    pub fn needs_service_check(&self) -> bool {
        self.inner.replaces_owner
    }
}
