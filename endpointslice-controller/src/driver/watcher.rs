//! Lists and then watches one kind, for ever.

use std::time::Duration;

use endpointslice_core::reconciler::{Kind, Object};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::audit::{self, Ledger, Verdict};
use crate::api::{self, Api, Collection, Lister, RetryLog, Watch};
use crate::wire::{Event, Status};

const FIRST_BACKOFF: Duration = Duration::from_millis(50);
/// Short while the server is away, so that we see it return.
const UNREACHABLE_BACKOFF: Duration = Duration::from_millis(500);
/// Longer when it answers and a list still fails, since lists are costly for it.
const FAILING_BACKOFF: Duration = Duration::from_secs(5);
/// A watch that lasts this long has worked.
const STABLE_WATCH: Duration = Duration::from_secs(1);

/// What a watcher tells the driver.
pub enum Input {
    ListStarted(Kind),
    ListEnded(Kind, u64),
    Put(Object),
    Delete(Object),
    /// The watch has got further, with no change that we keep.
    Bookmark,
    WatchUp(Kind),
    /// With the answer, if RBAC was the cause.
    WatchDown(Kind, Option<Status>),
    /// An audit has found changes that the watch has yet to bring.
    Behind,
    /// The server's history is not the one that we have followed.
    RolledBack,
}

pub struct Message {
    pub resource: Kind,
    /// The version that the resource has reached with it, or 0.
    pub version: u64,
    pub input: Input,
}

/// What the driver tells all watchers. Any change makes them reopen their watches.
#[derive(Clone, Copy, Debug, Default)]
pub struct WatchControl {
    /// When a resource's count rises, it is listed again too.
    relists: [u64; Kind::ALL.len()],
}

impl WatchControl {
    pub fn order_lists(&mut self, resources: &[Kind]) {
        for &resource in resources.iter() {
            self.relists[resource as usize] += 1;
        }
    }
}

#[derive(Clone, Copy)]
enum State {
    List,
    /// Make sure that the server has not gone back, or a watch from this version might wait for ever.
    Verify(u64),
    Watch(u64),
}

struct Watcher {
    api: Api,
    collection: Collection,
    inputs: mpsc::Sender<Message>,
    state: State,
    /// Dropped after the first list, which lets the next kind start.
    first_list: Option<oneshot::Sender<()>>,
    ledger: Ledger,
    retry_log: RetryLog,
}

/// The tasks never end.
pub fn spawn_all(
    api: &Api,
    collections: Vec<Collection>,
    audit_period: Duration,
    inputs: &mpsc::Sender<Message>,
    control: &watch::Sender<WatchControl>,
) -> JoinSet<()> {
    let (mut tasks, (_, mut turn)) = (JoinSet::new(), oneshot::channel());
    for collection in collections {
        let (first_list, next_turn) = oneshot::channel();
        let ledger = Ledger::default();
        let resource = collection.kind;
        let driver = inputs.clone();
        let report = move |verdict: Verdict| {
            let driver = driver.clone();
            let input = if verdict == Verdict::Behind { Input::Behind } else { Input::RolledBack };
            async move { drop(driver.send(Message { resource, version: 0, input }).await) }
        };
        tasks.spawn(audit::run(api.clone(), collection.clone(), ledger.clone(), audit_period, report));
        let watcher = Watcher {
            api: api.clone(),
            collection,
            inputs: inputs.clone(),
            state: State::List,
            first_list: Some(first_list),
            ledger,
            retry_log: RetryLog::default(),
        };
        tasks.spawn(watcher.run(std::mem::replace(&mut turn, next_turn), control.subscribe()));
    }
    tasks
}

impl Watcher {
    async fn run(mut self, turn: oneshot::Receiver<()>, mut control: watch::Receiver<WatchControl>) {
        turn.await.ok();
        let mut relists = control.borrow_and_update().relists[self.collection.kind as usize];
        loop {
            tokio::select! {
                biased;
                Ok(()) = control.changed() => {}
                () = self.follow() => {}
            }
            let ordered = control.borrow_and_update().relists[self.collection.kind as usize];
            self.state = if std::mem::replace(&mut relists, ordered) == ordered {
                self.resumed()
            } else {
                State::List
            };
        }
    }

