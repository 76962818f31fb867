//! The cluster that the contenders run on, and the race's own record of what is in it.

mod api;
mod change;
mod etcd;
mod model;
mod objects;
mod observer;

pub use api::Api;
pub use change::{Change, Pace, Script, Step};
pub use objects::{Machine, Topology, ZONES};
pub use observer::pod_of;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use e2e::{ControlPlane, eventually};
use futures::stream::FuturesUnordered;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_pb::api::core::v1::{Node, Pod, Service};
use tokio::time::{Instant, sleep_until};

use crate::load::Size;
use crate::pod::{NAMESPACE, Replica};
use crate::protobuf::encode;
use etcd::Etcd;
use model::Model;
use observer::{Condition, Observer};

/// The large Service's name.
pub const LARGE: &str = "large";
/// How the small Services' names begin.
pub const SMALL: &str = "small-";
/// How the names begin of all that a scenario adds.
pub const TEMPORARY: &str = "temporary-";

/// A step does not start until the one this many places before it is done.
pub const IN_FLIGHT: usize = 16;
/// How many Pods etcd may be ahead of the API server. It is slow to serve a watcher that fell far behind.
const STRIDE: usize = 2000;

pub struct Cluster {
    pub observer: Observer,
    pub api: Api,
    pub model: Model,
    pub plane: ControlPlane,
    etcd: Etcd,
    lasting_nodes: Vec<String>,
    last_serial: u32,
}

impl Cluster {
    pub async fn start() -> Result<Self> {
        let plane =
            ControlPlane::builder().etcd_arg(format!("--quota-backend-bytes={}", 8u64 << 30)).start().await?;
        plane.namespace(NAMESPACE).await?;
        let api = Api::connect(&plane).await?;
        Ok(Self {
            // On a connection of its own, like any consumer.
            observer: Observer::start(Api::connect(&plane).await?),
            api,
            model: Model::default(),
            etcd: Etcd::new(&plane.etcd_url()),
            plane,
            lasting_nodes: Vec::new(),
            last_serial: 0,
        })
    }

    pub async fn load(&mut self, size: Size, progress: impl Fn(String)) -> Result<()> {
        progress(format!("creating {} Nodes and {} Services", size.nodes, size.small_services + 1));
        self.lasting_nodes = (0..size.nodes).map(|index| format!("node-{index}")).collect();
        let join = |(name, zone): (&String, _)| vec![Change::CreateNode(Machine::new(name.clone(), zone))];
        let joins = self.lasting_nodes.iter().zip(ZONES.into_iter().cycle()).map(join).collect();
        self.play(joins, Pace::FlatOut).await?;

        let namespace = |index: usize| match index % size.namespaces {
            0 => NAMESPACE.to_owned(),
            number => format!("{NAMESPACE}-{number}"),
        };
        for index in 1..size.namespaces {
            self.plane.namespace(&namespace(index)).await?;
        }
        let small: Vec<_> =
            (0..size.small_services).map(|index| (namespace(index), format!("{SMALL}{index}"))).collect();
        let mut pods = self.replicas(LARGE, size.large_pods);
        for (namespace, app) in &small {
            let replicas = self.replicas(app, size.small_pods).into_iter();
            pods.extend(replicas.map(|pod| Replica { namespace: namespace.clone(), ..pod }));
        }
        self.add_services_in(small, Topology::Off).await?;
        self.add_services([LARGE.into()], Topology::Off).await?;
        for part in pods.chunks(5 * STRIDE) {
            self.store(part.to_vec()).await?;
            progress(format!("loaded {} of {} Pods", self.model.pods.len(), pods.len()));
        }
        Ok(())
    }

    /// New Pods, spread over the lasting Nodes, that are not yet in the cluster.
    pub fn replicas(&mut self, app: &str, count: usize) -> Vec<Replica> {
        let next = |_| {
            self.last_serial += 1;
            let node = &self.lasting_nodes[self.last_serial as usize % self.lasting_nodes.len()];
            Replica::new(app, self.last_serial, node)
        };
        (0..count).map(next).collect()
    }

    /// At most `count` Pods of the apps whose names begin so: random, but the same for every contender.
    pub fn sample(&self, apps: &str, count: usize) -> Vec<Replica> {
        let mut pods: Vec<_> = self.model.pods.values().filter(|pod| pod.app.starts_with(apps)).collect();
        fastrand::Rng::with_seed(0).shuffle(&mut pods);
        pods.into_iter().take(count).cloned().collect()
    }

    pub async fn add_services(
        &mut self,
        names: impl IntoIterator<Item = String>,
        topology: Topology,
    ) -> Result<()> {
        self.add_services_in(names.into_iter().map(|name| (NAMESPACE.into(), name)), topology).await
    }

