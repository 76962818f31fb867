//! What a readiness change costs the whole control plane, before and after its Service is adopted:
//! `cargo bench --package benches --bench beside`.

use std::time::Duration;

use anyhow::{Result, ensure};
use benches::{Process, is_timed, median};
use e2e::{
    ControlPlane, Controller, ENDPOINTS_OBJECT_ANNOTATION, Implementation, Namespace, node, pod, service,
};

/// Long enough that no two changes share a write, of a slice or of the Endpoints object.
const PERIOD: Duration = Duration::from_millis(1100);

struct Bench {
    shop: Namespace,
    /// etcd, the API server, kube-controller-manager and ours.
    processes: [Process; 4],
    pods: u32,
    changes: u32,
}

impl Bench {
    /// Each process's CPU for each change. With no `app`, that is for as long with no change.
    async fn measure(&self, app: Option<&str>) -> Result<[Duration; 4]> {
        let before = self.processes.map(Process::cpu);
        let mut ticks = tokio::time::interval(if is_timed() { PERIOD } else { PERIOD / 10 });
        ticks.tick().await;
        for step in 0..self.changes {
            if let Some(app) = app {
                self.shop.set_ready(&format!("{app}-{}", step / 2 * 101 % self.pods), step % 2 == 1).await?;
            }
            ticks.tick().await;
        }
        let mut costs = [Duration::ZERO; 4];
        for ((cost, process), before) in costs.iter_mut().zip(self.processes).zip(before) {
            *cost = process.cpu()?.since(before?) / self.changes;
        }
        Ok(costs)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (rounds, pods, changes) = if is_timed() { (3, 900, 20) } else { (1, 10, 2) };
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0").zone("a")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pods((0..pods).flat_map(|index| [pod("web", index), pod("unselected", index)])).await?;
    shop.create_service(&service("web")).await?;
    let upstream = Controller::complete_upstream(&plane).start().await?;
    let ours = Controller::ours(&plane).args(["--services=annotated", "--leader-elect"]).start().await?;
    shop.wait_until_exact().await?;
    shop.wait_for_endpoints("web", Some(Implementation::Upstream)).await?;
    let processes = [plane.etcd()?, plane.api_server()?, &upstream, &ours].map(Process::of);
    let bench = Bench { shop, processes, pods, changes };

    let mut rows = [
        "No change",
        "A Pod that no Service selects",
        "Served by upstream",
        "Served by us",
        "The same with no Endpoints object",
    ]
    .map(|name| (name, Vec::new()));
    for _ in 0..rounds {
        for (row, app) in [None, Some("unselected"), Some("web")].into_iter().enumerate() {
            rows[row].1.push(bench.measure(app).await?);
        }
        plane.subcommand(&["adopt", "web", "-n", "shop"]).await?;
        let before = plane.slice_write_requests().await?;
        rows[3].1.push(bench.measure(Some("web")).await?);
        bench.shop.wait_until_exact().await?;
        ensure!(
            !is_timed() || plane.slice_write_requests().await? - before == u64::from(changes),
            "changes shared a write"
        );
        for (value, keeper) in [(Some("false"), None), (None, Some(Implementation::Ours))] {
            let patch =
                serde_json::json!({"metadata": {"annotations": {ENDPOINTS_OBJECT_ANNOTATION: value}}});
            bench.shop.patch_service("web", patch).await?;
            bench.shop.wait_for_endpoints("web", keeper).await?;
            if keeper.is_none() {
                rows[4].1.push(bench.measure(Some("web")).await?);
            }
        }
        plane.subcommand(&["release", "web", "-n", "shop"]).await?;
    }
    println!(
        "| CPU per change | etcd | API server | kube-controller-manager | Ours | Together |\n|---|---|---|---|---|---|"
    );
    for (name, rounds) in rows {
        let each =
            [0, 1, 2, 3].map(|at| format!("{:.1?}", median(rounds.iter().map(|costs| costs[at]).collect())));
        let totals: Vec<Duration> = rounds.iter().map(|costs| costs.iter().sum()).collect();
        println!("| {name} | {} | {:.1?} of {totals:.1?} |", each.join(" | "), median(totals.clone()));
    }
    Ok(())
}
