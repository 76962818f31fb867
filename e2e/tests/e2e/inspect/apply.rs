//! `plan -f dump -f manifest` against what `kubectl apply` then does, on random manifests and edits of them.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use e2e::{ControlPlane, Controller, exact, node, pod};
use fastrand::Rng;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::ResourceExt;
use serde_json::{from_value, json};

use super::Run;

/// Each part of a manifest, as lines of YAML: ways that are usual, and then ways that are odd or wrong.
const PARTS: [(&[&str], &[&str]); 8] = [
    (
        &["", "labels: {team: red}", "labels: {commit: 4e81723}"],
        &["labels: {team: yes}", "label: {a: b}", "labels: {a: 'b c'}"],
    ),
    (
        &["selector: {app: web}", "selector: {app: web, commit: 4e81723}", "selector: {commit: '4e81723'}"],
        &["", "selector: {app: 1}", "selector: {matchLabels: {app: web}}"],
    ),
    (
        &[
            "ports: [{port: 80}]",
            "ports: [{port: 80.0, targetPort: 8080}]",
            "ports: [{name: a, port: 80, targetPort: http}]",
            "ports: [{name: a, port: 81}, {name: b, port: 0123, protocol: UDP}]",
            "ports: [{name: a, port: 80}, {name: b, port: 80, protocol: UDP}]",
            "ports: [{name: b, port: 80, protocol: UDP, targetPort: 53}, {name: a, port: 80, protocol: TCP}]",
        ],
        &[
            "",
            "ports: [{port: 80, targetPort: '8080'}]",
            "ports: [{port: 80, targetport: 8080}]",
            "ports: [{port: 80}, {port: 81}]",
            "ports: [{port: 80, protocol: tcp}]",
            "ports: [{port: 80, containerPort: 80}]",
            "ports: [{port: 0}]",
        ],
    ),
    (
        &[
            "",
            "",
            "ipFamilyPolicy: SingleStack",
            "ipFamilyPolicy: PreferDualStack",
            "ipFamilyPolicy: RequireDualStack",
        ],
        &["ipFamilyPolicy:"],
    ),
    (
        &["", "", "", "ipFamilies:", "ipFamilies: [IPv6]", "ipFamilies: [IPv4]"],
        &["ipFamilies: [IPv6, IPv4]", "ipFamilies: [IPv4, IPv6]", "ipFamilies: []"],
    ),
    (&["", "", "clusterIP: None"], &["clusterIP: ''", "clusterIPs: [None]"]),
    (
        &["", "", "type: ClusterIP"],
        &["type: NodePort", "type: ExternalName\n  externalName: a.invalid", "type: Internal"],
    ),
    (
        &["", "publishNotReadyAddresses: yes", "publishNotReadyAddresses: off"],
        &["publishNotReadyAddresses: 'true'", "trafficDistribution: PreferClose"],
    ),
];

type Manifest = [&'static str; PARTS.len()];

fn edit(manifest: &mut Manifest, part: usize, rng: &mut Rng) {
    let (usual, odd) = PARTS[part];
    let ways = if rng.u8(..9) == 0 { odd } else { usual };
    manifest[part] = ways[rng.usize(..ways.len())];
}

fn yaml(name: &str, [labels, spec @ ..]: &Manifest) -> String {
    format!(
        "apiVersion: v1\nkind: Service\nmetadata:\n  name: {name}\n  {labels}\nspec:\n  {}\n",
        spec.join("\n  ")
    )
}

/// Without the names, the server's fields and the order.
fn outline<'a>(slices: impl IntoIterator<Item = &'a EndpointSlice>) -> Vec<String> {
    let one = |slice: &EndpointSlice| {
        let mut endpoints: Vec<_> = exact::endpoints(slice)
            .iter()
            .map(|it| json!([it.addresses, it.conditions, it.hints]).to_string())
            .collect();
        endpoints.sort();
        json!([slice.labels(), slice.address_type, slice.ports.clone().unwrap_or_default(), endpoints])
            .to_string()
    };
    let mut all: Vec<_> = slices.into_iter().map(one).collect();
    all.sort();
    all
}

/// The slices after the plan's writes, or `None` if it foresees a refusal.
fn foreseen(run: &Run, before: Vec<EndpointSlice>) -> Result<Option<Vec<String>>> {
    if run.status == Some(2) {
        return Ok(None);
    }
    let mut slices: BTreeMap<_, _> = before.into_iter().map(|slice| (slice.name_any(), slice)).collect();
    for write in run.writes()? {
        let slice: EndpointSlice = from_value(write["slice"].clone())?;
        _ = if write["verb"] == "delete" {
            slices.remove(&slice.name_any())
        } else {
            slices.insert(slice.name_any(), slice)
        };
    }
    Ok(Some(outline(slices.values())))
}

