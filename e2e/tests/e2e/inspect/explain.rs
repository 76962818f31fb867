//! `explain` on a live cluster.

use anyhow::{Result, ensure};
use e2e::{ControlPlane, Controller, Signal, eventually, node, pod, service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use serde_json::{Value, json};

use super::{READER, Run, grant_reading, plane_with_reader};

#[tokio::test]
async fn explain_says_why_each_pod_gets_no_traffic() -> Result<()> {
    let plane = plane_with_reader().await?;
    plane.nodes().create(&node("node-0").zone("a")).await?;
    plane.nodes().create(&node("node-1").zone("b")).await?;
    let shop = plane.namespace("shop").await?;
    let web = |index| pod("web", index).port("http", 8080);
    let troubled = [
        (web(10).ready(false), "not Ready"),
        (web(11).ips(&["fd00::1"]), "no IPv4 address"),
        (web(12).phase("Succeeded"), "phase Succeeded"),
        (web(13).on("absent"), "absent does not exist"),
        (web(14).ips(&["169.254.1.1"]), "169.254.1.1"),
        (pod("web", 15), "no TCP port named \"http\""),
        (web(16).label("app", "wep"), "app=wep in place of app=web"),
    ];
    shop.create_pods((0..3).map(web).chain(troubled.iter().map(|(pod, _)| pod.clone()))).await?;
    let auto = service("web").target_port("http").annotation("service.kubernetes.io/topology-mode", "Auto");
    shop.create_service(&auto).await?;
    let controller = Controller::ours(&plane).start().await?;
    shop.wait_until_exact().await?;
    drop(controller);

    let explain =
        |kubeconfig| Run::new(&plane, kubeconfig, &["explain", "web", "-n", "shop", "--settle-time=200ms"]);
    let full = explain(plane.kubeconfig())?;
    assert_eq!(full.status, Some(0), "{full:#?}");
    for (pod, cause) in &troubled {
        full.assert_line(&[pod.name(), cause]);
    }
    assert!(full.stdout.starts_with("Service shop/web is degraded. 3 of 9 matching Pods serve"), "{full:#?}");
    full.assert_line(&["It is served by web-0, web-1, web-2"]);
    full.assert_line(&["zone a: 4 ready, 2 hinted", "50%"]);
    full.assert_line(&["4/100 endpoints, 3 ready"]);
    full.assert_line(&["Up to date"]);
    assert!(!full.stdout.contains('\x1b'), "colour in a pipe");

    shop.set_ready("web-0", false).await?;
    let behind = explain(plane.kubeconfig())?;
    behind.assert_line(&["web-0", "still show it as ready"]);
    behind.assert_line(&["Out of date"]);

    let reader = grant_reading(&plane, Some("shop")).await?;
    let limited = explain(&reader)?;
    assert_eq!(limited.status, Some(0), "{limited:#?}");
    limited.assert_line(&["web-10", "not Ready"]);
    for objects in ["Nodes", "Events", "Leases"] {
        limited.assert_line(&[&format!("may not list {objects}"), "Not checked"]);
    }

    let absent = Run::new(&plane, &reader, &["explain", "absent", "-n", "shop"])?;
    assert!(absent.status == Some(2) && absent.stderr.contains("no Service \"absent\""), "{absent:#?}");

    let as_admin = |args: &[&str]| Run::new(&plane, plane.kubeconfig(), args);
    let impersonated = as_admin(&[
        "-n",
        "shop",
        "explain",
        "svc",
        "web",
        "--as",
        READER,
        "--request-timeout=30s",
        "--settle-time=0s",
    ])?;
    impersonated.assert_line(&["may not list Nodes"]);
    for subcommand in ["explain", "plan", "zones", "adopted"] {
        let nowhere = as_admin(&[subcommand, "-n", "shpo"])?;
        assert!(nowhere.status == Some(2) && nowhere.stderr.contains("no namespace"), "{nowhere:#?}");
    }
    Ok(())
}

/// The message and the Pods' details of each cause of one Service, by reason.
fn causes(plane: &ControlPlane, service: &str) -> Result<Value> {
    let run = Run::new(
        plane,
        plane.kubeconfig(),
        &["explain", service, "-n=shop", "-ojson", "--settle-time=200ms"],
    )?;
    let document: Value = serde_json::from_str(&run.stdout)?;
    assert_eq!(document["notes"], json!([]));
    let causes = document["services"][0]["causes"].as_array().into_iter().flatten();
    Ok(causes
        .map(|it| (it["reason"].as_str().unwrap_or_default(), format!("{} {}", it["message"], it["pods"])))
        .collect())
}

#[track_caller]
fn assert_cause(causes: &Value, reason: &str, part: &str) {
    assert!(causes[reason].as_str().is_some_and(|text| text.contains(part)), "{reason}: {causes:#}");
}

#[tokio::test]
async fn explain_finds_the_causes_outside_the_slices() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0")).await?;
    plane.nodes().create(&node("node-1").ready(false)).await?;
    let (shop, lab) = (plane.namespace("shop").await?, plane.namespace("lab").await?);
    let gates = json!({"readinessGates": [{"conditionType": "example.com/registered"}]});
    let gated = pod("web", 2).ready(false).spec(gates);
    shop.create_pods([
        pod("web", 0).port("http", 8081),
        pod("web", 1).on("node-1"),
        gated,
        pod("web", 3).ready(false),
    ])
    .await?;
    let crashing =
        json!({"name": "app", "ready": false, "state": {"waiting": {"reason": "CrashLoopBackOff"}}});
    shop.patch_pod_status("web-3", json!({"containerStatuses": [crashing]})).await?;
    lab.create_pod(&pod("db", 4)).await?;
    lab.create_service(&service("db")).await?;
    shop.create_service(&service("web").target_port(8080).spec(json!({"internalTrafficPolicy": "Local"})))
        .await?;
    shop.create_service(&service("db")).await?;
    let controller = Controller::ours(&plane).args(["--leader-elect"]).start().await?;
    shop.wait_until_exact().await?;
    let restored = json!({
        "metadata": {"name": "restored", "labels": {"kubernetes.io/service-name": "web"}},
        "addressType": "IPv4",
        "ports": [{"name": "http", "port": 8080}],
        "endpoints": [{"addresses": ["192.0.2.7"], "nodeName": "node-0"}],
    });
    shop.api::<EndpointSlice>().create(&Default::default(), &serde_json::from_value(restored)?).await?;

    let web = causes(&plane, "svc/web")?;
    assert_cause(&web, "TargetPortUndeclared", "8081/TCP");
    assert_cause(&web, "NodeNotReady", "node-1");
    assert_cause(&web, "ReadinessGate", "example.com/registered");
    assert_cause(&web, "ContainerNotReady", "app (CrashLoopBackOff)");
    assert_cause(&web, "LocalTrafficPolicy", "on 1 of 2 Nodes");
    assert_cause(&web, "ForeignEndpoints", "192.0.2.7");
    assert_cause(&causes(&plane, "db")?, "PodsInOtherNamespace", "in namespace lab");

    let run = |args: &[&str]| Run::new(&plane, plane.kubeconfig(), &[&["explain"], args].concat());
    lab.wait_until_exact().await?;
    // This API server does not publish itself, so its own Service is among them.
    let all = run(&["-A", "--exit-code"])?;
    assert!(all.status == Some(1) && all.stdout.starts_with("3 of 4 Services have a problem."), "{all:#?}");
    let one = run(&["pod/web-2", "-n=shop"])?;
    one.assert_line(&["web-2", "gate example.com/registered"]);
    one.assert_line(&["of Service web", "not ready"]);

    shop.fill_slice_quota(3).await?;
    shop.create_service(&service("new").selecting("web")).await?;
    shop.wait_for_event("new", "FailedToUpdateEndpointSlices").await?;
    let refused = causes(&plane, "new")?;
    assert_cause(&refused, "SlicesOutOfDate", ", for up to ");
    assert_cause(&refused, "WritesFailing", "exceeded quota");
    assert_eq!(refused["NoLeader"], Value::Null);

    controller.stop(Signal::TERM).await?;
    assert_cause(
        &causes(&plane, "new")?,
        "NoLeader",
        "Nobody holds the Lease kube-system/endpointslice-controller",
    );
    Ok(())
}

