//! Our Endpoints objects against those of upstream's Endpoints controller.

use anyhow::{Result, ensure};
use e2e::{ControlPlane, Controller, Namespace, SELECTOR_ANNOTATION, eventually, node, pod, service};
use k8s_openapi::api::core::v1::Endpoints;
use kube::ResourceExt;
use serde_json::{Value, json};

/// All of it but for who keeps it, what differs between two namespaces, and the order of subsets and ports.
async fn view(namespace: &Namespace, name: &str) -> Result<Value> {
    let mut endpoints = namespace.api::<Endpoints>().get(name).await?;
    endpoints.labels_mut().retain(|key, _| !key.ends_with("/managed-by") && !key.ends_with("/skip-mirror"));
    endpoints.annotations_mut().retain(|key, _| !key.ends_with("trigger-time"));
    let mut subsets = endpoints.subsets.take().unwrap_or_default();
    for subset in &mut subsets {
        for addresses in subset.addresses.iter_mut().chain(&mut subset.not_ready_addresses) {
            for target in addresses.iter_mut().flat_map(|address| &mut address.target_ref) {
                ensure!(
                    target.uid.take().is_some()
                        && target.namespace.take().as_deref() == Some(namespace.name())
                );
            }
            // Pods that share an address are in the order of their UIDs.
            for same in addresses.chunk_by_mut(|a, b| a.ip == b.ip) {
                same.sort_by_key(|address| json!(address).to_string());
            }
        }
        subset.ports.get_or_insert_default().sort_by_key(|port| port.name.clone());
    }
    subsets.sort_by_key(|subset| json!(subset).to_string());
    Ok(json!({"labels": endpoints.labels(), "annotations": endpoints.annotations(), "subsets": subsets}))
}

pub async fn compare(upstreams: &Namespace, ours: &Namespace, services: &[&str]) -> Result<()> {
    for name in services {
        let (expected, found) = (view(upstreams, name).await?, view(ours, name).await?);
        ensure!(
            expected == found,
            "{name}: upstream has {:.3000}\nand we have {:.3000}",
            expected.to_string(),
            found.to_string()
        );
    }
    Ok(())
}

#[tokio::test]
async fn the_cut_at_a_thousand_addresses_and_odd_ports_are_as_upstreams() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0")).await?;
    let shop = plane.namespace("shop").await?;
    let tier = |index: u32| if index < 980 { "old" } else { "new" };
    let pods = (0..1030).map(|index| pod("web", index).label("tier", tier(index)).ready(index % 41 != 0));
    shop.create_pods(pods.chain([pod("web", 1030).label("tier", "old").ready(false), pod("db", 0)])).await?;
    shop.create_pods((2000..2025).map(|index| pod("web", index).label("tier", "old").ready(false))).await?;
    let _upstream = Controller::endpoints_only(&plane).start().await?;
    let _ours = Controller::ours(&plane).args(["--services=annotated"]).unlimited().start().await?;
    let dns = json!([{"port": 53, "protocol": "UDP", "appProtocol": "example.com/dns"}]);
    for (service, selector, is_cut) in [
        (service("too-many-ready").selecting("web"), "app=web", true),
        (
            service("too-many-unready").spec(json!({"selector": {"app": "web", "tier": "old"}})),
            "app=web,tier=old",
            true,
        ),
        (service("portless").selecting("db").headless().spec(json!({"ports": null})), "app=db", false),
        (service("unnamed").selecting("db").spec(json!({"ports": dns})), "app=db", false),
    ] {
        let twin = format!("{}-twin", service.name());
        shop.create_service(&service).await?;
        let annotated =
            service.clone().spec(json!({"selector": null})).annotation(SELECTOR_ANNOTATION, selector);
        shop.create_service(&annotated.with(json!({"metadata": {"name": twin}}))).await?;
        let views = || async { Ok((view(&shop, service.name()).await?, view(&shop, &twin).await?)) };
        let (expected, found) = eventually("both objects", views).await?;
        assert!(expected == found, "{}: {:.2000}", service.name(), found.to_string());
        assert_eq!(found["annotations"]["endpoints.kubernetes.io/over-capacity"] == "truncated", is_cut);
    }
    Ok(())
}
