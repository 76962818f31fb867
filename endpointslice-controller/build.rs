//! Finds the commit for the program's `--version`.

use std::env;
use std::process::Command;

/// For a build without the repository, as in the Dockerfile.
const GIVEN: &str = "ENDPOINTSLICE_CONTROLLER_COMMIT";

fn git(arguments: &[&str]) -> Option<String> {
    let output =
        Command::new("git").args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn main() {
    println!("cargo::rerun-if-env-changed={GIVEN}");
    if env::var_os("CARGO_FEATURE_BIN").is_none() {
        return;
    }
    let commit = env::var(GIVEN).ok().filter(|commit| !commit.is_empty()).or_else(|| {
        // This file grows whenever HEAD moves.
        println!("cargo::rerun-if-changed={}", git(&["rev-parse", "--git-path", "logs/HEAD"])?);
        git(&["rev-parse", "--short", "HEAD"])
    });
    println!("cargo::rustc-env=COMMIT={}", commit.as_deref().unwrap_or("unknown"));
}
