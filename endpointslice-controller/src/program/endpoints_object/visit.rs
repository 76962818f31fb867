//! Brings one Service's Endpoints object to what is wanted.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use endpointslice_core::reconciler::{Kind, Object, Reconciler, ServiceRef, TakeOver};
use k8s_openapi::api::core::v1::{EndpointSubset, Endpoints};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use tokio::sync::watch;

use super::agenda::Ending;
use super::contents::Contents;
use super::mirrors;
use crate::api::{Api, Collection, Error, JsonCollection, Verb, WithMetadata};
use crate::driver::Leadership;
use crate::program::formats::endpoints_object::{
    self, FOREIGN, MANAGED_BY_LABEL, OUR_VALUE, Owner, SKIP_MIRROR_LABEL, is_mirrored,
};
use crate::wire;

const OVER_CAPACITY_ANNOTATION: &str = "endpoints.kubernetes.io/over-capacity";
const TRIGGER_TIME_ANNOTATION: &str = "endpoints.kubernetes.io/last-change-trigger-time";

/// What a Service wants of its Endpoints object.
pub struct Wanted {
    goal: Goal,
    /// Until then a mirror may be all that carries its traffic.
    are_slices_right: bool,
}

enum Goal {
    Keep(Contents),
    /// It wants none.
    Declined,
    /// It has lost its slices, and loses ours with them.
    Orphaned,
    /// It is frozen. The object goes on following the slices, but only if it is ours already.
    Frozen(Contents),
    /// Whether the object is ours tells if it has lost its annotation.
    Unknown,
}

impl Wanted {
    /// `None` if the object is no business of ours.
    pub fn of(reconciler: &mut Reconciler, service: &ServiceRef, now: std::time::Instant) -> Option<Self> {
        let take_over = reconciler.poll_take_over(now, service);
        let (current, endpoints) = reconciler.endpoints(service)?;
        let contents = || Contents::new(current, endpoints, |it| reconciler.is_drained(service, it));
        let goal = match take_over {
            TakeOver::Orphaned => Goal::Orphaned,
            TakeOver::Done | TakeOver::Pending if current.declines_endpoints_object => Goal::Declined,
            TakeOver::Done | TakeOver::Pending => Goal::Keep(contents()),
            TakeOver::Frozen => Goal::Frozen(contents()),
            TakeOver::Unknown => Goal::Unknown,
            TakeOver::NotAnnotated => return None,
        };
        Some(Self { goal, are_slices_right: take_over != TakeOver::Pending })
    }
}

/// Something that the Service's owner should be told.
pub enum Warning {
    /// Addresses that we did not choose get traffic.
    Leftover(String),
    NotWritten(String),
}

/// What is known of the stored object.
#[derive(Clone, Default)]
pub enum Stored {
    #[default]
    Unknown,
    Absent,
    Foreign,
    Upstreams(Box<ObjectMeta>),
    /// With the [`fingerprint`] of what we last wrote, or else of what it holds.
    Ours(Box<ObjectMeta>, u64),
}

impl Stored {
    /// Whether a change at this resourceVersion is already known.
    pub fn covers(&self, version: u64) -> bool {
        let Self::Ours(meta, _) = self else { return false };
        meta.resource_version.as_deref().and_then(|text| text.parse().ok()) >= Some(version)
    }
}

/// Stands for all of an object that we decide.
fn fingerprint(meta: &ObjectMeta, subsets: &[EndpointSubset]) -> u64 {
    let over_capacity = meta.annotations.as_ref().and_then(|all| all.get(OVER_CAPACITY_ANNOTATION));
    let parts = (&meta.labels, over_capacity, wire::encode_endpoints(&ObjectMeta::default(), subsets));
    BuildHasherDefault::<DefaultHasher>::default().hash_one(parts)
}

