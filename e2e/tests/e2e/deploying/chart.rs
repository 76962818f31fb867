//! The Helm chart.

use std::collections::BTreeMap;

use anyhow::Result;
use e2e::manifests::{self, Workload};
use e2e::{Assets, ControlPlane, Sandbox};
use serde_json::Value;

use super::{documents, render};

/// Each mode, with its kustomize folder and its namespace.
const MODES: [(&str, &str, &str); 3] = [
    ("beside", "beside", "endpointslice-system"),
    ("replace", "default", "kube-system"),
    ("dry-run", "dry-run", "endpointslice-dry-run"),
];

fn template(args: &[&str]) -> Result<Vec<Value>> {
    let sandbox = Sandbox::new()?;
    documents(
        sandbox
            .command(Assets::get()?.helm()?)
            .args(["template", "any", "--no-hooks"])
            .arg(manifests::path("chart"))
            .args(args),
    )
}

fn by_name(objects: Vec<Value>) -> BTreeMap<String, Value> {
    let installed = objects.into_iter().filter(|object| object["kind"] != "Namespace");
    let named =
        installed.map(|object| (format!("{} {}", object["kind"], object["metadata"]["name"]), object));
    named.collect()
}

#[test]
fn the_chart_and_the_kustomize_folders_render_the_same_objects() -> Result<()> {
    for ((mode, folder, namespace), monitoring) in
        MODES.into_iter().flat_map(|mode| [(mode, false), (mode, true)])
    {
        let values = format!("--set=mode={mode},monitoring.enabled={monitoring}");
        let (chart, folder) =
            (by_name(template(&["-n", namespace, &values])?), by_name(render(folder, monitoring)?));
        assert_eq!(Vec::from_iter(chart.keys()), Vec::from_iter(folder.keys()));
        chart.iter().for_each(|(name, object)| assert_eq!(*object, folder[name], "{name}"));
    }
    Ok(())
}

#[test]
fn the_written_manifests_are_what_the_chart_gives_now() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let copy = sandbox.path().join("config");
    assert!(sandbox.command("cp").arg("-R").arg(manifests::path("")).arg(&copy).status()?.success());
    let path = format!("{}:/usr/bin:/bin", Assets::get()?.helm()?.with_file_name("").display());
    assert!(sandbox.command(copy.join("render")).env("PATH", path).status()?.success());
    let diff = sandbox.command("diff").arg("-ru").arg(manifests::path("")).arg(&copy).output()?;
    assert!(diff.status.success(), "run config/render:\n{}", String::from_utf8_lossy(&diff.stdout));
    Ok(())
}

#[test]
fn a_certificate_of_ones_own_is_mounted_served_and_verified() -> Result<()> {
    let objects = by_name(template(&[
        "-n",
        "kube-system",
        "--set=mode=replace,monitoring.enabled=true,monitoring.tlsSecret=own",
    ])?);
    let spec = |kind: &str| &objects[&format!("{kind:?} \"endpointslice-controller-replace\"")]["spec"];
    let pod = &spec("DaemonSet")["template"]["spec"];
    let (mount, args) = (&pod["containers"][0]["volumeMounts"][1], pod["containers"][0]["args"].to_string());
    assert_eq!(
        (&pod["volumes"][1]["name"], &pod["volumes"][1]["secret"]["secretName"]),
        (&mount["name"], &"own".into())
    );
    assert!(args.contains(&format!("--tls-cert-file={}/tls.crt", mount["mountPath"].as_str().unwrap())));
    assert_eq!(spec("PodMonitor")["podMetricsEndpoints"][0]["tlsConfig"]["ca"]["secret"]["name"], "own");
    Ok(())
}

#[test]
fn values_that_helm_reads_as_numbers_or_booleans_stay_text() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let file = sandbox.write("values.yaml", "image: {tag: 20261229}")?.display().to_string();
    for (values, tag) in
        [("--set=image.tag=1234", "1234"), ("--set=image.tag=0", "0"), (&format!("-f={file}"), "20261229")]
    {
        let others = "--set=nodeSelector.gpu=true,tolerations[0].key=tier,tolerations[0].value=1,monitoring.enabled=true,monitoring.labels.shard=2";
        let objects = by_name(template(&[values, others])?);
        let object = |kind: &str| &objects[&format!("{kind:?} \"endpointslice-controller-beside\"")];
        let pod = &object("Deployment")["spec"]["template"]["spec"];
        assert_eq!(pod["containers"][0]["image"], format!("endpointslice-controller:{tag}"));
        assert_eq!(pod["nodeSelector"]["gpu"], "true");
        assert_eq!(pod["tolerations"][0]["value"], "1");
        assert_eq!(object("PodMonitor")["metadata"]["labels"]["shard"], "2");
    }
    Ok(())
}

