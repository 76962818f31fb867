//! Verdicts on broken Services, and the causes behind the symptoms. Each has a sound twin that gets none.

use serde_json::{Value, json};

use crate::dump::{Dump, event, node, pod, service, slice, unready, with};
use crate::program::{assert_has, run};

fn spec(fields: Value) -> Value {
    with(service(), json!({ "spec": fields }))
}

fn labelled(object: Value, labels: Value) -> Value {
    with(object, json!({ "metadata": { "labels": labels } }))
}

fn web(number: usize) -> Value {
    pod("web", number, "a")
}

fn headless() -> Value {
    spec(json!({ "clusterIP": "None", "ports": [{ "name": "http", "port": 8080 }] }))
}

fn workload(kind: &str, fields: Value) -> Value {
    let spec = json!({ "replicas": 2, "template": { "metadata": { "labels": { "app": "web" } } } });
    json!({ "apiVersion": "apps/v1", "kind": kind, "metadata": { "name": "web", "uid": "workload" }, "spec": with(spec, fields) })
}

#[test]
fn a_slices_port_counts_only_under_the_services_name_and_protocol() {
    let by_hand = |port: Value| {
        Dump::of([spec(json!({ "selector": null })), slice("a", port, json!({ "addresses": ["192.0.2.1"] }))])
    };
    by_hand(json!({ "name": "http", "port": 5432 })).expect("Healthy", &[]);
    by_hand(json!({ "name": "sql", "port": 5432 })).expect("NotServing", &["PortUnmatched"]);
    by_hand(json!({ "name": "http", "port": 53, "protocol": "UDP" }))
        .expect("NotServing", &["PortUnmatched"]);
}

#[test]
fn backends_on_one_address_are_counted_by_port() {
    let backend = |port: u16| {
        slice(
            &format!("s{port}"),
            json!({ "name": "http", "port": port }),
            json!({ "addresses": ["192.0.2.1"] }),
        )
    };
    let dump = Dump::of([spec(json!({ "selector": null }))]).and([8081, 8082, 8083].map(backend));
    assert_has(&dump.expect("Healthy", &[]), &["3 ready endpoints"]);
}