/// An object's metadata, with the labels and annotations that go with `contents`.
fn labelled(stored: &ObjectMeta, contents: &Contents, are_slices_right: bool) -> ObjectMeta {
    let mut meta = stored.clone();
    let labels = meta.labels.insert(contents.labels.clone());
    labels.insert(MANAGED_BY_LABEL.into(), OUR_VALUE.into());
    // While the mirror is needed, it at least follows the Pods.
    let keeps_mirror = !are_slices_right && stored.uid.is_some() && is_mirrored(stored);
    if !keeps_mirror {
        labels.insert(SKIP_MIRROR_LABEL.into(), "true".into());
    }
    let annotations = meta.annotations.get_or_insert_default();
    annotations.retain(|key, _| key != TRIGGER_TIME_ANNOTATION && key != OVER_CAPACITY_ANNOTATION);
    if contents.is_truncated {
        annotations.insert(OVER_CAPACITY_ANNOTATION.into(), "truncated".into());
    }
    meta
}

pub struct Visit {
    api: Api,
    leadership: watch::Receiver<Leadership>,
    service: ServiceRef,
    stored: Stored,
    warnings: Vec<Warning>,
}

/// What a visit has left behind.
pub struct Report {
    pub ending: Ending,
    pub stored: Stored,
    pub warnings: Vec<Warning>,
    pub error: Option<Error>,
}

impl Visit {
    pub fn new(
        api: Api,
        leadership: watch::Receiver<Leadership>,
        service: ServiceRef,
        stored: Stored,
    ) -> Self {
        Self { api, leadership, service, stored, warnings: Vec::new() }
    }

    /// Whether a change calls for any request, as far as the object is known.
    pub fn has_work(&self, wanted: &Wanted) -> bool {
        match (&self.stored, &wanted.goal) {
            (Stored::Foreign, _) | (Stored::Absent, Goal::Declined | Goal::Orphaned) => false,
            (Stored::Absent | Stored::Upstreams(_), Goal::Frozen(_) | Goal::Unknown) => false,
            (Stored::Ours(meta, holds), Goal::Keep(contents) | Goal::Frozen(contents)) => {
                *holds != fingerprint(&labelled(meta, contents, wanted.are_slices_right), &contents.subsets)
            }
            _ => true,
        }
    }

    /// A check reads the object even if it is known, and looks for mirrors.
    pub async fn run(mut self, wanted: Wanted, is_check: bool) -> Report {
        let result = self.bring_up_to_date(wanted, is_check).await;
        self.report(result)
    }

    /// Says what a visit would do about an object that we have not written.
    pub async fn dry_run(mut self, wanted: Wanted) -> Report {
        let result = self.read().await;
        if matches!(wanted.goal, Goal::Frozen(_) | Goal::Unknown) {
            self.warnings.clear();
        } else if let Stored::Upstreams(_) = self.stored {
            let fate = if matches!(wanted.goal, Goal::Keep(..)) { "taken over" } else { "deleted" };
            self.warnings.push(Warning::Leftover(format!("A leftover Endpoints object would be {fate}")));
        }
        self.report(result.map(|()| Ending::Unchanged))
    }

    fn report(mut self, result: Result<Ending, Error>) -> Report {
        let (ending, error) = match result {
            Ok(ending) => (ending, None),
            Err(error) if error.is_refusal() => {
                self.warnings.push(Warning::NotWritten(format!("Cannot keep the Endpoints object: {error}")));
                (Ending::Refused, None)
            }
            // It has changed or gone since it was read.
            Err(error) if matches!(error.code(), Some(404 | 409)) => (Ending::Failed, None),
            Err(error) => (Ending::Failed, Some(error)),
        };
        let stored =
            if matches!(ending, Ending::Failed | Ending::Refused) { Stored::Unknown } else { self.stored };
        Report { ending, stored, warnings: self.warnings, error }
    }

    async fn bring_up_to_date(&mut self, wanted: Wanted, is_check: bool) -> Result<Ending, Error> {
        if is_check || !matches!(self.stored, Stored::Ours(..)) {
            self.read().await?;
        }
        if matches!(wanted.goal, Goal::Frozen(_) | Goal::Unknown) {
            self.warnings.clear();
            return match (wanted.goal, &self.stored) {
                (Goal::Frozen(contents), Stored::Ours(..)) => self.keep(contents, true).await,
                _ => Ok(Ending::Unchanged),
            };
        }
        let is_unmirrored = match &self.stored {
            Stored::Absent => true,
            Stored::Ours(meta, _) => !is_mirrored(meta),
            Stored::Unknown | Stored::Foreign | Stored::Upstreams(_) => false,
        };
        let result = match wanted.goal {
            Goal::Keep(contents) => self.keep(contents, wanted.are_slices_right).await,
            Goal::Orphaned if !matches!(self.stored, Stored::Ours(..)) => return Ok(Ending::Unchanged),
            Goal::Declined if !wanted.are_slices_right && !is_unmirrored => Ok(Ending::LeftAlone),
            _ => self.remove().await,
        };
        // By now the mirroring controller has had its chance.
        if is_check && is_unmirrored && wanted.are_slices_right {
            self.withdraw_mirrors().await?;
        }
        result
    }

