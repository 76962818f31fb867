use std::time::Duration;

use super::{Settings, Task, parse_from};

fn parse(line: &str) -> Result<Settings, clap::Error> {
    let (Task::Run(settings) | Task::Command(settings, _)) =
        parse_from(["program"].into_iter().chain(line.split_whitespace()))?;
    Ok(settings)
}

fn complaint(line: &str) -> String {
    let error = parse(line).unwrap_err();
    assert_eq!(error.exit_code(), 2);
    error.to_string()
}

#[test]
fn defaults_are_kube_controller_managers() {
    let settings = parse("").unwrap();
    let limit = settings.rate_limit.unwrap();
    let election = settings.election.unwrap();
    assert_eq!((settings.workers, settings.reconciler.max_endpoints), (5, 100));
    assert_eq!(
        (settings.reconciler.batch_period, limit.per_second, limit.burst.get()),
        (Duration::ZERO, 20.0, 30)
    );
    let timing = [election.lease_duration, election.renew_deadline, election.retry_period];
    assert_eq!(timing, [15, 10, 2].map(Duration::from_secs));
}

#[test]
fn only_a_rate_that_is_given_counts_requests() {
    let rates = ["", "--kube-api-burst=5", "--kube-api-qps=-1", "--kube-api-qps=20"];
    let rates = rates.map(|line| parse(line).unwrap().reconciler.request_rate);
    assert_eq!(rates, [f64::INFINITY, f64::INFINITY, f64::INFINITY, 20.0]);
}

#[test]
fn both_spellings_work_and_the_last_value_wins() {
    let settings = parse("--max-endpoints-per-slice=7 --max-endpoints-per-slice 9 -v 1 --v=2 -v=4").unwrap();
    assert_eq!((settings.reconciler.max_endpoints, settings.verbosity), (9, 4));
    assert_eq!(
        parse("--max-endpoints-per-slice=0 plan --max-endpoints-per-slice=3")
            .unwrap()
            .reconciler
            .max_endpoints,
        3
    );
}

#[test]
fn booleans_stand_alone_or_take_a_value_after_an_equals_sign() {
    assert!(parse("--leader-elect=false --leader-elect").unwrap().election.is_some());
    assert!(parse("--leader-elect --leader-elect=false").unwrap().election.is_none());
    assert!(parse("--delete-orphaned-slices plan -A").unwrap().reconciler.delete_orphaned);
}

#[test]
fn go_durations_are_read() {
    for (text, millis) in [("0", 0), ("500ms", 500), ("1.5s", 1500), ("1m30s", 90_000), ("-0s", 0)] {
        let settings = parse(&format!("--endpointslice-updates-batch-period {text}")).unwrap();
        assert_eq!(settings.reconciler.batch_period, Duration::from_millis(millis), "{text}");
    }
    for text in ["", "-1s", "5", "s", "-", "1d", "99999999999999999999999h"] {
        assert!(
            complaint(&format!("--endpointslice-updates-batch-period={text}")).contains(&format!("{text:?}")),
            "{text}"
        );
    }
}

#[test]
fn a_rate_may_be_a_fraction_or_negative_but_not_zero() {
    assert_eq!(parse("--kube-api-qps 0.5").unwrap().rate_limit.unwrap().per_second, 0.5);
    assert_eq!(parse("--kube-api-qps -1").unwrap().rate_limit, None);
    assert_eq!(parse("--kube-api-qps -1 --kube-api-burst -1").unwrap().rate_limit, None);
    for line in ["--kube-api-qps=0", "--kube-api-qps=NaN", "--kube-api-burst=0", "--kube-api-burst=-1"] {
        assert!(complaint(line).contains(line.split('=').next().unwrap()), "{line}");
    }
}

#[test]
fn all_bad_values_are_reported_together() {
    let text = complaint(
        "--concurrent-service-endpoint-syncs 51 --max-endpoints-per-slice -3 --logging-format=xml --controller-name=a/b",
    );
    for expected in [
        "--concurrent-service-endpoint-syncs must be from 1 to 50, but is \"51\"",
        "--max-endpoints-per-slice must be from 1 to 1000, but is \"-3\"",
        "--logging-format must be text or json, but is \"xml\"",
        "--controller-name must be a label value",
    ] {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn election_times_are_checked_against_each_other() {
    assert!(complaint("--leader-elect-lease-duration=10s").contains("under --leader-elect-lease-duration"));
    assert!(
        complaint("--leader-elect-retry-period=9s").contains("over 1.2 times --leader-elect-retry-period")
    );
}

#[test]
fn the_lease_must_be_our_own_and_fit_in_a_url() {
    assert!(complaint("--leader-elect-resource-name=kube-controller-manager").contains("would stop it"));
    assert!(complaint("--leader-elect-resource-namespace=../secrets").contains("lower-case"));
}

#[test]
fn a_bare_ipv6_master_gets_its_brackets() {
    let master =
        |text: &str| parse(&format!("--master={text}")).unwrap().connection.master.unwrap().to_string();
    assert_eq!(master("https://fd00::1:6443"), "https://[fd00::1]:6443/");
    assert_eq!(master("https://[fd00::1]:6443"), "https://[fd00::1]:6443/");
    assert_eq!(master("192.0.2.1:6443"), "https://192.0.2.1:6443/");
}

#[test]
fn every_flag_is_in_the_manual() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/flags.md")).unwrap();
    let command = <super::Flags as clap::CommandFactory>::command();
    for flag in command
        .get_subcommands()
        .chain([&command])
        .flat_map(clap::Command::get_arguments)
        .filter_map(clap::Arg::get_long)
    {
        assert!(manual.contains(&format!("`--{flag}`")), "--{flag}");
    }
}

#[test]
fn kube_controller_managers_other_flags_are_taken_or_explained() {
    let usual = "--leader-elect-resource-lock=leases --kube-api-content-type=application/vnd.kubernetes.protobuf --bind-address=127.0.0.1 --authentication-kubeconfig=a --authorization-kubeconfig=a";
    assert!(parse(usual).unwrap().listeners.secure.is_none());
    assert_eq!(
        parse(&format!("{usual} --secure-port=10272")).unwrap().listeners.secure.unwrap().addresses,
        [([127, 0, 0, 1], 10272).into()]
    );
    for (flag, advice) in [
        ("--feature-gates=A=true", "must be left out"),
        ("--leader-elect-resource-lock=endpoints", "must be leases"),
        ("--allocate-node-cidrs=true", "leave it out"),
        ("--tls-cert-file=a", "must be given together"),
    ] {
        assert!(complaint(flag).contains(advice), "{}", complaint(flag));
    }
}

#[test]
fn as_a_kubectl_plugin_it_never_starts_the_controller() {
    let parse =
        |arguments: &[&str]| super::parse_from(arguments).map(drop).map_err(|error| error.to_string());
    assert!(parse(&["/bin/kubectl-endpointslices"]).unwrap_err().contains("needs a subcommand"));
    assert_eq!(parse(&["/bin/kubectl-endpointslices", "explain", "-A"]), Ok(()));
}