/// Lists in which two protocols share a number, in every order.
const PORTS: [&str; 12] = [
    "ports: [{name: t, port: 443}]",
    "ports: [{name: t, port: 443, protocol: TCP, targetPort: 8443}]",
    "ports: [{name: u, port: 443, protocol: UDP}]",
    "ports: [{name: h, port: 80}]",
    "ports: [{name: t, port: 443}, {name: u, port: 443, protocol: UDP}]",
    "ports: [{name: u, port: 443, protocol: UDP}, {name: t, port: 443}]",
    "ports: [{name: t, port: 443, protocol: TCP}, {name: u, port: 443, protocol: UDP}]",
    "ports: [{name: u, port: 443, protocol: UDP}, {name: t, port: 443, protocol: TCP}]",
    "ports: [{name: t, port: 443, protocol: TCP, targetPort: 1}, {name: u, port: 443, protocol: UDP, targetPort: 2}]",
    "ports: [{name: h, port: 80}, {name: t, port: 443, protocol: TCP}, {name: u, port: 443, protocol: UDP}]",
    "ports: [{name: u, port: 443, protocol: UDP}, {name: t, port: 443, protocol: TCP}, {name: h, port: 80}]",
    "ports: [{name: t, port: 443, protocol: TCP}, {name: h, port: 80}, {name: u, port: 443, protocol: UDP}]",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trial {
    AnyField,
    Ports,
    ServerSide,
}

#[tokio::test]
async fn plan_foresees_what_kubectl_apply_does() -> Result<()> {
    compare(Trial::AnyField).await
}

#[tokio::test]
async fn plan_merges_ports_of_one_number_as_kubectl_does() -> Result<()> {
    compare(Trial::Ports).await
}

#[tokio::test]
async fn plan_asks_the_server_about_a_server_side_apply() -> Result<()> {
    compare(Trial::ServerSide).await
}

/// `APPLY_SERVICES=200` asks for more.
async fn compare(trial: Trial) -> Result<()> {
    let services: usize = std::env::var("APPLY_SERVICES").map_or(Ok(20), |text| text.parse())?;
    let plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0").zone("a")).await?;
    let shop = plane.namespace("shop").await?;
    let web = |index: u32| {
        pod("web", index).port("http", 8080).ips(&[&format!("10.1.0.{index}"), &format!("fd00::{index}")])
    };
    shop.create_pods([
        web(1).label("commit", "4e81723"),
        web(2).ready(false),
        web(3).label("app", "db").label("commit", "4e81723"),
    ])
    .await?;
    let _controller = Controller::ours(&plane).unlimited().start().await?;

    let (mut rng, mut manifests) = (Rng::with_seed(0), vec![Manifest::default(); services]);
    let (mut accepted, mut refused, mut misses) = (0, 0, Vec::new());
    for round in 0..4 {
        let dump = plane.kubectl(&["get", "nodes,pods,services,endpointslices", "-A", "-o", "json"]).await?;
        let dump = format!("-f={}", plane.sandbox().write("dump.json", dump)?.display());
        let (mut cases, mut apply) = (
            Vec::new(),
            vec![
                "apply".to_owned(),
                "-n=shop".into(),
                format!("--server-side={}", trial == Trial::ServerSide),
            ],
        );
        for (number, applied) in manifests.iter().enumerate() {
            let (name, mut manifest) = (format!("s{number}"), *applied);
            let parts: Vec<usize> =
                (0..PARTS.len()).filter(|_| *applied == Manifest::default() || rng.u8(..4) == 0).collect();
            parts.into_iter().for_each(|part| edit(&mut manifest, part, &mut rng));
            if trial == Trial::Ports {
                manifest = ["", "selector: {app: web}", PORTS[rng.usize(..PORTS.len())], "", "", "", "", ""];
            }
            let file =
                plane.sandbox().write(&format!("{name}.yaml"), yaml(&name, &manifest))?.display().to_string();
            let run = Run::new(
                &plane,
                plane.kubeconfig(),
                &[
                    "plan",
                    &name,
                    "-n=shop",
                    "-ojson",
                    if trial == Trial::ServerSide { "--server-side" } else { &dump },
                    "-f",
                    &file,
                ],
            )?;
            let foreseen = foreseen(&run, shop.slices(&name).await?)?;
            apply.push(format!("--filename={file}"));
            cases.push((name, manifest, foreseen, run.stderr));
        }
        // It goes on after a refusal.
        let said = plane
            .kubectl(&Vec::from_iter(apply.iter().map(String::as_str)))
            .await
            .unwrap_or_else(|error| error.to_string());
        shop.wait_until_exact().await?;
        for ((name, manifest, foreseen, remarks), applied) in cases.into_iter().zip(&mut manifests) {
            let is_accepted = said.lines().any(|line| line.starts_with(&format!("service/{name} ")));
            let made = outline(&shop.slices(&name).await?);
            if foreseen != is_accepted.then_some(made.clone()) {
                let about = said.lines().filter(|line| {
                    [format!("{name}.yaml"), format!("\"{name}\"")].iter().any(|it| line.contains(it))
                });
                let about: String = about.map(|line| format!("{line:.300}\n")).collect();
                misses.push(format!("round {round}: {applied:?} -> {manifest:?}\nplanned {foreseen:?} {remarks}\nmade {made:?}\n{about}"));
            }
            if is_accepted {
                (*applied, accepted) = (manifest, accepted + 1);
            } else {
                refused += 1;
            }
        }
    }
    println!("{accepted} manifests were accepted and {refused} refused");
    ensure!(misses.is_empty(), "{} plans were wrong:\n{}", misses.len(), misses.join("\n"));
    assert!(
        accepted > services && (refused > services / 4 || trial == Trial::Ports),
        "{accepted} accepted, {refused} refused"
    );
    Ok(())
}
