//! One Service, and the patch that moves its selector.

use std::fmt;

use anyhow::{Context, anyhow, ensure};
use endpointslice_core::cluster::{Selector, Service};
use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;
use serde_json::json;

use super::edit::{Direction, Edit};
use crate::api::{self, Api, Call, JsonCollection, PROGRAM_NAME, Verb, is_object_name};
use crate::program::formats::endpoints_object;

/// How often the Service is read again if it changes under us.
const ATTEMPTS: usize = 5;

pub const LOST: &str = "it has lost its selector annotation, so no Pod is added to its slices. Put a selector back, there or in spec.selector";

pub struct Target {
    api: Api,
    object: core::Service,
}

fn failure(api: &Api, doing: &str, error: &api::Error) -> anyhow::Error {
    let advice = if error.code().is_none() { api.advice(error) } else { error.advice() };
    anyhow!("{advice}: {doing}: {error}")
}

impl Target {
    pub async fn read(api: &Api, namespace: &str, name: &str) -> anyhow::Result<Self> {
        ensure!(is_object_name(name), "{name:?} cannot be the name of a Service");
        let call = JsonCollection::of::<core::Service>(Some(namespace)).call_on(Verb::Get, name);
        let found = api.fetch_json(&call).await;
        let object = found.map_err(|error| failure(api, &format!("reading {namespace}/{name}"), &error))?;
        let object =
            object.with_context(|| format!("there is no Service {name:?} in namespace {namespace:?}"))?;
        Ok(Self { api: api.clone(), object })
    }

    pub async fn list(
        api: &Api,
        namespace: Option<&str>,
        selector: Option<&str>,
    ) -> anyhow::Result<Vec<Self>> {
        // An unset shell variable must not come to mean every Service.
        ensure!(
            selector.is_none_or(|it| !it.trim().is_empty()),
            "the selector is empty: for every Service, pass --all"
        );
        let selectors = [("labelSelector", selector.unwrap_or_default())];
        let objects = JsonCollection::of::<core::Service>(namespace).list(api, &selectors).await;
        let objects = objects.map_err(|error| failure(api, "listing Services", &error))?;
        Ok(objects.into_iter().map(|object| Self { api: api.clone(), object }).collect())
    }

    pub fn object(&self) -> &core::Service {
        &self.object
    }

    pub fn namespace(&self) -> &str {
        self.object.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.object.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn service(&self) -> anyhow::Result<Service> {
        Ok(Service::try_from(&self.object)?)
    }

    pub async fn has_lost_annotation(&self) -> bool {
        match self.service() {
            Ok(service) => endpoints_object::shows_lost_annotation(&self.api, &service).await,
            Err(_) => false,
        }
    }

    /// Has the server check the move of the selector.
    pub async fn try_change(&self, direction: Direction) -> anyhow::Result<()> {
        Self { api: self.api.clone(), object: self.object.clone() }.change(direction, true).await.map(drop)
    }

    /// Moves the selector, and says what it has done.
    pub async fn change(&mut self, direction: Direction, dry_run: bool) -> anyhow::Result<String> {
        let mut spec = json!({});
        let mut remark = "";
        let mut attempts = 1..ATTEMPTS;
        loop {
            let service = self.service()?;
            let Some(Edit { selector, annotation, summary }) = direction.edit(&service)? else {
                return Ok("it needs no change.".into());
            };
            spec["selector"] = selector;
            let annotations = json!({ Selector::ANNOTATION: annotation, Service::PACK_ANNOTATION: null });
            let metadata =
                json!({ "resourceVersion": self.object.resource_version(), "annotations": annotations });
            match self.patch(json!({ "metadata": metadata, "spec": spec }), dry_run).await {
                Ok(()) => {
                    return Ok(format!(
                        "{} {summary}.{remark}",
                        if dry_run { "would move" } else { "moved" }
                    ));
                }
                Err(error) if error.code() == Some(409) && attempts.next().is_some() => {
                    self.read_again().await?
                }
                // Only a headless Service without a selector may have two families on a cluster that has one.
                Err(error)
                    if service.headless
                        && remark.is_empty()
                        && error.to_string().contains("not configured") =>
                {
                    remark =
                        " The cluster has one address family, so it needs ipFamilyPolicy: SingleStack too.";
                    spec["ipFamilyPolicy"] = "SingleStack".into();
                }
                Err(error) => return Err(failure(&self.api, "changing it", &error)),
            }
        }
    }

    /// Moving the selector takes the request back.
    pub async fn ask_for_packing(&mut self) -> Result<(), api::Error> {
        self.patch(json!({ "metadata": { "annotations": { Service::PACK_ANNOTATION: "true" } } }), false)
            .await
    }

    /// Gives up the fields that our patches own, or the next server-side apply that changes them would be a conflict.
    pub async fn disown_fields(&mut self) -> anyhow::Result<()> {
        let mut attempts = 1..ATTEMPTS;
        loop {
            let mut managers = self.object.managed_fields().to_vec();
            managers.retain(|entry| entry.manager.as_deref() != Some(PROGRAM_NAME));
            if managers.len() == self.object.managed_fields().len() {
                return Ok(());
            }
            // An empty list would mean no change.
            let managers = if managers.is_empty() { json!([{}]) } else { json!(managers) };
            let metadata =
                json!({ "resourceVersion": self.object.resource_version(), "managedFields": managers });
            match self.patch(json!({ "metadata": metadata }), false).await {
                Ok(()) => return Ok(()),
                Err(error) if error.code() == Some(409) && attempts.next().is_some() => {
                    self.read_again().await?
                }
                Err(error) => {
                    return Err(failure(&self.api, "taking our name out of its managedFields", &error));
                }
            }
        }
    }

    async fn read_again(&mut self) -> anyhow::Result<()> {
        *self = Self::read(&self.api, self.namespace(), self.name()).await?;
        Ok(())
    }

    async fn patch(&mut self, patch: serde_json::Value, dry_run: bool) -> Result<(), api::Error> {
        let services = JsonCollection::of::<core::Service>(Some(self.namespace()));
        let call: Call = services.call_on(Verb::Patch, self.name()).with_body(patch.to_string());
        let answer = self.api.fetch(&if dry_run { call.dry_run() } else { call }).await?;
        self.object = serde_json::from_slice(&answer)?;
        Ok(())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace(), self.name())
    }
}