    async fn read(&mut self) -> Result<(), Error> {
        let found = endpoints_object::read(&self.api, &self.service.namespace, &self.service.name).await?;
        self.stored = match (found, std::mem::take(&mut self.stored)) {
            (None, _) => Stored::Absent,
            (Some((Owner::Foreign, _)), _) => {
                self.warnings.push(Warning::Leftover(FOREIGN.into()));
                Stored::Foreign
            }
            (Some((Owner::Upstream, found)), _) => Stored::Upstreams(slim(found.metadata)),
            // A webhook may have altered it, and would again.
            (Some((Owner::Us, found)), Stored::Ours(known, sent))
                if found.metadata.resource_version == known.resource_version =>
            {
                Stored::Ours(known, sent)
            }
            (Some((Owner::Us, found)), _) => {
                let holds = fingerprint(&found.metadata, found.subsets.as_deref().unwrap_or_default());
                Stored::Ours(slim(found.metadata), holds)
            }
        };
        Ok(())
    }

    async fn keep(&mut self, contents: Contents, are_slices_right: bool) -> Result<Ending, Error> {
        let (meta, holds) = match &self.stored {
            Stored::Unknown | Stored::Foreign => return Ok(Ending::LeftAlone),
            Stored::Absent => (&self.new_metadata(), None),
            Stored::Upstreams(meta) => (&**meta, None),
            Stored::Ours(meta, holds) => (&**meta, Some(*holds)),
        };
        let was_mirrored = meta.uid.is_some() && is_mirrored(meta);
        let metadata = labelled(meta, &contents, are_slices_right);
        if holds == Some(fingerprint(&metadata, &contents.subsets)) {
            return Ok(Ending::Unchanged);
        }
        if holds.is_none() && !self.is_still_annotated().await? {
            return Ok(Ending::LeftAlone);
        }
        match self.write(metadata, &contents.subsets).await {
            Err(error) if error.is_refusal() && are_slices_right && was_mirrored => {
                // A webhook that is down may soon be back, and until then a deleted object could not be.
                if !error.is_webhook_failure() {
                    self.stop_mirroring(&contents).await?;
                }
                Err(error)
            }
            result => result.map(|()| Ending::Written),
        }
    }

    /// The mirror of an object that we may not write would keep dead Pods ready. Deleting the object is the last resort.
    async fn stop_mirroring(&mut self, contents: &Contents) -> Result<(), Error> {
        let found = endpoints_object::read(&self.api, &self.service.namespace, &self.service.name).await?;
        let Some((Owner::Upstream | Owner::Us, mut object)) = found else { return Ok(()) };
        object.metadata.labels.get_or_insert_default().insert(SKIP_MIRROR_LABEL.into(), "true".into());
        let subsets = object.subsets.unwrap_or_default();
        match self.write(*slim(object.metadata), &subsets).await {
            Err(error)
                if error.is_refusal() && !error.is_webhook_failure() && !contents.has_ready(&subsets) =>
            {
                self.remove().await.map(drop)
            }
            result => result,
        }
    }

    /// It has an owner, since the Service may be deleted while the create is on its way.
    fn new_metadata(&self) -> ObjectMeta {
        let ServiceRef { namespace, name, uid, .. } = &self.service;
        let owner = uid.as_ref().map(|uid| OwnerReference {
            api_version: "v1".into(),
            kind: "Service".into(),
            name: name.to_string(),
            uid: uid.to_string(),
            ..OwnerReference::default()
        });
        ObjectMeta {
            name: Some(name.to_string()),
            namespace: Some(namespace.to_string()),
            owner_references: Some(owner.into_iter().collect()),
            ..ObjectMeta::default()
        }
    }

