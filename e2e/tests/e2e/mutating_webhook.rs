//! An admission webhook that alters our slices must not cause a loop of writes.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use e2e::{Barrier, ControlPlane, Controller, Pki, eventually, exact, node, pod, service};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, from_value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

#[tokio::test]
async fn altered_slices_are_not_written_again_until_their_inputs_change() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0").zone("a")).await?;
    let shop = plane.namespace("shop").await?;
    register(&plane, serve(plane.pki()).await?).await?;
    let trial = from_value::<EndpointSlice>(
        json!({"metadata": {"name": "trial", "labels": {"a": "b"}}, "addressType": "IPv4"}),
    )?;
    eventually("the webhook to take effect", || async {
        let stored = shop.api().create(&PostParams { dry_run: true, ..Default::default() }, &trial).await?;
        ensure!(stored.labels().contains_key("altered"));
        Ok(())
    })
    .await?;

    let controller = Controller::ours(&plane).start().await?;
    let barrier = Barrier::new(&plane, "barrier").await?;
    shop.create_pods((0..3).map(|index| pod("web", index))).await?;
    barrier.pass().await?;
    // A pass of the repairs costs the barrier two edits and their repairs, on top of a plain pass.
    let writes_of = async |change: &dyn Fn(&[EndpointSlice]) -> bool, before: u64| {
        shop.wait_for_slices("web", change).await?;
        barrier.pass_repairs().await?;
        anyhow::Ok(plane.slice_write_requests().await? - before - (Barrier::WRITES + 4))
    };

    let before = plane.slice_write_requests().await?;
    shop.create_service(&service("web").spec(json!({"trafficDistribution": "PreferClose"}))).await?;
    assert_eq!(writes_of(&|slices| exact::find(slices, "web-2").is_some(), before).await?, 1);
    assert!(shop.check_exact(100).await.is_err(), "the webhook altered nothing");

    let before = plane.slice_write_requests().await?;
    shop.set_ready("web-1", false).await?;
    let withdrawn = |slices: &[_]| exact::find(slices, "web-1").is_some_and(|it| !exact::is_ready(it));
    assert_eq!(writes_of(&withdrawn, before).await?, 1);

    let mut warnings = controller.lines_with("shop/web");
    warnings.retain(|line| line.contains("WARN"));
    assert_eq!(warnings.len(), 1, "{warnings:#?}");
    Ok(())
}

async fn register(plane: &ControlPlane, port: u16) -> Result<()> {
    let configuration: MutatingWebhookConfiguration = from_value(json!({
        "metadata": {"name": "alter-slices"},
        "webhooks": [{
            "name": "slices.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "shop"}},
            "clientConfig": {
                "url": format!("https://127.0.0.1:{port}/"),
                "caBundle": ByteString(std::fs::read(&plane.pki().ca_cert)?),
            },
            "rules": [{
                "apiGroups": ["discovery.k8s.io"],
                "apiVersions": ["v1"],
                "resources": ["endpointslices"],
                "operations": ["CREATE", "UPDATE"],
            }],
        }],
    }))?;
    Api::all(plane.client()).create(&PostParams::default(), &configuration).await?;
    Ok(())
}

/// Serves the webhook until the test's runtime ends, and returns its port.
async fn serve(pki: &Pki) -> Result<u16> {
    let chain = vec![CertificateDer::from_pem_file(&pki.server_cert)?];
    let key = PrivateKeyDer::from_pem_file(&pki.server_key)?;
    #[expect(deprecated, reason = "a loopback test needs no post-quantum algorithms")]
    let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    let tls = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let handshake = tls.accept(stream);
            tokio::spawn(async {
                let stream = TokioIo::new(handshake.await?);
                anyhow::Ok(http1::Builder::new().serve_connection(stream, service_fn(review)).await?)
            });
        }
    });
    Ok(port)
}

/// Adds a label, and points every endpoint's hint at another zone.
async fn review(request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    let mut review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let request = review["request"].take();
    let add = |path: String, value: Value| json!({"op": "add", "path": path, "value": value});
    let hints = (0..request["object"]["endpoints"].as_array().map_or(0, Vec::len))
        .map(|index| add(format!("/endpoints/{index}/hints"), json!({"forZones": [{"name": "elsewhere"}]})));
    let patch: Value = hints.chain([add("/metadata/labels/altered".to_owned(), json!("yes"))]).collect();
    review["response"] = json!({
        "uid": request["uid"],
        "allowed": true,
        "patchType": "JSONPatch",
        "patch": ByteString(patch.to_string().into_bytes()),
    });
    Ok(Response::builder().header("content-type", "application/json").body(review.to_string().into())?)
}
