//! Kubernetes Events on Services. They are best effort: over a limit they are dropped, and nothing waits for them.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::Duration;

use endpointslice_core::reconciler::ServiceRef;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use tokio::sync::mpsc;

use crate::api::{Api, Error, JsonCollection, RetryLog, Verb};

/// kube-controller-manager's name for this controller, so that filters on it keep working.
const COMPONENT: &str = "endpoint-slice-controller";
const QUEUE_CAPACITY: usize = 1024;
/// The pause between any two events.
const SPACING: Duration = Duration::from_millis(100);
/// Each Service and reason gets this many at once, and then twelve an hour.
const BURST: NonZeroU32 = NonZeroU32::new(10).unwrap();
const PER_HOUR: NonZeroU32 = NonZeroU32::new(12).unwrap();
/// The history is forgotten when it has this many entries.
const HISTORY_CAPACITY: usize = 4096;
const MAX_MESSAGE_CHARS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    FailedToUpdateEndpointSlices,
    TopologyAwareHintsEnabled,
    TopologyAwareHintsDisabled,
    SelectorRemoved,
    UnknownTrafficDistribution,
    EndpointSliceAltered,
    InvalidSelector,
    UnknownAnnotation,
    SelectorAnnotationIgnored,
    LeftoverEndpoints,
    FailedToUpdateEndpoint,
    InvalidZoneSettings,
    DrainRefused,
}

struct Note {
    service: ServiceRef,
    reason: Reason,
    message: String,
}

pub struct Events {
    queue: mpsc::Sender<Note>,
    limits: HashMap<(ServiceRef, Reason), DefaultDirectRateLimiter>,
}

impl Events {
    /// Also returns the task that sends them.
    pub fn new(api: Api) -> (Self, impl Future<Output = ()>) {
        let (queue, notes) = mpsc::channel(QUEUE_CAPACITY);
        (Self { queue, limits: HashMap::new() }, write_all(api, notes))
    }

    /// Returns false if the Service has had too many of this reason lately.
    pub fn record(&mut self, service: &ServiceRef, reason: Reason, message: &str) -> bool {
        if self.limits.len() >= HISTORY_CAPACITY {
            self.limits.clear();
        }
        let limit = self.limits.entry((service.clone(), reason));
        let allowed = limit
            .or_insert_with(|| RateLimiter::direct(Quota::per_hour(PER_HOUR).allow_burst(BURST)))
            .check()
            .is_ok();
        if allowed {
            let message = message.chars().take(MAX_MESSAGE_CHARS).collect();
            self.queue.try_send(Note { service: service.clone(), reason, message }).ok();
        }
        allowed
    }
}

async fn write_all(api: Api, mut notes: mpsc::Receiver<Note>) {
    // The name and the count of each event that was sent, so that a repeat only raises the count.
    let mut history: HashMap<(ServiceRef, String), (String, i32)> = HashMap::new();
    let mut retry_log = RetryLog::default();
    while let Some(note) = notes.recv().await {
        if history.len() >= HISTORY_CAPACITY {
            history.clear();
        }
        let key = (note.service.clone(), note.message.clone());
        match write(&api, &note, history.remove(&key)).await {
            Ok(sent) => drop(history.insert(key, sent)),
            Err(error) if error.is_permission_denied() => retry_log.report(&api, "events", &error),
            Err(error) => {
                tracing::debug!(service = %note.service, error = error.to_string(), "dropped an event")
            }
        }
        tokio::time::sleep(SPACING).await;
    }
    // The driver has finished, and the process is ending.
    std::future::pending().await
}

async fn write(api: &Api, note: &Note, earlier: Option<(String, i32)>) -> Result<(String, i32), Error> {
    let collection = JsonCollection::of::<Event>(Some(&note.service.namespace));
    let now = Time(Timestamp::now());
    if let Some((name, count)) = earlier.map(|(name, count)| (name, count.saturating_add(1))) {
        let patch = serde_json::json!({ "count": count, "lastTimestamp": now });
        match api.fetch(&collection.call_on(Verb::Patch, &name).with_body(patch.to_string())).await {
            // Events expire after an hour.
            Err(error) if error.code() == Some(404) => {}
            result => return result.map(|_| (name, count)),
        }
    }
    let name = format!("{}.{:x}", note.service.name, now.0.as_nanosecond());
    let event = Event {
        metadata: ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() },
        involved_object: ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Service".into()),
            namespace: Some(note.service.namespace.to_string()),
            name: Some(note.service.name.to_string()),
            uid: note.service.uid.as_ref().map(ToString::to_string),
            ..ObjectReference::default()
        },
        type_: Some(
            if note.reason == Reason::TopologyAwareHintsEnabled { "Normal" } else { "Warning" }.into(),
        ),
        reason: Some(format!("{:?}", note.reason)),
        message: Some(note.message.clone()),
        count: Some(1),
        first_timestamp: Some(now.clone()),
        last_timestamp: Some(now),
        source: Some(EventSource { component: Some(COMPONENT.into()), host: None }),
        reporting_component: Some(COMPONENT.into()),
        ..Event::default()
    };
    api.fetch(&collection.call(Verb::Create, &[]).with_body(serde_json::to_vec(&event)?)).await?;
    Ok((name, 1))
}