    async fn remove(&mut self) -> Result<Ending, Error> {
        let (Stored::Upstreams(meta) | Stored::Ours(meta, _)) = self.stored.clone() else {
            return Ok(if matches!(self.stored, Stored::Absent) {
                Ending::Unchanged
            } else {
                Ending::LeftAlone
            });
        };
        if matches!(self.stored, Stored::Upstreams(_)) && !self.is_still_annotated().await? {
            return Ok(Ending::LeftAlone);
        }
        // It will outlast its deletion.
        if meta.finalizers.as_ref().is_some_and(|finalizers| !finalizers.is_empty()) {
            let emptied = labelled(&meta, &Contents::default(), true);
            if !matches!(self.stored, Stored::Ours(_, holds) if holds == fingerprint(&emptied, &[])) {
                self.write(emptied, &[]).await?;
            }
        }
        match &self.stored {
            Stored::Upstreams(meta) | Stored::Ours(meta, _) if meta.deletion_timestamp.is_none() => {
                let preconditions =
                    serde_json::json!({ "uid": meta.uid, "resourceVersion": meta.resource_version });
                let body = serde_json::json!({ "preconditions": preconditions }).to_string();
                self.check_leadership()?;
                self.api
                    .fetch(&self.collection().call_on(Verb::Delete, &self.service.name).with_body(body))
                    .await?;
                tracing::info!(service = %self.service, "deleted the Endpoints object");
                self.stored = Stored::Absent;
                Ok(Ending::Written)
            }
            _ => Ok(Ending::Unchanged),
        }
    }

    async fn write(&mut self, meta: ObjectMeta, subsets: &[EndpointSubset]) -> Result<(), Error> {
        self.check_leadership()?;
        let call = match meta.uid {
            Some(_) => self.collection().call_on(Verb::Update, &self.service.name),
            None => self.collection().call(Verb::Create, &[]),
        };
        let answer = self
            .api
            .fetch(&call.with_protobuf(wire::encode_endpoints(&meta, subsets)).metadata_only())
            .await?;
        let WithMetadata { metadata } = serde_json::from_slice(&answer)?;
        tracing::info!(service = %self.service, "wrote the Endpoints object");
        self.stored = Stored::Ours(slim(metadata), fingerprint(&meta, subsets));
        Ok(())
    }

    async fn withdraw_mirrors(&mut self) -> Result<(), Error> {
        for mirror in mirrors::list(&self.api, &self.service).await? {
            let name = mirror.name.clone();
            self.check_leadership()?;
            match mirrors::withdraw(&self.api, mirror).await {
                Ok(()) => tracing::info!(service = %self.service, slice = %name, "withdrew a stale mirror"),
                Err(error) if error.is_refusal() => self.warnings.push(Warning::Leftover(format!(
                    "Slice {name} is a stale mirror of the Endpoints object, and its addresses keep getting traffic, since it cannot be withdrawn: {error}"
                ))),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Asks the server, after the object was read. If the Service is given back even later, upstream takes the object.
    async fn is_still_annotated(&self) -> Result<bool, Error> {
        let services = Collection::new(Kind::Service, Some(&self.service.namespace));
        let body = self.api.fetch(&services.call_on(Verb::Get, &self.service.name)).await?;
        let Some(Object::Service(live)) = wire::object(Kind::Service, &body)? else {
            return Ok(false);
        };
        let would_create = matches!(self.stored, Stored::Absent);
        Ok(live.uid == self.service.uid
            && live.is_annotated()
            && live.selects_pods()
            && !(live.deleting && would_create))
    }

    fn check_leadership(&self) -> Result<(), Error> {
        if self.leadership.borrow().holds() {
            Ok(())
        } else {
            Err(Error::Transport("we no longer lead".into()))
        }
    }

    fn collection(&self) -> JsonCollection {
        JsonCollection::of::<Endpoints>(Some(&self.service.namespace))
    }
}

/// A write without managedFields leaves them as they are.
fn slim(meta: ObjectMeta) -> Box<ObjectMeta> {
    Box::new(ObjectMeta { managed_fields: None, ..meta })
}
