//! Seeded random stories. `E2E_SEEDS=100..200` plays others.

use anyhow::{Context, Result};
use e2e::{
    ControlPlane, Controller, Namespace, PodBuilder, SELECTOR_ANNOTATION, ServiceBuilder, ZONE_LABEL,
    eventually, node, pod, pod_ip, service,
};
use fastrand::Rng;
use serde_json::{Value, json};

use super::endpoints_objects;
use super::twins::{Story, Twins, report};

const MAX_ENDPOINTS: usize = 3;
const STEPS: usize = 20;
const NODES: usize = 3;
const APPS: [&str; 2] = ["web", "db"];
const SERVICES: [&str; 3] = ["web", "db", "extra"];

#[tokio::test]
async fn random_stories_give_the_same_slices_as_upstream() -> Result<()> {
    let twins = Twins::start(MAX_ENDPOINTS).await?;
    report(seeds()?.map(async |seed: u64| {
        let story = twins.story(&format!("seed-{seed}")).await?;
        play(&story, seed).await.with_context(|| format!("seed {seed}"))
    }))
    .await
}

/// Each story is played in two namespaces, and in the second its Services are annotated.
#[tokio::test]
async fn random_stories_give_the_same_endpoints_objects_as_upstream() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let _upstream = Controller::endpoints_only(&plane).unlimited().start().await?;
    let _ours = Controller::ours(&plane).args(["--services=annotated"]).unlimited().start().await?;
    let minor_version = plane.minor_version().await?;
    let stories = seeds()?.map(async |seed: u64| {
        let upstreams = plane.namespace(&format!("upstream-{seed}")).await?;
        let ours = plane.namespace(&format!("ours-{seed}")).await?;
        let mut author =
            Author { rng: Rng::with_seed(seed), seed, minor_version, pods: Vec::new(), created: 0 };
        let mut changes = author.opening();
        for number in 0..=STEPS {
            for change in &changes {
                change.apply(&upstreams).await?;
                if let Some(change) = change.annotated() {
                    change.apply(&ours).await?;
                }
            }
            if changes.iter().any(|change| matches!(change, Change::Fail(_))) {
                for name in SERVICES {
                    upstreams
                        .patch_service(
                            name,
                            json!({"metadata": {"annotations": {"prod": number.to_string()}}}),
                        )
                        .await?;
                }
            }
            let is_same = || endpoints_objects::compare(&upstreams, &ours, &SERVICES);
            eventually(&format!("seed {seed}, step {number}: {changes:?}"), is_same).await?;
            changes = author.changes();
        }
        Ok(())
    });
    report(stories).await
}

fn seeds() -> Result<std::ops::Range<u64>> {
    let seeds = std::env::var("E2E_SEEDS").unwrap_or_else(|_| "0..6".to_owned());
    let (first, end) = seeds.split_once("..").context("E2E_SEEDS is not of the form 100..200")?;
    Ok(first.parse()?..end.parse()?)
}

async fn play(story: &Story, seed: u64) -> Result<()> {
    let minor_version = story.ours.minor_version;
    let mut author = Author { rng: Rng::with_seed(seed), seed, minor_version, pods: Vec::new(), created: 0 };
    let mut changes = author.opening();
    for number in 0..=STEPS {
        story
            .step(&format!("{number}: {changes:?}"), async |side| {
                for change in &changes {
                    change.apply(side).await?;
                }
                if changes.iter().any(Change::is_overlooked_by_upstream) {
                    side.prod_upstream_until(async || side.check_exact(MAX_ENDPOINTS).await).await?;
                }
                Ok(())
            })
            .await?;
        changes = author.changes();
    }
    Ok(())
}

