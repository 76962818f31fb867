//! `sync_slices` and `remove_slices`.

use anyhow::Result;
use e2e::{ControlPlane, eventually, service};
use endpointslice_controller::endpointslice_core::{Conditions, Endpoint, Port, Ports, SliceSet, Verb};
use endpointslice_controller::{Error, OwnedBy, remove_slices, sync_slices};
use kube::Client;
use kube::client::Body;
use serde_json::json;

fn machines(numbers: impl IntoIterator<Item = u8>) -> Vec<(Endpoint, Ports)> {
    let ports = Ports::from([Port::new("sql", 5432)]);
    numbers.into_iter().map(|number| (Endpoint::new(format!("192.0.2.{number}")), ports.clone())).collect()
}

fn set(service: &str) -> SliceSet {
    SliceSet::builder("shop", service, "test").max_endpoints(2).build().unwrap()
}

#[tokio::test]
async fn slices_are_synced_safely_whatever_happens_around_the_call() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.namespace("shop").await?;
    it_grows_shrinks_and_removes(&plane).await?;
    concurrent_calls_make_no_duplicate(&plane).await?;
    a_lost_answer_makes_no_duplicate(&plane).await?;
    it_rejects_just_what_the_server_would(&plane).await?;
    a_refused_create_holds_up_no_withdrawal(&plane).await
}

async fn stored(plane: &ControlPlane, service: &str) -> Result<Vec<usize>> {
    let report = sync_slices(&plane.client(), &set(service), machines(1..=5)).await?;
    assert_eq!(report.writes, []);
    let mut sizes: Vec<usize> = report.slices.iter().map(|slice| slice.endpoints.len()).collect();
    sizes.sort();
    Ok(sizes)
}

async fn it_grows_shrinks_and_removes(plane: &ControlPlane) -> Result<()> {
    let (client, lab) = (plane.client(), plane.namespace("lab").await?);
    let owner = lab.create_service(&service("db")).await?;
    assert!(SliceSet::builder("shop", "db", "test").owned_by(&owner).build().is_err());
    let set = SliceSet::builder("lab", "db", "test").owned_by(&owner).max_endpoints(2).build()?;
    let first = sync_slices(&client, &set, machines(1..=5)).await?;
    assert_eq!(Vec::from_iter(first.writes.iter().map(|write| write.verb)), [Verb::Create; 3]);
    let report = sync_slices(&client, &set, machines(2..=4)).await?;
    assert_eq!(
        [Verb::Update, Verb::Delete].map(|verb| report.writes.iter().filter(|it| it.verb == verb).count()),
        [1, 1]
    );

    let held = &report.slices[0].name;
    lab.patch_slice(held, json!({ "metadata": { "finalizers": ["example.com/hold"] } })).await?;
    assert_eq!(remove_slices(&client, &set).await?.slices, []);
    assert_eq!(remove_slices(&client, &set).await?.writes, []);
    let left = plane
        .kubectl(&[
            "get",
            "endpointslices",
            "-n",
            "lab",
            "-o",
            "jsonpath={.items[*].metadata.name}{..addresses}",
        ])
        .await?;
    assert_eq!(left, held.as_str());
    Ok(())
}

async fn concurrent_calls_make_no_duplicate(plane: &ControlPlane) -> Result<()> {
    let (client, set) = (plane.client(), set("twice"));
    let reports =
        futures::future::try_join_all((0..3).map(|_| sync_slices(&client, &set, machines(1..=5)))).await?;
    assert_eq!(reports.iter().map(|report| report.writes.len()).sum::<usize>(), 3);
    assert_eq!(stored(plane, "twice").await?, [1, 2, 2]);
    Ok(())
}

async fn a_lost_answer_makes_no_duplicate(plane: &ControlPlane) -> Result<()> {
    let real = plane.client();
    let losing = tower::service_fn(move |request: http::Request<Body>| {
        let (real, is_write) = (real.clone(), request.method() != http::Method::GET);
        async move {
            let response = real.send(request).await?;
            anyhow::ensure!(!is_write, "the answer was lost");
            Ok(response)
        }
    });
    let client = Client::new(losing, "default");
    for _ in 0..3 {
        assert!(matches!(
            sync_slices(&client, &set("lost"), machines(1..=5)).await,
            Err(Error::Write { .. })
        ));
    }
    assert_eq!(stored(plane, "lost").await?, [1, 2, 2]);
    Ok(())
}

async fn it_rejects_just_what_the_server_would(plane: &ControlPlane) -> Result<()> {
    let taken = [
        Endpoint::new("db.example.com."),
        Endpoint::new("FD00:0::A").with_hostname("a-1").with_node("a.b").with_zone("any text"),
        Endpoint::new("224.0.1.1").with_zone_hints(["A_1", "b"]).with_conditions(Conditions::DRAINING),
    ];
    let desired = || {
        taken
            .iter()
            .cloned()
            .chain([Endpoint::new("fe80::1")])
            .map(|endpoint| (endpoint, [Port::new("", None)].into()))
    };
    let report = sync_slices(&plane.client(), &set("odd"), desired()).await?;
    assert_eq!((report.endpoints().count(), report.rejected.len()), (3, 1));
    assert_eq!(sync_slices(&plane.client(), &set("odd"), desired()).await?.writes, []);
    Ok(())
}

async fn a_refused_create_holds_up_no_withdrawal(plane: &ControlPlane) -> Result<()> {
    let client = plane.client();
    sync_slices(&client, &SliceSet::builder("shop", "full", "test").build()?, machines(1..=4)).await?;
    plane
        .kubectl(&["create", "quota", "full", "-n", "shop", "--hard=count/endpointslices.discovery.k8s.io=0"])
        .await?;
    // No quota controller runs here to fill in the status.
    let figures = json!({ "count/endpointslices.discovery.k8s.io": "0" });
    let status = json!({ "status": { "hard": figures, "used": figures } }).to_string();
    plane
        .kubectl(&[
            "patch",
            "quota",
            "full",
            "-n",
            "shop",
            "--subresource=status",
            "--type=merge",
            "-p",
            &status,
        ])
        .await?;
    eventually("the quota to apply", || async {
        remove_slices(&client, &set("probe")).await?;
        anyhow::ensure!(sync_slices(&client, &set("probe"), machines([1])).await.is_err());
        Ok(())
    })
    .await?;

    let refused = sync_slices(&client, &set("full"), machines(2..=4)).await;
    assert!(matches!(refused, Err(Error::Write { verb: Verb::Create, .. })), "{refused:?}");
    let query = [
        "get",
        "endpointslices",
        "-n",
        "shop",
        "-l",
        &set("full").label_selector(),
        "-o",
        "jsonpath={..addresses[0]}",
    ];
    assert_eq!(plane.kubectl(&query).await?, "192.0.2.2 192.0.2.3 192.0.2.4");
    Ok(())
}

#[tokio::test]
async fn the_short_example_publishes_and_then_removes() -> Result<()> {
    let program = e2e::cargo_build("--example", "sync-once")?;
    let plane = ControlPlane::start().await?;
    let shop = plane.namespace("shop").await?;
    for addresses in [&["192.0.2.1"][..], &[]] {
        let mut command = plane.sandbox().command(&program);
        command.env("KUBECONFIG", plane.kubeconfig()).args(["shop", "database", "5432"]).args(addresses);
        assert!(plane.sandbox().spawn(&mut command)?.wait().await?.success());
        assert_eq!(shop.slices("database").await?.len(), addresses.len());
    }
    Ok(())
}
