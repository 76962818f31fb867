use bytes::Bytes;
use http::{Method, Request, Response, header};
use kube::client::Body;

use super::error::Error;
use crate::wire;

const JSON: &str = "application/json";
/// The server takes the name of our field manager from this.
pub const PROGRAM_NAME: &str = "endpointslice-controller";

/// What a call does, as RBAC and our metrics name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
}

impl Verb {
    pub fn name_and_method(self) -> (&'static str, Method) {
        match self {
            Self::Get => ("get", Method::GET),
            Self::List => ("list", Method::GET),
            Self::Watch => ("watch", Method::GET),
            Self::Create => ("create", Method::POST),
            Self::Update => ("update", Method::PUT),
            Self::Patch => ("patch", Method::PATCH),
            Self::Delete => ("delete", Method::DELETE),
        }
    }
}

/// One HTTP request.
pub struct Call {
    pub verb: Verb,
    pub resource: &'static str,
    path: String,
    media_type: &'static str,
    accept: &'static str,
    body: Bytes,
}

impl Call {
    pub fn protobuf(verb: Verb, resource: &'static str, path: String) -> Self {
        Self {
            verb,
            resource,
            path,
            media_type: wire::MEDIA_TYPE,
            accept: wire::MEDIA_TYPE,
            body: Bytes::new(),
        }
    }

    pub fn json(verb: Verb, resource: &'static str, path: String) -> Self {
        Self { media_type: JSON, accept: JSON, ..Self::protobuf(verb, resource, path) }
    }

    pub fn with_body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sends a body in protobuf, whatever the encoding of the answer.
    pub fn with_protobuf(self, body: Bytes) -> Self {
        Self { body, media_type: wire::MEDIA_TYPE, ..self }
    }

    /// Has the server answer with an object's metadata alone, in JSON.
    pub fn metadata_only(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1", ..self }
    }

    /// Has the server check the call and store nothing.
    pub fn dry_run(self) -> Self {
        self.with_parameter("dryRun", "All")
    }

    pub fn with_parameter(self, key: &str, value: &str) -> Self {
        let separator = if self.path.contains('?') { '&' } else { '?' };
        Self {
            path: format!(
                "{}{separator}{key}={}",
                self.path,
                String::from_iter(form_urlencoded::byte_serialize(value.as_bytes()))
            ),
            ..self
        }
    }

    /// Sends a manifest for a server-side apply.
    pub fn with_apply(self, manifest: &serde_json::Value) -> Self {
        Self { body: manifest.to_string().into(), media_type: "application/apply-patch+yaml", ..self }
    }

    /// Sends a list of operations, where a patch is otherwise merged.
    pub fn with_json_patch(self, operations: &serde_json::Value) -> Self {
        Self { body: operations.to_string().into(), media_type: "application/json-patch+json", ..self }
    }

    pub async fn send_with(&self, client: &kube::Client) -> Result<Response<Body>, Error> {
        client.send(self.request()?).await.map_err(|error| Error::transport(&error))
    }

    fn request(&self) -> Result<Request<Body>, Error> {
        let content_type = if self.verb == Verb::Patch && self.media_type == JSON {
            "application/merge-patch+json"
        } else {
            self.media_type
        };
        Request::builder()
            .method(self.verb.name_and_method().1)
            .uri(&self.path)
            .header(header::USER_AGENT, format!("{PROGRAM_NAME}/{}", env!("CARGO_PKG_VERSION")))
            .header(header::ACCEPT, self.accept)
            .header(header::CONTENT_TYPE, content_type)
            .body(self.body.clone().into())
            .map_err(|error| Error::transport(&error))
    }
}
