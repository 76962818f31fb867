//! Watches the slices as kube-proxy would, and times each awaited change.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use k8s_pb::api::discovery::v1::{Endpoint, EndpointSlice};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::api::{Api, Object};

/// The name of an endpoint's Pod.
pub fn pod_of(endpoint: &Endpoint) -> &str {
    endpoint.target_ref.as_ref().map_or("", |pod| pod.name())
}

/// A condition of an endpoint whose changes are timed.
#[derive(Clone, Copy)]
pub enum Condition {
    Ready,
    Serving,
}

impl Condition {
    const ALL: [Self; 2] = [Self::Ready, Self::Serving];

    /// The Pods for which it holds in a slice.
    fn pods(self, slice: &EndpointSlice) -> impl Iterator<Item = &str> {
        let holds = move |endpoint: &&Endpoint| {
            endpoint.conditions.as_ref().is_some_and(|it| match self {
                Self::Ready => it.ready(),
                Self::Serving => it.serving(),
            })
        };
        slice.endpoints.iter().filter(holds).map(pod_of)
    }
}

struct Awaited {
    holds: bool,
    sent: Instant,
}

/// One condition, over all slices.
#[derive(Default)]
struct Timing {
    /// In how many slices it holds for a Pod, which may be in two while it moves.
    copies: HashMap<String, u32>,
    awaited: HashMap<String, Awaited>,
}

/// What has been seen so far.
#[derive(Default)]
pub struct View {
    pub slices: HashMap<String, EndpointSlice>,
    pub last_event: Option<Instant>,
    timings: [Timing; Condition::ALL.len()],
    seen: Seen,
}

/// What the watch has brought in one measurement.
#[derive(Default)]
pub struct Seen {
    pub bytes: usize,
    pub withdrawals: Vec<Duration>,
    pub additions: Vec<Duration>,
}

impl View {
    pub fn awaited(&self) -> usize {
        self.timings.iter().map(|timing| timing.awaited.len()).sum()
    }

    fn replace(&mut self, name: &str, new: Option<EndpointSlice>, received: Instant) {
        self.last_event = Some(received);
        let old = self.slices.remove(name);
        for condition in Condition::ALL {
            let Timing { copies, awaited } = &mut self.timings[condition as usize];
            let pods = |slice| condition.pods(slice);
            for pod in new.iter().flat_map(pods) {
                *copies.entry(pod.into()).or_default() += 1;
            }
            for pod in old.iter().flat_map(pods) {
                match copies.get_mut(pod) {
                    Some(count) if *count > 1 => *count -= 1,
                    _ => drop(copies.remove(pod)),
                }
            }
            for pod in old.iter().chain(&new).flat_map(pods) {
                if let Some(&Awaited { holds, sent }) = awaited.get(pod)
                    && holds == copies.contains_key(pod)
                {
                    let latencies = if holds { &mut self.seen.additions } else { &mut self.seen.withdrawals };
                    latencies.push(received.saturating_duration_since(sent));
                    awaited.remove(pod);
                }
            }
        }
        self.slices.extend(new.map(|slice| (name.into(), slice)));
    }
}

pub struct Observer {
    view: watch::Sender<View>,
    task: JoinHandle<()>,
}

impl Observer {
    pub fn start(api: Api) -> Self {
        let view = watch::Sender::new(View::default());
        let shared = view.clone();
        let task = tokio::spawn(async move {
            // Watches end when the server restarts. If one stays down, the wait for right slices fails.
            while follow(&api, &shared).await.is_err() {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        });
        Self { view, task }
    }

    pub fn view(&self) -> watch::Ref<'_, View> {
        self.view.borrow()
    }

    /// Starts the clock on a condition of a Pod coming to hold, or ceasing to.
    pub fn expect(&self, pod: &str, condition: Condition, holds: bool) {
        self.view.send_modify(|view| {
            view.timings[condition as usize]
                .awaited
                .insert(pod.into(), Awaited { holds, sent: Instant::now() });
        });
    }

    /// Waits until every expected change has been seen.
    pub async fn caught_up(&self) {
        // `self` holds a sender, so the channel cannot close.
        let _ = self.view.subscribe().wait_for(|view| view.awaited() == 0).await;
    }

    /// What was seen since the last call. Changes that are still awaited are given up.
    pub fn take_seen(&self) -> Seen {
        let mut seen = Seen::default();
        self.view.send_modify(|view| {
            view.timings.iter_mut().for_each(|timing| timing.awaited.clear());
            seen = std::mem::take(&mut view.seen);
        });
        seen
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn follow(api: &Api, view: &watch::Sender<View>) -> Result<()> {
    let (slices, version) = api.list::<EndpointSlice>().await?;
    view.send_modify(|view| {
        let mut gone: std::collections::HashSet<_> = view.slices.keys().cloned().collect();
        for slice in slices {
            let name = slice.name().to_owned();
            gone.remove(&name);
            view.replace(&name, Some(slice), Instant::now());
        }
        gone.iter().for_each(|name| view.replace(name, None, Instant::now()));
    });
    let mut watch = api.watch::<EndpointSlice>(&version).await?;
    loop {
        let event = watch.next::<EndpointSlice>().await?;
        let name = event.object.name().to_owned();
        view.send_modify(|view| {
            view.seen.bytes += event.bytes;
            view.replace(&name, (!event.deleted).then_some(event.object), event.received)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use k8s_pb::api::core::v1::ObjectReference;
    use k8s_pb::api::discovery::v1::EndpointConditions;

    fn slice(pods: &[(&str, bool)]) -> Option<EndpointSlice> {
        let endpoint = |&(pod, ready): &(&str, bool)| Endpoint {
            target_ref: Some(ObjectReference { name: Some(pod.into()), ..Default::default() }),
            conditions: Some(EndpointConditions { ready: Some(ready), ..Default::default() }),
            ..Default::default()
        };
        Some(EndpointSlice { endpoints: pods.iter().map(endpoint).collect(), ..Default::default() })
    }

    #[test]
    fn a_withdrawal_is_timed_to_the_event_that_takes_the_last_ready_copy() {
        let sent = Instant::now();
        let after = |seconds| sent + Duration::from_secs(seconds);
        let mut view = View::default();
        view.replace("one", slice(&[("a", true), ("b", true)]), sent);
        view.replace("two", slice(&[("a", true)]), sent);
        view.timings[Condition::Ready as usize].awaited.insert("a".into(), Awaited { holds: false, sent });

        view.replace("one", slice(&[("a", true), ("b", false)]), after(1));
        view.replace("two", None, after(2));
        view.replace("one", slice(&[("a", false), ("b", false)]), after(3));

        assert_eq!(view.seen.withdrawals, [Duration::from_secs(3)]);
        assert_eq!(view.awaited(), 0);
    }
}