#[tokio::test]
async fn explain_quotes_the_deployment_controller_and_reads_network_policies() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pod(&pod("db", 0)).await?;
    shop.create_service(&service("db").spec(json!({"type": "LoadBalancer"}))).await?;
    shop.create_service(&service("web")).await?;
    let policy = json!({"metadata": {"name": "in"}, "spec": {"ingress": [{"ports": [{"port": 80}]}]}});
    shop.api::<NetworkPolicy>().create(&Default::default(), &serde_json::from_value(policy)?).await?;
    plane.kubectl(&["label", "namespace", "shop", "pod-security.kubernetes.io/enforce=restricted"]).await?;
    plane.kubectl(&["create", "deployment", "web", "--image=app", "-n=shop"]).await?;
    let _upstream =
        Controller::upstream(&plane).args(["--controllers=deployment,replicaset"]).start().await?;
    shop.wait_until_exact().await?;

    let web = eventually("the failure", || async {
        let web = causes(&plane, "web")?;
        ensure!(web["PodsNotCreated"].is_string(), "{web:#}");
        Ok(web)
    });
    assert_cause(&web.await?, "PodsNotCreated", "violates PodSecurity");
    let db = causes(&plane, "db")?;
    assert_cause(&db, "NetworkPolicyPort", "allows port 80, and not 8080");
    assert_cause(&db, "NoLoadBalancerAddress", "no address");
    Ok(())
}
