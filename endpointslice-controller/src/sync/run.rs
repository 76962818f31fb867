//! One call's lists and writes.

use std::collections::{BTreeMap, HashSet};

use endpointslice_core::{Name, Plan, Refusals, Rejected, Slice, SliceSet, Verb, Write};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::{DeleteParams, ListParams, PostParams, Preconditions};
use kube::{Api, Client};

use super::Report;
use crate::Error;
use crate::admission::{self, DryRun};

/// How many times to list before a conflict is the caller's to retry.
const ATTEMPTS: usize = 8;

struct Run {
    api: Api<EndpointSlice>,
    report: Report,
    /// What plans start from: the listed slices, and those that we wrote as we sent them.
    known: BTreeMap<Name, Slice>,
    /// A blank slice for each name that is in use, perhaps outside the set, so that plans avoid it.
    taken: Vec<Slice>,
    /// Each slice's labels that a webhook put there, and would put back.
    injected: HashSet<(Name, Name)>,
    refusals: Refusals,
    first_refusal: Option<Error>,
}

pub async fn converge(
    client: &Client,
    set: &SliceSet,
    plan: impl Fn(&Refusals, Vec<Slice>) -> Plan,
) -> Result<Report, Error> {
    let api = Api::namespaced(client.clone(), set.namespace());
    let mut run = Run {
        api,
        report: Report::default(),
        known: BTreeMap::new(),
        taken: Vec::new(),
        injected: HashSet::new(),
        refusals: Refusals::default(),
        first_refusal: None,
    };
    run.list(set).await?;
    let mut lists = 1;
    loop {
        let Plan { writes, rejected, .. } =
            plan(&run.refusals, run.known.values().chain(&run.taken).cloned().collect());
        run.report.rejected = rejected;
        match run.apply(writes).await {
            Ok(true) => return run.first_refusal.map_or(Ok(run.report), Err),
            Ok(false) => {}
            Err(Error::Write { verb, source, .. }) if lists < ATTEMPTS && is_stale(verb, &source) => {
                lists += 1;
                run.list(set).await?;
            }
            Err(error) => return Err(error),
        }
    }
}

/// The status code, unless a webhook picked it.
fn code(error: &kube::Error) -> Option<u16> {
    let kube::Error::Api(status) = error else { return None };
    if admission::is_denial(&status.message) { None } else { Some(status.code) }
}

/// Whether the slices have changed since we listed them.
fn is_stale(verb: Verb, error: &kube::Error) -> bool {
    code(error) == Some(409) || (verb, code(error)) == (Verb::Update, Some(404))
}

/// The message, if other writes may still go through.
fn refusal(verb: Verb, error: &kube::Error) -> Option<&str> {
    let kube::Error::Api(status) = error else { return None };
    let is_refusal = admission::is_refusal(status.code, &status.message)
        || admission::is_unauthorized(status.code, &status.message)
        || (verb == Verb::Create && !is_stale(verb, error));
    is_refusal.then_some(&status.message)
}

/// The labels that no manager owns. The server records managers before it calls webhooks.
fn injected_labels(slice: &EndpointSlice) -> impl Iterator<Item = (Name, Name)> {
    let managers = slice.metadata.managed_fields.as_deref().unwrap_or_default();
    let is_owned = |key: &str| {
        let mut fields = managers.iter().flat_map(|manager| &manager.fields_v1);
        fields.any(|fields| fields.0["f:metadata"]["f:labels"].get(format!("f:{key}")).is_some())
    };
    let keys = slice.metadata.labels.iter().flat_map(BTreeMap::keys);
    let injected = keys.filter(move |key| !managers.is_empty() && !is_owned(key));
    injected.map(|key| (slice.metadata.name.as_deref().unwrap_or_default().into(), key.into()))
}

impl Run {
    async fn list(&mut self, set: &SliceSet) -> Result<(), Error> {
        let listed = self.api.list(&ListParams::default().labels(&set.label_selector())).await;
        let listed = listed.map_err(|error| Error::List(error.into()))?;
        let slices = listed.iter().map(Slice::try_from).collect::<Result<Vec<_>, _>>()?;
        self.injected = listed.iter().flat_map(injected_labels).collect();
        self.report.slices =
            slices.iter().filter(|slice| set.contains(slice) && !slice.deleting).cloned().collect();
        self.known = slices.into_iter().map(|slice| (slice.name.clone(), slice)).collect();
        Ok(())
    }

