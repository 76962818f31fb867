//! The probes, and the metrics that upstream does not have.

use anyhow::{Result, ensure};
use e2e::{ControlPlane, Controller, FaultProxy, Port, Sandbox, Treatment, node, pod, service};
use http::StatusCode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const PREFIX: &str = "endpoint_slice_controller_";
const PATIENT_ELECTION: [&str; 3] =
    ["--leader-elect", "--leader-elect-lease-duration=300s", "--leader-elect-renew-deadline=240s"];

async fn wait_for_metric(
    controller: &Controller,
    name: &str,
    labels: &[(&str, &str)],
    condition: impl Fn(f64) -> bool,
) -> Result<()> {
    let reports = || async {
        let value = controller.metrics().await?.get(name, labels);
        ensure!(value.is_some_and(&condition), "it is {value:?}");
        Ok(())
    };
    controller.wait_until(&format!("report the awaited {name} {labels:?}"), reports).await
}

#[tokio::test]
async fn ready_means_complete_caches_and_healthy_does_not_need_the_server() -> Result<()> {
    let mut plane = ControlPlane::start().await?;
    let proxy = FaultProxy::start(&plane).await?;
    proxy.treat(|call| if call.concerns("endpointslices") { Treatment::Hold } else { Treatment::Forward });
    let controller = Controller::ours(&plane).kubeconfig(proxy.kubeconfig()).spawn()?;
    let watch_up = format!("{PREFIX}watch_up");
    wait_for_metric(&controller, &watch_up, &[], |up| up == 3.0).await?;
    assert_eq!(controller.probe("/healthz").await?, StatusCode::OK);
    assert_eq!(controller.probe("/readyz").await?, StatusCode::SERVICE_UNAVAILABLE);

    proxy.heal();
    wait_for_metric(&controller, &watch_up, &[], |up| up == 4.0).await?;
    controller.wait_until_listed().await?;
    assert_eq!(controller.probe("/readyz").await?, StatusCode::OK);

    plane.stop_api_server();
    wait_for_metric(&controller, &watch_up, &[], |up| up == 0.0).await?;
    controller.wait_for_line("cannot reach the API server").await?;
    wait_for_metric(&controller, &format!("{PREFIX}api_requests_total"), &[("code", "error")], |n| n > 8.0)
        .await?;
    assert_eq!(controller.probe("/healthz").await?, StatusCode::OK);
    Ok(())
}

#[tokio::test]
async fn idle_connections_make_way_for_a_probe() -> Result<()> {
    let (sandbox, port, closed) = (Sandbox::new()?, Port::reserve()?, Port::reserve()?);
    let flags =
        [format!("--master=http://127.0.0.1:{closed}"), format!("--metrics-bind-address=127.0.0.1:{port}")];
    let controller = sandbox.spawn(sandbox.command(e2e::controller_binary()?).args(flags))?;
    controller.wait_for_line("serving metrics and health").await?;
    let connect = || TcpStream::connect(("127.0.0.1", port.number()));
    let mut idle = Vec::new();
    for _ in 0..300 {
        idle.push(connect().await?);
    }
    let ask = async |stream: &mut TcpStream| {
        let mut answer = String::new();
        stream.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").await?;
        stream.read_to_string(&mut answer).await?;
        ensure!(answer.contains("200 OK"), "it answers {answer:?}");
        Ok(())
    };
    ask(&mut connect().await?).await?;
    // This one is still open, so the probe has not waited for the idle ones to time out.
    ask(&mut idle[100]).await
}

#[tokio::test]
async fn leader_reports_a_waiting_change_and_the_standby_is_ready_and_idle() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let proxy = FaultProxy::start(&plane).await?;
    let leader =
        Controller::ours(&plane).kubeconfig(proxy.kubeconfig()).args(PATIENT_ELECTION).start().await?;
    leader.wait_for_line("became the leader").await?;
    let standby = Controller::ours(&plane).args(PATIENT_ELECTION).start().await?;
    standby.wait_for_line("standing by").await?;
    assert_eq!(standby.probe("/readyz").await?, StatusCode::OK);

    proxy.treat(|call| if call.writes_slice() { Treatment::Hold } else { Treatment::Forward });
    plane.nodes().create(&node("node-0")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pod(&pod("web", 0)).await?;
    shop.create_service(&service("web")).await?;
    let age = format!("{PREFIX}oldest_waiting_change_seconds");
    wait_for_metric(&leader, &age, &[], |seconds| seconds > 1.0).await?;
    let idle = standby.metrics().await?;
    for name in [&age, &format!("{PREFIX}leader"), "workqueue_depth"] {
        assert_eq!(idle.get(name, &[]), Some(0.0), "{name}");
    }

    proxy.heal();
    wait_for_metric(&leader, &age, &[], |seconds| seconds == 0.0).await?;
    wait_for_metric(&leader, &format!("{PREFIX}change_latency_seconds_sum"), &[], |sum| sum > 1.0).await?;
    let metrics = leader.metrics().await?;
    let created = [("verb", "create"), ("resource", "endpointslices"), ("code", "201")];
    assert_eq!(metrics.get(&format!("{PREFIX}api_requests_total"), &created), Some(1.0));
    assert_eq!(metrics.get(&format!("{PREFIX}leader"), &[]), Some(1.0));
    let version = [("version", env!("CARGO_PKG_VERSION"))];
    assert_eq!(metrics.get(&format!("{PREFIX}build_info"), &version), Some(1.0));
    assert!(metrics.sum("process_resident_memory_bytes", &[]) > 0.0);
    assert!(metrics.get("process_cpu_seconds_total", &[]).is_some());
    Ok(())
}
