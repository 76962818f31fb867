//! Finds or installs etcd and the Kubernetes programs.

use std::env;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

const DEFAULT_VERSION: &str = "1.34.3";
const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];

/// A folder with etcd, kube-apiserver, kube-controller-manager and kubectl.
#[derive(Clone, Debug)]
pub struct Assets {
    bin: PathBuf,
}

impl Assets {
    /// Takes `KUBEBUILDER_ASSETS`, or else installs `E2E_KUBERNETES_VERSION` into the user's cache, once.
    pub fn get() -> Result<Self> {
        if let Some(bin) = setting("KUBEBUILDER_ASSETS") {
            return Ok(Self { bin: std::path::absolute(bin)? });
        }
        let version = setting("E2E_KUBERNETES_VERSION").unwrap_or_else(|| DEFAULT_VERSION.to_owned());
        let packages =
            [&format!("kubernetes-server={version}"), &format!("kubernetes-client={version}"), "etcd"];
        Ok(Self { bin: install_once(&format!("kubernetes-{version}"), &packages)?.join("bin") })
    }

    /// Takes the `helm` in that folder, or else installs one in the same way.
    pub fn helm(&self) -> Result<PathBuf> {
        self.program("helm").or_else(|_| Ok(install_once("helm", &["kubernetes-helm"])?.join("bin/helm")))
    }

    /// As that, for `prometheus`.
    pub fn prometheus(&self) -> Result<PathBuf> {
        let installed = || Ok(install_once("prometheus", &["prometheus"])?.join("bin/prometheus"));
        self.program("prometheus").or_else(|_| installed())
    }

    /// The path of one program.
    pub fn program(&self, name: &str) -> Result<PathBuf> {
        let path = self.bin.join(name);
        ensure!(
            path.is_file(),
            "{name} is not in {}: put it there, or unset KUBEBUILDER_ASSETS to have it installed",
            self.bin.display()
        );
        Ok(path)
    }
}

pub(crate) fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn install_once(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let cache = setting("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("there is no home folder to cache the control plane in: set XDG_CACHE_HOME")?
        .join("endpointslice-controller");
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    // Tests start together, as threads or as processes. The kernel frees the lock if its holder dies.
    let lock = File::create(cache.join("lock"))?;
    lock.lock()?;

    // A conda prefix cannot be renamed into place, so a marker tells a whole one from an interrupted one.
    let prefix = cache.join(name);
    let marker = prefix.join("complete");
    if !marker.exists() {
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        install(&prefix, packages)?;
        File::create(marker)?;
    }
    Ok(prefix)
}

fn install(prefix: &Path, packages: &[&str]) -> Result<()> {
    for installer in INSTALLERS {
        let spawned = Command::new(installer)
            .args(["create", "-y", "-q", "--override-channels", "-c", "conda-forge", "-p"])
            .arg(prefix)
            .args(packages)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn();
        let child = match spawned {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            other => other.with_context(|| format!("cannot run {installer}"))?,
        };
        eprintln!("Installing {packages:?} into {} with {installer}", prefix.display());
        let output = child.wait_with_output()?;
        ensure!(
            output.status.success(),
            "{installer} could not install {packages:?}:\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        return Ok(());
    }
    bail!(
        "a real control plane is needed: install micromamba, mamba or conda, or set KUBEBUILDER_ASSETS to a \
         folder with etcd, kube-apiserver, kube-controller-manager, kubectl, helm and prometheus"
    )
}
