//! The URLs of the four watched kinds.

use endpointslice_core::Slice;
use endpointslice_core::reconciler::Kind;
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};

use super::{Call, Verb};

/// Whether `text` can be the name of a namespace or an object, and so a segment of a URL's path.
pub fn is_object_name(text: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 253
        && text.split('.').all(|part| part.starts_with(is_edge) && part.ends_with(is_edge))
        && text.chars().all(|c| is_edge(c) || c == '-' || c == '.')
}

pub(super) fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

pub(super) fn collection_path(api_version: &str, resource: &str, namespace: Option<&str>) -> String {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let kind = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, ""), resource);
    <DynamicObject as kube::Resource>::url_path(&kind, namespace.map(escape).as_deref())
}

/// The objects of one kind, in one namespace or in all.
#[derive(Clone, Debug)]
pub struct Collection {
    pub kind: Kind,
    path: String,
    selector: Option<String>,
}

impl Collection {
    pub fn new(kind: Kind, namespace: Option<&str>) -> Self {
        let api_version = if kind == Kind::Slice { "discovery.k8s.io/v1" } else { "v1" };
        let namespace = if kind == Kind::Node { None } else { namespace };
        Self { kind, path: collection_path(api_version, kind.name(), namespace), selector: None }
    }

    /// Narrows slices to those of one manager. Other kinds stay whole.
    pub fn managed_by(self, manager: &str) -> Self {
        Self {
            selector: (self.kind == Kind::Slice).then(|| format!("{}={manager}", Slice::MANAGED_BY_LABEL)),
            ..self
        }
    }

    /// Narrows slices to those of one Service.
    pub fn of_service(self, service: &str) -> Self {
        let own = format!("{}={service}", Slice::SERVICE_NAME_LABEL);
        let terms: Vec<String> = self.selector.into_iter().chain([own]).collect();
        Self { selector: Some(terms.join(",")), ..self }
    }

    /// Without a selector, the first object will do to end a page.
    pub(super) fn unselected(&self) -> Self {
        Self { selector: None, ..self.clone() }
    }

    /// A call on the collection itself: a list, a watch or a create.
    pub fn call<'a>(&'a self, verb: Verb, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> Call {
        let selector = self.selector.as_deref().map(|selector| ("labelSelector", selector));
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(parameters.into_iter().chain(selector))
            .finish();
        let path = if query.is_empty() { self.path.clone() } else { format!("{}?{query}", self.path) };
        Call::protobuf(verb, self.kind.name(), path)
    }

    /// A call on one of its objects.
    pub fn call_on(&self, verb: Verb, name: &str) -> Call {
        Call::protobuf(verb, self.kind.name(), format!("{}/{}", self.path, escape(name)))
    }
}
