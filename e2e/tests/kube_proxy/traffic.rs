//! The Pods' servers, and a client that never stops asking.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use e2e::{NodeNetwork, eventually};
use k8s_openapi::api::core::v1::Service;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const REQUEST_PAUSE: Duration = Duration::from_millis(2);
const REQUEST_LIMIT: Duration = Duration::from_secs(10);

/// Answers each connection with its own address and port, until it is dropped.
pub struct Backend {
    _task: JoinSet<Result<()>>,
}

impl Backend {
    pub async fn start(ip: Ipv4Addr, port: u16) -> Result<Self> {
        Ok(Self::on(TcpListener::bind((ip, port)).await?, ip, port))
    }

    /// At a Node's own address, and so behind its link.
    pub fn start_in(network: &NodeNetwork, port: u16) -> Result<Self> {
        let listener = network.within(|| Ok(std::net::TcpListener::bind((network.ip(), port))?))?;
        listener.set_nonblocking(true)?;
        Ok(Self::on(TcpListener::from_std(listener)?, network.ip(), port))
    }

    fn on(listener: TcpListener, ip: Ipv4Addr, port: u16) -> Self {
        let mut task = JoinSet::new();
        task.spawn(async move {
            loop {
                listener.accept().await?.0.write_u64(u64::from(ip.to_bits()) << 16 | u64::from(port)).await?;
            }
        });
        Self { _task: task }
    }
}

/// What became of the requests so far.
#[derive(Clone, Default)]
pub struct Tally {
    pub answered: usize,
    pub pods: BTreeSet<Ipv4Addr>,
    pub failures: Vec<String>,
}

/// One request after another, each on a new connection and none repeated, until it is dropped.
pub struct Requests {
    tally: Arc<Mutex<Tally>>,
    _task: JoinSet<()>,
}

impl Requests {
    /// They come from each of `networks` in turn.
    pub fn start(networks: &[NodeNetwork], target: SocketAddr) -> Self {
        let tally = Arc::<Mutex<Tally>>::default();
        let shared = Arc::clone(&tally);
        let networks = networks.to_vec();
        let mut task = JoinSet::new();
        task.spawn(async move {
            for network in networks.iter().cycle() {
                let outcome = ask(network, target).await.map(|backend| *backend.ip());
                shared.lock().unwrap().add(outcome);
                sleep(REQUEST_PAUSE).await;
            }
        });
        Self { tally, _task: task }
    }

    pub fn tally(&self) -> Tally {
        self.tally.lock().unwrap().clone()
    }

    pub async fn wait_for_answer_from(&self, pod: Ipv4Addr) -> Result<()> {
        self.wait_until(&format!("an answer from {pod}"), |tally| tally.pods.contains(&pod)).await
    }

    pub async fn wait_for_more(&self, answers: usize) -> Result<()> {
        let goal = self.tally().answered + answers;
        self.wait_until(&format!("{answers} more answers"), |tally| tally.answered >= goal).await
    }

    async fn wait_until(&self, what: &str, condition: impl Fn(&Tally) -> bool) -> Result<()> {
        eventually(what, || async {
            let tally = self.tally();
            ensure!(condition(&tally), "the last failure is {:?}", tally.failures.last());
            Ok(())
        })
        .await
    }
}

impl Tally {
    fn add(&mut self, outcome: Result<Ipv4Addr>) {
        match outcome {
            Ok(pod) => {
                self.answered += 1;
                self.pods.insert(pod);
            }
            Err(error) => self.failures.push(error.to_string()),
        }
    }
}

/// Makes one connection, and returns who answered.
pub async fn ask(network: &NodeNetwork, target: SocketAddr) -> Result<SocketAddrV4> {
    let socket = network.within(|| Ok(TcpSocket::new_v4()?))?;
    let answer = timeout(REQUEST_LIMIT, async { socket.connect(target).await?.read_u64().await }).await??;
    Ok(SocketAddrV4::new(Ipv4Addr::from_bits((answer >> 16) as u32), answer as u16))
}

/// Port 80 of a Service's cluster IP.
pub fn address_of(service: &Service) -> Result<SocketAddr> {
    let cluster_ip = service.spec.as_ref().and_then(|spec| spec.cluster_ip.as_ref());
    Ok(SocketAddr::new(cluster_ip.context("the Service has no cluster IP")?.parse()?, 80))
}
