//! The race, end to end, on a tiny cluster. It mostly waits, so it is here, where other tests run meanwhile.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

fn race(args: &str, more: &[&std::ffi::OsStr]) -> Result<String> {
    let output =
        Command::new(e2e::cargo_build("--bin", "race")?).args(args.split_whitespace()).args(more).output()?;
    ensure!(output.status.success(), "the race failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

#[test]
fn a_tiny_race_counts_writes_and_gives_tables_and_a_chart() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (json, svg) = (folder.path().join("race.json"), folder.path().join("race.svg"));
    let tables = race(
        "--scenarios rolling-small,rolling-taken-over,failure,failure-handed-back,startup,large,rollout --variants plain --large-pods 120 --small-services 3 --nodes 3 \
         --namespaces 2 --most-replaced 2 --failing-services 1 --changes 4 --replicas 30",
        &["--output".as_ref(), json.as_ref(), "--binary".as_ref(), e2e::controller_binary()?.as_ref()],
    )?;

    let results: Value = serde_json::from_slice(&std::fs::read(&json)?)?;
    let record = |scenario: &str, contender: &str| {
        let mut records = results["runs"][0]["records"].as_array().into_iter().flatten();
        records.find(|r| r["scenario"] == scenario && r["contender"] == contender).expect(scenario)
    };
    assert_eq!(record("startup", "ours")["writes"], 10 + 3);
    for contender in ["upstream", "ours", "floor"] {
        assert_eq!(record("large", contender)["writes"], 4, "{contender}");
        assert_eq!(record("large", contender)["withdrawals"]["samples"], 2, "{contender}");
    }
    for contender in ["upstream", "ours"] {
        for effect in ["withdrawals", "additions"] {
            assert_eq!(record("rollout", contender)[effect]["samples"], 30, "{contender}");
        }
        let rolling = record("rolling-small", contender);
        assert_eq!(
            [&rolling["withdrawals"]["samples"], &rolling["additions"]["samples"]],
            [4, 2],
            "{contender}"
        );
        assert_eq!(record("failure", contender)["withdrawals"]["samples"], 34, "{contender}");
        assert!(record("rolling-small", contender)["bytes"].as_u64() > Some(10_000), "{contender}");
        assert!(record("large", contender)["process"]["cpu"].as_f64() > Some(0.0), "{contender}");
    }

    assert_eq!(record("failure", "ours")["slices"], record("failure-handed-back", "upstream")["slices"]);
    assert_eq!(record("rolling-taken-over", "ours")["slices"], 2);

    assert!(tables.contains("| CPU per readiness change, large Service"), "{tables}");
    assert_eq!(race("report", &[json.as_ref(), "--chart".as_ref(), svg.as_ref()])?, tables);
    assert!(std::fs::read_to_string(svg)?.contains("Peak resident memory"));
    Ok(())
}