#[test]
fn the_usual_values_reach_the_pods() -> Result<()> {
    let digest = format!("sha256:{}", "0".repeat(64));
    let values = format!(
        "--set=image.digest={digest},podLabels.team=7,podAnnotations.a=b,affinity.nodeAffinity.x=y,topologySpreadConstraints[0].topologyKey=rack,clientNamespaces={{a,b}}"
    );
    let template_of = |args: &[&str]| {
        anyhow::Ok(
            by_name(template(args)?)[r#""Deployment" "endpointslice-controller-beside""#]["spec"]["template"]
                .clone(),
        )
    };
    let (plain, pod) = (template_of(&[])?, template_of(&[&values])?);
    assert_eq!(plain["spec"]["topologySpreadConstraints"][0]["topologyKey"], "topology.kubernetes.io/zone");
    assert_eq!(plain["spec"]["priorityClassName"], "endpointslice-controller-beside");
    assert_eq!([&pod["metadata"]["labels"]["team"], &pod["metadata"]["annotations"]["a"]], ["7", "b"]);
    assert_eq!(
        [
            &pod["spec"]["affinity"]["nodeAffinity"]["x"],
            &pod["spec"]["topologySpreadConstraints"][0]["topologyKey"]
        ],
        ["y", "rack"]
    );
    let container = pod["spec"]["containers"][0].to_string();
    assert!(
        container.contains(&format!("@{digest}")) && container.contains("--client-namespaces=a,b"),
        "{container}"
    );
    Ok(())
}

#[test]
fn as_a_subchart_it_can_be_switched_off_and_shares_no_template_name() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let parent = sandbox.path().join("parent");
    std::fs::create_dir_all(parent.join("charts"))?;
    std::fs::create_dir(parent.join("templates"))?;
    assert!(
        sandbox
            .command("cp")
            .arg("-R")
            .arg(manifests::path("chart"))
            .arg(parent.join("charts"))
            .status()?
            .success()
    );
    let dependency =
        "{name: endpointslice-controller, version: '*', alias: slices, condition: slices.enabled}";
    sandbox.write(
        "parent/Chart.yaml",
        format!("{{apiVersion: v2, name: parent, version: 1.0.0, dependencies: [{dependency}]}}"),
    )?;
    let names = ["name", "labels", "metadata", "binding", "text"];
    sandbox.write(
        "parent/templates/_own.tpl",
        names.map(|name| format!("{{{{ define {name:?} }}}}own{{{{ end }}}}")).concat(),
    )?;
    let render = |enabled: bool| {
        let mut helm = sandbox.command(Assets::get()?.helm()?);
        documents(
            helm.args(["template", "any", "--no-hooks", &format!("--set=slices.enabled={enabled}")])
                .arg(&parent),
        )
    };
    assert_eq!(by_name(render(true)?), by_name(template(&[])?));
    assert_eq!((render(false)?, template(&["--set=enabled=false"])?), (vec![], vec![]));
    Ok(())
}

#[test]
fn nonsense_values_are_refused() {
    for (value, cause) in [
        ("mode=both", "mode"),
        ("image.tag=-1", "tag"),
        ("replicas=0", "replicas"),
        ("replica=1", "replica"),
        ("image.repository=example.com/a:1", "repository"),
        ("resources.limits.memory=lots", "memory"),
        ("tolerations[0].effect=Never", "effect"),
        ("extraArgs[0]=v=2", "extraArgs"),
        ("extraArgs[0]=--services=all", "`mode` or another decides"),
        ("extraArgs[0]=--leader-elect-resource-name=other", "`mode` or another decides"),
        ("monitoring.enabled=maybe", "enabled"),
        ("mode=replace", "--namespace kube-system"),
    ] {
        let error = template(&["--set", value]).expect_err(value).to_string();
        assert!(error.contains(cause), "{value}: {error}");
    }
}

#[tokio::test]
async fn each_mode_installs_upgrades_rolls_back_and_uninstalls() -> Result<()> {
    let (plane, chart) = (ControlPlane::start().await?, manifests::path("chart").display().to_string());
    for ((mode, _, namespace), next_step) in
        MODES.into_iter().zip(["adopt SERVICE", ",-endpointslice", "logs -f"])
    {
        let helm = async |args: &[&str]| plane.helm(&[args, &["--namespace", namespace]].concat()).await;
        let workload = async || match mode {
            "replace" => Workload::of_default(&plane).await,
            _ => {
                Workload::of_deployment(&plane, namespace, &format!("endpointslice-controller-{mode}")).await
            }
        };
        let notes =
            helm(&["install", "slices", &chart, "--create-namespace", &format!("--set=mode={mode}")]).await?;
        assert!(notes.contains(next_step) && !notes.contains("Warning"), "{notes}");
        let installed = workload().await?;

        let values = "--set=image.tag=next,extraArgs[0]=--v=1,tolerations[0].operator=Exists,nodeSelector.pool=a,resources.limits.memory=1Gi,image.pullSecrets[0]=login";
        helm(&["upgrade", "slices", &chart, "--reuse-values", values]).await?;
        let upgraded = workload().await?;
        assert_eq!(upgraded.container().image.as_deref(), Some("endpointslice-controller:next"));
        assert_eq!(upgraded.args(), [installed.args(), vec!["--v=1".into()]].concat());
        let tolerations = |workload: &Workload| workload.spec().tolerations.iter().flatten().count();
        assert_eq!(tolerations(&upgraded), tolerations(&installed) + 1);

        if mode == "replace" {
            let forgetful = helm(&["upgrade", "slices", &chart, "--set=image.tag=later"]).await;
            assert!(forgetful.is_err_and(|error| error.to_string().contains("--reuse-values")));
        }

        if mode == "beside" {
            for value in ["--set=mode=dry-run", "--set=enabled=false"] {
                let stranding = helm(&["upgrade", "slices", &chart, value]).await;
                assert!(stranding.is_err_and(|error| error.to_string().contains("uninstall it")));
            }
        }
        helm(&["rollback", "slices", "1"]).await?;
        assert_eq!(workload().await?.spec(), installed.spec());
        helm(&["uninstall", "slices", "--no-hooks"]).await?;
        let kinds = "deploy,ds,sa,priorityclass,pdb,role,rolebinding,clusterrole,clusterrolebinding,flowschema,validatingadmissionpolicy,validatingadmissionpolicybinding";
        let left =
            plane.kubectl(&["get", kinds, "-A", "-o", "name", "-l", "app.kubernetes.io/part-of"]).await?;
        assert_eq!(left, "");
    }
    Ok(())
}
