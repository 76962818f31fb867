//! Records the writes to slices, as a consumer such as kube-proxy sees them.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, ResourceExt};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::{PATIENCE, SERVICE_NAME_LABEL, eventually};

const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

/// What a write did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// It made a slice.
    Create,
    /// It changed one.
    Update,
    /// It removed one.
    Delete,
}

/// One write to one slice.
#[derive(Clone, Debug)]
pub struct Write {
    /// What it did.
    pub verb: Verb,
    /// The slice after the write, or just before its deletion.
    pub slice: EndpointSlice,
    /// When the watcher saw it.
    pub seen: Instant,
}

impl Write {
    /// The name of the slice's Service.
    pub fn service(&self) -> &str {
        self.slice.labels().get(SERVICE_NAME_LABEL).map_or("", String::as_str)
    }
}

type ByUid = BTreeMap<Option<String>, EndpointSlice>;

#[derive(Default)]
struct History {
    current: ByUid,
    writes: Vec<Write>,
}

impl History {
    fn record(&mut self, verb: Verb, slice: EndpointSlice) {
        match verb {
            Verb::Delete => self.current.remove(&slice.uid()),
            Verb::Create | Verb::Update => self.current.insert(slice.uid(), slice.clone()),
        };
        self.writes.push(Write { verb, slice, seen: Instant::now() });
    }

    /// Deletions come last, so that an endpoint that moved during the gap does not seem to vanish.
    fn catch_up(&mut self, listed: ByUid) {
        let mut gone = self.current.clone();
        for (uid, slice) in listed {
            match gone.remove(&uid) {
                None => self.record(Verb::Create, slice),
                Some(old) if old != slice => self.record(Verb::Update, slice),
                Some(_) => {}
            }
        }
        gone.into_values().for_each(|slice| self.record(Verb::Delete, slice));
    }
}

/// A watch on slices. If the server cannot resume it, the net changes of the gap are recorded.
pub struct SliceWatcher {
    api: Api<EndpointSlice>,
    initial: Vec<EndpointSlice>,
    history: watch::Receiver<History>,
    task: JoinHandle<()>,
}

impl SliceWatcher {
    /// Records every write from now on.
    pub async fn start(api: Api<EndpointSlice>) -> Result<Self> {
        let (current, version) = list(&api).await?;
        let initial = current.values().cloned().collect();
        let (sender, history) = watch::channel(History { current, writes: Vec::new() });
        let task = tokio::spawn(follow(api.clone(), version, sender));
        Ok(Self { api, initial, history, task })
    }

    /// The slices as they were before the first write.
    pub fn initial(&self) -> &[EndpointSlice] {
        &self.initial
    }

    /// The slices after the last write seen.
    pub fn current(&self) -> Vec<EndpointSlice> {
        self.history.borrow().current.values().cloned().collect()
    }

    /// How many writes it has seen.
    pub fn count(&self) -> usize {
        self.history.borrow().writes.len()
    }

    /// The writes seen so far.
    pub fn writes(&self) -> Vec<Write> {
        self.history.borrow().writes.clone()
    }

    /// Waits until the watch has delivered all that the server holds, and returns the writes so far.
    pub async fn caught_up(&self) -> Result<Vec<Write>> {
        eventually("the watch to catch up", || async {
            let (stored, _) = list(&self.api).await?;
            ensure!(stored == self.history.borrow().current, "it is behind");
            Ok(self.writes())
        })
        .await
    }

    /// Waits for the first write, past or future, that meets a condition.
    pub async fn wait_for(&self, condition: impl Fn(&Write) -> bool) -> Result<Write> {
        let mut history = self.history.clone();
        let mut checked = 0;
        let mut found = None;
        let search = history.wait_for(|history| {
            found = history.writes[checked..].iter().find(|write| condition(write)).cloned();
            checked = history.writes.len();
            found.is_some()
        });
        let _ = timeout(PATIENCE, search).await;
        found.with_context(|| format!("none of {checked} slice writes was the awaited one"))
    }

    /// Calls `check` with all slices as they stood after each single write.
    pub fn replay(&self, mut check: impl FnMut(&Write, &[&EndpointSlice]) -> Result<()>) -> Result<()> {
        let mut history = History { current: by_uid(self.initial.clone()), writes: Vec::new() };
        self.writes().iter().try_for_each(|write| {
            history.record(write.verb, write.slice.clone());
            check(write, &history.current.values().collect::<Vec<_>>())
        })
    }
}

impl Drop for SliceWatcher {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn by_uid(slices: Vec<EndpointSlice>) -> ByUid {
    slices.into_iter().map(|slice| (slice.uid(), slice)).collect()
}

async fn list(api: &Api<EndpointSlice>) -> Result<(ByUid, String)> {
    let list = api.list(&ListParams::default()).await?;
    Ok((by_uid(list.items), list.metadata.resource_version.unwrap_or_default()))
}

async fn follow(api: Api<EndpointSlice>, mut version: String, history: watch::Sender<History>) {
    loop {
        // An error means that the server is down, which tests bring about on purpose.
        let _ = watch_once(&api, &mut version, &history).await;
        sleep(RECONNECT_PAUSE).await;
    }
}

async fn watch_once(
    api: &Api<EndpointSlice>,
    version: &mut String,
    history: &watch::Sender<History>,
) -> Result<()> {
    let mut events = pin!(api.watch(&WatchParams::default(), version).await?);
    while let Some(event) = events.try_next().await? {
        let (verb, slice) = match event {
            WatchEvent::Added(slice) => (Verb::Create, slice),
            WatchEvent::Modified(slice) => (Verb::Update, slice),
            WatchEvent::Deleted(slice) => (Verb::Delete, slice),
            WatchEvent::Bookmark(_) => continue,
            WatchEvent::Error(_) => {
                let listed;
                (listed, *version) = list(api).await?;
                history.send_modify(|history| history.catch_up(listed));
                break;
            }
        };
        *version = slice.resource_version().unwrap_or_default();
        history.send_modify(|history| history.record(verb, slice));
    }
    Ok(())
}
