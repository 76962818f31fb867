//! What earlier releases wrote is adopted with no write. Each file here holds one release's slices.

use anyhow::{Context, Result};
use e2e::{Barrier, ControlPlane, Controller, Namespace, SERVICE_NAME_LABEL, node, pod, service};
use endpointslice_controller::endpointslice_core::publisher::Config;
use endpointslice_controller::endpointslice_core::{Conditions, Endpoint, Port, Ports, SliceSet};
use endpointslice_controller::{Publishing, sync_slices};
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::ResourceExt;
use kube::api::{ListParams, PostParams};
use serde_json::json;

/// Each release's slices, one to a line: the program's for [`scene`], and the library's for [`library_set`].
const RELEASES: [&str; 2] = [include_str!("103c8e7.jsonl"), include_str!("55c457c.jsonl")];
const SMALL_SLICES: [&str; 1] = ["--max-endpoints-per-slice=4"];

async fn scene(plane: &ControlPlane) -> Result<Namespace> {
    for (name, zone) in [("node-0", "a"), ("node-1", "b")] {
        plane.nodes().create(&node(name).zone(zone)).await?;
    }
    let shop = plane.namespace("shop").await?;
    let varied = |index: u32| {
        pod("web", index)
            .on(if index == 0 { "node-1" } else { "node-0" })
            .ips(&[&format!("10.1.0.{index}"), &format!("fd00::1:{index}")])
            .port("http", if index == 2 { 8081 } else { 8080 })
            .spec(json!({"hostname": format!("host-{index}"), "subdomain": "headless"}))
            .ready(index != 6)
    };
    shop.create_pods((0..7).map(varied)).await?;
    let services = [
        service("named").dual_stack().target_port("http").label("team", "shop"),
        service("close").spec(json!({"trafficDistribution": "PreferClose"})),
        service("auto").annotation("service.kubernetes.io/topology-mode", "Auto"),
        service("headless").headless().spec(json!({"publishNotReadyAddresses": true})),
    ];
    for service in services {
        shop.create_service(&service.selecting("web")).await?;
    }
    shop.create_service(&service("empty")).await?;
    Ok(shop)
}

fn library_set() -> Result<(SliceSet, Vec<(Endpoint, Ports)>)> {
    let set = SliceSet::builder("shop", "database", "test")
        .identity_label("pool", "a")
        .identity_label("cluster", "east");
    let endpoints = [
        Endpoint::new("192.0.2.1").with_zone("a"),
        Endpoint::new("2001:db8::1").with_conditions(Conditions::DRAINING),
    ];
    Ok((set.build()?, endpoints.map(|endpoint| (endpoint, [Port::new("sql", 5432)].into())).into()))
}

/// Stores a slice, with the UIDs that its Service and Pods have on this server.
async fn restore(shop: &Namespace, mut slice: EndpointSlice) -> Result<()> {
    for owner in slice.owner_references_mut() {
        owner.uid = shop.api::<Service>().get(&owner.name).await?.uid().context("no UID")?;
    }
    for target in slice.endpoints.iter_mut().flatten().flat_map(|endpoint| &mut endpoint.target_ref) {
        target.uid = shop.api::<Pod>().get(target.name.as_deref().context("no name")?).await?.uid();
    }
    shop.api().create(&PostParams::default(), &slice).await?;
    Ok(())
}

#[tokio::test]
async fn every_releases_slices_are_adopted_with_no_write() -> Result<()> {
    for release in RELEASES {
        let plane = ControlPlane::start().await?;
        let shop = scene(&plane).await?;
        for line in release.lines() {
            restore(&shop, serde_json::from_str(line)?).await?;
        }
        let watcher = shop.watch_slices().await?;
        let _controller = Controller::ours(&plane).args(SMALL_SLICES).start().await?;
        Barrier::new(&plane, "barrier").await?.pass_repairs().await?;
        shop.check_exact(4).await?;

        let (set, endpoints) = library_set()?;
        assert_eq!(sync_slices(&plane.client(), &set, endpoints.clone()).await?.slices.len(), 2);
        let mut config = Config::new("test");
        config.identity_labels = vec!["pool".into(), "cluster".into()];
        let (publishing, driver) = Publishing::builder(plane.client(), config).build()?;
        // It must end before the next round gets these servers.
        let mut task = tokio::task::JoinSet::new();
        task.spawn(driver.run(std::future::pending()));
        assert_eq!(publishing.put_set(&set, endpoints).await?.published().await?.slices, 2);
        assert_eq!(watcher.caught_up().await?.len(), 0, "{:#?}", watcher.writes());
    }
    Ok(())
}

/// At a release, run this on its commit, and keep the file that it writes.
#[tokio::test]
#[ignore = "records a release"]
async fn record_this_release() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let shop = scene(&plane).await?;
    let _controller = Controller::ours(&plane).args(SMALL_SLICES).start().await?;
    shop.wait_until_exact_with(4).await?;
    let (set, endpoints) = library_set()?;
    sync_slices(&plane.client(), &set, endpoints).await?;
    let mut lines = String::new();
    for mut slice in
        shop.api::<EndpointSlice>().list(&ListParams::default().labels(SERVICE_NAME_LABEL)).await?
    {
        let meta = &mut slice.metadata;
        (meta.uid, meta.resource_version, meta.managed_fields) = (None, None, None);
        lines += &format!("{}\n", json!(slice));
    }
    Ok(std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/releases/new.jsonl"), lines)?)
}
