//! How long one Service's real changes take while thousands of others have optional work:
//! `cargo bench --package benches --bench crowd`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use benches::{Latency, Process, is_timed};
use e2e::{
    BOUND_ANNOTATION, ControlPlane, Controller, FaultProxy, Implementation, Namespace, ServiceBuilder,
};
use e2e::{Steering, Treatment, eventually, exact, node, pod, service};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tokio::time::sleep;

/// The Services share the Pods of so many applications, each of another size and spread.
const APPLICATIONS: u32 = 40;
const SHORTEST_ROW: Duration = Duration::from_secs(2);
const BETWEEN_CHANGES: Duration = Duration::from_millis(50);
/// Upstream has only twenty requests a second, and steering takes half of them.
const BETWEEN_STEERED_CHANGES: Duration = Duration::from_millis(250);

/// A namespace of many Services, and another whose one Service is timed.
struct Crowd {
    plane: ControlPlane,
    many: Namespace,
    shop: Namespace,
    services: u32,
    between_changes: Duration,
}

/// Untimed, each row only shows that it runs.
fn sized(full: u32) -> u32 {
    if is_timed() { full } else { full.div_ceil(100) }
}

fn zone(number: u32) -> String {
    format!("z{number}")
}

impl Crowd {
    async fn new(zones: u32, services: u32, edit: impl Fn(ServiceBuilder) -> ServiceBuilder) -> Result<Self> {
        Self::on(ControlPlane::start().await?, zones, services, edit).await
    }

    async fn on(
        plane: ControlPlane,
        zones: u32,
        services: u32,
        edit: impl Fn(ServiceBuilder) -> ServiceBuilder,
    ) -> Result<Self> {
        let services = sized(services);
        for name in (0..zones).map(zone) {
            plane.nodes().create(&node(&name).zone(&name)).await?;
        }
        let crowd = plane.namespace("crowd").await?;
        let mut rng = fastrand::Rng::with_seed(0);
        let mut pods = Vec::new();
        for app in 0..sized(APPLICATIONS) {
            for index in 0..zones + 3 + app % 4 {
                // Half of each application's Pods lie outside the first zone, so that it can be drained.
                let place = if index < zones { index } else { rng.u32(1..zones) };
                pods.push(pod(&format!("app-{app}"), 100 * app + index).on(&zone(place)));
            }
        }
        crowd.create_pods(pods).await?;
        let create = |number: u32| {
            let app = format!("app-{}", number % sized(APPLICATIONS));
            let (crowd, service) = (&crowd, edit(service(&format!("s{number}")).selecting(&app)));
            async move { crowd.create_service(&service).await.map(drop) }
        };
        stream::iter(0..services).map(Ok).try_for_each_concurrent(8, create).await?;
        let shop = plane.namespace("shop").await?;
        shop.create_pods((0..2).map(|index| pod("web", index).on(&zone(1)))).await?;
        shop.create_service(&service("web")).await?;
        Ok(Self { plane, many: crowd, shop, services, between_changes: BETWEEN_CHANGES })
    }

    async fn wait_for_writes(&self, count: u64) -> Result<()> {
        eventually("the writes", || async {
            sleep(Duration::from_millis(500)).await;
            ensure!(self.plane.slice_write_requests().await? >= count);
            Ok(())
        })
        .await
    }

    /// Has one Pod fail and recover, again and again until `work` ends, and prints a row.
    async fn time(
        &self,
        what: &str,
        controller: &Controller,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        self.wait_for_writes(u64::from(self.services) + 1).await?;
        // So that the rate limit starts with its whole burst.
        sleep(Duration::from_millis(sized(2000).into())).await;
        let (writes, cpu) = (self.plane.slice_write_requests().await?, Process::of(controller).cpu()?);
        let (watcher, start) = (self.shop.watch_slices().await?, Instant::now());
        let mut times = [Vec::new(), Vec::new()];
        let changes = async {
            for is_ready in [false, true].into_iter().cycle() {
                let sent = Instant::now();
                self.shop.set_ready("web-0", is_ready).await?;
                let shows_it = |write: &e2e::Write| {
                    write.seen > sent
                        && exact::find([&write.slice], "web-0").map(exact::is_ready) == Some(is_ready)
                };
                times[usize::from(is_ready)].push(watcher.wait_for(shows_it).await?.seen - sent);
                sleep(self.between_changes).await;
            }
            anyhow::Ok(())
        };
        tokio::select! {
            (ended, ()) = async { tokio::join!(work, sleep(SHORTEST_ROW)) } => ended?,
            ended = changes => ended?,
        }
        ensure!(controller.exit_status()?.is_none(), "the controller has exited:\n{}", controller.log_tail());
        let own = times.iter().map(Vec::len).sum::<usize>() as u64;
        let writes = (self.plane.slice_write_requests().await? - writes).saturating_sub(own);
        let cpu = Process::of(controller).cpu()?.since(cpu);
        let [withdrawals, additions] = times.map(Latency::of);
        let p99 = |latency: Option<Latency>| latency.map(|it| it.p99 * 1000.0).context("no change was timed");
        println!(
            "| {what} | {:.0} ms | {:.0} ms | {writes} | {cpu:.1?} | {:.0?} |",
            p99(withdrawals)?,
            p99(additions)?,
            start.elapsed()
        );
        Ok(())
    }

