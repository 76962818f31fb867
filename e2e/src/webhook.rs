//! An admission webhook for the slices of one namespace.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::Api;
use kube::api::PostParams;
use serde_json::{Value, from_value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::{ControlPlane, Namespace, eventually};

/// What the webhook says to a write.
pub enum Admission {
    /// Allow it, with each of these values added at its JSON pointer.
    Allow(Vec<(String, Value)>),
    /// Deny it with this status code.
    Deny(u16),
    /// Nothing, for as long as the API server waits.
    Hang,
}

/// Decides on the `request` of an AdmissionReview.
type Rule = Box<dyn FnMut(&Value) -> Admission + Send>;

/// The running webhook.
pub struct Webhook {
    rule: Arc<Mutex<Rule>>,
    _listener: JoinSet<()>,
}

impl Webhook {
    /// Starts one that allows everything, and waits until the API server calls it.
    pub async fn start(plane: &ControlPlane, namespace: &Namespace) -> Result<Self> {
        let rule: Arc<Mutex<Rule>> = Arc::new(Mutex::new(Box::new(|request| {
            if request["name"] == "trial" { Admission::Deny(403) } else { Admission::Allow(Vec::new()) }
        })));
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        register(plane, namespace.name(), socket.local_addr()?.port()).await?;
        let mut listener = JoinSet::new();
        listener.spawn(serve(socket, TlsAcceptor::from(Arc::new(plane.pki().server_tls()?)), rule.clone()));

        let trial: EndpointSlice = from_value(json!({"metadata": {"name": "trial"}, "addressType": "IPv4"}))?;
        eventually("the webhook to take effect", || async {
            let answer =
                namespace.api().create(&PostParams { dry_run: true, ..Default::default() }, &trial).await;
            ensure!(answer.is_err_and(|error| error.to_string().contains("denied")));
            Ok(())
        })
        .await?;
        Ok(Self { rule, _listener: listener })
    }

    /// Lets `rule` decide from now on. It is given the `request` of each AdmissionReview.
    pub fn decide(&self, rule: impl FnMut(&Value) -> Admission + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    /// Allows everything as it is from now on.
    pub fn lift(&self) {
        self.decide(|_| Admission::Allow(Vec::new()));
    }
}

async fn register(plane: &ControlPlane, namespace: &str, port: u16) -> Result<()> {
    let configuration: MutatingWebhookConfiguration = from_value(json!({
        "metadata": {"name": namespace},
        "webhooks": [{
            "name": "slices.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "clientConfig": {
                "url": format!("https://127.0.0.1:{port}/"),
                "caBundle": ByteString(std::fs::read(&plane.pki().ca_cert)?),
            },
            "rules": [{
                "apiGroups": ["discovery.k8s.io"],
                "apiVersions": ["v1"],
                "resources": ["endpointslices"],
                "operations": ["CREATE", "UPDATE", "DELETE"],
            }],
        }],
    }))?;
    Api::all(plane.client()).create(&PostParams::default(), &configuration).await?;
    Ok(())
}

async fn serve(socket: TcpListener, tls: TlsAcceptor, rule: Arc<Mutex<Rule>>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = socket.accept().await {
        let handshake = tls.accept(stream);
        let rule = rule.clone();
        connections.spawn(async move {
            let service = service_fn(|request| review(request, &rule));
            anyhow::Ok(http1::Builder::new().serve_connection(TokioIo::new(handshake.await?), service).await?)
        });
    }
}

async fn review(request: Request<Incoming>, rule: &Mutex<Rule>) -> Result<Response<Full<Bytes>>> {
    let mut review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let request = review["request"].take();
    let admission = rule.lock().unwrap()(&request);
    review["response"] = match admission {
        Admission::Allow(values) if values.is_empty() || request["object"].is_null() => {
            json!({"allowed": true})
        }
        Admission::Allow(values) => {
            let patch: Value = values
                .into_iter()
                .map(|(path, value)| json!({"op": "add", "path": path, "value": value}))
                .collect();
            json!({"allowed": true, "patchType": "JSONPatch", "patch": ByteString(patch.to_string().into_bytes())})
        }
        Admission::Deny(code) => json!({"allowed": false, "status": {"code": code, "message": "not here"}}),
        Admission::Hang => std::future::pending().await,
    };
    review["response"]["uid"] = request["uid"].clone();
    Ok(Response::builder().header("content-type", "application/json").body(review.to_string().into())?)
}
