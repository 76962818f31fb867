//! `cargo demo` as a user runs it, and through it the harness's promises about installing and cleaning up.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use e2e::{Assets, Process, Sandbox, Signal, controller_binary, eventually};

fn demo(sandbox: &Sandbox) -> Result<Command> {
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_demo"));
    command.env("ENDPOINTSLICE_CONTROLLER_BIN", controller_binary()?);
    Ok(command)
}

fn demo_with_assets(sandbox: &Sandbox) -> Result<Command> {
    let mut command = demo(sandbox)?;
    command.env("KUBEBUILDER_ASSETS", Assets::get()?.program("etcd")?.with_file_name(""));
    Ok(command)
}

fn script(sandbox: &Sandbox, name: &str, body: &str) -> Result<PathBuf> {
    let path = sandbox.path().join(name);
    // Written by a child: a file that any of our forks still holds open for writing cannot be run.
    let status = Command::new("/bin/sh")
        .args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#])
        .arg(&path)
        .arg(body)
        .status()?;
    ensure!(status.success());
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
    Ok(path)
}

async fn folder_of(demo: &Process) -> Result<String> {
    let line = demo.wait_for_line("with its files in").await?;
    Ok(line.rsplit_once(" in ").context("no folder")?.1.to_owned())
}

/// The command lines that mention a folder.
fn processes_using(folder: &str) -> Result<Vec<String>> {
    let lines =
        fs::read_dir("/proc")?.flatten().flat_map(|entry| fs::read_to_string(entry.path().join("cmdline")));
    Ok(lines.filter(|line| line.contains(folder)).collect())
}

async fn assert_nothing_is_left(folder: &str) -> Result<()> {
    eventually("the clean-up", || async {
        let running = processes_using(folder)?;
        ensure!(running.is_empty() && !Path::new(folder).exists(), "{folder} is left, or {running:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn demo_tells_its_story_stays_up_and_leaves_nothing_when_killed() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let demo = sandbox.spawn(demo_with_assets(&sandbox)?.arg("--keep"))?;
    let folder = folder_of(&demo).await?;
    // Each step gets a wait of its own, since on a busy machine the whole story outlasts one.
    demo.wait_for_line("3. A rolling update").await?;
    for replaced in (50..=250).step_by(50) {
        demo.wait_for_line(&format!(" {replaced} of 250 replaced")).await?;
    }
    demo.wait_for_line("k get endpointslices").await?;
    let costs = demo.lines_with("Writes:");
    assert_eq!(costs.len(), 4, "{}", demo.log());
    assert_eq!(costs[1].trim(), "Writes: 1 (create 0, update 1, delete 0)");
    let loads = demo.lines_with("   Now ");
    assert!(loads[0].contains("+233%") && loads[1].contains("+11%"), "{loads:#?}");
    assert_eq!(demo.lines_with("Ready Pods: a 1, b 5, c 0").len(), 1, "{}", demo.log());

    let alias = demo.wait_for_line("alias k=").await?;
    let words: Vec<_> = alias.split('\'').nth(1).context("no quotes")?.split(' ').collect();
    let kubectl =
        sandbox.spawn(sandbox.command(words[0]).args(&words[1..]).args(["get", "endpointslices"]))?;
    kubectl.wait_for_line("web-").await?;

    assert!(
        processes_using(&folder)?.len() >= 3,
        "etcd, the API server and the controller should be running"
    );
    demo.stop(Signal::KILL).await?;
    assert_nothing_is_left(&folder).await
}

#[tokio::test]
async fn nothing_is_left_after_ctrl_c_or_a_failure() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let broken = script(&sandbox, "broken", "echo out of order; exit 1")?;
    let failing = sandbox.spawn(demo_with_assets(&sandbox)?.env("ENDPOINTSLICE_CONTROLLER_BIN", broken))?;
    let interrupted = sandbox.spawn(&mut demo_with_assets(&sandbox)?)?;

    let folder = folder_of(&interrupted).await?;
    interrupted.stop(Signal::INT).await?;
    assert_nothing_is_left(&folder).await?;

    assert_eq!(failing.wait().await?.code(), Some(1));
    assert!(failing.log().contains("out of order"), "{}", failing.log());
    assert_nothing_is_left(&folder_of(&failing).await?).await
}

#[tokio::test]
async fn without_binaries_or_installer_one_message_says_what_to_install() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let demo = sandbox.spawn(demo(&sandbox)?.env("PATH", sandbox.path()))?;
    assert_eq!(demo.wait().await?.code(), Some(1));
    assert_eq!(demo.lines_with("install micromamba, mamba or conda, or set KUBEBUILDER_ASSETS").len(), 1);
    Ok(())
}

#[tokio::test]
async fn parallel_runs_install_once_and_a_failed_install_is_not_trusted() -> Result<()> {
    let sandbox = Sandbox::new()?;
    // Stands in for the installer: fails half-way on its first call, and makes an empty prefix on later ones.
    let installer = r#"until [ "$1" = -p ]; do shift; done; mkdir "$2" || exit 1; sleep 0.2
        [ -e "$HOME/calls" ]; seen=$?; echo "$3" >> "$HOME/calls"; exit $seen"#;
    script(&sandbox, "micromamba", installer)?;
    let path = format!("{}:{}", sandbox.path().display(), std::env::var("PATH")?);
    let start = |_| sandbox.spawn(demo(&sandbox)?.env("PATH", &path).env("E2E_KUBERNETES_VERSION", "1.2.3"));
    let mut failed_installs = 0;
    for run in (0..4).map(start).collect::<Result<Vec<_>>>()? {
        run.wait().await?;
        failed_installs += run.lines_with("micromamba could not install [\"kubernetes-server=1.2.3").len();
    }
    assert_eq!(failed_installs, 1);
    assert_eq!(fs::read_to_string(sandbox.path().join("calls"))?, "kubernetes-server=1.2.3\n".repeat(2));
    Ok(())
}
