//! `adopt` looks for what depends on `spec.selector`. The other projects' kinds are stand-ins with no schema.

use anyhow::Result;
use e2e::{ControlPlane, SELECTOR_ANNOTATION, pod, service};
use serde_json::{Value, json};

use crate::run::Run;

/// Each kind's API version, plural and scope.
const KINDS: [(&str, &str, &str, &str); 10] = [
    ("ExternalWorkload", "workload.linkerd.io/v1beta1", "externalworkloads", "Namespaced"),
    ("PolicyEndpoint", "networking.k8s.aws/v1alpha1", "policyendpoints", "Namespaced"),
    ("CiliumNetworkPolicy", "cilium.io/v2", "ciliumnetworkpolicies", "Namespaced"),
    ("CiliumClusterwideNetworkPolicy", "cilium.io/v2", "ciliumclusterwidenetworkpolicies", "Cluster"),
    ("Group", "crd.antrea.io/v1beta1", "groups", "Namespaced"),
    ("ClusterGroup", "crd.antrea.io/v1beta1", "clustergroups", "Cluster"),
    ("Rollout", "argoproj.io/v1alpha1", "rollouts", "Namespaced"),
    ("Canary", "flagger.app/v1beta1", "canaries", "Namespaced"),
    ("BackendConfig", "cloud.google.com/v1", "backendconfigs", "Namespaced"),
    ("TargetGroupBinding", "elbv2.k8s.aws/v1beta1", "targetgroupbindings", "Namespaced"),
];

fn definition((kind, api_version, plural, scope): (&str, &str, &str, &str)) -> Value {
    let (group, version) = api_version.split_once('/').unwrap();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    })
}

/// Each object is named after the one Service that it must stop, and those named `harmless` must stop none.
fn objects() -> Vec<Value> {
    let egress =
        |peer: Value, ports: Value| json!({"podSelector": {}, "egress": [{"to": [peer], "ports": ports}]});
    let app = |name: &str| json!({"matchLabels": {"app": name}});
    let shop = json!({"matchLabels": {"kubernetes.io/metadata.name": "shop"}});
    let to_service = |reference: Value| json!({"egress": [{"toServices": [reference]}]});
    let backend = |name: &str| json!({"service": {"name": name, "port": {"number": 80}}});
    let path = |name: &str| json!([{"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend(name)}]}}]);
    let all = [
        ("NetworkPolicy", "shop/eks", egress(json!({"podSelector": app("eks")}), json!([]))),
        (
            "NetworkPolicy",
            "annex/eks-far",
            egress(json!({"namespaceSelector": shop, "podSelector": app("eks-far")}), json!([])),
        ),
        (
            "NetworkPolicy",
            "annex/eks-port",
            egress(json!({"namespaceSelector": shop}), json!([{"port": 9000}])),
        ),
        ("NetworkPolicy", "annex/harmless", egress(json!({"podSelector": app("plain")}), json!([]))),
        ("NetworkPolicy", "shop/harmless", egress(json!({"podSelector": {}}), json!([{"port": 8080}]))),
        ("CiliumNetworkPolicy", "annex/cilium", to_service(json!({"k8sService": {"serviceName": "cilium"}}))),
        (
            "CiliumNetworkPolicy",
            "shop/harmless",
            to_service(json!({"k8sService": {"serviceName": "plain", "namespace": "annex"}})),
        ),
        (
            "CiliumClusterwideNetworkPolicy",
            "/cilium-label",
            to_service(
                json!({"k8sServiceSelector": {"selector": {"matchLabels": {"k8s:name": "cilium-label"}}}}),
            ),
        ),
        ("Group", "shop/antrea", json!({"serviceReference": {"name": "antrea", "namespace": "shop"}})),
        (
            "ClusterGroup",
            "/antrea-wide",
            json!({"serviceReference": {"name": "antrea-wide", "namespace": "shop"}}),
        ),
        ("ClusterGroup", "/harmless", json!({"serviceReference": {"name": "plain", "namespace": "annex"}})),
        ("Rollout", "shop/argo", json!({"strategy": {"canary": {"stableService": "argo"}}})),
        ("Rollout", "annex/harmless", json!({"strategy": {"blueGreen": {"activeService": "plain"}}})),
        (
            "Canary",
            "shop/flagger-primary",
            json!({"targetRef": {"kind": "Deployment", "name": "plain"}, "service": {"name": "flagger"}}),
        ),
        ("ExternalWorkload", "shop/linkerd", json!({})),
        ("ExternalWorkload", "shop/harmless", json!({})),
        ("Ingress", "shop/gke", json!({"rules": path("gke")})),
        (
            "Ingress",
            "shop/harmless",
            json!({"ingressClassName": "nginx", "defaultBackend": backend("plain")}),
        ),
        ("TargetGroupBinding", "shop/aws", json!({"targetType": "ip", "serviceRef": {"name": "aws"}})),
        (
            "TargetGroupBinding",
            "shop/harmless",
            json!({"targetType": "instance", "serviceRef": {"name": "plain"}}),
        ),
    ];
    let object = |(kind, place, spec): (&str, &str, Value)| {
        let (namespace, name) = place.split_once('/').unwrap();
        let api_version = KINDS.iter().find(|it| it.0 == kind).map_or("networking.k8s.io/v1", |it| it.1);
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name, "labels": {"app": name}}, "spec": spec})
    };
    all.map(object).into()
}

