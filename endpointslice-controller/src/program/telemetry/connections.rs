//! A listener's open connections. There is always room for one more, so idle clients cannot shut out a probe.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::Instant;

/// So that three listeners cannot use up the usual 1,024 file descriptors.
const MOST_CONNECTIONS: usize = 256;
/// Time enough to send a request. It also bounds the CPU that a client gets by connecting again and again.
const SHORTEST_LIFE: Duration = Duration::from_millis(50);

/// Set once a connection has sent its request.
#[derive(Clone, Default)]
pub struct Asked(Arc<AtomicBool>);

impl Asked {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

struct Connection {
    /// A Unix socket has none.
    peer: Option<IpAddr>,
    opened: Instant,
    asked: Asked,
    task: JoinHandle<()>,
}

/// Oldest first.
#[derive(Default)]
pub struct Connections(Vec<Connection>);

impl Connections {
    /// Serves a connection in a task, and closes another if there are then too many.
    pub async fn add<F>(&mut self, peer: Option<IpAddr>, serve: impl FnOnce(Asked) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let asked = Asked::default();
        let task = tokio::spawn(serve(asked.clone()));
        self.0.push(Connection { peer, opened: Instant::now(), asked, task });
        while let Some(at) = self.surplus() {
            let safe_until = self.0[at].opened + SHORTEST_LIFE;
            if safe_until > Instant::now() {
                tokio::time::sleep_until(safe_until).await;
            } else {
                let closed = self.0.remove(at).task;
                closed.abort();
                closed.await.ok();
            }
        }
    }

    /// The one to close, if any: of the peer that has most, the oldest that has asked nothing, or else the oldest.
    fn surplus(&mut self) -> Option<usize> {
        self.0.retain(|connection| !connection.task.is_finished());
        if self.0.len() <= MOST_CONNECTIONS {
            return None;
        }
        let mut counts = HashMap::<Option<IpAddr>, usize>::new();
        for connection in &self.0 {
            *counts.entry(connection.peer).or_default() += 1;
        }
        let (greediest, _) = counts.into_iter().max_by_key(|&(_, count)| count)?;
        let its = self.0.iter().enumerate().filter(|(_, connection)| connection.peer == greediest);
        its.min_by_key(|(_, connection)| connection.asked.is_set()).map(|(at, _)| at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_closes_only_its_own_idle_connections() {
        let mut connections = Connections::default();
        let prober = Some([192, 0, 2, 1].into());
        let flooder = Some([192, 0, 2, 2].into());
        connections.add(prober, |_| std::future::pending()).await;
        for number in 0..1000 {
            let serve = |asked: Asked| {
                if number == 0 {
                    asked.set();
                }
                std::future::pending()
            };
            connections.add(flooder, serve).await;
        }
        assert_eq!(connections.0.len(), MOST_CONNECTIONS);
        assert!(connections.0[0].peer == prober && connections.0[1].asked.is_set());
    }
}
