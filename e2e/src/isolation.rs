//! A network and a mount namespace of a test's own, for one that rewrites the firewall or takes well-known ports.

use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tokio::task::JoinSet;

use crate::process::run;
use crate::{Assets, ControlPlane, NodeNetwork};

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

    /// Has this namespace answer for every address of a network, such as `10.0.0.0/16`.
    pub fn answer_for(&self, network: &str) -> Result<()> {
        run(&format!("ip route add local {network} dev lo")).map(drop)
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
    pub fn relay_to(&self, plane: &ControlPlane) -> Result<JoinSet<Result<()>>> {
        self.network()?.relay(6443, plane.port())
    }

    /// The network of the first Node, which holds all the Pods' addresses.
    pub fn network(&self) -> Result<NodeNetwork> {
        NodeNetwork::open("/proc/self/ns/net", Self::NODE_IP.parse()?)
    }

    /// Makes the networks of more Nodes, each linked to the first. Call it once. It hides mounted credentials.
    pub fn add_networks(&self, count: u8) -> Result<Vec<NodeNetwork>> {
        run("mount --no-mtab --types tmpfs tmpfs /var/run")?;
        // This setting belongs to our own network namespace.
        fs::write("/proc/sys/net/ipv4/ip_forward", "1")?;
        let mut networks = Vec::new();
        for number in 0..count {
            let name = format!("node{number}");
            let [gateway, ip] = [1, 2].map(|host| Ipv4Addr::new(198, 51, 100, 4 * number + host));
            run(&format!("ip netns add {name}"))?;
            run(&format!("ip link add {name} up type veth peer name uplink netns {name}"))?;
            run(&format!("ip address add {gateway}/30 dev {name}"))?;
            let network = NodeNetwork::open(&format!("/var/run/netns/{name}"), ip)?;
            network.within(|| {
                run("ip link set lo up")?;
                run("ip link set uplink up")?;
                run(&format!("ip address add {ip}/30 dev uplink"))?;
                run(&format!("ip route add default via {gateway}"))
            })?;
            networks.push(network);
        }
        Ok(networks)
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
        .args(env::args_os().skip(1))
        .env(OUTSIDE, outside)
        .env("KUBEBUILDER_ASSETS", kube_proxy.parent().context("kube-proxy has no folder")?)
        .env("ENDPOINTSLICE_CONTROLLER_BIN", crate::controller_binary()?)
        .exec();
    Err(error).context("cannot run unshare")
}
