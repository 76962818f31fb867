//! `drain`, `undrain` and `drained`, and Nodes that are dead or leaving.

use anyhow::{Result, ensure};
use e2e::{
    ControlPlane, Controller, Namespace, SELECTOR_ANNOTATION, Signal, eventually, exact, pod, service,
};
use serde_json::{Value, json};

use crate::run::Run;
use crate::zones::spread;

const LIST: [&str; 3] = ["configmap", "endpointslice-controller-drains", "-n=kube-system"];

/// Waits until so many endpoints of a Service are ready, and so many serve.
pub async fn expect_counts(shop: &Namespace, service: &str, expected: [usize; 2]) -> Result<()> {
    shop.wait_for_slices(service, |slices| {
        let all = || slices.iter().flat_map(exact::endpoints).flat_map(|it| &it.conditions);
        [
            all().filter(|it| it.ready == Some(true)).count(),
            all().filter(|it| it.serving == Some(true)).count(),
        ] == expected
    })
    .await
    .map(drop)
}

async fn beside(plane: &ControlPlane) -> Result<Controller> {
    let controller = Controller::ours(plane).args(["--leader-elect", "--services=annotated"]).start().await?;
    controller.wait_for_line("became the leader").await.map(|_| controller)
}

/// The names under each heading of the first drain.
pub fn table(run: &Run) -> Result<Value> {
    let row = serde_json::from_str::<Value>(&run.stdout)?["drains"][0].take();
    let names = |heading: &str| {
        Vec::from_iter(row[heading].as_array().into_iter().flatten().map(|it| it["service"].clone()))
    };
    Ok(json!(["moved", "moving", "refused", "exempt", "notOurs"].map(names)))
}

#[tokio::test]
async fn a_drain_by_command_says_whom_it_misses_outlives_the_nodes_and_ends() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let shop = spread(&plane, [2, 2, 2]).await?;
    let run = |args: &[&str]| Run::new(&plane, plane.kubeconfig(), args);
    let adopted = |name: &str, app: &str| {
        service(name).spec(json!({"selector": null})).annotation(SELECTOR_ANNOTATION, &format!("app={app}"))
    };
    shop.create_pods([pod("db", 10).on("a"), pod("db", 11).on("a"), pod("db", 12).on("b")]).await?;
    let local = adopted("local", "web").spec(json!({"internalTrafficPolicy": "Local"}));
    for service in [adopted("web", "web"), adopted("db", "db"), local, service("theirs").selecting("web")] {
        shop.create_service(&service).await?;
    }
    assert!(run(&["drain", "a"])?.stderr.contains("no controller has a Lease"));
    let _upstream = Controller::complete_upstream(&plane).start().await?;
    let controller = beside(&plane).await?;
    for (service, pods) in [("web", 6), ("db", 3), ("local", 6), ("theirs", 6)] {
        expect_counts(&shop, service, [pods; 2]).await?;
    }

    let misspelt = run(&["drain", "aa"])?;
    assert!(misspelt.status == Some(2) && misspelt.stderr.contains("did you mean a?"), "{misspelt:#?}");
    let preview = json!([[], ["shop/web"], ["shop/db"], ["shop/local"], ["shop/theirs"]]);
    assert_eq!(table(&run(&["drain", "a", "--dry-run", "-ojson"])?)?, preview);
    assert_eq!(table(&run(&["zones", "-A", "--drain=a", "-ojson"])?)?, preview);
    assert!(plane.kubectl(&[&["get"], &LIST[..]].concat()).await.is_err());

    let drained = run(&["drain", "a"])?;
    let parts = [
        "zone a is drained, since 20",
        ", by ",
        "Moved: 1 Service",
        "only 1 of 3 ready endpoints would remain. --force",
        "Not ours, so still sending traffic there: 1",
    ];
    assert!(
        drained.status == Some(0) && parts.iter().all(|part| drained.stdout.contains(part)),
        "{drained:#?}"
    );
    assert_eq!(table(&run(&["drained", "-ojson"])?)?[0], json!(["shop/web"]));
    assert_eq!(
        controller
            .metrics()
            .await?
            .sum("endpoint_slice_controller_drain_missed_services", &[("place", "zone a")]),
        3.0
    );
    assert!(!run(&["explain", "-A"])?.stdout.contains("out of date"));
    assert_eq!(table(&run(&["drain", "a", "--force", "-ojson"])?)?[0], json!(["shop/db", "shop/web"]));

    // A restart with a faulty entry ends nothing, and holds up no withdrawal.
    controller.stop(Signal::TERM).await?;
    plane
        .kubectl(&[&["patch"], &LIST[..], &["-p", r#"{"data": {"zone.a": "untill: never"}}"#]].concat())
        .await?;
    let watcher = shop.watch_slices().await?;
    let controller = beside(&plane).await?;
    controller.wait_for_line("cannot be read in full").await?;
    shop.set_ready("web-5", false).await?;
    expect_counts(&shop, "web", [3, 5]).await?;
    assert_eq!(
        watcher.caught_up().await?.iter().filter(|it| matches!(it.service(), "web" | "db")).count(),
        1
    );
    assert_eq!(run(&["undrain", "a"])?.status, Some(0));
    expect_counts(&shop, "db", [3, 3]).await?;

    assert_eq!(table(&run(&["drain", "node/c", "--for=3s", "-ojson"])?)?[0], json!(["shop/web"]));
    plane.nodes().delete("c").await?;
    controller.wait_for_line("no longer so that Node c is drained").await?;
    assert!(
        controller.records("Drained").len() == 1 && run(&["drained"])?.stdout.contains("Nothing is drained")
    );
    eventually("both events", || async {
        let events =
            plane.kubectl(&["get", "events", "-A", "--field-selector=involvedObject.name=c"]).await?;
        ensure!(events.contains("Drained") && events.contains("TrafficRestored"), "{events}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_dead_node_is_withdrawn_and_a_leaving_one_drained_by_what_the_node_says() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let shop = spread(&plane, [1, 1, 2]).await?;
    shop.create_service(&service("web")).await?;
    let _controller =
        Controller::ours(&plane).args(["--leader-elect", "--drain-taints=example.com/going"]).start().await?;
    let nodes = plane.nodes();
    let ready = |status: &str, message: &str| json!({"conditions": [{"type": "Ready", "status": status, "message": message}]});
    let taint = |key: &str| json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}});
    nodes.patch("c", taint("aws-node-termination-handler/spot-itn")).await?;
    nodes.patch_status("a", ready("Unknown", "")).await?;
    expect_counts(&shop, "web", [3, 3]).await?;
    nodes.patch_status("b", ready("False", "node is shutting down")).await?;
    expect_counts(&shop, "web", [2, 3]).await?;
    let listed = plane.subcommand(&["drained"]).await?;
    assert!(
        listed.contains("Node a is dead")
            && listed.contains("Node b is leaving")
            && !listed.contains("Node c"),
        "{listed}"
    );
    assert!(plane.subcommand(&["explain", "pod/web-0", "-n=shop"]).await?.contains("because Node a is dead"));

    nodes.patch_status("b", ready("True", "")).await?;
    nodes.patch_status("a", ready("True", "")).await?;
    nodes.patch("c", taint("example.com/going")).await?;
    expect_counts(&shop, "web", [2, 4]).await?;
    plane.subcommand(&["plan", "-n=shop", "--settle-time=0s"]).await.map(drop)
}
