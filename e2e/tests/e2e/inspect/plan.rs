//! `plan` on a live cluster, and on what kubectl prints of it.

use std::collections::BTreeSet;

use anyhow::Result;
use e2e::{Barrier, ControlPlane, Controller, Namespace, exact, node, pod, service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde_json::{Value, from_value, json};

use super::{Run, grant_reading, plane_with_reader};

#[tokio::test]
async fn plan_shows_the_writes_that_the_controller_then_makes() -> Result<()> {
    let plane = plane_with_reader().await?;
    plane.nodes().create(&node("node-0").zone("a")).await?;
    let (shop, other) = (plane.namespace("shop").await?, plane.namespace("other").await?);
    let controller = Controller::ours(&plane).start().await?;
    let barrier = Barrier::new(&plane, "barrier").await?;
    shop.create_pods([pod("web", 0), pod("web", 1), pod("old", 2)]).await?;
    shop.create_service(&service("web").spec(json!({"trafficDistribution": "PreferClose"}))).await?;
    shop.create_service(&service("old")).await?;
    shop.wait_until_exact().await?;
    drop(controller);
    let settled = plan(&plane, &["-A"])?;
    assert_eq!(settled.status, Some(0), "{settled:#?}");

    let before = plane.slice_write_requests().await?;
    fall_behind(&shop).await?;
    other.create_service(&service("db")).await?;
    let text = plan(&plane, &["-n", "shop"])?;
    assert_eq!(text.status, Some(1), "{text:#?}");
    text.assert_line(&["1 to create, 1 to update, 1 to delete"]);
    text.assert_line(&["~", "web-0", "ready true -> false"]);
    text.assert_line(&["- ", "web-1"]);
    text.assert_line(&["+ ", "web-3"]);
    let planned = plan(&plane, &["-n", "shop", "-o", "json"])?.writes()?;

    arguments_choose_the_services(&plane)?;
    namespace_rights_suffice(&plane, &planned).await?;
    dumps_give_the_same_plan(&plane, &planned).await?;
    assert_eq!(plane.slice_write_requests().await?, before, "plan wrote");

    let watcher = shop.watch_slices().await?;
    let _controller = Controller::ours(&plane).start().await?;
    shop.wait_until_exact().await?;
    barrier.pass().await?;
    let mut made: Vec<_> =
        watcher.caught_up().await?.iter().map(|it| outline(&format!("{:?}", it.verb), &it.slice)).collect();
    made.sort();
    assert_eq!(made, outlines(&planned)?);
    assert_eq!(plan(&plane, &["-n", "shop"])?.status, Some(0));
    Ok(())
}

fn plan(plane: &ControlPlane, args: &[&str]) -> Result<Run> {
    Run::new(plane, plane.kubeconfig(), &[&["plan", "--settle-time=100ms"], args].concat())
}

/// Calls for one create, one update and one delete.
async fn fall_behind(shop: &Namespace) -> Result<()> {
    shop.set_ready("web-0", false).await?;
    shop.delete_pod("web-1").await?;
    shop.create_pod(&pod("web", 3)).await?;
    shop.create_service(&service("new").selecting("web")).await?;
    shop.patch_service("old", json!({"spec": {"type": "ExternalName", "externalName": "old.invalid"}}))
        .await
        .map(drop)
}

/// A write without the slice's random name, the server's fields and the order of endpoints.
fn outline(verb: &str, slice: &EndpointSlice) -> String {
    let verb = verb.to_lowercase();
    let endpoints: BTreeSet<_> = exact::endpoints(slice).iter().map(|it| json!(it).to_string()).collect();
    let content = json!([slice.address_type, slice.ports, endpoints, slice.metadata.owner_references]);
    format!("{verb} {:?} {content}", slice.metadata.labels)
}

fn outlines(writes: &[Value]) -> Result<Vec<String>> {
    let one = |write: &Value| {
        Ok(outline(write["verb"].as_str().unwrap_or_default(), &from_value(write["slice"].clone())?))
    };
    let mut outlines = writes.iter().map(one).collect::<Result<Vec<_>>>()?;
    outlines.sort();
    Ok(outlines)
}

fn services(run: &Run) -> Result<Vec<String>> {
    let mut names: Vec<String> =
        from_value(run.writes()?.iter().map(|write| write["service"].clone()).collect())?;
    names.sort();
    Ok(names)
}

fn arguments_choose_the_services(plane: &ControlPlane) -> Result<()> {
    let planned_for = |args: &[&str]| services(&plan(plane, &[args, &["-o", "json"]].concat())?);
    assert_eq!(planned_for(&[])?, [""; 0]);
    assert_eq!(planned_for(&["-A"])?, ["other/db", "shop/new", "shop/old", "shop/web"]);
    assert_eq!(planned_for(&["-n", "shop", "web", "old"])?, ["shop/old", "shop/web"]);
    assert_eq!(planned_for(&["-n", "shop", "new", "--max-endpoints-per-slice=1"])?, ["shop/new"; 2]);

    let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(plane.kubeconfig())?)?;
    let context =
        |name| json!({"name": name, "context": {"cluster": "e2e", "user": "admin", "namespace": name}});
    kubeconfig["contexts"] = json!([context("shop"), context("other")]);
    kubeconfig["current-context"] = json!("shop");
    let kubeconfig = plane.sandbox().write("contexts.kubeconfig", kubeconfig.to_string())?;
    assert_eq!(services(&Run::new(plane, &kubeconfig, &["plan", "web", "-o", "json"])?)?, ["shop/web"]);
    assert_eq!(
        services(&Run::new(plane, &kubeconfig, &["plan", "--context=other", "-o", "json"])?)?,
        ["other/db"]
    );

    for (args, cause) in [(["-n", "shop", "absent"], "absent"), (["--context", "unknown", "-A"], "unknown")] {
        let failed = plan(plane, &args)?;
        assert!(
            failed.status == Some(2) && failed.stderr.contains(cause) && failed.stdout.is_empty(),
            "{failed:#?}"
        );
    }
    Ok(())
}