    /// Returns false if a refusal calls for another plan.
    async fn apply(&mut self, writes: Vec<Write>) -> Result<bool, Error> {
        for mut write in writes {
            if self.only_drops_injected_labels(&write) {
                continue;
            }
            let Some(mut error) = self.write(&mut write).await? else { continue };
            if let Some(part) = write.narrowed() {
                write = part;
                let Some(again) = self.write(&mut write).await? else { return Ok(false) };
                error = again;
            }
            let message = refusal(write.verb, &error).unwrap_or_default();
            let culprits =
                admission::find_culprits(&write, message, |slice| self.dry_run(write.verb, slice)).await;
            self.refusals.note(&write, culprits.clone());
            self.first_refusal.get_or_insert(write_error(&write, error, culprits));
            return Ok(false);
        }
        Ok(true)
    }

    fn only_drops_injected_labels(&self, write: &Write) -> bool {
        let Some(mut previous) = write.previous.clone() else { return false };
        let is_kept = |key: &Name| {
            write.slice.labels.get(key).is_some()
                || !self.injected.contains(&(previous.name.clone(), key.clone()))
        };
        previous.labels = previous.labels.iter().filter(|(key, _)| is_kept(key)).collect();
        previous == write.slice
    }

    /// Returns the refusal, if it was refused.
    async fn write(&mut self, write: &mut Write) -> Result<Option<kube::Error>, Error> {
        let name = write.slice.name.clone();
        if let Some(known) = self.known.get(&name) {
            write.slice.uid = known.uid.clone();
            write.slice.resource_version = known.resource_version;
        }
        let stored = match self.send(write.verb, &write.slice, false).await {
            Ok(stored) => stored.as_ref().map(Slice::try_from).transpose()?,
            Err(error) if refusal(write.verb, &error).is_some() => return Ok(Some(error)),
            Err(error) => {
                if (write.verb, code(&error)) == (Verb::Create, Some(409)) {
                    self.taken.push(Slice::new(&write.slice.namespace, &name, write.slice.address_type));
                }
                return Err(write_error(write, error, Vec::new()));
            }
        };
        // A webhook may have undone it.
        if stored.as_ref().is_none_or(|stored| stored.resource_version != write.slice.resource_version) {
            self.report.writes.push(write.clone());
        }
        self.known.remove(&name);
        self.report.slices.retain(|slice| slice.name != name);
        if let Some(stored) = stored {
            let mut sent = write.slice.clone();
            sent.uid = stored.uid.clone();
            sent.resource_version = stored.resource_version;
            self.known.insert(name, sent);
            self.report.slices.push(stored);
        }
        Ok(None)
    }

    async fn dry_run(&self, verb: Verb, slice: Slice) -> DryRun {
        match self.send(verb, &slice, true).await {
            Ok(_) => DryRun::Accepted,
            Err(kube::Error::Api(status)) => DryRun::failed(status.code, status.message),
            Err(_) => DryRun::Unknown,
        }
    }

    async fn send(&self, verb: Verb, slice: &Slice, dry_run: bool) -> kube::Result<Option<EndpointSlice>> {
        let object = EndpointSlice::from(slice);
        let parameters = PostParams { dry_run, ..PostParams::default() };
        match verb {
            Verb::Create => self.api.create(&parameters, &object).await.map(Some),
            Verb::Update => self.api.replace(&slice.name, &parameters, &object).await.map(Some),
            Verb::Delete => {
                let preconditions = Preconditions {
                    uid: object.metadata.uid,
                    resource_version: object.metadata.resource_version,
                };
                match self
                    .api
                    .delete(&slice.name, &DeleteParams::default().preconditions(preconditions))
                    .await
                {
                    Err(error) if code(&error) != Some(404) => Err(error),
                    _ => Ok(None),
                }
            }
        }
    }
}

fn write_error(write: &Write, error: kube::Error, left_out: Vec<Rejected>) -> Error {
    Error::Write { verb: write.verb, slice: write.slice.name.clone(), source: error.into(), left_out }
}