async fn create(plane: &ControlPlane, items: Vec<Value>) -> Result<String> {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let file = plane.sandbox().write("objects.json", list.to_string())?;
    plane.kubectl(&["create", "--validate=false", "-f", &file.display().to_string()]).await
}

#[tokio::test]
async fn each_reader_stops_its_own_service_and_no_other() -> Result<()> {
    let plane = ControlPlane::builder().user("owner", "owner-token", &["owners"]).start().await?;
    let (shop, _) = (plane.namespace("shop").await?, plane.namespace("annex").await?);
    plane.kubectl(&["label", "namespace", "shop", "elbv2.k8s.aws/pod-readiness-gate-inject=enabled"]).await?;
    let hostname = "external-dns.alpha.kubernetes.io/hostname";
    let mut stopped = vec![
        service("port-local").annotation("nodeportlocal.antrea.io/enabled", "true"),
        service("neg").annotation("cloud.google.com/neg", r#"{"exposed_ports":{"80":{}}}"#),
        service("dns")
            .annotation(hostname, "a.example")
            .spec(json!({"type": "NodePort", "externalTrafficPolicy": "Local"})),
    ];
    let by_themselves = stopped.len();
    for object in objects().iter().filter(|it| it["metadata"]["name"] != "harmless") {
        let name = object["metadata"]["name"].as_str().unwrap();
        let port: Value = if name == "eks-port" { "admin".into() } else { 8080.into() };
        stopped.push(service(name).label("name", name).target_port(port));
    }
    let plain = service("plain")
        .annotation(hostname, "b.example")
        .annotation("cloud.google.com/neg", r#"{"ingress":true}"#);
    for service in stopped.iter().chain([&plain]) {
        shop.create_service(service).await?;
    }
    shop.create_pod(&pod("eks-port", 0).port("admin", 9000)).await?;
    let run = |kubeconfig, args: &[&str]| Run::new(&plane, kubeconfig, &[args, &["-n", "shop"]].concat());
    let check =
        |kubeconfig, args: &[&str]| run(kubeconfig, &[&["adopt", "--force", "--dry-run"], args].concat());
    let admin = plane.kubeconfig();

    // Away from EKS and GKE, policies and Ingresses of no class do no harm.
    let (built_in, custom) = objects().into_iter().partition(|it| it["apiVersion"] == "networking.k8s.io/v1");
    create(&plane, built_in).await?;
    assert_eq!(check(admin, &["--all"])?.stderr.lines().count(), by_themselves);

    create(&plane, KINDS.map(definition).into()).await?;
    plane.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).await?;
    create(&plane, custom).await?;
    let all = check(admin, &["--all"])?;
    assert!(all.stdout.starts_with("shop/plain: would move") && all.stdout.lines().count() == 1, "{all:#?}");
    assert_eq!((all.status, all.stderr.lines().count()), (Some(2), stopped.len()), "{all:#?}");
    for name in stopped.iter().map(|service| service.name()) {
        let names_both = |line: &str| {
            line.contains(&format!("adopt shop/{name}: ")) && line.matches(&format!("{name}: ")).count() == 2
        };
        assert!(all.stderr.lines().any(names_both), "{name}: {all:#?}");
    }
    assert_eq!(run(admin, &["adopt", "--force", "argo"])?.status, Some(2));
    assert_eq!(check(admin, &["argo", "--ignore-selector-readers"])?.status, Some(0));

    let template = "--fqdn-template={{index .Spec.Selector \"app\"}}.example.com";
    plane
        .kubectl(&["create", "deployment", "dns", "-n=annex", "--image=external-dns", "--", template])
        .await?;
    assert!(check(admin, &["plain"])?.stderr.contains("Deployment annex/dns"));

    let from_git =
        json!({"metadata": {"annotations": {SELECTOR_ANNOTATION: "app=eks"}}, "spec": {"selector": null}});
    shop.patch_service("eks", from_git).await?;
    run(admin, &["explain", "eks", "--settle-time=0"])?
        .assert_line(&["NetworkPolicy shop/eks", "would be dropped"]);
    assert_eq!(check(admin, &["eks"])?.status, Some(2));

    plane
        .kubectl(&[
            "create",
            "rolebinding",
            "owner",
            "-n",
            "shop",
            "--clusterrole=cluster-admin",
            "--user=owner",
        ])
        .await?;
    let owner = plane.write_kubeconfig("owner", &plane.url(), json!({"token": "owner-token"}))?;
    let blind = check(&owner, &["plain"])?;
    assert!(
        blind.status == Some(2) && blind.stderr.contains("may not list ciliumnetworkpolicies"),
        "{blind:#?}"
    );
    Ok(())
}
