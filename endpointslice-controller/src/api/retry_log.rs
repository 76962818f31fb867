use std::time::{Duration, Instant};

use super::client::Api;
use super::error::Error;

const REPEAT_INTERVAL: Duration = Duration::from_secs(30);

/// Logs a failure that is being retried: when it starts or changes, and now and then while it lasts.
#[derive(Default)]
pub struct RetryLog {
    last: Option<(&'static str, Instant)>,
}

impl RetryLog {
    pub fn report(&mut self, api: &Api, resource: &str, error: &Error) {
        let server = api.server();
        let advice = api.advice(error);
        if self.last.is_some_and(|(last, at)| last == advice && at.elapsed() < REPEAT_INTERVAL) {
            tracing::debug!(resource, error = error.to_string(), "still failing");
        } else {
            tracing::warn!(server, resource, error = error.to_string(), "{advice}; retrying");
            self.last = Some((advice, Instant::now()));
        }
    }

    pub fn resolve(&mut self, resource: &str) {
        if self.last.take().is_some() {
            tracing::info!(resource, "the API server answers again");
        }
    }
}
