//! Something between the controller and the API server misbehaves.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use e2e::{Call, FaultProxy, Treatment, Verb, pod, service};
use http::{Method, StatusCode};

use super::scene::Scene;

#[tokio::test]
async fn silent_connections_are_noticed_and_replaced() -> Result<()> {
    let scene = Scene::new().await?;
    let proxy = FaultProxy::start(&scene.plane).await?;
    // The term runs out before the watches' silence is noticed, unless the Lease's own connection is quicker.
    let term = ["--leader-elect-lease-duration=40s", "--leader-elect-renew-deadline=30s"];
    let _leader = scene.lead(scene.controller().kubeconfig(proxy.kubeconfig()).args(term)).await?;

    proxy.silence_connections();
    proxy.treat(|_| Treatment::Forward);
    let silenced = Instant::now();
    scene.churn().await?;

    for resource in ["leases", "pods"] {
        let calls = proxy.wait_for_calls(1, |call| call.concerns(resource)).await?;
        println!("asked for {resource} again {:.1?} after the silence began", calls[0].at - silenced);
    }
    scene.expect_recovery().await
}

#[tokio::test]
async fn retry_after_is_honoured_by_writes_and_by_watches() -> Result<()> {
    const SECONDS: u64 = 3;
    let scene = Scene::new().await?;
    let (_leader, proxy) = scene.lead_through_proxy().await?;

    let kinds: [fn(&Call) -> bool; 2] = [|call| call.concerns("pods"), Call::writes_slice];
    let mut throttled = [false; 2];
    proxy.treat(move |call| match kinds.iter().position(|kind| kind(call)) {
        Some(kind) if !std::mem::replace(&mut throttled[kind], true) => Treatment::Throttle(SECONDS),
        _ => Treatment::Forward,
    });
    proxy.close_connections();
    scene.churn().await?;
    scene.expect_recovery().await?;

    for kind in kinds {
        let calls = proxy.calls(kind);
        let pause = calls[1].at - calls[0].at;
        assert!(pause >= Duration::from_secs(SECONDS), "{} was retried after {pause:?}", calls[0].uri);
    }
    Ok(())
}

#[tokio::test]
async fn server_errors_are_retried() -> Result<()> {
    const ERRORS: [StatusCode; 3] =
        [StatusCode::INTERNAL_SERVER_ERROR, StatusCode::SERVICE_UNAVAILABLE, StatusCode::GATEWAY_TIMEOUT];
    let scene = Scene::new().await?;
    let (leader, proxy) = scene.lead_through_proxy().await?;

    // Each kind of request meets each error once.
    let mut pending = HashMap::new();
    proxy.treat(move |call| {
        let target = if call.writes_slice() { "any slice" } else { call.uri.path() };
        let kind = (call.method.clone(), target.to_owned());
        pending.entry(kind).or_insert(ERRORS.into_iter()).next().map_or(Treatment::Forward, Treatment::Refuse)
    });
    proxy.close_connections();
    scene.churn().await?;
    scene.expect_recovery().await?;

    let metrics = leader.metrics().await?;
    for (verb, code) in ["create", "update"].into_iter().flat_map(|verb| ERRORS.map(|code| (verb, code))) {
        let labels = [("resource", "endpointslices"), ("verb", verb), ("code", code.as_str())];
        assert_eq!(
            metrics.get("endpoint_slice_controller_api_requests_total", &labels),
            Some(1.0),
            "{labels:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn create_whose_answer_is_lost_makes_no_duplicate() -> Result<()> {
    let scene = Scene::new().await?;
    scene.shop.create_pods((20..23).map(|index| pod("cart", index))).await?;
    let (_leader, proxy) = scene.lead_through_proxy().await?;
    let watcher = scene.shop.watch_slices().await?;

    // The watch is held too, or it would tell the controller what the answer did not.
    let creates = |call: &Call| call.writes_slice() && call.method == Method::POST;
    let watches_slices = |call: &Call| call.is_watch() && call.concerns("endpointslices");
    proxy.treat(move |call| match call {
        call if creates(call) => Treatment::LoseAnswer,
        call if watches_slices(call) => Treatment::Hold,
        _ => Treatment::Forward,
    });
    proxy.close_connections();
    proxy.wait_for_calls(1, watches_slices).await?;
    scene.shop.create_service(&service("cart")).await?;
    proxy.wait_for_calls(3, creates).await?;
    scene.shop.set_ready("cart-20", false).await?;
    proxy.heal();
    scene.expect_recovery().await?;

    let writes = watcher.caught_up().await?;
    let verbs: Vec<_> =
        writes.iter().filter(|write| write.service() == "cart").map(|write| write.verb).collect();
    assert_eq!(verbs, [Verb::Create, Verb::Update]);
    Ok(())
}
