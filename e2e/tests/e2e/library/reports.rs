//! What the handle tells its user: refusals, figures, events and health.

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use e2e::{ControlPlane, Signal, eventually};
use endpointslice_controller::{Endpoint, Error, EventKind, Health, Publishing};

use super::fixtures::{builder, machine, set, start};

const POLICY: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: ban}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [discovery.k8s.io], apiVersions: [v1], resources: [endpointslices], operations: [CREATE, UPDATE]}
  validations:
    - expression: '!has(object.endpoints) || object.endpoints == null || object.endpoints.all(e, !e.addresses[0].startsWith("198.51."))'
      message: this range is forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: ban}
spec: {policyName: ban, validationActions: [Deny]}
"#;

#[tokio::test]
async fn every_refused_endpoint_is_named_each_time() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let shop = plane.namespace("shop").await?;
    let policy = plane.sandbox().write("policy.yaml", POLICY)?.display().to_string();
    plane.kubectl(&["apply", "--filename", &policy]).await?;
    shop.wait_until_refused("database", "198.51.100.1").await?;

    let events = Arc::new(Mutex::new(Vec::new()));
    let record = events.clone();
    let (publishing, _task) = start(
        builder(plane.client()).on_event(move |event| record.lock().unwrap().push(event.kind.clone())),
    )?;
    let forbidden = ["198.51.100.1", "198.51.100.2", "198.51.100.3"];
    let endpoints =
        (0..5).map(machine).chain(forbidden.map(|address| (Endpoint::new(address), machine(0).1)));
    let database = publishing.put_set(&set("database"), endpoints).await?;
    for _ in 0..2 {
        let error = database.published().await.unwrap_err();
        let Error::Write { left_out, source, .. } = &error else { panic!("{error:?}") };
        assert_eq!(Vec::from_iter(left_out.iter().map(|it| it.endpoint.to_string())), forbidden);
        assert!(forbidden.iter().all(|address| error.to_string().contains(address)), "{error}");
        assert!(source.to_string().contains("this range is forbidden"), "{source}");
    }
    assert_eq!(shop.slices("database").await?.iter().flat_map(e2e::exact::endpoints).count(), 5);
    assert!(publishing.figures().refusals > 0);
    let is_refusal =
        |kind: &EventKind| matches!(kind, EventKind::Refusal(text) if text.contains("range is forbidden"));
    assert!(events.lock().unwrap().iter().any(is_refusal));

    for address in forbidden {
        database.remove(&Endpoint::new(address)).await?;
    }
    assert_eq!(database.published().await?.endpoints, 5);
    Ok(())
}

async fn wait_for_health(publishing: &Publishing, expected: Health) -> Result<()> {
    eventually("its health", || async {
        ensure!(publishing.health() == expected, "it is {:?}", publishing.health());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn it_is_blind_while_the_server_is_away_and_counts_its_retries() -> Result<()> {
    let mut plane = ControlPlane::start().await?;
    plane.namespace("shop").await?;
    let (publishing, _task) = start(builder(plane.client()))?;
    assert_eq!(publishing.health(), Health::Syncing);
    wait_for_health(&publishing, Health::Synced).await?;

    plane.stop_api_server();
    let database = publishing.put_set(&set("database"), [machine(0)]).await?;
    wait_for_health(&publishing, Health::Blind).await?;
    let figures = publishing.figures();
    assert!(figures.retries > 0 && figures.writes + figures.refusals + figures.repairs == 0, "{figures:?}");
    plane.start_api_server().await?;
    wait_for_health(&publishing, Health::Synced).await?;
    assert_eq!(database.published().await?.endpoints, 1);
    Ok(())
}

#[tokio::test]
async fn it_is_blind_while_the_server_hangs() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let (publishing, _task) = start(builder(plane.client()))?;
    wait_for_health(&publishing, Health::Synced).await?;
    plane.api_server()?.signal(Signal::STOP)?;
    let went_blind = wait_for_health(&publishing, Health::Blind).await;
    plane.api_server()?.signal(Signal::CONT)?;
    went_blind?;
    wait_for_health(&publishing, Health::Synced).await
}
