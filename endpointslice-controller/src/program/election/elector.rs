//! One replica's part in the election.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use k8s_openapi::api::coordination::v1::Lease;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::client::{self, LeaseClient, RESOURCE};
use super::predecessor::predecessor;
use super::settings::Election;
use crate::api::{self, Api, RetryLog, within};
use crate::driver::{Fitness, Leadership, Predecessor};
use crate::program::connect::{Pings, Session};
use crate::program::formats::lease::{self, HandOver, holder};

const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);
/// A claim whose answer is lost may still go through, and keeps others out. After this many we give them a turn.
const UNCONFIRMED_CLAIMS: u32 = 2;
/// A standby cannot tell whether its writes would go through. So one whose writes have failed does not offer again
/// for this long, or a fault that all share would pass the Lease round and round.
const DISTRUST: Duration = Duration::from_secs(600);

pub struct Elector {
    settings: Election,
    session: Arc<Session>,
    api: Api,
    client: LeaseClient,
    fitness: watch::Receiver<Fitness>,
    /// The Lease as we last saw it, and when it last differed.
    seen: Option<(Lease, Instant)>,
    /// Since the last release, a term has begun.
    has_led: bool,
    unconfirmed_claims: u32,
    claims_from: Instant,
    offers_from: Instant,
    retry_log: RetryLog,
}

/// How a term begins.
struct Won {
    /// When the claim was sent.
    sent: Instant,
    predecessor: Predecessor,
}

impl Elector {
    /// It has a connection of its own, so that a renewal never queues behind a list.
    pub async fn new(
        settings: &Election,
        main: &Session,
        fitness: watch::Receiver<Fitness>,
    ) -> anyhow::Result<Self> {
        let session =
            main.another(Pings { after: settings.retry_period, patience: settings.call_limit() }).await?;
        let api = Api::new(session.clone());
        let client = LeaseClient::new(api.clone(), settings);
        Ok(Self {
            settings: settings.clone(),
            session,
            api,
            client,
            fitness,
            seen: None,
            has_led: false,
            unconfirmed_claims: 0,
            claims_from: Instant::now(),
            offers_from: Instant::now(),
            retry_log: RetryLog::default(),
        })
    }

    /// Waits for the Lease and then keeps it. It returns only the reason to exit.
    pub async fn run(&mut self, leadership: &watch::Sender<Leadership>) -> anyhow::Error {
        let session = self.session.clone();
        let terms = async {
            loop {
                let won = self.acquire().await;
                self.has_led = true;
                tracing::info!(identity = self.client.identity, "became the leader");
                let end = self.keep(won, leadership).await;
                leadership.send_replace(Leadership::Standby);
                match end {
                    Ok(()) => self.step_down().await,
                    Err(why) => return anyhow!("lost the Lease: {why}"),
                }
            }
        };
        tokio::select! {
            error = terms => error,
            error = session.rejected_for_good() => error,
        }
    }

    async fn acquire(&mut self) -> Won {
        let mut changes = None;
        loop {
            let fitness = *self.fitness.borrow_and_update();
            let mut retry = Instant::now() + self.settings.retry_period;
            match self.try_acquire(fitness).await {
                Ok(Some(won)) => return won,
                // Another candidate was quicker.
                Err(error) if error.code() == Some(409) => {}
                Err(error) => self.retry_log.report(&self.api, RESOURCE, &error),
                Ok(None) => {
                    self.retry_log.resolve(RESOURCE);
                    retry = self
                        .expiry()
                        .filter(|expiry| *expiry > Instant::now())
                        .map_or(retry, |expiry| expiry.min(retry));
                    if changes.is_none() {
                        changes = self.client.watch().await.ok();
                    }
                }
            }
            tokio::select! {
                () = sleep_until(retry) => {}
                Ok(()) = self.fitness.changed() => {}
                () = client::next_change(&mut changes) => {}
            }
        }
    }

    async fn try_acquire(&mut self, fitness: Fitness) -> Result<Option<Won>, api::Error> {
        let current = self.client.get().await?;
        // A Lease that was deleted under its holder still runs out first, since the holder does not know yet.
        if let Some(lease) = &current
            && self.seen.as_ref().is_none_or(|(seen, _)| seen.spec != lease.spec)
        {
            let before = self.seen.replace((lease.clone(), Instant::now()));
            if let Some(leader) =
                holder(lease).filter(|now| before.as_ref().and_then(|(old, _)| holder(old)) != Some(now))
            {
                tracing::info!(leader, "standing by");
            }
        }
        let now = Instant::now();
        if !fitness.can_see || now < self.claims_from {
            return Ok(None);
        }
        if self.expiry().is_some_and(|expiry| expiry > now) {
            let wanted = current.filter(|lease| lease::hand_over(lease) == Some(HandOver::Wanted));
            if let Some(lease) = wanted
                && !fitness.is_blind
                && now >= self.offers_from
            {
                self.client.accept_hand_over(lease).await?;
                tracing::info!("the leader cannot serve, so offering to take over");
            }
            return Ok(None);
        }
        let unseen = if self.seen.is_some() { Predecessor::Unknown } else { Predecessor::None };
        let predecessor = current.as_ref().map_or(unseen, predecessor);
        let claimed = self.claim(current, false).await;
        let is_unconfirmed = claimed.as_ref().is_err_and(|error| error.code().is_none_or(|code| code >= 500));
        self.unconfirmed_claims = if is_unconfirmed { self.unconfirmed_claims + 1 } else { 0 };
        if self.unconfirmed_claims >= UNCONFIRMED_CLAIMS && self.holds_unconfirmed().await {
            tracing::warn!(
                "our claims on the Lease go through unconfirmed, so leaving it to others for a while"
            );
            self.claims_from = Instant::now() + self.settings.lease_duration + self.settings.retry_period * 2;
        }
        Ok(Some(Won { sent: claimed?, predecessor }))
    }