    /// Ends when each Service has been written.
    async fn drain(&self) -> Result<()> {
        let watcher = self.many.watch_slices().await?;
        self.plane.drain_zone(&zone(0)).await?;
        e2e::eventually_within(Duration::from_secs(300), "the drain", || async {
            ensure!(watcher.count() >= self.services as usize);
            Ok(())
        })
        .await
    }

    async fn leader(&self) -> Result<Controller> {
        Controller::ours(&self.plane).args(["--leader-elect"]).start().await
    }
}

async fn joining_nodes(implementation: Implementation) -> Result<()> {
    let (what, key, value) = match implementation {
        Implementation::Ours => ("1,000 Services bounded at 5% in eight zones", BOUND_ANNOTATION, "5%"),
        Implementation::Upstream => {
            ("Upstream, with 1,000 under `Auto`", "service.kubernetes.io/topology-mode", "Auto")
        }
    };
    let crowd = Crowd::new(8, 1000, |service| service.annotation(key, value)).await?;
    let controller =
        Controller::builder(&crowd.plane, implementation).args(["--leader-elect"]).start().await?;
    let joins = async {
        for number in 0..sized(45) {
            crowd.plane.nodes().create(&node(&format!("new-{number}")).zone(&zone(number % 7))).await?;
            sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    };
    crowd.time(&format!("{what}, and a Node joins each second"), &controller, joins).await
}

async fn drain() -> Result<()> {
    let crowd = Crowd::new(3, 2000, |service| service).await?;
    let controller = crowd.leader().await?;
    crowd.time("2,000 Services are drained", &controller, crowd.drain()).await
}

/// The timed Service is upstream's too, and shares its rate limit with the drained ones.
async fn steered_drain() -> Result<()> {
    let Some(plane) = Steering::plane().await? else { return Ok(()) };
    let crowd = Crowd {
        between_changes: BETWEEN_STEERED_CHANGES,
        ..Crowd::on(plane, 3, 1000, |service| service).await?
    };
    let steering = Steering::install(&crowd.plane, &[]).await?;
    let first = Controller::upstream(&crowd.plane).unlimited().start().await?;
    crowd.wait_for_writes(u64::from(crowd.services) + 1).await?;
    drop(first);
    let _upstream = Controller::upstream(&crowd.plane).start().await?;
    let controller = steering.start(&[]).await?;
    crowd.time("1,000 Services of upstream's are drained by steering", &controller, crowd.drain()).await?;

    let watcher = crowd.many.watch_slices().await?;
    let mut times = Vec::new();
    for name in (0..sized(100)).map(|number| format!("new-{number}")) {
        crowd.many.create_service(&service(&name).selecting("app-0")).await?;
        let created = watcher.wait_for(|write| write.service() == name).await?;
        let is_steered = |write: &e2e::Write| write.service() == name && write.verb == e2e::Verb::Update;
        times.push(watcher.wait_for(is_steered).await?.seen - created.seen);
        sleep(Duration::from_millis(150)).await;
    }
    println!(
        "\nA slice that upstream creates is steered after {:.0} ms at p99.",
        Latency::of(times).context("none was timed")?.p99 * 1000.0
    );
    Ok(())
}

async fn flapping_client() -> Result<()> {
    let clients = json!({"metadata": {"annotations": {
        BOUND_ANNOTATION: "20%",
        "endpointslice-controller/client-selector": "app=gateway",
    }}});
    let crowd = Crowd::new(3, 1000, |service| service.with(clients.clone())).await?;
    let gateways = &crowd.many;
    gateways.create_pods((0..3).map(|index| pod("gateway", 9000 + index).on(&zone(index)))).await?;
    let controller = crowd.leader().await?;
    let flaps = async {
        for is_ready in [false, true].repeat(sized(8) as usize) {
            gateways.set_ready("gateway-9000", is_ready).await?;
            sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    };
    crowd
        .time("One of the three clients of 1,000 bounded Services flaps eight times", &controller, flaps)
        .await
}

async fn stalled_watch() -> Result<()> {
    let crowd = Crowd::new(3, 100, |service| service).await?;
    let proxy = FaultProxy::start(&crowd.plane).await?;
    proxy.treat(|call| {
        if call.is_watch() && call.concerns("nodes") { Treatment::Stall } else { Treatment::Forward }
    });
    let flags = ["--leader-elect", "--cache-audit-period=2s"];
    let controller =
        Controller::ours(&crowd.plane).kubeconfig(proxy.kubeconfig()).args(flags).start().await?;
    let stall = async {
        crowd.plane.nodes().create(&node("unseen")).await?;
        sleep(Duration::from_secs(sized(15).into())).await;
        Ok(())
    };
    crowd.time("The Node watch stalls for 15 s during an audit", &controller, stall).await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    println!(
        "| Meanwhile | Withdrawal, p99 | New ready Pod, p99 | Other writes | CPU | Time |\n|---|---|---|---|---|---|"
    );
    // As for any benchmark, an argument picks those whose names contain it.
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    if "joining".contains(&filter) {
        joining_nodes(Implementation::Ours).await?;
    }
    if "upstream".contains(&filter) {
        joining_nodes(Implementation::Upstream).await?;
    }
    if "drain".contains(&filter) {
        drain().await?;
    }
    if "flapping".contains(&filter) {
        flapping_client().await?;
    }
    if "stalled".contains(&filter) {
        stalled_watch().await?;
    }
    if "steered".contains(&filter) {
        steered_drain().await?;
    }
    Ok(())
}
