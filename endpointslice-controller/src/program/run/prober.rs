//! Asks each Node whether it is there, and reads the Leases of those that do not answer. The core judges.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use endpointslice_core::Name;
use endpointslice_core::traffic::{Answer, Probes};
use futures::{StreamExt, stream};
use k8s_openapi::api::coordination::v1::Lease;
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, sleep_until, timeout_at};

use super::command::Command;
use crate::api::{Api, JsonCollection, RetryLog, Verb};

/// Half of the usual limit on open files.
const MOST_SOCKETS: usize = 512;
/// The pause between two reads of a Lease, and between two passes over all.
const LEASE_SPACING: Duration = Duration::from_millis(20);
const LEASE_PERIOD: Duration = Duration::from_secs(1);

pub async fn run(api: Api, (period, port): (Duration, u16), commands: mpsc::Sender<Command>) {
    let suspects = watch::Sender::default();
    tokio::join!(probe(period, port, &commands, &suspects), read_leases(&api, &commands, &suspects));
}

async fn probe(
    period: Duration,
    port: u16,
    commands: &mpsc::Sender<Command>,
    suspects: &watch::Sender<Vec<Name>>,
) {
    let mut rounds = interval(period);
    rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        rounds.tick().await;
        let (reply, probes) = oneshot::channel();
        commands.send(Command::NextProbes(reply)).await.ok();
        let Ok(probes) = probes.await else { continue };
        suspects.send_replace(probes.suspects);
        // On a thread of its own, so that a round holds up no write, and a long list makes no Node seem silent.
        let round = tokio::task::spawn_blocking(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.map(|runtime| runtime.block_on(ask_all(probes.addresses, port, period / Probes::TRIES)))
        });
        match round.await.map_err(std::io::Error::other).flatten() {
            Ok(answers) => drop(commands.send(Command::Answers(answers)).await),
            Err(error) => tracing::warn!(error = error.to_string(), "cannot probe the Nodes"),
        }
    }
}

async fn ask_all(nodes: Vec<(Name, IpAddr)>, port: u16, slot: Duration) -> Vec<(Name, Answer)> {
    let asked = stream::iter(nodes)
        .map(|(name, ip)| async move { Some((name, ask((ip, port).into(), slot).await?)) });
    asked.buffer_unordered(MOST_SOCKETS).filter_map(std::future::ready).collect().await
}

/// `None` after an error of our own, such as a lack of sockets.
async fn ask(address: SocketAddr, slot: Duration) -> Option<Answer> {
    for _ in 0..Probes::TRIES {
        let end = Instant::now() + slot;
        match timeout_at(end, TcpStream::connect(address))
            .await
            .map(|result| result.map_err(|error| error.kind()))
        {
            Ok(Ok(_) | Err(ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset)) => {
                return Some(Answer::Life);
            }
            Ok(Err(ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable | ErrorKind::TimedOut)) => {
                sleep_until(end).await
            }
            Ok(Err(_)) => return None,
            Err(_) => {}
        }
    }
    Some(Answer::Silence)
}

async fn read_leases(api: &Api, commands: &mpsc::Sender<Command>, suspects: &watch::Sender<Vec<Name>>) {
    let leases = JsonCollection::of::<Lease>(Some("kube-node-lease"));
    let mut retry_log = RetryLog::default();
    loop {
        sleep(LEASE_PERIOD).await;
        let nodes = suspects.borrow().clone();
        for node in nodes {
            match api.fetch_json::<Lease>(&leases.call_on(Verb::Get, &node)).await {
                Ok(lease) => {
                    retry_log.resolve("leases");
                    if let Some(renewed) = lease.and_then(|lease| lease.spec?.renew_time) {
                        commands.send(Command::NodeLease(node, renewed.0.into())).await.ok();
                    }
                }
                Err(error) => retry_log.report(api, "leases", &error),
            }
            sleep(LEASE_SPACING).await;
        }
    }
}