    /// Takes each Service's namespace and name. No name may be used twice.
    async fn add_services_in(
        &mut self,
        all: impl IntoIterator<Item = (String, String)>,
        topology: Topology,
    ) -> Result<()> {
        let api = &self.api;
        let create = |(namespace, name): (String, String)| async move {
            api.create(&objects::service(&namespace, &name, topology)).await.map(|_| name)
        };
        let mut created = stream::iter(all).map(create).buffer_unordered(IN_FLIGHT);
        while let Some(name) = created.try_next().await? {
            self.model.services.insert(name, topology);
        }
        Ok(())
    }

    /// The selector comes last, so that the contender finds the slices there.
    pub async fn add_service_with_slices(
        &mut self,
        name: &str,
        slices: impl Iterator<Item = &[Replica]>,
    ) -> Result<()> {
        let mut service = objects::service(NAMESPACE, name, Topology::Off);
        let selector = std::mem::take(&mut service.spec.get_or_insert_default().selector);
        let mut service = self.api.create(&service).await?;
        let mut names = Vec::new();
        for pods in slices {
            names
                .push(api::Object::name(&self.api.create(&objects::slice(&service, pods)).await?).to_owned());
        }
        eventually("the slices to show", || async {
            ensure!(
                names.iter().all(|name| self.observer.view().slices.contains_key(name)),
                "some are missing"
            );
            Ok(())
        })
        .await?;
        service.spec.get_or_insert_default().selector = selector;
        self.api.update(&service, "race").await?;
        self.model.services.insert(name.into(), Topology::Off);
        Ok(())
    }

    /// Puts new Pods straight into etcd, and waits until the API server has them.
    pub async fn store(&mut self, pods: Vec<Replica>) -> Result<()> {
        for (last, others) in pods.chunks(STRIDE).filter_map(<[_]>::split_last) {
            self.etcd.put(others.iter().map(entry)).await?;
            self.etcd.put([entry(last)]).await?;
            eventually("the API server to cache the Pods", || {
                self.api.cached::<Pod>(&last.namespace, &last.name)
            })
            .await?;
        }
        self.model.pods.extend(pods.into_iter().map(|pod| (pod.name.clone(), pod)));
        Ok(())
    }

    /// Changes one Pod's readiness, with no need for the API server. A contender that publishes the change
    /// has listed the cluster since.
    pub async fn flip_in_storage(&mut self) -> Result<()> {
        let pod = self.model.pods.values_mut().next().context("there is no Pod")?;
        *pod = pod.flipped();
        self.etcd.put([entry(pod)]).await
    }

    /// Sends the steps on schedule, without waiting for any slice. Returns the number of writes.
    pub async fn play(&mut self, steps: Vec<Step>, pace: Pace) -> Result<usize> {
        steps.iter().flatten().for_each(|change| change.record(&mut self.model));
        let writes = steps.iter().map(Vec::len).sum();
        let cluster = &*self;
        let start = Instant::now();
        let play_step = |(index, step): (u32, Step)| async move {
            if let Pace::PerSecond(rate) = pace {
                sleep_until(start + Duration::from_secs(index.into()) / rate).await;
            }
            for change in &step {
                cluster.send(change).await?;
            }
            anyhow::Ok(())
        };
        stream::iter((0..).zip(steps)).map(play_step).buffered(IN_FLIGHT).try_collect::<()>().await?;
        Ok(writes)
    }

    /// Plays the scripts side by side. Returns the number of writes.
    pub async fn play_scripts(&mut self, scripts: Vec<Script>) -> Result<usize> {
        scripts.iter().flatten().for_each(|(_, change)| change.record(&mut self.model));
        let cluster = &*self;
        let start = Instant::now();
        let play = async |script: &Script| {
            for (at, change) in script {
                sleep_until(start + *at).await;
                cluster.send(change).await?;
            }
            anyhow::Ok(())
        };
        scripts.iter().map(play).collect::<FuturesUnordered<_>>().try_collect::<()>().await?;
        Ok(scripts.iter().map(Vec::len).sum())
    }

