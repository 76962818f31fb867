//! The network namespace of one Node, so that each Node can have a kube-proxy and clients of its own.

use std::fs::File;
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread;

use anyhow::{Result, anyhow};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// Comes from [`Isolation`](crate::Isolation), and reaches nothing beyond it.
#[derive(Clone)]
pub struct NodeNetwork {
    namespace: Arc<File>,
    ip: Ipv4Addr,
}

impl NodeNetwork {
    pub(crate) fn open(path: &str, ip: Ipv4Addr) -> Result<Self> {
        Ok(Self { namespace: Arc::new(File::open(path)?), ip })
    }

    /// The Node's address.
    pub fn ip(&self) -> Ipv4Addr {
        self.ip
    }

    /// Runs `work` inside it. The sockets and the processes that it makes stay there.
    pub fn within<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let enter = || {
            move_into_link_name_space(self.namespace.as_fd(), Some(LinkNameSpaceType::Network))?;
            work()
        };
        thread::scope(|scope| scope.spawn(enter).join()).map_err(|_| anyhow!("the work has panicked"))?
    }

    /// Passes connections to a port of its loopback on to a port of the test's, until the result is dropped.
    pub fn relay(&self, from: u16, to: u16) -> Result<JoinSet<Result<()>>> {
        let listener = self.within(|| Ok(std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, from))?))?;
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        let mut task = JoinSet::new();
        task.spawn(async move {
            loop {
                let mut client = listener.accept().await?.0;
                let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, to)).await?;
                tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
            }
        });
        Ok(task)
    }

    /// Takes the link of an [added](crate::Isolation::add_networks) network down, so that its Node falls silent.
    pub fn cut(&self) -> Result<()> {
        self.within(|| crate::process::run("ip link set uplink down")).map(drop)
    }

    /// What its kube-proxy has written.
    pub fn firewall_rules(&self) -> Result<String> {
        self.within(|| crate::process::run("nft list table ip kube-proxy"))
    }
}
