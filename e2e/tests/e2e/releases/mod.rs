//! What earlier releases wrote is adopted with no write. Each file here holds one release's objects.

use anyhow::{Context, Result, ensure};
use e2e::{BOUND_ANNOTATION, DRAIN_TAINT, SELECTOR_ANNOTATION, SERVICE_NAME_LABEL};
use e2e::{Barrier, ControlPlane, Controller, Namespace, node, pod, service};
use endpointslice_controller::endpointslice_core::publisher::Config;
use endpointslice_controller::endpointslice_core::{Conditions, Endpoint, Port, Ports, SliceSet};
use endpointslice_controller::{Publishing, sync_slices};
use k8s_openapi::api::core::v1::{Endpoints, ObjectReference, Pod, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::{ListParams, PostParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, from_value, json};

/// Each release's objects, one to a line: the program's for [`scene`] and [`zoned_scene`], and the library's for
/// [`library_set`].
const RELEASES: [&str; 3] =
    [include_str!("103c8e7.jsonl"), include_str!("55c457c.jsonl"), include_str!("8ad60f7.jsonl")];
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

/// Bounded, drained and adopted Services, which the first two releases did not know.
async fn zoned_scene(plane: &ControlPlane) -> Result<Namespace> {
    let taints = json!({"taints": [{"key": DRAIN_TAINT, "effect": "NoSchedule"}]});
    plane.nodes().create(&node("node-2").zone("b").spec(taints)).await?;
    let zoned = plane.namespace("zoned").await?;
    let on_node = |app: &str, index: u32, nodes: u32| pod(app, index).on(&format!("node-{}", index % nodes));
    zoned.create_pods((0..9).map(|index| on_node("sound", index, 2))).await?;
    zoned.create_pods((10..19).map(|index| on_node("sick", index, 3))).await?;
    let services = [
        service("bounded").selecting("sound").annotation(BOUND_ANNOTATION, "20%"),
        service("drained").selecting("sick"),
        service("drained-bounded").selecting("sick").annotation(BOUND_ANNOTATION, "20%"),
        service("drained-close").selecting("sick").spec(json!({"trafficDistribution": "PreferClose"})),
        service("adopted").spec(json!({"selector": null})).annotation(SELECTOR_ANNOTATION, "app in (sick)"),
    ];
    for service in services {
        zoned.create_service(&service).await?;
    }
    Ok(zoned)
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

/// Stores a slice or an Endpoints object, with the UIDs that its Service and Pods have on this server.
async fn restore(plane: &ControlPlane, mut object: Value) -> Result<()> {
    let namespace = object["metadata"]["namespace"].as_str().context("no namespace")?.to_owned();
    let pods = Api::<Pod>::namespaced(plane.client(), &namespace);
    let services = Api::<Service>::namespaced(plane.client(), &namespace);
    let point_at_pod = async |target: &mut ObjectReference| {
        target.uid = pods.get(target.name.as_deref().context("no name")?).await?.uid();
        anyhow::Ok(())
    };
    let as_us = PostParams { field_manager: Some("endpointslice-controller".into()), dry_run: false };
    for owner in object["metadata"]["ownerReferences"].as_array_mut().into_iter().flatten() {
        owner["uid"] = services.get(owner["name"].as_str().context("no name")?).await?.uid().into();
    }
    if object["kind"] == "Endpoints" {
        let mut endpoints: Endpoints = from_value(object)?;
        for subset in endpoints.subsets.iter_mut().flatten() {
            for address in subset.addresses.iter_mut().chain(&mut subset.not_ready_addresses).flatten() {
                point_at_pod(address.target_ref.as_mut().context("no target")?).await?;
            }
        }
        Api::namespaced(plane.client(), &namespace).create(&as_us, &endpoints).await?;
    } else {
        let mut slice: EndpointSlice = from_value(object)?;
        for target in slice.endpoints.iter_mut().flatten().flat_map(|endpoint| &mut endpoint.target_ref) {
            point_at_pod(target).await?;
        }
        Api::namespaced(plane.client(), &namespace).create(&as_us, &slice).await?;
    }
    Ok(())
}

#[tokio::test]
async fn every_releases_slices_are_adopted_with_no_write() -> Result<()> {
    for release in RELEASES {
        let plane = ControlPlane::start().await?;
        let shop = scene(&plane).await?;
        let knows_zones = release.contains(r#""namespace":"zoned""#);
        let zoned = if knows_zones { zoned_scene(&plane).await? } else { plane.namespace("zoned").await? };
        for line in release.lines() {
            restore(&plane, serde_json::from_str(line)?).await?;
        }
        let (watcher, zoned_watcher) = (shop.watch_slices().await?, zoned.watch_slices().await?);
        let object = zoned.api::<Endpoints>().get_opt("adopted").await?;
        assert_eq!(object.is_some(), knows_zones);
        let controller = Controller::ours(&plane).args(SMALL_SLICES).start().await?;
        Barrier::new(&plane, "barrier").await?.pass_repairs().await?;
        shop.check_exact(4).await?;
        // A second read begins only after the first visit has ended.
        let has_visited = || async {
            let labels = [("resource", "endpoints"), ("verb", "get")];
            let reads =
                controller.metrics().await?.sum("endpoint_slice_controller_api_requests_total", &labels);
            ensure!(!knows_zones || reads >= 2.0, "{reads} reads");
            Ok(())
        };
        controller.wait_until("visit the Endpoints object", has_visited).await?;
        assert_eq!(zoned.api::<Endpoints>().get_opt("adopted").await?, object);
        assert_eq!(zoned_watcher.caught_up().await?.len(), 0, "{:#?}", zoned_watcher.writes());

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
    let zoned = zoned_scene(&plane).await?;
    let _controller = Controller::ours(&plane).args(SMALL_SLICES).start().await?;
    shop.wait_until_exact_with(4).await?;
    let object = zoned.wait_for_ready_addresses("adopted", 6).await?;
    let plan = ["plan", "-n=zoned", "--settle-time=0s", SMALL_SLICES[0]];
    e2e::eventually("nothing to be left to write", || plane.subcommand(&plan)).await?;
    let (set, endpoints) = library_set()?;
    sync_slices(&plane.client(), &set, endpoints).await?;
    let slices = Api::<EndpointSlice>::all(plane.client());
    let mut objects = vec![json!(object)];
    for slice in slices.list(&ListParams::default().labels(SERVICE_NAME_LABEL)).await? {
        if slice.namespace().is_some_and(|namespace| namespace != "default") {
            objects.push(json!(slice));
        }
    }
    let mut lines = String::new();
    for mut object in objects {
        let meta = object["metadata"].as_object_mut().context("no metadata")?;
        meta.retain(|key, _| !["uid", "resourceVersion", "managedFields"].contains(&key.as_str()));
        lines += &format!("{object}\n");
    }
    Ok(std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/releases/new.jsonl"), lines)?)
}