#[test]
fn a_terminating_pod_gets_the_traffic_while_it_is_ready_and_alone() {
    let ending = with(web(0), json!({ "metadata": { "deletionTimestamp": "2026-01-01T00:00:00Z" } }));
    let verdict = |pods: Vec<Value>, verdict: &str| {
        Dump::of([service()]).and(pods).published().expect(verdict, &["PodTerminating"])
    };
    assert_has(&verdict(vec![ending.clone()], "Degraded"), &[r#""servingPods":["web-0"]"#]);
    assert_has(&verdict(vec![ending.clone(), web(1)], "Healthy"), &[r#""servingPods":["web-1"]"#]);
    verdict(vec![unready(ending)], "NotServing");
}

#[test]
fn a_slice_that_a_finalizer_holds_still_sends_traffic() {
    let dead = json!({ "addresses": ["10.1.0.99"], "targetRef": { "kind": "Pod", "name": "gone" } });
    let held = json!({ "metadata": {
        "deletionTimestamp": "2026-01-01T00:00:00Z",
        "finalizers": ["example.com/hold"],
        "labels": { "endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io" },
    }});
    let held = with(slice("held", json!({ "name": "http", "port": 8080 }), dead), held);
    let dump = Dump::of([service(), web(0)]).published().and([held]);
    assert_has(&dump.expect("Degraded", &["DeadEndpoints"]), &["example.com/hold", "10.1.0.99"]);
}

#[test]
fn the_services_own_fields_can_be_the_cause() {
    let served = |service: Value| Dump::of([service, web(0)]).published();
    served(service()).expect("Healthy", &[]);
    served(labelled(service(), json!({ "service.kubernetes.io/service-proxy-name": "other" })))
        .expect("Healthy", &["OtherProxy"]);
    served(headless()).expect("Healthy", &[]);
    let unmapped = served(spec(json!({ "clusterIP": "None" }))).expect("Healthy", &["HeadlessPortUnmapped"]);
    assert_has(&unmapped, &["port 80 to 8080"]);

    let external = |name: &str| Dump::of([spec(json!({ "type": "ExternalName", "externalName": name }))]);
    external("db.example.com").expect("Healthy", &[]);
    external("192.0.2.1").expect("NotServing", &["ExternalNameIsAddress"]);

    let balanced = with(spec(json!({ "type": "LoadBalancer" })), json!({ "status": { "loadBalancer": {} } }));
    let addressed = json!({ "status": { "loadBalancer": { "ingress": [{ "ip": "192.0.2.1" }] } } });
    served(with(balanced.clone(), addressed)).expect("Healthy", &[]);
    let failed = served(balanced).and([event("Service", "web", "SyncLoadBalancerFailed", "no free subnet")]);
    assert_has(&failed.expect("Degraded", &["NoLoadBalancerAddress"]), &["no free subnet"]);
}

#[test]
fn a_workload_that_cannot_create_pods_is_named_with_its_event() {
    for (kind, subject, name) in
        [("Deployment", "ReplicaSet", "web-5d9c7"), ("StatefulSet", "StatefulSet", "web")]
    {
        let dump = Dump::of([service(), workload(kind, json!({}))]);
        let other = dump.clone().and([event(subject, "db-5d9c7", "FailedCreate", "exceeded quota")]);
        other.published().expect("NotServing", &["NoPodsMatch"]);
        let own = dump.and([event(subject, name, "FailedCreate", "exceeded quota")]).published();
        assert_has(&own.expect("NotServing", &["NoPodsMatch", "PodsNotCreated"]), &[kind, "exceeded quota"]);
    }
}

#[test]
fn an_unready_container_comes_with_its_last_end_and_its_probes_event() {
    let killed = json!({ "terminated": { "reason": "OOMKilled", "exitCode": 137 } });
    let statuses = json!({ "containerStatuses": [{ "name": "main", "ready": false, "lastState": killed }] });
    let probe = event("Pod", "web-0", "Unhealthy", "Readiness probe failed: 503");
    let dump = Dump::of([service(), with(unready(web(0)), json!({ "status": statuses })), probe]).published();
    assert_has(&dump.expect("NotServing", &["ContainerNotReady"]), &["OOMKilled", "probe failed: 503"]);
}

#[test]
fn a_network_policy_must_allow_the_pods_port() {
    let allowing = |port: u16| {
        let spec = json!({ "podSelector": { "matchLabels": { "app": "web" } }, "ingress": [{ "ports": [{ "port": port }] }] });
        let policy = json!({ "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": { "name": "in" }, "spec": spec });
        Dump::of([service(), web(0), policy]).published()
    };
    allowing(8080).expect("Healthy", &[]);
    assert_has(&allowing(80).expect("Degraded", &["NetworkPolicyPort"]), &["allows port 80, and not 8080"]);
    assert_has(
        &allowing(9090).expect("Degraded", &["NetworkPolicyPort"]),
        &["8080/TCP is not allowed in, and only 9090/TCP is"],
    );
}

#[test]
fn a_selector_that_catches_a_job_or_another_release_is_a_hint() {
    let release = |object: Value, name: &str| labelled(object, json!({ "app.kubernetes.io/instance": name }));
    let beside =
        |pod: Value| Dump::of([release(service(), "blue"), release(web(0), "blue"), pod]).published();
    beside(release(web(1), "blue")).expect("Healthy", &[]);
    assert_has(&beside(release(web(1), "green")).expect("Healthy", &["MixedPods"]), &["instance=green"]);
    let job = labelled(web(1), json!({ "batch.kubernetes.io/job-name": "migrate" }));
    assert_has(&beside(job).expect("Healthy", &["MixedPods"]), &["a Job's"]);
}

#[test]
fn peers_need_the_right_service_name_and_to_be_published() {
    let named = |name: &str| {
        Dump::of([headless(), web(0), workload("StatefulSet", json!({ "serviceName": name }))]).published()
    };
    named("web").expect("Healthy", &[]);
    named("web-peers").expect("Healthy", &["OtherServiceName"]);

    let peers = |service: Value| Dump::of([service, unready(web(0)), unready(web(1))]).published();
    peers(headless()).expect("NotServing", &["PodNotReady", "PeersNotPublished"]);
    let published = with(headless(), json!({ "spec": { "publishNotReadyAddresses": true } }));
    peers(published).expect("Healthy", &["PodNotReady"]);
}

#[test]
fn the_sweep_shows_a_wrong_numeric_target_port() {
    let sweep = |port: u16| {
        let containers = json!([{ "name": "main", "ports": [{ "containerPort": port }] }]);
        let dump = Dump::of([service(), with(web(0), json!({ "spec": { "containers": containers } }))]);
        run(&["explain", "-f-"], dump.published().text()).out
    };
    assert_eq!(sweep(8080), "0 of 1 Service have a problem.\n");
    assert_has(
        &sweep(3000),
        &["1 more may have one", "it declares 3000/TCP, and not the targetPort 8080/TCP"],
    );
}

#[test]
fn an_unready_pod_that_is_published_serves_only_while_it_runs() {
    let in_state = |state: Value| {
        let status = json!({ "containerStatuses": [{ "name": "main", "ready": false, "state": state }] });
        let pod = with(unready(web(0)), json!({ "status": status }));
        Dump::of([spec(json!({ "publishNotReadyAddresses": true })), pod]).published()
    };
    in_state(json!({ "running": {} })).expect("Healthy", &["ContainerNotReady"]);
    in_state(json!({ "waiting": { "reason": "CrashLoopBackOff" } }))
        .expect("NotServing", &["ContainerNotReady"]);
}

#[test]
fn under_a_local_policy_each_node_chooses_among_its_own_endpoints() {
    let local = spec(json!({ "internalTrafficPolicy": "Local" }));
    let ending =
        with(pod("web", 1, "b"), json!({ "metadata": { "deletionTimestamp": "2026-01-01T00:00:00Z" } }));
    let dump = Dump::of([local.clone(), node("b"), web(0), ending]).published();
    assert_has(
        &dump.expect("Healthy", &["LocalTrafficPolicy", "PodTerminating"]),
        &["web-1\"]", "2 of 2 Nodes"],
    );

    let by_hand = slice("a", json!({ "name": "http", "port": 80 }), json!({ "addresses": ["192.0.2.1"] }));
    Dump::of([with(local, json!({ "spec": { "selector": null } })), by_hand])
        .expect("NotServing", &["LocalTrafficPolicy"]);
}

#[test]
fn a_dump_without_pods_is_judged_by_its_slices() {
    let slice = Dump::of([service(), web(0)]).json(&["plan"])["writes"][0]["slice"].take();
    assert_has(&Dump::of([service(), slice]).expect("Healthy", &[]), &["not known", "1 ready endpoint"]);
}

#[test]
fn a_leftover_slice_must_have_the_pods_port_too() {
    let leftover = |port: u16| {
        let slice =
            slice("old", json!({ "name": "http", "port": port }), json!({ "addresses": ["10.1.0.1"] }));
        Dump::of([service(), web(0)]).published().and([slice])
    };
    leftover(8080).expect("Healthy", &[]);
    assert_has(&leftover(9999).expect("Degraded", &["ForeignEndpoints"]), &["port 9999 of 10.1.0.1"]);
}

#[test]
fn a_manifest_is_judged_by_the_slices_that_would_follow() {
    let manifest = with(
        spec(json!({ "ports": [{ "name": "http", "port": 80, "targetPort": 9090 }] })),
        json!({ "metadata": { "uid": null } }),
    );
    Dump::of([service(), web(0)]).published().and([manifest]).expect("Healthy", &[]);
}

#[test]
fn a_network_policys_named_ports_and_types_count() {
    let under = |fields: Value| {
        let spec = with(json!({ "podSelector": {} }), fields);
        let policy = json!({ "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": { "name": "p" }, "spec": spec });
        let containers = json!([{ "name": "main", "ports": [{ "name": "app", "containerPort": 8080 }] }]);
        Dump::of([service(), with(web(0), json!({ "spec": { "containers": containers } })), policy])
            .published()
    };
    let ingress = |ports: Value| json!({ "ingress": [{ "ports": ports }] });
    under(ingress(json!([{ "port": 80 }, { "port": "app" }]))).expect("Healthy", &[]);
    under(ingress(json!([{ "port": 80 }, { "port": "metrics" }]))).expect("Degraded", &["NetworkPolicyPort"]);
    under(ingress(json!([{ "port": "http" }]))).expect("Degraded", &["NetworkPolicyPort"]);
    under(with(ingress(json!([{ "port": 80 }])), json!({ "policyTypes": ["Egress"] })))
        .expect("Healthy", &[]);
    let to_pods = json!({ "to": [{ "podSelector": {} }], "ports": [{ "port": 80 }] });
    under(json!({ "policyTypes": ["Egress"], "egress": [to_pods] }))
        .expect("Healthy", &["NetworkPolicyPort"]);
    under(json!({ "policyTypes": ["Egress"], "egress": [to_pods, {}] })).expect("Healthy", &[]);
}

#[test]
fn a_selector_that_catches_only_the_wrong_pods_is_a_hint_too() {
    let job = labelled(web(0), json!({ "job-name": "migrate" }));
    Dump::of([service(), job.clone()]).published().expect("Healthy", &["MixedPods"]);
    Dump::of([headless(), job]).published().expect("Healthy", &[]);
    let release = |object: Value, name: &str| labelled(object, json!({ "release": name }));
    Dump::of([release(service(), "blue"), release(web(0), "green")])
        .published()
        .expect("Healthy", &["MixedPods"]);
}

#[test]
fn an_unready_pod_in_a_hand_made_slice_does_not_serve() {
    let listed = slice("a", json!({ "name": "http", "port": 80 }), json!({ "addresses": ["10.1.0.1"] }));
    let verdict = |pod: Value| {
        Dump::of([spec(json!({ "selector": null })), listed.clone(), pod]).json(&["explain", "pod/web-0"])["pod"]["verdict"].take()
    };
    assert_eq!([verdict(web(0)), verdict(unready(web(0)))], ["Healthy", "NotServing"]);
}

#[test]
fn an_event_of_the_newer_group_counts() {
    let balanced = with(spec(json!({ "type": "LoadBalancer" })), json!({ "status": { "loadBalancer": {} } }));
    let event = json!({
        "apiVersion": "events.k8s.io/v1", "kind": "Event", "metadata": {}, "type": "Warning", "reason": "SyncLoadBalancerFailed",
        "note": "no\n\tsubnets", "regarding": { "kind": "Service", "namespace": "default", "name": "web" },
    });
    let dump = Dump::of([balanced, web(0), event]).published();
    assert_has(&dump.expect("Degraded", &["NoLoadBalancerAddress"]), &["no subnets"]);
}

#[test]
fn a_service_under_any_other_kind_is_refused_and_one_for_another_namespace_is_noted() {
    let plan = |manifest: Value| {
        run(&["plan", "-f-", "-n", "default"], Dump::of([service(), web(0), manifest]).text())
    };
    assert_has(
        &plan(with(service(), json!({ "apiVersion": "v1", "kind": "svc" }))).err,
        &["did you mean Service"],
    );
    assert_has(&plan(json!({ "kind": "list", "items": [service()] })).err, &["did you mean List"]);
    let elsewhere = plan(with(service(), json!({ "metadata": { "namespace": "defualt", "uid": null } })));
    assert_has(&(elsewhere.out + &elsewhere.err), &["for another namespace"]);
}
