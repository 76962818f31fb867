//! Durations as Go writes them.

use std::str::FromStr;
use std::time::Duration;

/// `None` for a negative one too.
pub fn parse(text: &str) -> Option<Duration> {
    // kube's parser takes empty text as zero, and its conversion drops the sign.
    if !text.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let parsed = kube::core::Duration::from_str(text).ok()?;
    Some(Duration::from(parsed)).filter(|duration| !parsed.is_negative() || duration.is_zero())
}
