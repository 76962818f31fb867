//! Follows the caller's leader flag, as far as it can be trusted.
//!
//! An election that cannot reach the API server may leave its flag true while another process takes over.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::health::Monitor;
use crate::Error;
use crate::driver::{Leadership, Predecessor};

/// No election gives a Lease away this soon after it was renewed.
const FRESH: Duration = Duration::from_secs(10);
/// How long an election gets to speak once the server is back. kube-lease-manager takes up to 30 s.
const PATIENCE: Duration = Duration::from_secs(60);
const LOOK: Duration = Duration::from_millis(100);

/// It ends only if the flag has stayed in doubt for too long.
pub async fn follow(
    mut flag: watch::Receiver<bool>,
    monitor: Monitor,
    leadership: &watch::Sender<Leadership>,
    is_in_doubt: watch::Sender<bool>,
) -> Error {
    let mut set_at = Instant::now();
    let mut cut_off_at = None;
    loop {
        let now = Instant::now();
        let was_leading = *leadership.borrow() != Leadership::Standby;
        // A process that was frozen may hear from the server before it gets here.
        if monitor.is_cut_off() || (was_leading && !leadership.borrow().holds()) {
            cut_off_at = Some(now);
        }
        let is_leader = *flag.borrow_and_update();
        let doubt_since = cut_off_at.filter(|at| is_leader && set_at + FRESH < *at);
        if doubt_since.is_some_and(|since| since + PATIENCE < now) {
            return Error::StaleLeaderFlag;
        }
        is_in_doubt.send_replace(doubt_since.is_some());
        let new = if is_leader && doubt_since.is_none() && !monitor.is_cut_off() {
            Leadership::Elected { until: Some(monitor.silent_at().into()), predecessor: Predecessor::Unknown }
        } else {
            Leadership::Standby
        };
        leadership.send_if_modified(|old| std::mem::replace(old, new) != new);
        tokio::select! {
            () = sleep(LOOK) => {}
            changed = flag.changed() => match changed {
                Ok(()) => set_at = Instant::now(),
                Err(_) => break,
            },
        }
    }
    leadership.send_replace(Leadership::Standby);
    is_in_doubt.send_replace(false);
    std::future::pending().await
}
