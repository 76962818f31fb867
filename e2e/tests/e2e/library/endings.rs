//! How a driver ends, and what the next one cleans up.

use std::time::Duration;

use anyhow::{Result, ensure};
use e2e::{ControlPlane, FaultProxy, Treatment, eventually};
use endpointslice_controller::{Config, Error, Health, Publishing, PublishingBuilder, SliceSet, sync_slices};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::Client;
use kube::api::ListParams;
use kube::client::Body;
use tokio::sync::watch;

use super::fixtures::{builder, machine, set, start};

/// Declares `count` sets, and shuts down at once.
async fn declare_and_stop(builder: PublishingBuilder, prefix: &str, count: u32) -> Result<(), Error> {
    let (publishing, driver) = builder.build()?;
    let declare = async {
        for number in 0..count {
            publishing.put_set(&set(&format!("{prefix}-{number}")), [machine(number)]).await.unwrap();
        }
    };
    let result = driver.run(declare).await;
    assert_eq!(publishing.health(), Health::Stopped);
    result
}

#[tokio::test]
async fn a_shutdown_stores_what_it_was_given_or_names_what_is_left() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let shop = plane.namespace("shop").await?;
    let stored =
        async || anyhow::Ok(shop.api::<EndpointSlice>().list(&ListParams::default()).await?.items.len());
    declare_and_stop(Publishing::builder(plane.client(), Config::new("test")), "many", 150).await?;
    assert_eq!(stored().await?, 150);

    let (_leader, gate) = watch::channel(false);
    declare_and_stop(builder(plane.client()).write_while(gate), "standby", 1).await?;
    assert_eq!(stored().await?, 150);

    let result = declare_and_stop(builder(plane.client()).rate_limit(0.001, 1), "slow", 3).await;
    assert!(matches!(&result, Err(Error::Unfinished(left)) if left.len() == 2), "{result:?}");
    assert!(result.unwrap_err().to_string().contains("shop/slow-"));
    assert_eq!(stored().await?, 151);

    let mut batching = Config::new("test");
    batching.batch_period = Duration::from_secs(3600);
    let (publishing, driver) = Publishing::builder(plane.client(), batching).build()?;
    let withdraw = async {
        let batched = publishing.put_set(&set("batched"), [machine(0)]).await.unwrap();
        batched.published().await.unwrap();
        batched.remove(&machine(0).0).await.unwrap();
    };
    driver.run(withdraw).await?;
    assert_eq!(shop.slices("batched").await?, []);
    Ok(())
}

#[tokio::test]
async fn a_panic_in_a_task_is_told_with_its_cause() -> Result<()> {
    async fn explode(_: http::Request<Body>) -> Result<http::Response<Body>> {
        panic!("a fault in the user's own layer")
    }
    let (_publishing, driver) = builder(Client::new(tower::service_fn(explode), "default")).build()?;
    let error = driver.run(std::future::pending()).await.unwrap_err();
    assert!(matches!(&error, Error::Crashed(cause) if cause.contains("the user's own layer")), "{error:?}");
    Ok(())
}

#[tokio::test]
async fn the_clean_up_is_the_leaders_and_takes_only_its_own_undeclared_sets() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let shop = plane.namespace("shop").await?;
    let other_manager = SliceSet::builder("shop", "vanished", "other").build()?;
    let other_keys = SliceSet::builder("shop", "vanished", "test").identity_label("pool", "a").build()?;
    for set in [set("staying"), set("vanished"), other_manager, other_keys] {
        sync_slices(&plane.client(), &set, [machine(0)]).await?;
    }
    let (leader, gate) = watch::channel(false);
    let (publishing, _task) = start(builder(plane.client()).write_while(gate))?;
    publishing.put_set(&set("staying"), [machine(0)]).await?;
    assert!(matches!(publishing.remove_undeclared().await, Err(Error::Standby)));
    leader.send_replace(true);
    let removed = publishing.remove_undeclared().await?;
    assert_eq!(Vec::from_iter(removed.iter().map(ToString::to_string)), ["shop/vanished"]);
    assert_eq!(shop.slices("vanished").await?.len(), 2);
    assert_eq!(publishing.figures().writes, 1);
    Ok(())
}

#[tokio::test]
async fn a_leader_that_was_cut_off_writes_nothing_until_its_flag_is_set_again() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let shop = plane.namespace("shop").await?;
    let proxy = FaultProxy::start(&plane).await?;
    let client = kube::config::Kubeconfig::read_from(proxy.kubeconfig())?.try_into()?;
    let (leader, gate) = watch::channel(true);
    let (publishing, _task) = start(builder(client).write_while(gate))?;
    let web = publishing.put_set(&set("web"), [machine(0)]).await?;
    tokio::time::timeout(e2e::PATIENCE, web.published()).await??;

    proxy.treat(|_| Treatment::Hold);
    eventually("blindness", || async {
        ensure!(publishing.health() == Health::Blind);
        Ok(())
    })
    .await?;
    // The new leader's work.
    sync_slices(&plane.client(), &set("web"), [machine(1)]).await?;
    proxy.treat(|_| Treatment::Forward);
    proxy.heal();
    // Three heartbeats take longer than a repair would.
    proxy.wait_for_calls(3, |call| call.concerns("version")).await?;
    assert_eq!((proxy.calls(e2e::Call::writes_slice).len(), publishing.health()), (0, Health::Blind));

    leader.send_replace(true);
    let address = machine(0).0.address().to_string();
    shop.wait_for_slices("web", |slices| serde_json::json!(slices).to_string().contains(&address)).await?;
    Ok(())
}
