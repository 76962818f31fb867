//! How a call fails, and what to tell the operator.

use std::time::Duration;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::response::Parts;

use crate::admission;
use crate::wire::{self, Status};

/// The longest Retry-After that we honour.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(30);
/// A proxy's error page can be any length.
const MAX_MESSAGE_CHARS: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Transport(String),
    #[error("{} (status {})", status.message, status.code)]
    Status { status: Status, retry_after: Option<Duration> },
    #[error("malformed answer: {0}")]
    Malformed(#[source] Box<dyn std::error::Error + Send + Sync>),
}

impl From<wire::Error> for Error {
    fn from(error: wire::Error) -> Self {
        match error {
            wire::Error::Read(error) => Self::transport(&error),
            error => Self::Malformed(error.into()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error.into())
    }
}

impl Error {
    /// Keeps the innermost cause, which is the one that says "connection refused" or what is wrong with TLS.
    pub(super) fn transport(error: &(dyn std::error::Error + 'static)) -> Self {
        let innermost = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Self::Transport(innermost.to_string())
    }

    /// The server answers in the encoding that we asked for, and a proxy in plain text.
    pub(super) fn from_answer(head: &Parts, body: &Bytes) -> Self {
        let mut status = wire::status(body).unwrap_or_else(|_| {
            let json = serde_json::from_slice::<kube::core::Status>(body).map(|status| status.message);
            Status {
                is_from_server: json.is_ok(),
                message: json.unwrap_or_else(|_| String::from_utf8_lossy(body).into()),
                ..Status::default()
            }
        });
        status.code = head.status.as_u16();
        status.message = status.message.trim().chars().take(MAX_MESSAGE_CHARS).collect();
        let seconds = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Self::Status {
            status,
            retry_after: seconds.map(|seconds| Duration::from_secs(seconds).min(MAX_RETRY_AFTER)),
        }
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { status, .. } => Some(status.code),
            _ => None,
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Status { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    /// The answer, if RBAC said no.
    pub fn denial(&self) -> Option<&Status> {
        let Self::Status { status, .. } = self else { return None };
        admission::is_unauthorized(status.code, &status.message).then_some(status)
    }

    /// Whether RBAC or admission has said no, so that trying again at once is futile.
    pub fn is_refusal(&self) -> bool {
        let Self::Status { status, .. } = self else { return false };
        self.is_permission_denied() || admission::is_refusal(status.code, &status.message)
    }

    #[cfg(feature = "bin")]
    pub fn is_webhook_failure(&self) -> bool {
        matches!(self, Self::Status { status, .. } if admission::is_webhook_failure(&status.message))
    }

    pub fn is_permission_denied(&self) -> bool {
        self.denial().is_some()
    }

    /// The kind of trouble, and its cure.
    pub fn advice(&self) -> &'static str {
        match (self, self.code()) {
            (Self::Transport(_), _) => "cannot reach the API server",
            (Self::Status { status, .. }, _) if admission::is_denial(&status.message) => {
                "admission refuses a write"
            }
            (_, Some(401)) => "the API server rejects our credentials: renew the token or the certificate",
            _ if self.is_permission_denied() => "permission denied",
            _ => "the API server answered with an error",
        }
    }
}
