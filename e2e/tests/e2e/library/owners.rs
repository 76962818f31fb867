//! The handle beside the real garbage collector.

use std::time::Instant;

use anyhow::{Result, ensure};
use e2e::{ControlPlane, Controller, Namespace, eventually};
use endpointslice_controller::{Error, Event, EventKind, OwnedBy, Publishing, SetHandle};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::PostParams;
use serde_json::json;
use tokio::sync::mpsc;

use super::fixtures::{builder, client_as, machine, start};

async fn create_owner(shop: &Namespace, name: &str) -> Result<ConfigMap> {
    let owner = serde_json::from_value(json!({"metadata": {"name": name}}))?;
    Ok(shop.api().create(&PostParams::default(), &owner).await?)
}

async fn declare(publishing: &Publishing, owner: &ConfigMap) -> Result<SetHandle, Error> {
    let set = publishing.set_builder("shop", &owner.name_any(), &[])?.owned_by(owner).build()?;
    publishing.put_set(&set, [machine(0)]).await
}

/// Deletes the owner of a set, for a user with these verbs on its kind. Returns the creates that followed.
async fn lose_owner(plane: &ControlPlane, shop: &Namespace, verbs: &str, cascade: &str) -> Result<u64> {
    let name = format!("{verbs}-{cascade}");
    let kubectl =
        async |line: String| plane.kubectl(&Vec::from_iter(line.split(' ').chain(["-n", "shop"]))).await;
    kubectl(format!("create serviceaccount {name}")).await?;
    kubectl(format!("create role {name} --verb={verbs} --resource=configmaps")).await?;
    for role in [&name, "slices"] {
        kubectl(format!("create rolebinding {name}-{role} --role={role} --serviceaccount=shop:{name}"))
            .await?;
    }
    let client = client_as(plane, kubectl(format!("create token {name}")).await?.trim())?;
    let (sender, mut events) = mpsc::unbounded_channel();
    let listener = move |event: &Event| drop(sender.send(event.kind.clone()));
    let (publishing, _task) = start(builder(client).namespace("shop").on_event(listener))?;
    let owner = create_owner(shop, &name).await?;
    let set = declare(&publishing, &owner).await?;
    set.published().await?;

    // A slice that a person deletes comes back.
    let first = shop.slices(&name).await?.remove(0);
    shop.delete_slice(&first.name_any()).await?;
    shop.wait_for_slices(&name, |slices| slices.iter().any(|slice| slice.uid() != first.uid())).await?;
    set.published().await?;
    let before = publishing.figures().writes;

    kubectl(format!("delete configmap {name} --cascade={cascade}")).await?;
    if verbs == "patch" {
        // This ends with the first event after the pause.
        let deleted = Instant::now();
        while deleted.elapsed().as_secs() < 30 {
            tokio::time::timeout(e2e::PATIENCE, events.recv()).await?;
        }
        return Ok(publishing.figures().writes - before);
    }
    tokio::time::timeout(e2e::PATIENCE, async { while events.recv().await != Some(EventKind::OwnerGone) {} })
        .await?;
    let creates = publishing.figures().writes - before;
    assert!(matches!(set.published().await, Err(Error::OwnerGone)));
    assert!(matches!(set.put(machine(1).0, machine(1).1).await, Err(Error::OwnerGone)));
    assert!(matches!(set.remove(&machine(0).0).await, Err(Error::OwnerGone)));
    assert!(matches!(declare(&publishing, &owner).await, Err(Error::OwnerGone)));
    assert!(cascade != "orphan" || shop.slices(&name).await?.len() == 1);

    let successor = create_owner(shop, &name).await?;
    assert_eq!(declare(&publishing, &successor).await?.published().await?.endpoints, 1);
    eventually("the new owner's slice alone", || async {
        let slices = shop.slices(&name).await?;
        let owners: Vec<_> =
            slices.iter().map(|it| it.owner_references().first().map(|it| it.uid.clone())).collect();
        ensure!(owners == [successor.uid()], "{owners:?}");
        Ok(())
    })
    .await?;
    Ok(creates)
}

#[tokio::test]
async fn a_set_stops_when_its_owner_goes_and_resumes_with_a_live_one() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let shop = plane.namespace("shop").await?;
    let _collector = Controller::complete_upstream(&plane).start().await?;
    let verbs = "--verb=get,list,watch,create,update,delete";
    plane.kubectl(&["create", "role", "slices", "-n", "shop", verbs, "--resource=endpointslices"]).await?;

    for (verbs, cascade) in [("get", "background"), ("list", "foreground"), ("get", "orphan")] {
        assert_eq!(lose_owner(&plane, &shop, verbs, cascade).await?, 0, "{verbs}, {cascade}");
    }
    let unable_to_read = lose_owner(&plane, &shop, "patch", "background").await?;
    assert!((2..=8).contains(&unable_to_read), "{unable_to_read} creates");
    Ok(())
}
