//! The limit on writes.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

/// So that adding a wait to an instant cannot overflow.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RateLimit {
    pub per_second: f64,
    pub burst: NonZeroU32,
    pub unit: Unit,
}

/// What a rate limit counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Requests,
    /// A smaller slice counts for a part of one.
    FullSlices,
}

impl RateLimit {
    /// As many endpoints a second as kube-controller-manager's limit allows.
    pub const DEFAULT: Self =
        Self { per_second: 20.0, burst: NonZeroU32::new(30).unwrap(), unit: Unit::FullSlices };

    /// The requests a second that it allows, for the core to size its slices by.
    pub fn request_rate(limit: Option<Self>) -> f64 {
        match limit {
            Some(Self { per_second, unit: Unit::Requests, .. }) => per_second,
            _ => f64::INFINITY,
        }
    }
}

/// A token bucket. A request is decided only once there is a whole token, and then spends what it costs.
pub struct Tokens {
    limit: Option<RateLimit>,
    level: f64,
    filled_at: Instant,
}

impl Tokens {
    pub fn new(limit: Option<RateLimit>, now: Instant) -> Self {
        Self { limit, level: limit.map_or(0.0, |limit| limit.burst.get().into()), filled_at: now }
    }

    /// How long until there is a whole token, or `None` if there is one.
    pub fn wait(&mut self, now: Instant) -> Option<Duration> {
        let RateLimit { per_second, burst, .. } = self.limit.filter(|limit| limit.per_second.is_finite())?;
        let earned = now.duration_since(self.filled_at).as_secs_f64() * per_second;
        self.level = (self.level + earned).min(burst.get().into());
        self.filled_at = now;
        let wait =
            Duration::try_from_secs_f64((1.0 - self.level).max(0.0) / per_second).unwrap_or(LONGEST_WAIT);
        (!wait.is_zero()).then_some(wait.min(LONGEST_WAIT))
    }

    /// `size` is that of the request's slice, as a part of a full one's.
    pub fn spend(&mut self, size: f64) {
        let counts_size = self.limit.is_some_and(|limit| limit.unit == Unit::FullSlices);
        self.level -= if counts_size { size } else { 1.0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(per_second: f64, burst: u32, unit: Unit, now: Instant) -> Tokens {
        Tokens::new(Some(RateLimit { per_second, burst: NonZeroU32::new(burst).unwrap(), unit }), now)
    }

    /// How many requests for quarter slices go at once, up to 1,000.
    fn spend_all(tokens: &mut Tokens, now: Instant) -> usize {
        let mut count = 0;
        while count < 1000 && tokens.wait(now).is_none() {
            tokens.spend(0.25);
            count += 1;
        }
        count
    }

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let now = Instant::now();
        let mut tokens = tokens(0.5, 3, Unit::Requests, now);
        assert_eq!(spend_all(&mut tokens, now), 3);
        assert_eq!(tokens.wait(now), Some(Duration::from_secs(2)));
        assert_eq!(spend_all(&mut tokens, now + Duration::from_secs(4)), 2);
    }

    #[test]
    fn small_writes_share_a_token_and_never_overdraw() {
        let now = Instant::now();
        let mut tokens = tokens(1.0, 3, Unit::FullSlices, now);
        assert_eq!(spend_all(&mut tokens, now), 9);
        assert_eq!(spend_all(&mut tokens, now + Duration::from_secs(2)), 8);
    }

    #[test]
    fn an_unspent_token_is_kept() {
        let now = Instant::now();
        let mut tokens = tokens(1.0, 1, Unit::Requests, now);
        assert_eq!((tokens.wait(now), tokens.wait(now)), (None, None));
        assert_eq!(spend_all(&mut tokens, now), 1);
    }

    #[test]
    fn extreme_rates_do_not_overflow() {
        let now = Instant::now();
        for (per_second, expected) in [(1e-300, 1), (1e300, 1000), (f64::INFINITY, 1000)] {
            assert_eq!(spend_all(&mut tokens(per_second, 1, Unit::Requests, now), now), expected);
        }
    }
}
