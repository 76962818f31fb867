//! Builds this workspace's programs, which cargo does not do for another package's tests.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

const CONTROLLER: &str = "endpointslice-controller";

/// Our controller: `ENDPOINTSLICE_CONTROLLER_BIN`, or else a fresh build in the caller's own profile.
pub fn controller_binary() -> Result<PathBuf> {
    static BUILT: OnceLock<Result<PathBuf>> = OnceLock::new();
    if let Some(path) = env::var_os("ENDPOINTSLICE_CONTROLLER_BIN") {
        return Ok(std::path::absolute(path)?);
    }
    let built = BUILT.get_or_init(|| cargo_build("--bin", CONTROLLER));
    built.as_ref().cloned().map_err(|error| anyhow!("{error:#}"))
}

/// Builds one target (`kind` is `--bin` or `--example`) and returns its executable.
pub fn cargo_build(kind: &str, name: &str) -> Result<PathBuf> {
    // Selecting what the calling cargo selected gives the same features, so no dependency is built twice.
    let selection: &[&str] = if !cfg!(debug_assertions) {
        &["--release", "--package", CONTROLLER]
    } else if running_as_test() {
        &["--workspace", "--test", "e2e"]
    } else {
        &["--package", "e2e", "--package", CONTROLLER]
    };
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .args(["build", "--quiet", "--message-format=json-render-diagnostics", kind, name])
        .args(selection)
        .stderr(Stdio::inherit());
    forget_cargos_variables(&mut cargo);
    let output = cargo.output().context("cannot run cargo")?;
    ensure!(output.status.success(), "cargo could not build {name}");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .flatten()
        .filter(|message| message["target"]["name"] == name)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo built no executable called {name}"))
}

/// Some build scripts watch the variables that cargo set for this process, and would run again.
pub fn forget_cargos_variables(command: &mut Command) {
    for (variable, _) in env::vars_os() {
        let text = variable.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") || text == "OUT_DIR" {
            command.env_remove(&variable);
        }
    }
}

/// Cargo runs tests from `target/<profile>/deps`, and programs from the folder above.
pub(crate) fn running_as_test() -> bool {
    env::current_exe().is_ok_and(|path| path.parent().is_some_and(|folder| folder.ends_with("deps")))
}
