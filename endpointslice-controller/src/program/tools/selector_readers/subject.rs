//! The Service that the rules are asked about.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

pub type Labels = BTreeMap<String, String>;

pub struct Subject<'a> {
    pub service: &'a Service,
    /// What `spec.selector` holds, or would hold after a release.
    pub selector: Labels,
    /// These two are read only for the rules that ask.
    pub namespace_labels: Labels,
    pub some_pods: Vec<Pod>,
}

impl Subject<'_> {
    pub fn name(&self) -> &str {
        self.service.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.service.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.service.annotations().get(key).map(String::as_str)
    }

    /// Whether any value at any of these paths is the Service's name.
    pub fn is_named_at(&self, object: &Value, paths: &[&str]) -> bool {
        paths.iter().flat_map(|path| values_at(object, path)).any(|name| name == self.name())
    }
}

/// The values at a path of keys with dots between. A list on the way stands for each of its items.
pub fn values_at<'a>(object: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut values = vec![object];
    for key in path.split('.') {
        let children = values.into_iter().filter_map(|value| value.get(key));
        values = children
            .flat_map(|child| child.as_array().map_or(std::slice::from_ref(child), Vec::as_slice))
            .filter(|child| !child.is_null())
            .collect();
    }
    values
}

/// Whether a `LabelSelector` matches. An absent one matches all.
pub fn matches(selector: &Value, labels: &Labels) -> bool {
    let selector = serde_json::from_value::<LabelSelector>(selector.clone()).unwrap_or_default();
    Selector::try_from(selector).is_ok_and(|selector| selector.matches(labels))
}
