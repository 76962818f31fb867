//! `Publishing`, the handle for kube users.

use anyhow::{Result, ensure};
use e2e::{ControlPlane, eventually};
use endpointslice_controller::{Cleanup, Conditions, Endpoint, Error, SliceSet, Verb};
use kube::ResourceExt;
use tokio::sync::watch;

use super::fixtures::{builder, client_as, machine, set, start};

/// The requests for slices that the API server has finished, of any verb but the watch.
async fn requests(plane: &ControlPlane) -> Result<f64> {
    let (metrics, slices) = (plane.metrics().await?, ("resource", "endpointslices"));
    let count = |labels: &[(&str, &str)]| metrics.sum("apiserver_request_total", labels);
    Ok(count(&[slices]) - count(&[slices, ("verb", "WATCH")]))
}

/// The server counts a request just after it has answered.
async fn expect_requests(plane: &ControlPlane, expected: f64) -> Result<()> {
    eventually("the server's count", || async {
        let count = requests(plane).await?;
        ensure!(count == expected, "it is {count}, not {expected}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn one_change_among_10_000_is_one_request_and_a_restart_is_none() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.namespace("shop").await?;
    let before = requests(&plane).await?;
    let (publishing, task) = start(builder(plane.client()))?;
    let database = publishing.put_set(&set("database"), (0..10_000).map(machine)).await?;
    let status = database.published().await?;
    assert_eq!((status.endpoints, status.ready, status.slices), (10_000, 10_000, 834));
    // One list, and the creates.
    expect_requests(&plane, before + 835.0).await?;

    let (endpoint, ports) = machine(5_000);
    database.put(endpoint.with_conditions(Conditions::DRAINING), ports).await?;
    assert_eq!(database.published().await?.ready, 9_999);
    expect_requests(&plane, before + 836.0).await?;
    database.remove(&machine(5_000).0).await?;
    assert_eq!(database.published().await?.endpoints, 9_999);
    expect_requests(&plane, before + 837.0).await?;

    drop(task);
    let (publishing, _task) = start(builder(plane.client()))?;
    // Another set's write shows that it is at work before the large one is declared.
    publishing.put_set(&set("other"), [machine(0)]).await?.published().await?;
    let same = (0..10_000).filter(|number| *number != 5_000).map(machine);
    assert_eq!(publishing.put_set(&set("database"), same).await?.published().await?.endpoints, 9_999);
    // The list takes six pages.
    expect_requests(&plane, before + 844.0).await?;
    assert!(matches!(database.published().await, Err(Error::Stopped)));
    Ok(())
}

#[tokio::test]
async fn it_gates_repairs_removes_and_says_what_is_wrong() -> Result<()> {
    let plane = ControlPlane::builder().user("nobody", "nobody-token", &[]).start().await?;
    let shop = plane.namespace("shop").await?;
    let (leader, gate) = watch::channel(false);
    let (publishing, _task) = start(builder(plane.client()).namespace("shop").write_while(gate))?;
    let database =
        publishing.put_set(&set("database"), [machine(0), (Endpoint::new("::1"), machine(0).1)]).await?;
    assert_eq!(database.rejected().len(), 1);
    // A set with nothing to write is published once the slices are listed, so a leader would have written by now.
    publishing.put_set(&set("empty"), []).await?.published().await?;
    assert_eq!(shop.slices("database").await?, []);
    leader.send_replace(true);
    assert_eq!(database.published().await?.endpoints, 1);

    let first = shop.slices("database").await?.remove(0);
    shop.delete_slice(&first.name_any()).await?;
    shop.wait_for_slices("database", |slices| slices.iter().any(|slice| slice.uid() != first.uid())).await?;
    publishing.remove_set(&set("database"), Cleanup::Delete).await?;
    assert_eq!(shop.slices("database").await?, []);
    assert!(matches!(database.put(machine(1).0, machine(1).1).await, Err(Error::SetRemoved)));

    let elsewhere = SliceSet::builder("absent", "database", "test").build()?;
    assert!(matches!(publishing.put_set(&elsewhere, []).await, Err(Error::OtherNamespace(_))));
    let (publishing, _task) = start(builder(plane.client()))?;
    let refused = publishing.put_set(&elsewhere, [machine(0)]).await?.published().await.unwrap_err();
    assert!(matches!(refused, Error::Write { verb: Verb::Create, .. }), "{refused:?}");
    assert!(format!("{:#}", anyhow::Error::from(refused)).contains("\"absent\" not found"));

    let (publishing, _task) = start(builder(client_as(&plane, "nobody-token")?))?;
    let denied = publishing.put_set(&set("database"), []).await?.published().await;
    assert!(matches!(denied, Err(Error::List(_))), "{denied:?}");

    assert!(matches!(builder(plane.client()).workers(0).build(), Err(Error::NoWorkers)));
    assert!(matches!(builder(plane.client()).rate_limit(f64::NAN, 1).build(), Err(Error::InvalidRateLimit)));
    Ok(())
}
