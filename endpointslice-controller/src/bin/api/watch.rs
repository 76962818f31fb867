//! One watch request, as a series of events.

use std::time::Duration;

use endpointslice_core::reconciler::Kind;
use http_body_util::BodyExt;
use kube::client::Body;

use super::{ANSWER_TIMEOUT, Api, Collection, Error, Verb, within};
use crate::wire::{Event, Frames, Memo};

/// The server sends a bookmark every minute. Pings miss a stall behind a proxy that answers them itself.
const IDLE_LIMIT: Duration = Duration::from_secs(150);

pub struct Watch {
    kind: Kind,
    body: Body,
    frames: Frames,
    memo: Memo,
}

impl Watch {
    /// Watches for changes after `version`.
    pub async fn open(api: &Api, collection: &Collection, version: u64) -> Result<Self, Error> {
        // Spread out, so that the watches of several replicas do not all end together.
        let (version, seconds) = (version.to_string(), fastrand::u32(300..600).to_string());
        let parameters = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &version),
            ("timeoutSeconds", &seconds),
        ];
        let body = within(ANSWER_TIMEOUT, api.open(&collection.call(Verb::Watch, parameters))).await?;
        Ok(Self { kind: collection.kind, body, frames: Frames::default(), memo: api.memo().clone() })
    }

    /// The next event, or `None` when the watch has ended and should be opened again.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        loop {
            if let Some(frame) = self.frames.pop()? {
                return Ok(Some(Event::decode(self.kind, frame, &self.memo)?));
            }
            let Ok(Some(chunk)) = tokio::time::timeout(IDLE_LIMIT, self.body.frame()).await else {
                return Ok(None);
            };
            if let Some(data) = chunk.map_err(|error| Error::transport(&error))?.data_ref() {
                self.frames.push(data);
            }
        }
    }
}
