//! Follows the list of drains. It is a task of its own, so that no withdrawal waits for it.

use std::time::Duration;

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::command::Command;
use crate::api::{Api, Error, JsonCollection};
use crate::program::formats::drains::{self, Drains};

const PAUSE: Duration = Duration::from_secs(1);
/// The list is read this often even if its watch says nothing, which may then be stuck.
const RECHECK: Duration = Duration::from_secs(30);

struct Follower {
    api: Api,
    namespace: String,
    commands: mpsc::Sender<Command>,
    /// Those that were logged.
    faults: Vec<String>,
}

pub async fn follow(api: Api, namespace: String, commands: mpsc::Sender<Command>) {
    let mut follower = Follower { api, namespace, commands, faults: Vec::new() };
    loop {
        if let Err(error) = follower.watch().await {
            follower.pass_on(&Drains::unreadable(error.to_string())).await;
        }
        sleep(PAUSE).await;
    }
}

impl Follower {
    /// Each event is only a nudge to read the list.
    async fn watch(&mut self) -> Result<(), Error> {
        let by_name = format!("metadata.name={}", drains::NAME);
        let maps = JsonCollection::of::<ConfigMap>(Some(&self.namespace));
        let mut events = maps.watch_metadata(&self.api, ("fieldSelector", &by_name), "0").await?;
        loop {
            let list = Drains::of(drains::fetch(&self.api, &self.namespace).await?.as_ref());
            let now = Timestamp::now();
            self.pass_on(&list).await;
            let wait =
                list.next_end(now).map_or(RECHECK, |end| end.duration_since(now).unsigned_abs().min(RECHECK));
            if let Ok(Ok(None) | Err(_)) = timeout(wait, events.try_next()).await {
                return Ok(());
            }
        }
    }

    async fn pass_on(&mut self, list: &Drains) {
        let name = format!("{}/{}", self.namespace, drains::NAME);
        if list.faults.is_empty() && !self.faults.is_empty() {
            tracing::info!(config_map = name, "the list of drains can be read again");
        } else if list.faults != self.faults {
            tracing::warn!(
                config_map = name,
                detail = list.faults.join("; "),
                "the list of drains cannot be read in full, so no drain of it ends"
            );
        }
        self.faults.clone_from(&list.faults);
        self.commands.send(Command::Drains(list.list(Timestamp::now()))).await.ok();
    }
}
