//! A kubelet's part: from an OCI archive and a Pod's spec to a container under runc.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use e2e::manifests::Workload;
use e2e::{ControlPlane, Process, Sandbox, eventually};
use k8s_openapi::api::core::v1::Probe;
use serde_json::{Value, json};

pub struct Image {
    /// What `ctr images import` calls it.
    pub name: String,
    root: PathBuf,
    pub config: Value,
    /// Each file's path and size.
    pub files: Vec<(String, u64)>,
}

pub struct Container<'a> {
    pub process: Process,
    workload: &'a Workload,
    bundle: PathBuf,
    id: String,
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let text = String::from_utf8(output.stdout)?;
    ensure!(output.status.success(), "{command:?} failed: {text}{}", String::from_utf8_lossy(&output.stderr));
    Ok(text)
}

fn untar(archive: &Path, folder: &Path) -> Result<String> {
    fs::create_dir_all(folder)?;
    output(Command::new("tar").arg("-xvf").arg(archive).arg("-C").arg(folder))
}

impl Image {
    pub fn unpack(sandbox: &Sandbox, archive: &Path) -> Result<Self> {
        // Not in the sandbox, whose tmpfs may forbid running programs.
        let (layout, root) = (sandbox.path().join("layout"), archive.with_extension("root"));
        fs::remove_dir_all(&root).ok();
        untar(archive, &layout)?;
        let blob = |entry: &Value| {
            layout.join("blobs").join(entry["digest"].as_str().unwrap_or_default().replace(':', "/"))
        };
        let read = |path: PathBuf| anyhow::Ok(serde_json::from_slice::<Value>(&fs::read(path)?)?);
        let entry = read(layout.join("index.json"))?["manifests"][0].take();
        let name =
            entry["annotations"]["org.opencontainers.image.ref.name"].as_str().unwrap_or_default().into();
        let manifest = read(blob(&entry))?;
        let mut files = Vec::new();
        for layer in manifest["layers"].as_array().context("the image has no layers")? {
            for name in untar(&blob(layer), &root)?.lines().filter(|name| !name.ends_with('/')) {
                files.push((name.to_owned(), root.join(name).metadata()?.len()));
            }
        }
        files.sort();
        Ok(Self { name, root, config: read(blob(&manifest["config"]))?["config"].take(), files })
    }
}

