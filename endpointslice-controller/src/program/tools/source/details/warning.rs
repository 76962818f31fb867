//! The events that say why something is wrong.

use std::collections::HashMap;
use std::time::SystemTime;

use endpointslice_core::Uid;
use k8s_openapi::api::core::v1::Event;

pub struct Warning {
    pub reason: String,
    pub message: String,
    pub last_seen: Option<SystemTime>,
    uid: Option<String>,
}

impl Warning {
    /// Whether either controller says in it that it could not write a Service's slices as it meant to.
    pub fn is_write_failure(&self) -> bool {
        // Upstream reports each conflict, and gets past it at the next try.
        matches!(&*self.reason, "FailedToUpdateEndpointSlices" | "EndpointSliceAltered")
            && !self.message.contains("the object has been modified")
    }
}

/// By the kind, the namespace and the name of the object that they are about.
#[derive(Default)]
pub struct Warnings(HashMap<[String; 3], Vec<Warning>>);

impl Warnings {
    /// Keeps an event if it is of any use.
    pub fn add(&mut self, event: Event) {
        let about = event.involved_object;
        let key = [about.kind, about.namespace, about.name].map(Option::unwrap_or_default);
        let reason = event.reason.unwrap_or_default();
        let is_useful = matches!(&*key[0], "Service" | "Pod") || reason == "FailedCreate";
        if !is_useful || event.type_.as_deref() == Some("Normal") {
            return;
        }
        let observed = event.series.and_then(|series| series.last_observed_time).or(event.event_time);
        let last_seen =
            event.last_timestamp.map(|time| time.0).or(observed.map(|time| time.0)).map(Into::into);
        let message = Vec::from_iter(event.message.unwrap_or_default().split_whitespace()).join(" ");
        self.0.entry(key).or_default().push(Warning { reason, message, last_seen, uid: about.uid });
    }

    pub fn has(&self, reason: &str) -> bool {
        self.0.values().flatten().any(|warning| warning.reason == reason)
    }

    /// The latest that `counts`, among those about this object and not about an earlier one of its name.
    pub fn latest(
        &self,
        object: [&str; 3],
        uid: Option<&Uid>,
        counts: impl Fn(&Warning) -> bool,
    ) -> Option<&Warning> {
        let is_its =
            |warning: &Warning| warning.uid.as_ref().zip(uid).is_none_or(|(a, b)| *a == b.to_string());
        let all = self.0.get(&object.map(str::to_owned))?.iter();
        all.filter(|warning| is_its(warning) && counts(warning)).max_by_key(|warning| warning.last_seen)
    }

    /// The names of all objects of a kind that have some, each with its namespace.
    pub fn subjects<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.keys().filter(move |key| key[0] == kind).map(|key| (&*key[1], &*key[2]))
    }
}
