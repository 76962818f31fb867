//! One watch request, as a series of events.

use std::io;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use endpointslice_core::reconciler::Kind;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio_util::codec::LengthDelimitedCodecError;

use super::client::{ANSWER_TIMEOUT, Api, frames, within};
use super::{Collection, Error, Verb};
use crate::wire::{self, Event};

/// The server sends a bookmark every minute. Pings miss a stall behind a proxy that answers them itself.
pub(super) const IDLE_LIMIT: Duration = Duration::from_secs(150);
/// How far from its timeout a watch may end, and still have ended for that.
const TIMEOUT_SLACK: Duration = Duration::from_secs(2);

pub struct Watch {
    kind: Kind,
    frames: BoxStream<'static, io::Result<BytesMut>>,
    opened: Instant,
    timeout: Duration,
}

impl Watch {
    /// Watches for changes after `version`.
    pub async fn open(api: &Api, collection: &Collection, version: u64) -> Result<Self, Error> {
        // Spread out, so that the watches of several replicas do not all end together.
        let timeout = Duration::from_secs(fastrand::u64(300..600));
        let version = version.to_string();
        let seconds = timeout.as_secs().to_string();
        let parameters = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &version),
            ("timeoutSeconds", &seconds),
        ];
        let body = within(ANSWER_TIMEOUT, api.open(&collection.call(Verb::Watch, parameters))).await?;
        let frames = frames(body, wire::frame_codec()).boxed();
        Ok(Self { kind: collection.kind, frames, opened: Instant::now(), timeout })
    }

    /// Whether this is the time at which the server was asked to end it.
    pub fn is_at_its_timeout(&self) -> bool {
        self.opened.elapsed().abs_diff(self.timeout) <= TIMEOUT_SLACK
    }

    /// The next event, or `None` when the watch has ended and should be opened again.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        match tokio::time::timeout(IDLE_LIMIT, self.frames.next()).await {
            Ok(Some(Ok(frame))) => Ok(Some(Event::decode(self.kind, frame.freeze())?)),
            Ok(Some(Err(error)))
                if error.get_ref().is_some_and(|it| it.is::<LengthDelimitedCodecError>()) =>
            {
                Err(wire::Error::TooLarge.into())
            }
            Ok(Some(Err(error))) => Err(Error::transport(&error)),
            Ok(None) | Err(_) => Ok(None),
        }
    }
}