/// The files and folders that a kubelet mounts, as runc wants them.
async fn mounts(plane: &ControlPlane, workload: &Workload, bundle: &Path) -> Result<Vec<Value>> {
    let bind = |name: &str, at: &str, mode: &str| json!({"source": bundle.join(name), "destination": at, "options": ["bind", mode]});
    fs::create_dir(bundle.join("account"))?;
    fs::write(bundle.join("account/token"), workload.token(plane).await?)?;
    fs::write(bundle.join("account/namespace"), "kube-system")?;
    fs::copy(&plane.pki().ca_cert, bundle.join("account/ca.crt"))?;
    fs::write(bundle.join("hosts"), "127.0.0.1 localhost only-in-hosts\n")?;
    fs::write(bundle.join("resolv.conf"), "nameserver 127.0.0.1\n")?;
    let mut mounts = vec![
        json!({"destination": "/proc", "type": "proc", "source": "proc"}),
        json!({"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["nosuid", "mode=755"]}),
        bind("account", "/var/run/secrets/kubernetes.io/serviceaccount", "ro"),
        bind("hosts", "/etc/hosts", "ro"),
        bind("resolv.conf", "/etc/resolv.conf", "ro"),
    ];
    for mount in workload.container().volume_mounts.iter().flatten() {
        let volume = workload.spec().volumes.iter().flatten().find(|volume| volume.name == mount.name);
        ensure!(volume.is_some_and(|volume| volume.empty_dir.is_some()), "{} is no emptyDir", mount.name);
        fs::create_dir(bundle.join(&mount.name))?;
        fs::set_permissions(bundle.join(&mount.name), PermissionsExt::from_mode(0o777))?;
        mounts.push(bind(&mount.name, &mount.mount_path, "rw"));
    }
    Ok(mounts)
}

impl<'a> Container<'a> {
    pub async fn start(
        plane: &ControlPlane,
        image: &Image,
        workload: &'a Workload,
        extra_args: &[&str],
    ) -> Result<Self> {
        let (pod, container) = (json!(workload.spec()), json!(workload.container()));
        let security = &container["securityContext"];
        let user = image.config["User"].as_str().and_then(|user| user.split_once(':')).context("no user")?;
        let (uid, gid): (u32, u32) = (user.0.parse()?, user.1.parse()?);
        ensure!(pod["hostNetwork"] == true && security["capabilities"] == json!({"drop": ["ALL"]}), "{pod}");
        let mut args: Vec<String> = serde_json::from_value(image.config["Entrypoint"].clone())?;
        args.extend(workload.args().into_iter().chain(extra_args.iter().map(|arg| arg.to_string())));

        let bundle = tempfile::tempdir_in(plane.sandbox().path())?.keep();
        let config = json!({
            "ociVersion": "1.0.2",
            "root": {"path": image.root, "readonly": security["readOnlyRootFilesystem"]},
            "process": {
                "args": args,
                "cwd": "/",
                // This cluster IP leads nowhere here, so only --master can work.
                "env": ["KUBERNETES_SERVICE_HOST=10.96.0.1", "KUBERNETES_SERVICE_PORT=443"],
                "user": {"uid": uid, "gid": gid},
                "capabilities": {},
                "noNewPrivileges": security["allowPrivilegeEscalation"] == false,
            },
            "mounts": mounts(plane, workload, &bundle).await?,
            "linux": {"namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "ipc"}]},
        });
        fs::write(bundle.join("config.json"), config.to_string())?;
        let id = format!("endpointslice-e2e-{:x}", fastrand::u64(..));
        let process = plane.sandbox().spawn(runc(&bundle).args(["run", "--no-new-keyring", &id]))?;
        Ok(Self { process, workload, bundle, id })
    }

    pub fn probe(&self, probe: Option<&Probe>) -> Result<()> {
        let command = probe
            .and_then(|probe| probe.exec.as_ref()?.command.as_ref())
            .context("an exec probe is missing")?;
        output(runc(&self.bundle).args(["exec", &self.id]).args(command)).map(drop)
    }

    pub async fn wait_for_probes(&self) -> Result<()> {
        let container = self.workload.container();
        for probe in [&container.liveness_probe, &container.readiness_probe] {
            let passes = eventually("a probe to pass", || async { self.probe(probe.as_ref()) });
            passes.await.with_context(|| self.process.log_tail())?;
        }
        Ok(())
    }

    /// Asks the kernel, so that a mistake in the translation above cannot go unseen.
    pub fn expect_confinement(&self) -> Result<()> {
        let state: Value = serde_json::from_str(&output(runc(&self.bundle).args(["state", &self.id]))?)?;
        let read = |file: &str| fs::read_to_string(format!("/proc/{}/{file}", state["pid"]));
        let status = read("status")?;
        for line in
            ["Uid:\t65532\t65532", "CapEff:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1"]
        {
            ensure!(status.contains(line), "no {line:?} in\n{status}");
        }
        ensure!(read("mountinfo")?.contains(" / ro,"), "the root can be written");
        Ok(())
    }
}

fn runc(bundle: &Path) -> Command {
    let mut command = Command::new("runc");
    command.current_dir(bundle).arg("--root").arg(bundle.join("state"));
    command
}

impl Drop for Container<'_> {
    fn drop(&mut self) {
        // It has a session of its own, so it would outlive the sandbox.
        output(runc(&self.bundle).args(["delete", "--force", &self.id])).ok();
    }
}
