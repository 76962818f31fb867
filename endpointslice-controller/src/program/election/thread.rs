//! Runs the election on a thread of its own, so that no work of the control loop can hold up a renewal.

use anyhow::{Context, anyhow};
use tokio::sync::{oneshot, watch};

use super::elector::Elector;
use crate::driver::Leadership;

pub struct ElectionThread {
    stop: oneshot::Sender<()>,
    /// The reason to exit. It is dropped once the Lease has been released.
    ended: oneshot::Receiver<anyhow::Error>,
}

impl ElectionThread {
    pub fn spawn(mut elector: Elector, leadership: watch::Sender<Leadership>) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (stop, stopped) = oneshot::channel();
        let (end, ended) = oneshot::channel();
        let election = async move {
            tokio::select! {
                error = elector.run(&leadership) => drop(end.send(error)),
                Ok(()) = stopped => elector.release().await,
            }
        };
        let thread = std::thread::Builder::new().name("election".into());
        thread.spawn(move || runtime.block_on(election)).context("cannot start the election's thread")?;
        Ok(Self { stop, ended })
    }

    /// Ends only with the reason to exit.
    pub async fn failure(&mut self) -> anyhow::Error {
        (&mut self.ended).await.unwrap_or_else(|_| anyhow!("the election's thread died"))
    }

    /// Hands the Lease on at once, if it is ours. No write may be in flight.
    pub async fn release(self) {
        self.stop.send(()).ok();
        self.ended.await.ok();
    }
}
