//! Reads what the rules are about. Each kind is listed once, however many Services are asked about.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use anyhow::{Context, anyhow};
use endpointslice_core::cluster;
use k8s_openapi::List;
use k8s_openapi::api::core::v1::{Namespace, Pod, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use serde_json::Value;

use super::rules::{Kind, Place, RULES, Rule};
use super::subject::Subject;
use crate::api::{self, Api, Call, JsonCollection, Verb};

/// The Pods of a Service are much alike.
const SAMPLE_OF_PODS: &str = "20";

/// An object that depends on a Service's `spec.selector`.
pub struct Reader {
    /// Its kind and name.
    pub object: String,
    pub harm: &'static str,
    pub way_out: &'static str,
}

impl fmt::Display for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}. {}", self.object, self.harm, self.way_out)
    }
}

/// How the server serves a kind.
#[derive(Clone)]
struct Served {
    api_version: String,
    kind: String,
}

/// The objects, or why they could not be listed.
type Listing = Result<Rc<[Value]>, String>;

pub struct Finder {
    api: Api,
    groups: Option<APIGroupList>,
    served: HashMap<Kind, Option<Served>>,
    listed: HashMap<(Kind, Option<String>), Listing>,
}

fn cannot(doing: &str, error: &api::Error) -> anyhow::Error {
    if error.code() == Some(403) {
        anyhow!("you may not {doing}")
    } else {
        anyhow!("cannot {doing}: {error}")
    }
}

impl Finder {
    pub fn new(api: Api) -> Self {
        Self { api, groups: None, served: HashMap::new(), listed: HashMap::new() }
    }

    /// The readers of a Service's selector, and an error for each thing that could not be looked at.
    pub async fn find(&mut self, service: &Service) -> Vec<anyhow::Result<Reader>> {
        let selector = cluster::Service::try_from(service).ok().and_then(|it| it.effective_selector());
        let Some(selector) = selector else { return Vec::new() };
        let pairs = selector.requirements().filter_map(|it| Some((it.key().into(), it.value()?.into())));
        let mut subject = Subject {
            service,
            selector: pairs.collect(),
            namespace_labels: Default::default(),
            some_pods: Vec::new(),
        };
        let mut found = Vec::new();
        let mut has_context = false;
        for rule in RULES {
            let (kind, objects) = match self.objects(rule, service).await {
                Ok(Some(listed)) => listed,
                Ok(None) => continue,
                Err(error) => {
                    found.push(Err(error));
                    continue;
                }
            };
            if rule.needs_context && !objects.is_empty() && !has_context {
                has_context = true;
                found.extend(self.add_context(&mut subject, &selector.to_string()).await.err().map(Err));
            }
            for object in objects.iter().filter(|object| (rule.test)(object, &subject)) {
                let parts = ["namespace", "name"].map(|field| object["metadata"][field].as_str());
                let name = parts.into_iter().flatten().collect::<Vec<_>>().join("/");
                found.push(Ok(Reader {
                    object: format!("{kind} {name}"),
                    harm: rule.harm,
                    way_out: rule.way_out,
                }));
            }
        }
        found.dedup_by(|a, b| matches!((a, b), (Err(a), Err(b)) if a.to_string() == b.to_string()));
        found
    }

    /// A rule's objects and the name of their kind. `None` if the rule does not hold in this cluster.
    async fn objects(
        &mut self,
        rule: &Rule,
        service: &Service,
    ) -> anyhow::Result<Option<(String, Rc<[Value]>)>> {
        let mut holds = rule.requires.is_empty();
        for &kind in rule.requires {
            holds |= self.served(kind).await?.is_some();
        }
        let (kind, namespace) = match rule.place {
            _ if !holds => return Ok(None),
            Place::Service => return Ok(Some(("Service".into(), [serde_json::to_value(service)?].into()))),
            Place::SameNamespace(kind) => (kind, service.metadata.namespace.clone()),
            Place::Anywhere(kind) => (kind, None),
        };
        let Some(served) = self.served(kind).await? else { return Ok(None) };
        let key = (kind, namespace);
        if !self.listed.contains_key(&key) {
            let ((group, resource), namespace) = &key;
            let objects = JsonCollection::new(&served.api_version, resource, namespace.as_deref())
                .list(&self.api, &[])
                .await;
            let place =
                namespace.as_ref().map_or("all namespaces".into(), |name| format!("namespace {name}"));
            let doing = format!("list {resource}.{group} in {place}");
            self.listed.insert(
                key.clone(),
                objects.map(Rc::from).map_err(|error| cannot(&doing, &error).to_string()),
            );
        }
        Ok(Some((served.kind, self.listed[&key].clone().map_err(anyhow::Error::msg)?)))
    }

    /// `None` if it is not installed. A list would not tell, since RBAC answers before the server looks.
    async fn served(&mut self, kind @ (group, resource): Kind) -> anyhow::Result<Option<Served>> {
        if let Some(served) = self.served.get(&kind) {
            return Ok(served.clone());
        }
        let discover = |path: String| Call::json(Verb::Get, "discovery", path);
        let failed = |error: api::Error| cannot("see which kinds are installed", &error);
        if self.groups.is_none() {
            self.groups = self.api.fetch_json(&discover("/apis".into())).await.map_err(failed)?;
        }
        let groups =
            &self.groups.as_ref().context("the server does not say which kinds are installed")?.groups;
        let mut served = None;
        for version in groups.iter().filter(|it| it.name == group).flat_map(|it| &it.versions) {
            let call = discover(format!("/apis/{}", version.group_version));
            let list: Option<APIResourceList> = self.api.fetch_json(&call).await.map_err(failed)?;
            if let Some(found) =
                list.into_iter().flat_map(|list| list.resources).find(|it| it.name == resource)
            {
                served = Some(Served { api_version: version.group_version.clone(), kind: found.kind });
                break;
            }
        }
        self.served.insert(kind, served.clone());
        Ok(served)
    }

    async fn add_context(&self, subject: &mut Subject<'_>, selector: &str) -> anyhow::Result<()> {
        let name = subject.namespace().to_owned();
        let call = JsonCollection::of::<Namespace>(None).call_on(Verb::Get, &name);
        let namespace = self.api.fetch_json::<Namespace>(&call).await;
        let namespace = namespace.map_err(|error| cannot(&format!("get the namespace {name}"), &error))?;
        subject.namespace_labels = namespace.and_then(|it| it.metadata.labels).unwrap_or_default();
        let parameters = [("labelSelector", selector), ("limit", SAMPLE_OF_PODS)];
        let call = JsonCollection::of::<Pod>(Some(&name)).call(Verb::List, &parameters);
        let pods = self.api.fetch_json::<List<Pod>>(&call).await;
        let pods = pods.map_err(|error| cannot(&format!("list pods in namespace {name}"), &error))?;
        subject.some_pods = pods.map(|list| list.items).unwrap_or_default();
        Ok(())
    }
}
