//! A take-over or a hand-back that meets our process dead, dying or halfway through.

use anyhow::Result;
use e2e::{Call, FaultProxy, Signal, Treatment, exact};
use http::Method;

use super::{Cluster, OURS, UPSTREAMS, own_writes};

fn writes_endpoints(call: &Call) -> bool {
    call.concerns("endpoints") && call.method == Method::PUT
}

#[tokio::test]
async fn being_killed_at_any_step_rewrites_no_slice_and_leaves_no_mirror() -> Result<()> {
    let cluster = Cluster::new().await?;
    let (shop, mut watcher) = (&cluster.shop, cluster.shop.watch_slices().await?);
    type Step = fn(&Call) -> bool;
    let steps: [(Step, Treatment); 4] = [
        (|call| call.concerns("endpoints") && !call.is_watch(), Treatment::Stall),
        (|call| call.uri.path().ends_with("services/web"), Treatment::Stall),
        (writes_endpoints, Treatment::Stall),
        (writes_endpoints, Treatment::LoseAnswer),
    ];
    for (number, (step, treatment)) in steps.into_iter().enumerate() {
        let proxy = FaultProxy::start(&cluster.plane).await?;
        proxy.treat(move |call| if step(call) { treatment } else { Treatment::Forward });
        let controller = cluster.ours().kubeconfig(proxy.kubeconfig()).start().await?;
        cluster.take_over().await?;
        proxy.wait_for_calls(1, step).await?;
        controller.stop(Signal::KILL).await?;

        let controller = cluster.ours().start().await?;
        shop.wait_for_endpoints("web", OURS).await?;
        cluster.expect_only_the_write_for(&format!("web-{number}"), &mut watcher).await?;

        // The emergency exit.
        controller.stop(Signal::KILL).await?;
        cluster.give_back().await?;
        shop.wait_for_endpoints("web", UPSTREAMS).await?;
    }
    cluster.expect_only_the_write_for("web-5", &mut watcher).await
}

#[tokio::test]
async fn the_mirror_goes_only_after_the_slices_are_right_and_upstream_takes_the_object_back() -> Result<()> {
    let cluster = Cluster::new().await?;
    let (shop, proxy) = (&cluster.shop, FaultProxy::start(&cluster.plane).await?);
    cluster.take_over().await?;
    shop.wait_for_slices("web", |slices| slices.iter().any(exact::is_mirror)).await?;
    shop.delete_pod("web-1").await?;
    cluster.run(&["explain", "web"])?.assert_line(&["mirrors a leftover Endpoints object"]);
    let plan = cluster.run(&["plan", "--services=annotated"])?;
    assert!(plan.status == Some(1) && plan.stderr.contains("leftover"), "{plan:#?}");
    cluster.ours().args(["--dry-run"]).start().await?.wait_for_line("would be taken over").await?;

    let mut failures = 0;
    proxy.treat(move |call| {
        failures += usize::from(call.writes_slice());
        if call.writes_slice() && failures < 5 { Treatment::Throttle(0) } else { Treatment::Forward }
    });
    let _controller = cluster.ours().kubeconfig(proxy.kubeconfig()).start().await?;
    shop.wait_for_endpoints("web", OURS).await?;
    shop.wait_for_traffic("web", "web-1", false).await?;
    let calls = proxy.calls(|call| call.writes_slice() || writes_endpoints(call));
    assert_eq!(calls.iter().position(writes_endpoints), Some(5), "{calls:#?}");

    // Given back while our write is on its way.
    cluster.give_back().await?;
    shop.wait_for_endpoints("web", UPSTREAMS).await?;
    let mut watcher = shop.watch_slices().await?;
    proxy.treat(|call| if writes_endpoints(call) { Treatment::Hold } else { Treatment::Forward });
    cluster.take_over().await?;
    proxy.wait_for_calls(1, writes_endpoints).await?;
    cluster.give_back().await?;
    shop.wait_for_endpoints("web", UPSTREAMS).await?;
    let writes = async || {
        anyhow::Ok(
            cluster
                .plane
                .metrics()
                .await?
                .sum("apiserver_request_total", &[("resource", "endpoints"), ("verb", "PUT")]),
        )
    };
    let before = writes().await?;
    proxy.heal();
    e2e::eventually("the write to land", || async {
        anyhow::ensure!(writes().await? > before);
        Ok(())
    })
    .await?;
    assert_eq!(own_writes(&watcher).await?.len(), 0);
    cluster.expect_only_the_write_for("web-2", &mut watcher).await?;
    shop.wait_for_ready_addresses("web", 6).await?;
    shop.wait_for_endpoints("web", UPSTREAMS).await
}