    async fn send(&self, change: &Change) -> Result<()> {
        let api = &self.api;
        match change {
            Change::CreatePod(pod) => api.create(&Pod { status: None, ..pod.running() }).await.map(drop),
            Change::Readiness(pod) => {
                let object = pod.running();
                self.observer.expect(&pod.name, Condition::Ready, pod.ready);
                api.update_status(&object).await
            }
            Change::Unready(pod) => {
                api.update_status(&Replica { ready: false, ..pod.clone() }.running()).await
            }
            Change::AnnotatePod(pod) => {
                let mut object = pod.running();
                let annotations = &mut object.metadata.get_or_insert_default().annotations;
                annotations.insert("example.com/checked".into(), fastrand::u64(..).to_string());
                api.update_status(&object).await
            }
            Change::TerminatePod(pod) => {
                self.observer.expect(&pod.name, Condition::Ready, false);
                api.delete::<Pod>(&pod.name, 30).await
            }
            Change::StopPod(pod) => {
                let object = pod.flipped().running();
                self.observer.expect(&pod.name, Condition::Serving, false);
                api.update_status(&object).await
            }
            Change::RemovePod(pod) => api.delete::<Pod>(&pod.name, 0).await,
            Change::CreateNode(node) => api.create(&node.node()).await.map(drop),
            Change::NodeSpec(node) => api.update(&node.node(), "cluster-autoscaler").await.map(drop),
            Change::NodeStatus(node) => api.update_status(&node.node()).await,
            Change::DeleteNode(node) => api.delete::<Node>(&node.name, 0).await,
        }
    }

    /// Only while no contender runs.
    pub async fn remove_slices(&self) -> Result<()> {
        self.etcd.delete_prefix(format!("/registry/endpointslices/{NAMESPACE}")).await?;
        eventually("the slices to go", || async {
            ensure!(self.observer.view().slices.is_empty(), "some are left");
            Ok(())
        })
        .await
    }

    pub async fn remove_temporary_pods(&mut self) -> Result<()> {
        self.etcd.delete(temporary(&mut self.model.pods).map(|name| key("pods", &name))).await
    }

    /// Also removes the Services' slices, as the garbage collector would.
    pub async fn remove_temporary_services_and_nodes(&mut self) -> Result<()> {
        for name in temporary(&mut self.model.services) {
            self.api.delete::<Service>(&name, 0).await?;
        }
        let mut keys: Vec<_> = temporary(&mut self.model.nodes).map(|name| node_key(&name)).collect();
        let is_temporary = |name: &&String| name.starts_with(TEMPORARY);
        keys.extend(
            self.observer.view().slices.keys().filter(is_temporary).map(|name| key("endpointslices", name)),
        );
        self.etcd.delete(keys).await
    }

    /// Clears up after a scenario that broke off, when the model may be ahead of the cluster.
    pub async fn discard_temporary(&mut self) -> Result<()> {
        self.remove_temporary_pods().await?;
        self.remove_temporary_services_and_nodes().await?;
        for prefix in [key("pods", TEMPORARY), key("endpointslices", TEMPORARY), node_key(TEMPORARY)] {
            self.etcd.delete_prefix(prefix).await?;
        }
        Ok(())
    }
}

/// Takes the temporary objects out of the model, and gives their names.
fn temporary<T>(objects: &mut BTreeMap<String, T>) -> impl Iterator<Item = String> {
    objects.extract_if(.., |name, _| name.starts_with(TEMPORARY)).map(|(name, _)| name)
}

fn key(resource: &str, name: &str) -> String {
    format!("/registry/{resource}/{NAMESPACE}/{name}")
}

fn node_key(name: &str) -> String {
    format!("/registry/minions/{name}")
}

fn entry(pod: &Replica) -> (String, Vec<u8>) {
    (format!("/registry/pods/{}/{}", pod.namespace, pod.name), encode(&pod.pod()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use prost::Message;

    /// As the server would send it, less what it draws by chance or from the clock.
    async fn stored(cluster: &Cluster, name: &str) -> Result<Pod> {
        let (pods, _) = cluster.api.list::<Pod>().await?;
        let mut pod = pods.into_iter().find(|pod| api::Object::name(pod) == name).context("no such Pod")?;
        assert!((3300..3700).contains(&pod.encoded_len()), "{} bytes", pod.encoded_len());
        let metadata = pod.metadata.get_or_insert_default();
        metadata.uid = None;
        metadata.resource_version = None;
        metadata.creation_timestamp = None;
        metadata.managed_fields.iter_mut().for_each(|entry| entry.time = None);
        metadata.managed_fields.sort_by(|a, b| a.manager.cmp(&b.manager));
        Ok(pod)
    }

    #[tokio::test]
    async fn a_pod_put_into_etcd_equals_one_created_through_the_api_server() -> Result<()> {
        let mut cluster = Cluster::start().await?;
        let pod = Replica::new(LARGE, 1, "node-0");

        cluster.play(vec![Change::start(&pod).into()], Pace::FlatOut).await?;
        let created = stored(&cluster, &pod.name).await?;
        cluster.play(vec![vec![Change::RemovePod(pod.clone())]], Pace::FlatOut).await?;
        cluster.store(vec![pod.clone()]).await?;

        assert_eq!(stored(&cluster, &pod.name).await?, created);
        Ok(())
    }
}
