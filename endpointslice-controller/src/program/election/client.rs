//! Reads and writes the Lease object.

use std::time::Duration;

use http_body_util::BodyExt;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::client::Body;

use super::predecessor::set_reached;
use super::settings::Election;
use crate::api::{Api, Call, Error, JsonCollection, Verb, within};
use crate::driver::Versions;
use crate::program::formats::lease::{self, HandOver, holder};
use crate::program::formats::serving::Serving;

pub const RESOURCE: &str = "leases";

pub struct LeaseClient {
    api: Api,
    collection: JsonCollection,
    name: String,
    duration_seconds: i32,
    managed_by: String,
    serving: Serving,
    call_limit: Duration,
    /// Unique to this process: one that restarts on the same host must not take itself for the holder.
    pub identity: String,
}

impl LeaseClient {
    pub fn new(api: Api, settings: &Election) -> Self {
        Self {
            api,
            collection: JsonCollection::of::<Lease>(Some(&settings.namespace)),
            name: settings.name.clone(),
            duration_seconds: settings.lease_duration.as_secs_f64().ceil() as i32,
            managed_by: settings.managed_by.clone(),
            serving: settings.serving.clone(),
            call_limit: settings.call_limit(),
            identity: format!(
                "{}_{:016x}",
                rustix::system::uname().nodename().to_string_lossy(),
                fastrand::u64(..)
            ),
        }
    }

    fn call(&self, verb: Verb) -> Call {
        if verb == Verb::Create {
            self.collection.call(verb, &[])
        } else {
            self.collection.call_on(verb, &self.name)
        }
    }

    pub async fn get(&self) -> Result<Option<Lease>, Error> {
        within(self.call_limit, self.api.fetch_json(&self.call(Verb::Get))).await
    }

    async fn write(&self, verb: Verb, lease: &Lease) -> Result<Lease, Error> {
        let call = self.call(verb).with_body(serde_json::to_vec(lease)?);
        Ok(serde_json::from_slice(&within(self.call_limit, self.api.fetch(&call)).await?)?)
    }

    pub async fn accept_hand_over(&self, mut lease: Lease) -> Result<(), Error> {
        lease::set_hand_over(&mut lease, Some(HandOver::Accepted));
        self.write(Verb::Update, &lease).await.map(drop)
    }

    /// Takes or renews the Lease, provided that it is still `current`.
    pub async fn claim(&self, current: Option<Lease>, wants_relief: bool) -> Result<Lease, Error> {
        let verb = if current.is_some() { Verb::Update } else { Verb::Create };
        let mut lease = current.unwrap_or_default();
        let is_new_term = holder(&lease) != Some(&self.identity);
        let now = Some(MicroTime(Timestamp::now()));
        lease.metadata.name = Some(self.name.clone());
        let hand_over =
            if is_new_term { HandOver::Wanted } else { lease::hand_over(&lease).unwrap_or(HandOver::Wanted) };
        lease::set_hand_over(&mut lease, wants_relief.then_some(hand_over));
        lease::announce(&mut lease, &self.identity, &self.managed_by, &self.serving);
        let spec = lease.spec.get_or_insert_default();
        if is_new_term {
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(self.duration_seconds);
        self.write(verb, &lease).await
    }

    /// Returns whether the Lease was ours.
    pub async fn release(&self, reached: Option<Versions>) -> Result<bool, Error> {
        while let Some(mut lease) = self.get().await?.filter(|lease| holder(lease) == Some(&self.identity)) {
            lease.spec.get_or_insert_default().holder_identity = Some(String::new());
            lease::set_hand_over(&mut lease, None);
            if let Some(versions) = reached {
                set_reached(&mut lease, versions);
            }
            match self.write(Verb::Update, &lease).await {
                // Our last renewal landed in between.
                Err(error) if error.code() == Some(409) => {}
                result => return result.map(|_| true),
            }
        }
        Ok(false)
    }

    /// A body that gets more bytes whenever the Lease changes.
    pub async fn watch(&self) -> Result<Body, Error> {
        let by_name = format!("metadata.name={}", self.name);
        let parameters = [("watch", "true"), ("resourceVersion", "0"), ("fieldSelector", &by_name)];
        within(self.call_limit, self.api.open(&self.collection.call(Verb::Watch, &parameters))).await
    }
}

/// Ends when the watch has more. It is only a nudge to look: one that has ended is dropped, and polling goes on.
pub async fn next_change(watch: &mut Option<Body>) {
    if let Some(body) = watch
        && body.frame().await.is_some_and(|frame| frame.is_ok())
    {
        return;
    }
    *watch = None;
    std::future::pending().await
}
