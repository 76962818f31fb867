//! Flags that change what is written, and that upstream does not have.

use anyhow::Result;
use e2e::{
    Barrier, ControlPlane, Controller, MANAGED_BY_LABEL, MANAGER, Namespace, exact, node, pod, service,
};
use kube::ResourceExt;

#[tokio::test]
async fn managed_fields_are_stripped_on_request_and_another_name_keeps_its_own_slices() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pod(&pod("web", 0)).await?;
    shop.create_service(&service("web")).await?;

    let plain = Controller::ours(&plane).start().await?;
    let barrier = Barrier::new(&plane, "barrier").await?;
    assert_eq!(field_managers_after(&shop, false).await?, ["endpointslice-controller"]);
    drop(plain);

    let before = plane.slice_write_requests().await?;
    let stripping = Controller::ours(&plane).args(["--strip-managed-fields"]).start().await?;
    barrier.pass().await?;
    assert_eq!(
        plane.slice_write_requests().await? - before,
        Barrier::WRITES,
        "stripping costs no write itself"
    );
    for ready in [true, false] {
        assert_eq!(field_managers_after(&shop, ready).await?, [""; 0]);
    }
    drop(stripping);

    let standard = shop.slices("web").await?.remove(0);
    assert_eq!(standard.labels()[MANAGED_BY_LABEL], MANAGER);
    let _renamed = Controller::ours(&plane).args(["--controller-name=example.com"]).start().await?;
    shop.set_ready("web-0", true).await?;
    let is_ready = |slices: &[_]| slices.iter().flat_map(exact::endpoints).any(exact::is_ready);
    let mut slices = shop.wait_for_slices("web", is_ready).await?;
    slices.retain(|slice| slice.labels()[MANAGED_BY_LABEL] != "example.com");
    assert_eq!(slices, [standard]);
    Ok(())
}

async fn field_managers_after(shop: &Namespace, ready: bool) -> Result<Vec<String>> {
    shop.set_ready("web-0", ready).await?;
    shop.wait_until_exact().await?;
    let slice = shop.slices("web").await?.remove(0);
    Ok(slice.managed_fields().iter().filter_map(|entry| entry.manager.clone()).collect())
}
