//! What the core keeps for each Pod and for long selectors, as the growth of this process.

use benches::{Process, is_timed};
use endpointslice_core::Name;
use endpointslice_core::cluster::{Pod, Selector, Service};
use endpointslice_core::reconciler::Object;

use crate::cluster::{Cluster, Hinting, pod};

type Shape = fn(&mut Pod, u32) -> Vec<(&'static str, Name)>;

const SHAPES: [(&str, Shape); 4] = [
    ("Deployment", |_, _| vec![("pod-template-hash", "7c9d8f6b5".into())]),
    ("StatefulSet", |pod, number| {
        (pod.hostname, pod.subdomain) = (Some(pod.name.as_str().into()), pod.labels.get("app").cloned());
        vec![
            ("controller-revision-hash", "app-7c9d8f6b5".into()),
            ("statefulset.kubernetes.io/pod-name", pod.name.as_str().into()),
            ("apps.kubernetes.io/pod-index", number.to_string().into()),
        ]
    }),
    ("Job", |pod, _| {
        let (job, uid) =
            (Name::from(format!("{}-job", pod.name)), Name::from(pod.uid.as_ref().unwrap().to_string()));
        let own = [("job-name", job.clone()), ("controller-uid", uid.clone())];
        own.into_iter()
            .chain([("batch.kubernetes.io/job-name", job), ("batch.kubernetes.io/controller-uid", uid)])
            .collect()
    }),
    ("Deployment that no Service selects", |pod, _| {
        vec![("app", format!("{}-other", pod.labels.get("app").unwrap()).into())]
    }),
];

/// How a selector opens, what stands between its words, and how it ends.
const SELECTORS: [(&str, [&str; 3]); 4] = [
    ("values", ["k in (", ",", ")"]),
    ("keys", ["", ",", ""]),
    ("pairs", ["", "=a,", ""]),
    ("exclusions", ["k!=", ",k!=", ""]),
];

fn resident() -> u64 {
    Process::this().resident().unwrap().now
}

/// The clusters are returned, or the next measurement would take their memory.
fn report_selectors() -> Vec<Cluster> {
    let services = if is_timed() { 300 } else { 2 };
    let mut clusters = Vec::new();
    for (name, [opening, between, ending]) in SELECTORS {
        let mut cluster = Cluster::new(0, 0, Hinting::Off);
        let (before, mut stored) = (resident(), 0);
        for app in 0..services {
            let count = (Selector::MAX_BYTES - 8) / (3 + between.len());
            let words: Vec<String> = (0..count).map(|number| format!("{number:03x}")).collect();
            let text = format!("{opening}{}{ending}", words.join(between));
            let mut service = Service::new(format!("tenant-{app}"), "web");
            service.set_selector_annotation(Some(&text));
            assert!(service.selects_pods());
            stored += text.len();
            cluster.apply(Object::Service(service));
        }
        let multiple = resident().saturating_sub(before) as f64 / stored as f64;
        println!("memory/selectors of many {name}: {multiple:.1} times their text");
        clusters.push(cluster);
    }
    clusters
}

pub fn report() {
    let (services, pods_each) = if is_timed() { (100, 1_000) } else { (2, 100) };
    // None is freed before the end, or the next would take its memory.
    let mut clusters = report_selectors();
    for (name, shape) in SHAPES {
        let (before, mut cluster) = (resident(), Cluster::new(services, 0, Hinting::Off));
        for (app, number) in (0..services).flat_map(|app| (0..pods_each).map(move |number| (app, number))) {
            let mut pod = pod(app, number);
            let own = shape(&mut pod, number).into_iter().map(|(key, value)| (key.into(), value));
            pod.labels =
                pod.labels.iter().map(|(key, value)| (key.clone(), value.clone())).chain(own).collect();
            cluster.apply(Object::Pod(pod));
        }
        println!(
            "memory/{name}: {} bytes a Pod",
            resident().saturating_sub(before) / u64::from(services * pods_each)
        );
        clusters.push(cluster);
    }
}
