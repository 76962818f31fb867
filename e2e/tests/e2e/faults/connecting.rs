//! It connects wherever client-go would.

use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use e2e::{ADMIN_TOKEN, ControlPlane, Controller, FaultProxy, Port, Treatment, node, pod, service};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use crate::run::Run;

async fn expect_service(plane: &ControlPlane, namespace: &str) -> Result<()> {
    let shop = plane.namespace(namespace).await?;
    shop.create_pod(&pod("web", 0)).await?;
    shop.create_service(&service("web")).await?;
    shop.wait_until_exact().await
}

#[tokio::test]
async fn a_token_file_with_a_newline_and_a_replaced_authority_both_work() -> Result<()> {
    let mut plane = ControlPlane::start().await?;
    plane.nodes().create(&node("node-0")).await?;
    let file = plane.sandbox().write("token", format!("{ADMIN_TOKEN}\r\n"))?;
    let kubeconfig = plane.write_kubeconfig("file", &plane.url(), json!({"tokenFile": file}))?;
    let _controller = Controller::ours(&plane).kubeconfig(kubeconfig).start().await?;
    expect_service(&plane, "before").await?;
    plane.replace_authority().await?;
    expect_service(&plane, "after").await
}

#[tokio::test]
async fn an_exec_plugin_runs_once_loopback_takes_no_proxy_and_a_throttled_page_is_asked_for_again()
-> Result<()> {
    let plane = ControlPlane::start().await?;
    let (sandbox, nodes) = (plane.sandbox(), &plane.nodes());
    let create = |number| async move { nodes.create(&node(&format!("node-{number}"))).await.map(drop) };
    stream::iter(0..620).map(Ok).try_for_each_concurrent(8, create).await?;

    let (runs, version) = (sandbox.path().join("runs"), "client.authentication.k8s.io/v1");
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": ADMIN_TOKEN}});
    let plugin =
        sandbox.write("plugin", format!("#!/bin/sh\necho run >> \"$RUNS\"\necho '{credential}'\n"))?;
    std::fs::set_permissions(&plugin, PermissionsExt::from_mode(0o700))?;
    let exec = json!({"apiVersion": version, "command": plugin, "env": [{"name": "RUNS", "value": runs}]});
    let kubeconfig = plane.write_kubeconfig("exec", "https://elsewhere.invalid", json!({"exec": exec}))?;
    let (closed, mut command) = (Port::reserve()?, sandbox.command(e2e::controller_binary()?));
    command.env("HTTPS_PROXY", format!("http://127.0.0.1:{closed}")).env("KUBECONFIG", kubeconfig);
    let process = sandbox.spawn(command.args(["--metrics-bind-address=0", "--master", &plane.url()]))?;
    process.wait_for_line("became the leader").await?;
    assert_eq!(std::fs::read_to_string(runs)?, "run\n");

    let (proxy, mut pages) = (FaultProxy::start(&plane).await?, 0);
    proxy.treat(move |call| {
        pages += usize::from(call.concerns("nodes"));
        if call.concerns("nodes") && pages % 4 == 0 { Treatment::Throttle(1) } else { Treatment::Forward }
    });
    Controller::ours(&plane).kubeconfig(proxy.kubeconfig()).start().await.map(drop)
}

#[tokio::test]
async fn kubeconfigs_are_read_as_kubectl_reads_them_and_never_by_a_writer_unasked() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let sandbox = plane.sandbox();
    plane.namespace("shop").await?.create_service(&service("web")).await?;
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": ADMIN_TOKEN}});
    let exec = |script: &str| json!({"apiVersion": version, "command": "sh", "args": ["-c", script], "interactiveMode": "Never"});
    let (certificate, key) = plane.pki().client_certificate(sandbox, "admin", "system:masters")?;
    let blank = sandbox.write("blank", "apiVersion: v1\nkind: Config\ncurrent-context: \"\"\n")?;
    let users = [
        json!({"token": "", "tokenFile": "", "client-certificate": "", "client-key-data": "", "exec": exec(&format!("echo '{credential}'"))}),
        json!({"client-certificate": certificate, "client-key": key, "exec": exec("exit 1")}),
    ];
    for user in users {
        let good = plane.write_kubeconfig("good", &plane.url(), user)?;
        let list = std::env::join_paths(["/absent".into(), blank.clone(), "".into(), good])?;
        let mut kubectl = sandbox.command(plane.assets().program("kubectl")?);
        assert!(kubectl.env("KUBECONFIG", &list).args(["get", "services", "-A"]).output()?.status.success());
        Run::new(&plane, list.as_ref(), &["explain", "web", "-n", "shop"])?.assert_line(&["shop/web"]);
    }

    std::fs::create_dir_all(sandbox.path().join(".kube"))?;
    std::fs::copy(plane.kubeconfig(), sandbox.path().join(".kube/config"))?;
    let admin = plane.kubeconfig().display().to_string();
    for (kubeconfig, flag) in [("", "--v=0"), (&admin, "--v=0"), ("", "--context=e2e")] {
        let mut command = sandbox.command(e2e::controller_binary()?);
        let process =
            sandbox.spawn(command.env("KUBECONFIG", kubeconfig).args([flag, "--metrics-bind-address=0"]))?;
        assert_eq!(process.wait().await?.code(), Some(2));
        assert!(process.log().contains("Usage:"), "{}", process.log());
    }
    let mut command = sandbox.command(e2e::controller_binary()?);
    let dry_run = sandbox.spawn(command.args(["--dry-run", "--metrics-bind-address=0"]))?;
    dry_run.wait_for_line("caches are complete").await?;
    assert_eq!(plane.slice_write_requests().await?, 0);
    Ok(())
}
