//! Warns of an API server whose rules this release may not know.

use std::ops::RangeInclusive;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::version::Info;

use crate::api::{Api, Call, Error, Verb};

/// The minor versions of Kubernetes 1.
const SUPPORTED: RangeInclusive<u32> = 31..=37;
/// A control plane can be upgraded under a running controller.
const CHECK_INTERVAL: Duration = Duration::from_secs(600);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

pub async fn check(api: Api) {
    let mut known = None;
    loop {
        let call = Call::json(Verb::Get, "version", "/version".into());
        let answer: Result<Info, Error> =
            async { Ok(serde_json::from_slice(&api.fetch(&call).await?)?) }.await;
        // The watches already report a server that does not answer.
        if let Ok(info) = &answer
            && known.replace(info.git_version.clone()).as_ref() != Some(&info.git_version)
            && let Some(warning) = warning(&info.major, &info.minor)
        {
            tracing::warn!(server_version = info.git_version, "{warning}");
        }
        let refused = answer.as_ref().is_err_and(|error| error.code() == Some(403));
        tokio::time::sleep(if answer.is_ok() || refused { CHECK_INTERVAL } else { RETRY_INTERVAL }).await;
    }
}

fn warning(major: &str, minor: &str) -> Option<String> {
    // Managed clusters report minors such as `34+`.
    let minor: u32 = minor.trim_end_matches('+').parse().ok()?;
    let oldest = SUPPORTED.start();
    let newest = SUPPORTED.end();
    let age = if major != "1" || minor > *newest { "newer" } else { (minor < *oldest).then_some("older")? };
    Some(format!(
        "the API server is {age} than the supported 1.{oldest} to 1.{newest}, and its slices may follow other rules: compare with --dry-run"
    ))
}

#[cfg(test)]
mod tests {
    use super::warning;

    #[test]
    fn only_versions_outside_the_supported_range_are_warned_of() {
        assert_eq!((warning("1", "31"), warning("1", "37+")), (None, None));
        assert!(warning("1", "38+").unwrap().contains("newer"));
        assert!(warning("2", "0").unwrap().contains("newer"));
        assert!(warning("1", "30").unwrap().contains("older"));
    }
}
