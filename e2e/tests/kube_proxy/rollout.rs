//! Requests to a cluster IP through a rolling update and a leader change. Then, beside kube-controller-manager,
//! through a take-over, another rolling update and a hand-back.

use anyhow::{Context, Result, ensure};
use e2e::manifests::{self, Workload};
use e2e::{ControlPlane, Controller, Isolation, Namespace, Signal, eventually, node, pod, pod_ip, service};

use crate::proxy;
use crate::traffic::{Backend, Requests, address_of};

const REPLICAS: u32 = 4;
/// The new Pods have another number for the named port, so that the update also creates and deletes slices.
const OLD_PORT: u16 = 8080;
const NEW_PORT: u16 = 8081;

pub async fn run(host: &Isolation) -> Result<()> {
    let plane =
        ControlPlane::builder().admission_plugin("OwnerReferencesPermissionEnforcement").start().await?;
    let _kube_proxy = proxy::start(&plane, &host.network()?, node("node-0")).await?;
    let _relay = host.relay_to(&plane)?;
    let [leader, standby] = deploy(host, &plane).await?;

    let shop = plane.namespace("shop").await?;
    let web = shop.create_service(&service("web").target_port("http")).await?;
    let mut old = Vec::new();
    for index in 0..REPLICAS {
        old.push(start_pod(&shop, index, OLD_PORT).await?);
    }
    proxy::wait_for_rule(&host.network()?, REPLICAS - 1, true).await?;

    let requests = Requests::start(&[host.network()?], address_of(&web)?);
    let stop_leader = async || {
        ensure!(leader.stop(Signal::TERM).await?.success(), "the leader did not end cleanly");
        Ok(())
    };
    let new = roll(host, &shop, &requests, (0, old), NEW_PORT, stop_leader).await?;
    shop.wait_until_exact().await?;
    requests.wait_for_more(100).await?;
    standby.wait_for_line("became the leader").await?;

    ensure!(standby.stop(Signal::TERM).await?.success(), "the standby did not end cleanly");

    let upstream = Controller::complete_upstream(&plane).start().await?;
    shop.wait_for_endpoints("web", Some(e2e::Implementation::Upstream)).await?;
    let beside = Controller::ours(&plane).args(["--services=annotated", "--leader-elect"]).start().await?;
    beside.wait_for_line("became the leader").await?;
    plane.subcommand(&["adopt", "web", "-n", "shop"]).await?;
    let mut new = roll(host, &shop, &requests, (REPLICAS, new), OLD_PORT, async || Ok(())).await?;
    ensure!(!beside.records("updated slice").is_empty(), "we did not serve the Service");
    plane.subcommand(&["release", "web", "-n", "shop"]).await?;
    shop.wait_until_exact().await?;
    requests.wait_for_more(100).await?;

    // They print their logs as they go, which would bury the result.
    drop((leader, standby, upstream, beside));
    let tally = requests.tally();
    println!(
        "{} requests answered by {} Pods, {} failed",
        tally.answered,
        tally.pods.len(),
        tally.failures.len()
    );
    ensure!(tally.failures.is_empty(), "requests failed: {:?}", tally.failures);

    // The count can see a failure: a Pod that dies unannounced causes one.
    new.pop();
    eventually("a request to fail", || async { requests.tally().failures.pop().context("none has") }).await?;
    Ok(())
}

/// Replaces the Pods from number `first` on, one by one. `midway` is called once.
async fn roll(
    host: &Isolation,
    shop: &Namespace,
    requests: &Requests,
    (first, old): (u32, Vec<Backend>),
    port: u16,
    midway: impl AsyncFn() -> Result<()>,
) -> Result<Vec<Backend>> {
    let mut new = Vec::new();
    for (index, backend) in (first..).zip(old) {
        new.push(start_pod(shop, REPLICAS + index, port).await?);
        requests.wait_for_answer_from(pod_ip(REPLICAS + index)).await?;
        let name = format!("web-{index}");
        shop.terminate_pod(&name).await?;
        if index == first + 1 {
            midway().await?;
        }
        // Like a Pod with a preStop hook, it serves until the traffic has moved away.
        proxy::wait_for_rule(&host.network()?, index, false).await?;
        requests.wait_for_more(20).await?;
        drop(backend);
        shop.delete_pod(&name).await?;
    }
    Ok(new)
}

/// Runs two replicas of `config/default` as a kubelet would, with mounted credentials and no kubeconfig.
async fn deploy(host: &Isolation, plane: &ControlPlane) -> Result<[Controller; 2]> {
    manifests::apply(plane, "default").await?;
    let workload = Workload::of_default(plane).await?;
    host.mount_credentials(&workload.token(plane).await?, &plane.pki().ca_cert)?;

    let start = async |awaited: &str| {
        let mut command = plane.sandbox().command(e2e::controller_binary()?);
        // This cluster IP has no endpoints here, so only --master can work.
        command.envs([("KUBERNETES_SERVICE_HOST", "10.96.0.1"), ("KUBERNETES_SERVICE_PORT", "443")]);
        let replica =
            Controller::adopt(plane, plane.sandbox().spawn(command.args(workload.args_in(plane)?))?);
        workload.wait_for_probes(&replica).await?;
        replica.wait_for_line(awaited).await?;
        anyhow::Ok(replica)
    };
    Ok([start("became the leader").await?, start("standing by").await?])
}

/// A Pod is published before it listens, and turns ready only afterwards.
async fn start_pod(shop: &Namespace, index: u32, port: u16) -> Result<Backend> {
    let pod = pod("web", index).port("http", port).ready(false);
    shop.create_pod(&pod).await?;
    shop.wait_until_exact().await?;
    let backend = Backend::start(pod_ip(index), port).await?;
    shop.set_ready(pod.name(), true).await?;
    Ok(backend)
}