    async fn holds_unconfirmed(&self) -> bool {
        self.client
            .get()
            .await
            .is_ok_and(|lease| lease.as_ref().and_then(holder) == Some(&self.client.identity))
    }

    /// When the Lease runs out, if someone else holds it.
    fn expiry(&self) -> Option<Instant> {
        let (lease, changed) = self.seen.as_ref()?;
        holder(lease).filter(|holder| *holder != self.client.identity)?;
        let seconds = lease.spec.as_ref()?.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok());
        Some(*changed + seconds.map_or(self.settings.lease_duration, Duration::from_secs))
    }

    async fn claim(&mut self, current: Option<Lease>, wants_relief: bool) -> Result<Instant, api::Error> {
        let sent = Instant::now();
        self.seen = Some((self.client.claim(current, wants_relief).await?, sent));
        self.retry_log.resolve(RESOURCE);
        Ok(sent)
    }

    /// Ends when a standby is to take over, or with why the Lease was lost.
    async fn keep(&mut self, won: Won, leadership: &watch::Sender<Leadership>) -> Result<(), String> {
        let Won { sent: mut renewed, predecessor } = won;
        let mut next_try = renewed + self.settings.retry_period;
        while self.seen.as_ref().and_then(|(lease, _)| lease::hand_over(lease)) != Some(HandOver::Accepted) {
            let deadline = renewed + self.settings.renew_deadline;
            leadership.send_replace(Leadership::Elected { until: Some(deadline), predecessor });
            sleep_until(next_try.min(deadline)).await;
            let now = Instant::now();
            if now >= deadline {
                return Err(format!("it was not renewed within {:?}", self.settings.renew_deadline));
            }
            next_try = now + self.settings.retry_period;
            match within(deadline - now, self.renew()).await {
                Ok(Some(sent)) => renewed = sent,
                Ok(None) => return Err("another process holds it".into()),
                Err(error) => {
                    self.retry_log.report(&self.api, RESOURCE, &error);
                    // Sooner than usual: each try may be the one that saves the term.
                    next_try =
                        now + (self.settings.retry_period / 4).max(error.retry_after().unwrap_or_default());
                }
            }
        }
        Ok(())
    }

    /// `None` if someone else has taken the Lease.
    async fn renew(&mut self) -> Result<Option<Instant>, api::Error> {
        let Fitness { is_blind, cannot_write, .. } = *self.fitness.borrow();
        let wants_relief = is_blind || cannot_write;
        match self.claim(self.seen.as_ref().map(|(lease, _)| lease.clone()), wants_relief).await {
            // An earlier renewal may have gone through unanswered, or a standby has left a note.
            Err(error) if matches!(error.code(), Some(404 | 409)) => match self.client.get().await? {
                Some(lease) if holder(&lease).is_some_and(|holder| holder != self.client.identity) => {
                    Ok(None)
                }
                current => self.claim(current, wants_relief).await.map(Some),
            },
            result => result.map(Some),
        }
    }

    async fn step_down(&mut self) {
        let cannot_write = self.fitness.borrow().cannot_write;
        let cause = if cannot_write { "our writes fail" } else { "our watches are down" };
        tracing::warn!("{cause}, so handing the Lease to a standby");
        // If writes still hang by then, the Lease runs out by itself, as after a crash.
        let drained = self.fitness.wait_for(|fitness| !fitness.is_writing);
        let has_drained = tokio::time::timeout(self.settings.lease_duration, drained).await.is_ok();
        if has_drained {
            self.release().await;
        }
        self.claims_from = Instant::now() + self.settings.retry_period * 2;
        if cannot_write {
            self.offers_from = Instant::now() + DISTRUST;
        }
    }

    /// Hands the Lease on at once, if it is ours. No write may be in flight.
    pub async fn release(&mut self) {
        // Otherwise ask, since a claim that we cancelled may have gone through.
        if self.expiry().is_some() {
            return;
        }
        // What we had reached in an earlier term would be too little.
        let reached = if self.has_led { self.fitness.borrow().reached } else { None };
        self.has_led = false;
        match within(RELEASE_TIMEOUT, self.client.release(reached)).await {
            Ok(true) => tracing::info!("released the Lease"),
            Ok(false) => {}
            Err(error) => tracing::warn!(
                error = error.to_string(),
                "cannot release the Lease; it will run out by itself"
            ),
        }
    }
}
