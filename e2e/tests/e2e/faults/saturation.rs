//! More writes are waiting than the rate limit lets through.

use std::time::Instant;

use anyhow::Result;
use e2e::{Write, eventually, service};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::scene::Scene;

const SERVICES: usize = 200;
/// More than the default burst, so that the limit is what sets the pace.
const HEAD_START: usize = 40;

async fn for_each_service<T>(change: impl AsyncFn(String) -> Result<T>) -> Result<()> {
    let changes = stream::iter(0..SERVICES).map(|index| change(format!("idle-{index}")));
    changes.buffer_unordered(8).try_for_each(async |_| Ok(())).await
}

#[tokio::test]
async fn withdrawal_overtakes_200_waiting_label_changes() -> Result<()> {
    let scene = Scene::new().await?;
    let shop = &scene.shop;
    let loader = scene.controller().args(["--leader-elect=false"]).unlimited().start().await?;
    for_each_service(async |name| shop.create_service(&service(&name).headless()).await).await?;
    scene.wait_until_exact().await?;
    drop(loader);
    // Labelled while no controller runs, so that the backlog is as long on a slow machine as on a fast one.
    let label = json!({"metadata": {"labels": {"team": "blue"}}});
    for_each_service(async |name| shop.patch_service(&name, label.clone()).await).await?;

    let watcher = shop.watch_slices().await?;
    let _leader = scene.controller().start().await?;
    let written = async |count| {
        eventually(&format!("{count} writes"), || async {
            anyhow::ensure!(watcher.writes().len() >= count, "there are fewer");
            Ok(())
        })
        .await
    };
    written(HEAD_START).await?;
    let (failed, written_before) = (Instant::now(), watcher.writes().len());
    shop.set_ready("web-5", false).await?;

    let withdraws = |write: &Write| write.service() == "web";
    let withdrawal = watcher.wait_for(withdraws).await?;
    let passed_by = watcher.writes()[written_before..].iter().take_while(|write| !withdraws(write)).count();
    let waiting = SERVICES - written_before;
    println!("withdrawn in {:.0?}, after {passed_by} of {waiting} waiting writes", withdrawal.seen - failed);
    assert!(passed_by < waiting / 3, "{passed_by} of {waiting} waiting writes went first");

    written(SERVICES + 1).await?;
    scene.wait_until_exact().await
}
