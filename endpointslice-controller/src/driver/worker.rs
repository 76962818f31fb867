//! Carries out one request, and says what its answer means.

use std::time::Duration;

use bytes::Bytes;
use endpointslice_core::reconciler::{Action, Kind, Object, Outcome, Request, ServiceRef};
use endpointslice_core::{Slice, Verb as WriteVerb, Write};
use tokio::sync::watch;

use super::leadership::Leadership;
use crate::admission::{self, DryRun};
use crate::api::{self, Api, Call, Collection, OwnerLookup, OwnerState, Verb};
use crate::wire;

/// A worker that finds the server away rests this long. With no rate limit, nothing else would slow the retries.
const REST: Duration = Duration::from_millis(200);

/// When a set's owner is read before a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnerCheck {
    /// The owner is the set's Service, which is watched. It is read before a slice of another owner is replaced.
    Service,
    /// The owner is of any kind. It is read before a deleted slice is created again.
    AnyKind,
}

#[derive(Clone)]
pub struct Worker {
    api: Api,
    leadership: watch::Receiver<Leadership>,
    strip_managed_fields: bool,
    owner_check: OwnerCheck,
    owners: OwnerLookup,
}

/// A request that has ended.
pub struct Done {
    pub request: Request,
    pub outcome: Outcome,
    pub error: Option<api::Error>,
    /// One, and the dry runs.
    pub calls: u32,
    /// The size of the slice that a write has sent to each watcher.
    pub bytes: usize,
    /// What [`OwnerCheck::AnyKind`] found, if it looked. No write was made for an owner that is gone or doubtful.
    pub owner: Option<OwnerState>,
}

impl Done {
    /// A request that ended with no word from the server.
    pub fn new(request: Request, outcome: Outcome) -> Self {
        Self { request, outcome, error: None, calls: 1, bytes: 0, owner: None }
    }
}

impl Worker {
    pub fn new(
        api: Api,
        leadership: watch::Receiver<Leadership>,
        strip_managed_fields: bool,
        owner_check: OwnerCheck,
    ) -> Self {
        Self { api, leadership, strip_managed_fields, owner_check, owners: OwnerLookup::default() }
    }

    pub fn api(&self) -> &Api {
        &self.api
    }

    pub async fn perform(self, request: Request) -> Done {
        let owner = self.look_for_owner(&request).await;
        if matches!(owner, Some(OwnerState::Gone | OwnerState::Doubtful)) {
            return Done { owner, ..Done::new(request, Outcome::Failed) };
        }
        let ((mut outcome, bytes), error) = match self.attempt(&request).await {
            Ok(answer) => (answer, None),
            Err(error) => ((meaning(&error), 0), Some(error)),
        };
        let mut calls = 1;
        match (&error, request.action()) {
            (Some(api::Error::Transport(_)), _) => tokio::time::sleep(REST).await,
            // The smaller part goes first, since that is quicker and holds the withdrawals.
            (Some(api::Error::Status { status, .. }), Action::Write(write))
                if outcome == Outcome::Refused && write.narrowed().is_none() =>
            {
                let dry_run = |slice| {
                    calls += 1;
                    self.dry_run(write.verb, slice)
                };
                let culprits = admission::find_culprits(write, &status.message, dry_run).await;
                if !culprits.is_empty() {
                    outcome = Outcome::RefusedEndpoints(culprits);
                }
            }
            _ => {}
        }
        Done { request, outcome, error, calls, bytes, owner }
    }

    /// A slice that someone deleted may have gone to the garbage collector, which would delete the next one too.
    async fn look_for_owner(&self, request: &Request) -> Option<OwnerState> {
        let Action::Write(write) = request.action() else { return None };
        if self.owner_check != OwnerCheck::AnyKind || write.verb != WriteVerb::Create || !request.is_repair()
        {
            return None;
        }
        Some(self.owners.state(&self.api, &write.slice.namespace, write.slice.owners.first()?).await)
    }

    async fn dry_run(&self, verb: WriteVerb, slice: Slice) -> DryRun {
        let slices = Collection::new(Kind::Slice, Some(&slice.namespace));
        let call = if verb == WriteVerb::Create {
            slices.call(Verb::Create, [])
        } else {
            slices.call_on(Verb::Update, &slice.name)
        };
        let body = wire::encode_slice(&slice, self.strip_managed_fields);
        match self.api.fetch(&call.with_body(body).dry_run()).await {
            Ok(_) => DryRun::Accepted,
            Err(api::Error::Status { status, .. }) => DryRun::failed(status.code, status.message),
            Err(_) => DryRun::Unknown,
        }
    }