    /// It may be cancelled at any await: the state only moves past what the driver has been sent.
    async fn follow(&mut self) {
        let kind = self.collection.kind;
        let mut backoff = FIRST_BACKOFF;
        loop {
            let started = Instant::now();
            let was_watching = matches!(self.state, State::Watch(_));
            let result = self.step().await;
            let was_stable = was_watching && started.elapsed() >= STABLE_WATCH;
            if was_stable {
                backoff = FIRST_BACKOFF;
            }
            let (cap, at_least) = match result {
                Ok(()) if !was_watching || was_stable => continue,
                Ok(()) => (UNREACHABLE_BACKOFF, None),
                Err(error) => {
                    self.ledger.note_break();
                    self.send(Input::WatchDown(kind, error.denial().cloned())).await;
                    self.recover(&error, was_stable)
                }
            };
            tokio::time::sleep(
                backoff.mul_f64(0.5 + fastrand::f64() / 2.0).max(at_least.unwrap_or_default()),
            )
            .await;
            backoff = (backoff * 2).min(cap);
        }
    }

    /// Chooses the next state. Returns the cap of the back-off, and the least wait that the server asks for.
    fn recover(&mut self, error: &api::Error, was_stable: bool) -> (Duration, Option<Duration>) {
        let resource = self.collection.kind.name();
        let was_listing = matches!(self.state, State::List);
        // A watch that resumed at a frame which we cannot decode would fail on it for ever.
        let must_list = error.code() == Some(410) || matches!(error, api::Error::Malformed(_));
        self.state = if must_list { State::List } else { self.resumed() };
        if error.code() == Some(410) {
            tracing::info!(resource, "the resourceVersion has expired; listing again");
        } else if was_stable && matches!(error, api::Error::Transport(_)) {
            tracing::info!(resource, error = error.to_string(), "the watch broke; opening it again");
        } else {
            self.retry_log.report(&self.api, resource, error);
        }
        let costly = was_listing
            && !matches!(error, api::Error::Transport(_))
            && !matches!(error.code(), Some(401 | 403 | 429 | 503));
        (if costly { FAILING_BACKOFF } else { UNREACHABLE_BACKOFF }, error.retry_after())
    }

    fn resumed(&self) -> State {
        match self.state {
            State::Watch(version) => State::Verify(version),
            other => other,
        }
    }

    async fn step(&mut self) -> Result<(), api::Error> {
        match self.state {
            State::List => self.state = State::Watch(self.list().await?),
            State::Verify(version)
                if crate::api::current_version(&self.api, &self.collection).await? < version =>
            {
                tracing::warn!(
                    "the API server's resourceVersion went back, as after an etcd restore; listing everything again"
                );
                self.send(Input::RolledBack).await;
                // The driver answers with an order to list.
                std::future::pending::<()>().await;
            }
            State::Verify(version) => self.state = State::Watch(version),
            State::Watch(version) => {
                self.watch(version).await?;
                self.state = self.resumed();
            }
        }
        Ok(())
    }

    async fn list(&mut self) -> Result<u64, api::Error> {
        let kind = self.collection.kind;
        self.ledger.start_list();
        self.send(Input::ListStarted(kind)).await;
        let mut lister = Lister::new(&self.api, &self.collection);
        while let Some(object) = lister.next().await? {
            self.ledger.put(&object);
            self.send(Input::Put(object)).await;
        }
        let version = lister.version.unwrap_or_default();
        self.send_at(version, Input::ListEnded(kind, version)).await;
        self.first_list = None;
        Ok(version)
    }

    async fn watch(&mut self, version: u64) -> Result<(), api::Error> {
        let kind = self.collection.kind;
        let mut watch = Watch::open(&self.api, &self.collection, version).await?;
        self.retry_log.resolve(kind.name());
        self.ledger.note_watch_up();
        self.send(Input::WatchUp(kind)).await;
        while let Some(event) = watch.next().await? {
            tracing::trace!(?event, "watch event");
            let (version, input) = match event {
                Event::Put(version, object) => (version, object.map(Input::Put)),
                Event::Delete(version, object) => (version, object.map(Input::Delete)),
                Event::Bookmark(version) => (version, None),
                Event::Error(status) => return Err(api::Error::Status { status, retry_after: None }),
            };
            match &input {
                Some(Input::Put(object)) => self.ledger.put(object),
                Some(Input::Delete(object)) => self.ledger.remove(object),
                _ => {}
            }
            self.ledger.reach(version);
            self.send_at(version, input.unwrap_or(Input::Bookmark)).await;
            self.state = State::Watch(version);
        }
        if !watch.is_at_its_timeout() {
            self.ledger.note_break();
        }
        Ok(())
    }

    async fn send(&self, input: Input) {
        self.send_at(0, input).await;
    }

    /// The driver ends these tasks when it goes away.
    async fn send_at(&self, version: u64, input: Input) {
        self.inputs.send(Message { resource: self.collection.kind, version, input }).await.ok();
    }
}
