//! Builds the image, and runs it with runc as `config/default` says, against a real API server.
//!
//! It needs root, buildah, runc and what the kube-proxy test needs:
//!
//! ```sh
//! cargo test --workspace --test image
//! ```

mod container;
mod dns;

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use e2e::manifests::{self, Workload};
use e2e::{ControlPlane, Isolation, Signal, eventually, node, pod, service};

use crate::container::{Container, Image};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const ARCHIVE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/image.oci.tar");
/// This catches a dependency or debug information that slips in.
const SIZE_LIMIT: u64 = 18 << 20;

#[tokio::main]
async fn main() -> Result<()> {
    let host = Isolation::enter_after(build, [].into_iter())?;
    let plane =
        ControlPlane::builder().admission_plugin("OwnerReferencesPermissionEnforcement").start().await?;
    let _relay = host.relay_to(&plane)?;
    let image = Image::unpack(plane.sandbox(), Path::new(ARCHIVE))?;
    let size: u64 = image.files.iter().map(|(_, size)| size).sum();
    println!("the image has {size} bytes, and its archive {}", Path::new(ARCHIVE).metadata()?.len());
    ensure!(size < SIZE_LIMIT, "it has {size} bytes");
    let names: Vec<&str> = image.files.iter().map(|(name, _)| name.as_str()).collect();
    ensure!(
        names == ["endpointslice-controller", "etc/nsswitch.conf", "etc/ssl/certs/ca-certificates.crt"],
        "it holds {names:?}"
    );
    ensure!(image.config["User"] == "65532:65532", "{}", image.config);

    manifests::apply(&plane, "default").await?;
    let workload = Workload::of_default(&plane).await?;
    let full_name =
        format!("docker.io/library/{}", workload.container().image.as_deref().unwrap_or_default());
    ensure!(
        image.name == full_name,
        "the kubelet asks for {full_name}, and the archive holds {}",
        image.name
    );
    let start = async |extra: &[&str]| Container::start(&plane, &image, &workload, extra).await;
    let old = start(&[]).await?;
    old.wait_for_probes().await?;
    old.process.wait_for_line("became the leader").await?;
    old.expect_confinement()?;
    plane.nodes().create(&node("node-0")).await?;
    let shop = plane.namespace("shop").await?;
    shop.create_pods((0..2).map(|index| pod("web", index))).await?;
    shop.create_service(&service("web")).await?;
    shop.wait_until_exact().await?;

    // A rollout on one node. A new Pod that cannot serve must not pass for ready on the old one's answers.
    let broken = start(&["--master=https://127.0.0.1:1"]).await?;
    eventually("the broken Pod to be alive", || async {
        broken.probe(workload.container().liveness_probe.as_ref())
    })
    .await?;
    ensure!(broken.probe(workload.container().readiness_probe.as_ref()).is_err(), "the broken Pod is ready");
    // Each finds the server by a name: one in /etc/hosts, and one through DNS.
    let _dns = dns::serve().await?;
    let by_dns =
        start(&["--master=https://api.example.test:6443", "--leader-elect=false", "--dry-run"]).await?;
    by_dns.wait_for_probes().await?;
    let new = start(&["--master=https://only-in-hosts:6443"]).await?;
    new.wait_for_probes().await?;
    ensure!(old.process.stop(Signal::TERM).await?.success(), "{}", old.process.log());
    old.process.wait_for_line("released the Lease").await?;
    shop.set_ready("web-0", false).await?;
    shop.wait_until_exact().await?;
    println!("it served, and handed over to a second container on the same node");
    Ok(())
}

fn build() -> Result<()> {
    let mut command = Command::new(Path::new(ROOT).join("image/build"));
    e2e::forget_cargos_variables(&mut command);
    ensure!(command.arg(ARCHIVE).status()?.success(), "image/build failed");
    Ok(())
}
