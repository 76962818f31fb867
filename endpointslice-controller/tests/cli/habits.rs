//! What someone who knows kubectl types.

use crate::program::{SHOP, assert_has, run};

#[test]
fn services_and_namespaces_are_named_as_for_kubectl() {
    let other = "---\napiVersion: v1\nkind: Service\nmetadata: {name: api, namespace: shop, labels: {team: red}}\nspec: {clusterIP: None}\n";
    let explain = |words: &str| {
        let ran = run(&Vec::from_iter(words.split(' ').chain(["-f-"])), format!("{SHOP}{other}"));
        let verdicts =
            ran.out.lines().filter_map(|line| line.strip_prefix("Service shop/")?.split(' ').next());
        (ran.status, verdicts.collect::<Vec<_>>().join(" "))
    };
    for words in
        ["explain svc web", "explain service/web", "-n shop explain web", "-nshop explain Services web"]
    {
        assert_eq!(explain(words), (0, "web".into()), "{words}");
    }
    assert_eq!(explain("explain web api"), (0, "api web".into()));
    assert_eq!(explain("explain -l team=red"), (0, "api".into()));
    for words in ["explain -l team=blue", "explain deploy/web", "explain -n absent", "plan -n absent"] {
        assert_eq!(explain(words), (2, String::new()), "{words}");
    }
}

#[test]
fn there_are_examples_completions_and_a_commit() {
    for subcommand in ["explain", "plan", "zones"] {
        assert_has(&run(&[subcommand, "--help"], "").out, &["Examples:", "--as", "--request-timeout"]);
    }
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&run(&["completion", shell], "").out, &["explain", "client-selector"]);
    }
    assert_has(&run(&["--version"], "").out, &[env!("CARGO_PKG_VERSION"), "commit"]);
}

#[test]
fn a_wrong_context_lists_the_right_ones() {
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    let contexts = "contexts: [{name: staging, context: {cluster: a, user: a}}, {name: live, context: {cluster: a, user: a}}]";
    std::fs::write(&kubeconfig, contexts).unwrap();
    let ran = run(&["explain", "--kubeconfig", kubeconfig.path().to_str().unwrap(), "--context=lvie"], "");
    assert_has(&ran.err, &["lvie", "staging", "live"]);
}

#[test]
fn only_the_controller_speaks_of_kube_controller_managers_flags() {
    assert_has(&run(&["--node-monitor-period=5s"], "").err, &["kube-controller-manager"]);
    let ran = run(&["explain", "--node-monitor-period=5s"], "");
    assert!(ran.status == 2 && !ran.err.contains("kube-controller-manager"), "{}", ran.err);
}
