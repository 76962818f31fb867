//! A Node's link is cut. Three Services have the same Pods: one is upstream's, one is adopted and one is steered.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use e2e::{
    ControlPlane, Controller, NodeNetwork, SELECTOR_ANNOTATION, Steering, eventually, exact, pod, pod_ip,
    service,
};
use futures::future::try_join_all;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::{interval, timeout};

use crate::traffic::{Backend, address_of, ask};
use crate::zones::ZONES;

const BETWEEN_REQUESTS: Duration = Duration::from_millis(10);
const REQUEST_LIMIT: Duration = Duration::from_millis(900);
/// As a kubelet's.
const HEARTBEAT: Duration = Duration::from_secs(10);

async fn heartbeat(leases: Api<Lease>, node: &str) -> Result<()> {
    let mut beats = interval(HEARTBEAT);
    loop {
        beats.tick().await;
        let spec = json!({"holderIdentity": node, "leaseDurationSeconds": 40, "renewTime": format!("{:.6}", Timestamp::now())});
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": node}, "spec": spec});
        leases.patch(node, &PatchParams::apply("kubelet"), &Patch::Apply(lease)).await?;
    }
}

/// Sends requests at a steady rate, whatever becomes of them, until a second after `end`. Returns how many failed.
async fn failures(
    network: &NodeNetwork,
    target: SocketAddr,
    end: impl Future<Output = Result<Duration>>,
) -> Result<(usize, Duration)> {
    let mut requests = JoinSet::new();
    let mut ticks = interval(BETWEEN_REQUESTS);
    let mut send = async || {
        ticks.tick().await;
        let network = network.clone();
        requests.spawn(async move {
            timeout(REQUEST_LIMIT, ask(&network, target)).await.is_ok_and(|it| it.is_ok())
        });
    };
    let mut end = std::pin::pin!(end);
    let took = loop {
        tokio::select! {
        took = &mut end => break took?,
        () = send() => {}
        }
    };
    for _ in 0..100 {
        send().await;
    }
    Ok((requests.join_all().await.into_iter().filter(|is_answered| !is_answered).count(), took))
}

pub async fn run(plane: &ControlPlane, networks: &[NodeNetwork]) -> Result<()> {
    let [client, _, doomed] = networks else { anyhow::bail!("this needs three Nodes") };
    let shop = plane.namespace("dying").await?;
    let mut backends = vec![Backend::start_in(doomed, 8080)?];
    shop.create_pod(&pod("web", 2).on(ZONES[2]).ips(&[&doomed.ip().to_string()])).await?;
    for index in 0..2 {
        backends.push(Backend::start(pod_ip(index), 8080).await?);
        shop.create_pod(&pod("web", index).on(ZONES[index as usize])).await?;
    }
    let mut kubelets = JoinSet::new();
    let hearts =
        ZONES.map(|node| kubelets.spawn(heartbeat(Api::namespaced(plane.client(), "kube-node-lease"), node)));
    let _upstream = Controller::only(plane, "endpointslice,nodelifecycle").start().await?;
    let controller = Steering::install(plane, &["--set=nodeProbePeriod=1s"]).await?.start(&[]).await?;

    let services = [
        service("upstream").selecting("web").annotation("endpointslice-controller/steer", "false"),
        service("adopted").spec(json!({"selector": null})).annotation(SELECTOR_ANNOTATION, "app=web"),
        service("steered").selecting("web"),
    ];
    let mut targets = Vec::new();
    for service in &services {
        let target = address_of(&shop.create_service(service).await?)?;
        eventually("an answer from the doomed Node", || async {
            ensure!(*timeout(REQUEST_LIMIT, ask(client, target)).await??.ip() == doomed.ip());
            Ok(())
        })
        .await?;
        targets.push(target);
    }
    eventually("every Node to answer", || async {
        ensure!(
            controller
                .metrics()
                .await?
                .sum("endpoint_slice_controller_probed_nodes", &[("answered", "true")])
                == 3.0
        );
        Ok(())
    })
    .await?;

    let watcher = shop.watch_slices().await?;
    if let Some(ended) = kubelets.try_join_next() {
        ended??;
    }
    doomed.cut()?;
    hearts[2].abort();
    let cut = Instant::now();
    let count = |(service, target): (&e2e::ServiceBuilder, &SocketAddr)| {
        let (watcher, name) = (&watcher, service.name().to_owned());
        failures(client, *target, async move {
            let withdraws = |write: &e2e::Write| {
                write.service() == name
                    && exact::find([&write.slice], "web-2").is_some_and(|it| !exact::is_ready(it))
            };
            Ok(watcher.wait_for(withdraws).await?.seen - cut)
        })
    };
    let results = try_join_all(services.iter().zip(&targets).map(count)).await?;
    for (service, (failed, took)) in services.iter().zip(&results) {
        println!("a dead Node, {}: withdrawn after {took:.1?}, {failed} requests failed", service.name());
    }
    ensure!(
        results[1..].iter().all(|(failed, _)| *failed > 0 && 5 * failed <= results[0].0),
        "we were hardly sooner"
    );
    let listed = plane.subcommand(&["drained"]).await?;
    ensure!(controller.records("NodeSilent").len() == 1 && listed.contains("Node c is dead"), "{listed}");
    Ok(())
}