#[derive(Clone, Debug)]
enum Change {
    CreateNode(String),
    SetZone(String, Option<&'static str>),
    CreatePod(PodBuilder),
    SetApp(String, &'static str),
    SetReady(String, bool),
    SetAddresses(String, Vec<String>),
    Terminate(String),
    Fail(String),
    Delete(String),
    CreateService(ServiceBuilder),
    PatchService(&'static str, Value),
}

impl Change {
    fn is_overlooked_by_upstream(&self) -> bool {
        matches!(self, Self::CreateNode(_) | Self::SetZone(..) | Self::Fail(_))
    }

    /// The same change to a namespace whose Services are annotated. The Nodes are shared.
    fn annotated(&self) -> Option<Self> {
        let moved = |object: &Value| {
            let app = object["spec"]["selector"]["app"].as_str()?;
            Some(
                json!({"metadata": {"annotations": {SELECTOR_ANNOTATION: format!("app={app}")}}, "spec": {"selector": null}}),
            )
        };
        Some(match self {
            Self::CreateNode(_) | Self::SetZone(..) => return None,
            Self::CreateService(service) => Self::CreateService(service.clone().with(moved(service.json())?)),
            Self::PatchService(name, patch) => {
                Self::PatchService(name, moved(patch).unwrap_or_else(|| patch.clone()))
            }
            other => other.clone(),
        })
    }

    async fn apply(&self, side: &Namespace) -> Result<()> {
        let label = |key: &str, value: Option<&str>| json!({"metadata": {"labels": {key: value}}});
        match self {
            Self::CreateNode(name) => side.nodes().create(&node(name).zone("a")).await.map(drop),
            Self::SetZone(name, zone) => side.nodes().patch(name, label(ZONE_LABEL, *zone)).await.map(drop),
            Self::CreatePod(pod) => side.create_pod(pod).await.map(drop),
            Self::SetApp(name, app) => side.patch_pod(name, label("app", Some(app))).await.map(drop),
            Self::SetReady(name, ready) => side.set_ready(name, *ready).await.map(drop),
            Self::SetAddresses(name, ips) => {
                let list: Value = ips.iter().map(|ip| json!({"ip": ip})).collect();
                side.patch_pod_status(name, json!({"podIP": ips.first(), "podIPs": list})).await.map(drop)
            }
            Self::Terminate(name) => side.terminate_pod(name).await,
            Self::Fail(name) => side.patch_pod_status(name, json!({"phase": "Failed"})).await.map(drop),
            Self::Delete(name) => side.delete_pod(name).await,
            Self::CreateService(service) => side.create_service(service).await.map(drop),
            Self::PatchService(name, patch) => side.patch_service(name, patch.clone()).await.map(drop),
        }
    }
}

/// Invents changes that the API server will accept.
struct Author {
    rng: Rng,
    seed: u64,
    minor_version: u32,
    pods: Vec<String>,
    created: u32,
}

impl Author {
    fn opening(&mut self) -> Vec<Change> {
        let mut changes: Vec<_> = (0..NODES).map(|index| Change::CreateNode(self.node_name(index))).collect();
        changes.extend((0..10).map(|_| self.new_pod()));
        changes.extend(SERVICES.map(|name| Change::CreateService(self.service(name))));
        changes
    }

    fn changes(&mut self) -> Vec<Change> {
        (0..self.rng.usize(1..=3)).map(|_| self.change()).collect()
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn node_name(&self, index: usize) -> String {
        format!("seed-{}-node-{index}", self.seed)
    }

    fn any_node(&mut self) -> String {
        let index = self.rng.usize(..NODES);
        self.node_name(index)
    }

    /// From a small pool, so that Pods share addresses.
    fn addresses(&mut self) -> Vec<String> {
        let index = self.rng.u32(..20);
        let both = [pod_ip(index).to_string(), format!("fd00::1:{index}")];
        both[self.pick(&[0..2, 0..2, 0..2, 0..1, 1..2, 0..0])].to_vec()
    }

    fn new_pod(&mut self) -> Change {
        self.created += 1;
        let addresses = self.addresses();
        let mut pod = pod(self.pick(&APPS), self.created)
            .on(&self.any_node())
            .ips(&addresses.iter().map(String::as_str).collect::<Vec<_>>())
            .ready(self.rng.u8(..4) > 0)
            .spec(json!({"hostname": self.pick(&[None, Some("host")]), "subdomain": self.pick(&SERVICES)}));
        if let Some(number) = self.pick(&[Some(8080), Some(8080), Some(8081), None]) {
            pod = pod.port("http", number);
        }
        self.pods.push(pod.name().to_owned());
        Change::CreatePod(pod)
    }

    fn service(&mut self, name: &str) -> ServiceBuilder {
        let service =
            service(name).selecting(self.pick(&APPS)).with(self.service_patch()).with(self.service_patch());
        if self.rng.u8(..3) == 0 { service.headless() } else { service }
    }

    fn service_patch(&mut self) -> Value {
        let distributions = [None, Some("PreferClose"), Some("PreferSameZone"), Some("PreferSameNode")];
        let known = if self.minor_version >= 34 { 4 } else { 2 };
        let spec = match self.rng.u8(..7) {
            0 => return json!({"metadata": {"labels": {"team": self.pick(&[None, Some("a"), Some("b")])}}}),
            1 => json!({"selector": {"app": self.pick(&APPS)}}),
            2 => json!({"publishNotReadyAddresses": self.rng.bool()}),
            3 => json!({"ipFamilyPolicy": self.pick(&["SingleStack", "RequireDualStack"])}),
            4 => json!({"trafficDistribution": self.pick(&distributions[..known])}),
            _ => {
                let ports = (0..self.rng.u8(1..=2)).map(|index| {
                    let target = self.pick(&[json!("http"), json!(8080), json!(9090)]);
                    json!({"name": format!("port-{index}"), "port": 80 + index, "targetPort": target})
                });
                json!({"ports": ports.collect::<Value>()})
            }
        };
        json!({"spec": spec})
    }

    fn change(&mut self) -> Change {
        if self.pods.is_empty() {
            return self.new_pod();
        }
        let index = self.rng.usize(..self.pods.len());
        let name = self.pods[index].clone();
        match self.rng.u8(..16) {
            0..3 => self.new_pod(),
            3..5 => Change::SetReady(name, self.rng.bool()),
            5 => Change::SetApp(name, self.pick(&APPS)),
            6 => Change::SetAddresses(name, self.addresses()),
            7 => Change::Terminate(name),
            // The server removes a finished Pod as soon as it is deleted, so it gets no further changes.
            8 => Change::Fail(self.pods.swap_remove(index)),
            9 => Change::Delete(self.pods.swap_remove(index)),
            10..12 => {
                // Upstream 1.31 hints an endpoint without a zone for the zone "".
                let known = if self.minor_version >= 34 { 4 } else { 3 };
                Change::SetZone(self.any_node(), self.pick(&[Some("a"), Some("b"), Some("c"), None][..known]))
            }
            _ => Change::PatchService(self.pick(&SERVICES), self.service_patch()),
        }
    }
}
