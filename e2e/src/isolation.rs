//! A network and a mount namespace of a test's own, for one that rewrites the firewall or takes well-known ports.

use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::{Assets, ControlPlane};

const GATEWAY: &str = "192.0.2.1";
/// Tells the second run which namespaces the first one was in.
const OUTSIDE: &str = "E2E_OUTSIDE";
const CREDENTIALS: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Proof that this process has left the namespaces that it was started in.
pub struct Isolation(());

impl Isolation {
    /// The address of the one node.
    pub const NODE_IP: &str = "192.0.2.2";

    /// Runs this program again in new namespaces, and there sets up a node that holds `pod_ips`.
    pub fn enter(pod_ips: impl Iterator<Item = Ipv4Addr>) -> Result<Self> {
        Self::enter_after(|| Ok(()), pod_ips)
    }

    /// The same, after a step that needs the real network.
    pub fn enter_after(step: fn() -> Result<()>, pod_ips: impl Iterator<Item = Ipv4Addr>) -> Result<Self> {
        let here = ["net", "mnt"].map(|kind| fs::read_link(format!("/proc/self/ns/{kind}")));
        let here =
            here.into_iter().map(|link| Ok(link?.display().to_string())).collect::<Result<Vec<_>>>()?;
        let Ok(outside) = env::var(OUTSIDE) else {
            step()?;
            return start_again(&here.join(" "));
        };
        ensure!(here.iter().all(|namespace| !outside.contains(namespace)), "still in {outside}");
        ensure!(run("ip -oneline address")?.is_empty(), "this network is not a new one: unset {OUTSIDE}");

        run("ip link set lo up")?;
        run("ip link add node up type veth peer name nowhere")?;
        run("ip link set nowhere up")?;
        run(&format!("ip address add {}/24 dev node", Self::NODE_IP))?;
        // A cluster IP needs some route before the firewall gets to rewrite it.
        run(&format!("ip route add default via {GATEWAY}"))?;
        for ip in pod_ips {
            run(&format!("ip address add {ip}/32 dev node"))?;
        }
        Ok(Self(()))
    }

    /// Puts a ServiceAccount's files where a Pod finds them.
    pub fn mount_credentials(&self, token: &str, ca: &Path) -> Result<()> {
        run("mount --no-mtab --types tmpfs tmpfs /var/run")?;
        let folder = Path::new(CREDENTIALS);
        fs::create_dir_all(folder)?;
        fs::write(folder.join("token"), token)?;
        fs::write(folder.join("namespace"), "kube-system")?;
        fs::copy(ca, folder.join("ca.crt"))?;
        Ok(())
    }

    /// Has the API server answer on its usual port too, until the result is dropped.
    pub async fn relay_to(&self, plane: &ControlPlane) -> Result<JoinSet<Result<()>>> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 6443)).await?;
        let port = plane.port();
        let mut task = JoinSet::new();
        task.spawn(async move {
            loop {
                let mut client = listener.accept().await?.0;
                let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
                tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
            }
        });
        Ok(task)
    }

    /// What kube-proxy has written.
    pub fn firewall_rules(&self) -> Result<String> {
        run("nft list table ip kube-proxy")
    }
}

/// Returns only on failure.
fn start_again(outside: &str) -> Result<Isolation> {
    ensure!(rustix::process::geteuid().is_root(), "this test needs root, to make a network namespace");
    for check in ["nft --version", "conntrack --version", "ip -Version"] {
        run(check).context("install nftables, conntrack and iproute2")?;
    }
    // Whatever needs the real network happens first.
    let kube_proxy = Assets::get()?.program("kube-proxy")?;
    let error = Command::new("unshare")
        .args(["--net", "--mount", "--propagation=private"])
        .arg(env::current_exe()?)
        .env(OUTSIDE, outside)
        .env("KUBEBUILDER_ASSETS", kube_proxy.parent().context("kube-proxy has no folder")?)
        .env("ENDPOINTSLICE_CONTROLLER_BIN", crate::controller_binary()?)
        .exec();
    Err(error).context("cannot run unshare")
}

fn run(line: &str) -> Result<String> {
    let mut words = line.split(' ');
    let output = Command::new(words.next().unwrap_or_default()).args(words).output();
    let output = output.with_context(|| format!("cannot run `{line}`"))?;
    ensure!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
