//! Dashboards and alerts that were built on upstream's metrics and events keep working.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use e2e::{ControlPlane, Controller, Implementation, Metrics, Namespace, Sample, node, pod, service};
use serde_json::{Value, json};

const PREFIX: &str = "endpoint_slice_controller_";
const QUEUE_FAMILIES: [&str; 3] =
    ["workqueue_depth", "workqueue_queue_duration_seconds", "workqueue_retries_total"];

/// Plays a story to upstream and then, after clearing its Services away, to ours.
async fn play_to_both<T>(
    story: impl AsyncFn(&ControlPlane, &Namespace, Implementation) -> Result<T>,
) -> Result<[T; 2]> {
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0").zone("a")).await?;
    plane.nodes().create(&node("node-1").zone("b")).await?;
    let upstream = story(&plane, &plane.namespace("first").await?, Implementation::Upstream).await?;
    plane.kubectl(&["delete", "services,endpointslices", "--all", "--namespace=first"]).await?;
    Ok([upstream, story(&plane, &plane.namespace("second").await?, Implementation::Ours).await?])
}

/// The type of each family that this controller owns.
fn types(metrics: &Metrics) -> BTreeMap<&str, &str> {
    let declared = metrics.text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    declared.filter(|(family, _)| family.starts_with(PREFIX) || QUEUE_FAMILIES.contains(family)).collect()
}

/// The names and labels of a family's series, with bucket bounds as numbers.
fn series(metrics: &Metrics, family: &str) -> BTreeSet<String> {
    let in_family = |sample: &&Sample| {
        let suffix = sample.name.strip_prefix(family);
        suffix.is_some_and(|suffix| ["", "_bucket", "_sum", "_count"].contains(&suffix))
    };
    let is_this_queue =
        |sample: &&Sample| sample.labels.get("name").is_none_or(|name| name == "endpoint_slice");
    // Whether a sync finds its cache stale is chance.
    let is_certain = |sample: &&Sample| sample.labels.get("result").is_none_or(|result| result == "success");
    let describe = |sample: &Sample| {
        let mut labels = sample.labels.clone();
        let bound = labels.remove("le").map(|bound| bound.parse::<f64>());
        format!("{} {labels:?} {bound:?}", sample.name)
    };
    metrics.samples.iter().filter(in_family).filter(is_this_queue).filter(is_certain).map(describe).collect()
}

#[tokio::test]
async fn metrics_have_upstreams_names_types_labels_buckets_and_values() -> Result<()> {
    let [upstream, ours] = play_to_both(async |plane, shop, implementation| {
        shop.create_pods((0..5).map(|index| pod("web", index))).await?;
        shop.create_service(&service("web").spec(json!({"trafficDistribution": "PreferClose"}))).await?;
        let controller = Controller::builder(plane, implementation).with_metrics();
        let controller = controller.args(["--max-endpoints-per-slice=4"]).start().await?;
        let slices = shop.wait_for_slices("web", |slices| slices.len() == 2).await?;

        // A delete and then an update, whichever way the Pods were packed.
        let mut slices: Vec<_> = slices.iter().map(e2e::exact::endpoints).collect();
        slices.sort_by_key(|endpoints| endpoints.len());
        for (endpoints, removed) in slices.into_iter().zip([1.0, 2.0]) {
            // Deleting the Pod would be two events, and so one write or two by chance.
            let unselect = json!({"metadata": {"labels": {"app": null}}});
            shop.patch_pod(e2e::exact::pod_name(&endpoints[0]), unselect).await?;
            shop.wait_until_exact_with(4).await?;
            let counted = || async {
                let sum =
                    controller.metrics().await?.sum(&format!("{PREFIX}endpoints_removed_per_sync_sum"), &[]);
                ensure!(sum == removed, "it has counted {sum}");
                Ok(())
            };
            controller.wait_until("count the removal", counted).await?;
        }
        let settled = || async {
            let metrics = controller.metrics().await?;
            ensure!(metrics.sum(&format!("{PREFIX}changes"), &[]) >= 4.0, "{}", metrics.text);
            Ok(metrics)
        };
        controller.wait_until("count all four writes", settled).await
    })
    .await?;

    let (expected, found) = (types(&upstream), types(&ours));
    assert_eq!(expected.len(), 12, "upstream has {expected:?}");
    for (family, kind) in expected {
        assert_eq!(found.get(family), Some(&kind), "{family}");
        assert_eq!(series(&ours, family), series(&upstream, family));
    }
    let values: [(&str, &[_]); 8] = [
        ("changes", &[("operation", "create")]),
        ("changes", &[("operation", "update")]),
        ("changes", &[("operation", "delete")]),
        ("endpoints_added_per_sync_sum", &[]),
        ("endpoints_desired", &[]),
        ("num_endpoint_slices", &[]),
        ("desired_endpoint_slices", &[]),
        ("services_count_by_traffic_distribution", &[("traffic_distribution", "PreferClose")]),
    ];
    for (name, labels) in values {
        let name = format!("{PREFIX}{name}");
        assert_eq!(ours.get(&name, labels), Some(upstream.sum(&name, labels)), "{name} {labels:?}");
    }
    Ok(())
}

#[tokio::test]
async fn events_have_upstreams_reasons_types_and_source() -> Result<()> {
    let [upstream, ours] = play_to_both(async |plane, shop, implementation| {
        let _controller = Controller::builder(plane, implementation).start().await?;
        let auto = |name| service(name).annotation("service.kubernetes.io/topology-mode", "Auto");
        shop.create_pods((0..4).map(|index| pod("spread", index).on(&format!("node-{}", index % 2)))).await?;
        shop.create_pods([pod("lonely", 4), pod("lost", 5).on("absent")]).await?;

        let mut events = Vec::<Value>::new();
        for (service, reason) in [
            (auto("spread"), "TopologyAwareHintsEnabled"),
            (auto("lonely"), "TopologyAwareHintsDisabled"),
            (service("lost"), "FailedToUpdateEndpointSlices"),
        ] {
            let uid = shop.create_service(&service).await?.metadata.uid;
            let event = shop.wait_for_event(service.name(), reason).await?;
            println!("{implementation:?}: {reason}: {}", event.message.unwrap_or_default());
            let about = event.involved_object;
            events.push(json!({
                "reason": reason,
                "type": event.type_,
                "source": event.source,
                "reportingComponent": event.reporting_component,
                "about": [about.api_version, about.kind, about.name],
                "hasUid": about.uid == uid,
                "isCounted": event.count > Some(0) && event.last_timestamp.is_some(),
            }));
        }
        Ok(events)
    })
    .await?;
    assert_eq!(ours, upstream);
    Ok(())
}
