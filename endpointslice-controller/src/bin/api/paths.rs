//! The URLs of the four watched kinds.

use endpointslice_core::Slice;
use endpointslice_core::reconciler::Kind;

use super::{Call, Verb};

/// The kind's name in URLs, in RBAC and in our metrics.
pub fn resource(kind: Kind) -> &'static str {
    match kind {
        Kind::Pod => "pods",
        Kind::Service => "services",
        Kind::Node => "nodes",
        _ => "endpointslices",
    }
}

fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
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
        let group = if kind == Kind::Slice { "/apis/discovery.k8s.io/v1" } else { "/api/v1" };
        let scope = namespace
            .filter(|_| kind != Kind::Node)
            .map(|namespace| format!("/namespaces/{}", escape(namespace)));
        Self {
            kind,
            path: format!("{group}{}/{}", scope.unwrap_or_default(), resource(kind)),
            selector: None,
        }
    }

    /// Narrows slices to those of one manager. Other kinds stay whole.
    pub fn managed_by(self, manager: &str) -> Self {
        Self {
            selector: (self.kind == Kind::Slice).then(|| format!("{}={manager}", Slice::MANAGED_BY_LABEL)),
            ..self
        }
    }

    /// A call on the collection itself: a list, a watch or a create.
    pub fn call<'a>(&'a self, verb: Verb, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> Call {
        let selector = self.selector.as_deref().map(|selector| ("labelSelector", selector));
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(parameters.into_iter().chain(selector))
            .finish();
        let path = if query.is_empty() { self.path.clone() } else { format!("{}?{query}", self.path) };
        Call::protobuf(verb, resource(self.kind), path)
    }

    /// A call on one of its objects.
    pub fn call_on(&self, verb: Verb, name: &str) -> Call {
        Call::protobuf(verb, resource(self.kind), format!("{}/{}", self.path, escape(name)))
    }
}