async fn namespace_rights_suffice(plane: &ControlPlane, planned: &[Value]) -> Result<()> {
    let reader = grant_reading(plane, Some("shop")).await?;
    let own = Run::new(plane, &reader, &["plan", "-n", "shop", "-o", "json"])?;
    assert!(own.stderr.contains("may not list Nodes"), "{own:#?}");
    assert_eq!(outlines(&own.writes()?)?, outlines(planned)?);
    let foreign = Run::new(plane, &reader, &["plan", "-n", "other"])?;
    assert!(foreign.status == Some(2) && foreign.stderr.contains("permission denied"), "{foreign:#?}");
    Ok(())
}

async fn dumps_give_the_same_plan(plane: &ControlPlane, planned: &[Value]) -> Result<()> {
    let save = async |name: &str, args: &[&str]| {
        anyhow::Ok(plane.sandbox().write(name, plane.kubectl(args).await?)?.display().to_string())
    };
    let mut sources = Vec::new();
    for format in ["yaml", "json"] {
        let get = ["get", "nodes,pods,services,endpointslices", "-A", "--show-managed-fields", "-o", format];
        sources.push(vec![save(&format!("all.{format}"), &get).await?]);
    }
    // A cluster-info dump holds no slices. It would also ask kubelets for logs, so its Pods come from `get`.
    let folder = plane.sandbox().path().join("dump").display().to_string();
    plane.kubectl(&["cluster-info", "dump", "--namespaces=other", "--output-directory", &folder]).await?;
    let rest =
        save("shop.yaml", &["get", "pods,services,endpointslices", "-n", "shop", "-o", "yaml"]).await?;
    assert_eq!(services(&plan(plane, &["-f", &folder, "-o", "json"])?)?, ["other/db"]);
    sources.push(vec![folder, rest]);

    for files in sources {
        let files = files.iter().flat_map(|file| ["-f", file]);
        let run = plan(plane, &files.chain(["-n", "shop", "-o", "json"]).collect::<Vec<_>>())?;
        assert_eq!(outlines(&run.writes()?)?, outlines(planned)?, "{}", run.stderr);
    }
    Ok(())
}
