//! The parts of `config/` that are off by default.

use anyhow::{Result, ensure};
use e2e::manifests::Workload;
use e2e::{ControlPlane, Controller, Port, Signal, eventually};
use http::{Request, StatusCode};
use kube::client::Body;
use serde_json::{Value, json};

use super::render;

pub fn of_kind<'a>(objects: &'a [Value], kinds: &[&str]) -> &'a Value {
    objects.iter().find(|object| kinds.iter().any(|kind| object["kind"] == *kind)).unwrap()
}

#[test]
fn optional_monitoring_scrapes_the_port_that_is_opened() -> Result<()> {
    for folder in ["default", "beside", "dry-run"] {
        let objects = render(folder, true)?;
        let (owner, monitor) =
            (of_kind(&objects, &["Deployment", "DaemonSet"]), of_kind(&objects, &["PodMonitor"]));
        assert_eq!(monitor["metadata"]["namespace"], owner["metadata"]["namespace"]);
        let (template, monitor) = (&owner["spec"]["template"], &monitor["spec"]);
        let job = &template["metadata"]["labels"][monitor["jobLabel"].as_str().unwrap_or_default()];
        for rule in of_kind(&objects, &["PrometheusRule"])["spec"]["groups"][0]["rules"].as_array().unwrap() {
            assert!(rule["expr"].as_str().is_some_and(|expr| expr.contains(&format!("job={job}"))), "{rule}");
        }

        let (workload, scrape) = (
            Workload::new("", serde_json::from_value(template["spec"].clone())?)?,
            &monitor["podMetricsEndpoints"][0],
        );
        assert_eq!(monitor["selector"], owner["spec"]["selector"]);
        let port = if folder == "default" {
            scrape["relabelings"][0]["replacement"].as_str().unwrap().trim_start_matches("$1:").parse()?
        } else {
            let mut ports = workload.container().ports.iter().flatten();
            ports.find(|port| scrape["port"] == json!(port.name)).unwrap().container_port
        };
        assert!(workload.args().contains(&format!("--secure-port={port}")));
        let secret = &of_kind(&objects, &["Secret"])["metadata"];
        assert_eq!(scrape["authorization"]["credentials"]["name"], secret["name"]);
        let account = &secret["annotations"]["kubernetes.io/service-account.name"];
        assert!(
            objects.iter().any(|it| it["kind"] == "ServiceAccount" && it["metadata"]["name"] == *account)
        );
    }
    Ok(())
}

/// `authority` is whom to trust. Without one, any certificate will do.
async fn status(
    port: &Port,
    path: &str,
    token: Option<&str>,
    authority: Option<&ControlPlane>,
) -> Result<StatusCode> {
    use rustls::pki_types::{CertificateDer, pem::PemObject};

    let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse()?);
    (config.auth_info.token, config.default_retry, config.accept_invalid_certs) =
        (token.map(Into::into), false, authority.is_none());
    if let Some(plane) = authority {
        config.root_cert = Some(vec![CertificateDer::from_pem_file(&plane.pki().ca_cert)?.to_vec()]);
    }
    Ok(kube::Client::try_from(config)?.send(Request::get(path).body(Body::empty())?).await?.status())
}

#[tokio::test]
async fn metrics_over_https_need_the_readers_token_and_probes_need_none() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let mut objects = render("default", true)?;
    objects.retain(|object| object["apiVersion"] != "monitoring.coreos.com/v1");
    let file = plane
        .sandbox()
        .write("all.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())?;
    plane.kubectl(&["apply", "--filename", &file.display().to_string()]).await?;
    let (own, port) = (Workload::of_default(&plane).await?.token(&plane).await?, Port::reserve()?);
    let reader = plane
        .kubectl(&["create", "token", "endpointslice-metrics-reader-replace", "-n", "kube-system"])
        .await?;
    let kubeconfig = plane.write_kubeconfig("pod", &plane.url(), json!({"token": own}))?;
    let replica = || {
        Controller::ours(&plane)
            .kubeconfig(&kubeconfig)
            .args(["--bind-address=127.0.0.1".into(), format!("--secure-port={port}")])
    };

    let old = replica().start().await?;
    old.wait_for_line("serving HTTPS").await?;
    // Bad tokens, the same or ever new ones, do not keep out a scraper's first call.
    let reviews = async || {
        anyhow::Ok(plane.metrics().await?.sum("apiserver_request_total", &[("resource", "tokenreviews")]))
    };
    for number in 0..60 {
        let token = format!("expired-{}", if number % 2 == 0 { 0 } else { number });
        assert_eq!(status(&port, "/metrics", Some(&token), None).await?, StatusCode::UNAUTHORIZED);
    }
    assert!(reviews().await? < 40.0, "a denial is not remembered");
    for (path, token, expected) in [
        ("/healthz", None, StatusCode::OK),
        ("/readyz", None, StatusCode::OK),
        ("/metrics", Some(reader.trim()), StatusCode::OK),
        ("/metrics", None, StatusCode::UNAUTHORIZED),
        ("/metrics", Some("made-up"), StatusCode::UNAUTHORIZED),
        ("/metrics", Some(&*own), StatusCode::FORBIDDEN),
    ] {
        assert_eq!(status(&port, path, token, None).await?, expected, "{path} {token:?}");
    }

    // In a rollout the new Pod is ready before it has the port.
    let (certificate, key) = (plane.pki().server_cert.display(), plane.pki().server_key.display());
    let new = replica()
        .args([format!("--tls-cert-file={certificate}"), format!("--tls-private-key-file={key}")])
        .start()
        .await?;
    new.wait_for_line("cannot listen on --secure-port yet").await?;
    assert!(old.stop(Signal::TERM).await?.success());
    eventually("the new Pod to have the port", || async {
        ensure!(status(&port, "/metrics", Some(reader.trim()), Some(&plane)).await? == StatusCode::OK);
        Ok(())
    })
    .await
}