    async fn attempt(&self, request: &Request) -> Result<(Outcome, usize), api::Error> {
        let slices = Collection::new(Kind::Slice, Some(&request.set().namespace));
        let write = match request.action() {
            Action::Read(name) => {
                return Ok((stored(&self.api.fetch(&slices.call_on(Verb::Get, name)).await?)?, 0));
            }
            Action::Write(write) => write,
        };
        if self.owner_check == OwnerCheck::Service
            && request.replaces_owner()
            && !self.is_current(&request.set().into()).await?
        {
            return Ok((Outcome::Failed, 0));
        }
        let call = self.call_for(write, &slices);
        // As late as can be: the process may have been frozen since the request was decided.
        if !self.leadership.borrow().holds() {
            return Ok((Outcome::Failed, 0));
        }
        let answer = self.api.fetch(&call).await?;
        Ok(match write.verb {
            // The answer is only a status, but watchers get the slice once more.
            WriteVerb::Delete => (Outcome::Deleted, wire::encode_slice(&write.slice, false).len()),
            WriteVerb::Create | WriteVerb::Update => (stored(&answer)?, answer.len()),
        })
    }

    fn call_for(&self, write: &Write, slices: &Collection) -> Call {
        let body = || wire::encode_slice(&write.slice, self.strip_managed_fields);
        match write.verb {
            WriteVerb::Create => slices.call(Verb::Create, []).with_body(body()),
            WriteVerb::Update => slices.call_on(Verb::Update, &write.slice.name).with_body(body()),
            WriteVerb::Delete => {
                slices.call_on(Verb::Delete, &write.slice.name).with_body(wire::delete_options(&write.slice))
            }
        }
    }

    async fn is_current(&self, service: &ServiceRef) -> Result<bool, api::Error> {
        let call = Collection::new(Kind::Service, Some(&service.namespace)).call_on(Verb::Get, &service.name);
        match self.api.fetch(&call).await {
            Ok(body) => Ok(
                matches!(wire::object(Kind::Service, &body)?, Some(Object::Service(live)) if live.uid == service.uid),
            ),
            Err(error) if error.code() == Some(404) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

fn stored(body: &Bytes) -> Result<Outcome, api::Error> {
    Ok(match wire::object(Kind::Slice, body)? {
        Some(Object::Slice(slice)) => Outcome::Stored(Box::new(slice)),
        _ => Outcome::NotFound,
    })
}

fn meaning(error: &api::Error) -> Outcome {
    let api::Error::Status { status, retry_after } = error else { return Outcome::Failed };
    let is_ending = || status.causes.iter().any(|cause| cause == "NamespaceTerminating");
    match (status.code, retry_after) {
        _ if admission::is_denial(&status.message) => Outcome::Refused,
        _ if admission::is_quota_exceeded(&status.message) => Outcome::QuotaExceeded,
        // A proxy's answer says nothing about the slice.
        (404 | 409, _) if !status.is_from_server => Outcome::Failed,
        (404, _) => Outcome::NotFound,
        (409, _) => Outcome::Conflict,
        (403, _) if is_ending() => Outcome::NamespaceTerminating,
        (429, _) | (503, Some(_)) => Outcome::Throttled(retry_after.unwrap_or(Duration::from_secs(1))),
        // An API server that has just started denies everything until it has read its roles.
        _ if error.is_permission_denied() => Outcome::Throttled(Duration::from_secs(1)),
        _ if admission::is_refusal(status.code, &status.message) => Outcome::Refused,
        _ => Outcome::Failed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policys_refusal_is_not_taken_for_a_missing_permission() {
        let forbidden = |cause: &str| {
            let message = format!("endpointslices.discovery.k8s.io \"web-abcde\" is forbidden: {cause}");
            meaning(&api::Error::Status {
                status: wire::Status { code: 403, message, ..wire::Status::default() },
                retry_after: None,
            })
        };
        assert_eq!(forbidden("policy \"cidr\" cannot allow this address"), Outcome::Refused);
        assert!(matches!(
            forbidden("User \"us\" cannot update resource \"endpointslices\""),
            Outcome::Throttled(_)
        ));
    }
}
