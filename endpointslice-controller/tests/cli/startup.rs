//! What the controller says before it connects.

use crate::program::{assert_has, run};

#[test]
fn bad_flags_are_reported_together_with_status_2_before_the_kubeconfig_is_read() {
    let ran = run(&["--max-endpoints-per-slice=1001", "--kube-api-qps", "0", "--kubeconfig=missing"], "");
    assert_has(
        &ran.err,
        &["--max-endpoints-per-slice must be from 1 to 1000, but is \"1001\"", "--kube-api-qps must be"],
    );
    assert_eq!((ran.status, ran.err.contains("missing")), (2, false));
}

#[test]
fn a_missing_kubeconfig_names_the_cause_and_the_cure() {
    let (none, wrong) = (run(&["--dry-run"], ""), run(&["--kubeconfig", "nowhere.yaml"], ""));
    assert_has(&none.err, &["found no kubeconfig", "--kubeconfig", "KUBECONFIG"]);
    assert_has(&wrong.err, &["nowhere.yaml", "No such file", "--kubeconfig"]);
    assert_eq!((none.status, wrong.status, run(&["plan"], "").status), (1, 1, 2));
}
