//! Kubernetes Events. They are best effort: over a limit they are dropped, and nothing waits for them.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::Duration;

use endpointslice_core::Name;
use endpointslice_core::reconciler::ServiceRef;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use tokio::sync::mpsc;

use crate::api::{Api, Error, JsonCollection, RetryLog, Verb};
use crate::program::formats::drains;

/// kube-controller-manager's name for this controller, so that filters on it keep working.
const COMPONENT: &str = "endpoint-slice-controller";
const QUEUE_CAPACITY: usize = 1024;
/// The pause between any two events.
const SPACING: Duration = Duration::from_millis(100);
/// Each object and reason gets this many at once, and then twelve an hour.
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
    DrainResumed,
    Drained,
    NodeLeaving,
    NodeDead,
    NodeSilent,
    TrafficRestored,
    NotSteered,
}

impl Reason {
    pub fn is_normal(self) -> bool {
        matches!(
            self,
            Self::TopologyAwareHintsEnabled
                | Self::DrainResumed
                | Self::Drained
                | Self::NodeLeaving
                | Self::TrafficRestored
        )
    }
}

/// The object that an event is about.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    kind: &'static str,
    namespace: Option<Name>,
    name: Name,
    uid: Option<String>,
}

impl Subject {
    /// As in the kubelet's events, the name stands for the UID.
    pub fn node(name: &Name) -> Self {
        Self { kind: "Node", namespace: None, name: name.clone(), uid: Some(name.to_string()) }
    }

    pub fn drain_list(namespace: &str) -> Self {
        Self { kind: "ConfigMap", namespace: Some(namespace.into()), name: drains::NAME.into(), uid: None }
    }
}

impl From<&ServiceRef> for Subject {
    fn from(service: &ServiceRef) -> Self {
        let uid = service.uid.as_ref().map(ToString::to_string);
        Self { kind: "Service", namespace: Some(service.namespace.clone()), name: service.name.clone(), uid }
    }
}

struct Note {
    subject: Subject,
    reason: Reason,
    message: String,
}

pub struct Events {
    queue: mpsc::Sender<Note>,
    limits: HashMap<(Subject, Reason), DefaultDirectRateLimiter>,
}

impl Events {
    /// Also returns the task that sends them.
    pub fn new(api: Api) -> (Self, impl Future<Output = ()>) {
        let (queue, notes) = mpsc::channel(QUEUE_CAPACITY);
        (Self { queue, limits: HashMap::new() }, write_all(api, notes))
    }

    /// Returns false if the object has had too many of this reason lately.
    pub fn record(&mut self, subject: impl Into<Subject>, reason: Reason, message: &str) -> bool {
        let subject = subject.into();
        if self.limits.len() >= HISTORY_CAPACITY {
            self.limits.clear();
        }
        let limit = self.limits.entry((subject.clone(), reason));
        let allowed = limit
            .or_insert_with(|| RateLimiter::direct(Quota::per_hour(PER_HOUR).allow_burst(BURST)))
            .check()
            .is_ok();
        if allowed {
            let message = message.chars().take(MAX_MESSAGE_CHARS).collect();
            self.queue.try_send(Note { subject, reason, message }).ok();
        }
        allowed
    }
}

async fn write_all(api: Api, mut notes: mpsc::Receiver<Note>) {
    // The name and the count of each event that was sent, so that a repeat only raises the count.
    let mut history: HashMap<(Subject, String), (String, i32)> = HashMap::new();
    let mut retry_log = RetryLog::default();
    while let Some(note) = notes.recv().await {
        if history.len() >= HISTORY_CAPACITY {
            history.clear();
        }
        let key = (note.subject.clone(), note.message.clone());
        match write(&api, &note, history.remove(&key)).await {
            Ok(sent) => drop(history.insert(key, sent)),
            Err(error) if error.is_permission_denied() => retry_log.report(&api, "events", &error),
            Err(error) => {
                tracing::debug!(subject = %note.subject.name, error = error.to_string(), "dropped an event")
            }
        }
        tokio::time::sleep(SPACING).await;
    }
    // The driver has finished, and the process is ending.
    std::future::pending().await
}

async fn write(api: &Api, note: &Note, earlier: Option<(String, i32)>) -> Result<(String, i32), Error> {
    let collection =
        JsonCollection::of::<Event>(Some(note.subject.namespace.as_deref().unwrap_or("default")));
    let now = Time(Timestamp::now());
    if let Some((name, count)) = earlier.map(|(name, count)| (name, count.saturating_add(1))) {
        let patch = serde_json::json!({ "count": count, "lastTimestamp": now });
        match api.fetch(&collection.call_on(Verb::Patch, &name).with_body(patch.to_string())).await {
            // Events expire after an hour.
            Err(error) if error.code() == Some(404) => {}
            result => return result.map(|_| (name, count)),
        }
    }
    let name = format!("{}.{:x}", note.subject.name, now.0.as_nanosecond());
    let event = Event {
        metadata: ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() },
        involved_object: ObjectReference {
            api_version: Some("v1".into()),
            kind: Some(note.subject.kind.into()),
            namespace: note.subject.namespace.as_ref().map(Name::to_string),
            name: Some(note.subject.name.to_string()),
            uid: note.subject.uid.clone(),
            ..ObjectReference::default()
        },
        type_: Some(if note.reason.is_normal() { "Normal" } else { "Warning" }.into()),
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
