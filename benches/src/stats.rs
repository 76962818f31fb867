//! Summaries of latency samples.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The distribution of a scenario's latencies, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    /// How many were taken.
    pub samples: usize,
    /// The 50th percentile.
    pub median: f64,
    /// The 90th.
    pub p90: f64,
    /// The 99th.
    pub p99: f64,
    /// The longest.
    pub max: f64,
}

/// Whether this is `cargo bench`. Under `cargo test` a benchmark only shows that it runs.
pub fn is_timed() -> bool {
    std::env::args().any(|argument| argument == "--bench")
}

/// The middle one of an odd number of figures.
pub fn median<T: Ord>(mut figures: Vec<T>) -> T {
    figures.sort();
    figures.swap_remove(figures.len() / 2)
}

impl Latency {
    /// Percentiles are by nearest rank, so each is a value that was measured.
    pub fn of(mut samples: Vec<Duration>) -> Option<Self> {
        samples.sort_unstable();
        let max = samples.last()?.as_secs_f64();
        let percentile = |percent: usize| samples[(samples.len() * percent).div_ceil(100) - 1].as_secs_f64();
        Some(Self {
            samples: samples.len(),
            median: percentile(50),
            p90: percentile(90),
            p99: percentile(99),
            max,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(seconds: impl IntoIterator<Item = u64>) -> Option<Latency> {
        Latency::of(seconds.into_iter().map(Duration::from_secs).collect())
    }

    #[test]
    fn no_samples_have_no_distribution() {
        assert_eq!(of([]), None);
    }

    #[test]
    fn one_sample_is_every_percentile() {
        assert_eq!(of([7]), Some(Latency { samples: 1, median: 7.0, p90: 7.0, p99: 7.0, max: 7.0 }));
    }

    #[test]
    fn percentiles_are_nearest_ranks_whatever_the_order() {
        let expected = Latency { samples: 200, median: 100.0, p90: 180.0, p99: 198.0, max: 200.0 };
        assert_eq!(of((1..=200).rev()), Some(expected));
    }

    #[test]
    fn p99_of_few_samples_is_the_slowest() {
        let latency = of([1, 900, 2]).unwrap();
        assert_eq!((latency.median, latency.p99), (2.0, 900.0));
    }
}
