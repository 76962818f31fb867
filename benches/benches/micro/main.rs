//! Micro-benchmarks of the core and the codec: `cargo bench --package benches`.

mod cluster;
mod memory;

use std::hint::black_box;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, criterion_group};
use endpointslice_controller::__benchmarks as wire;
use endpointslice_core::reconciler::Object;
use endpointslice_core::{AddressType, Labels, Port, Ports, Slice, SliceSet};

use cluster::{Cluster, Hinting, node, pod, service};

/// Untimed, each benchmark only shows that it runs.
fn sized(count: u32) -> u32 {
    if benches::is_timed() { count } else { count / 100 + 100 }
}

/// From the Pod event to the accepted write.
fn one_change(c: &mut Criterion) {
    let mut group = c.benchmark_group("one change");
    for hinting in [Hinting::Off, Hinting::SameZone, Hinting::Auto, Hinting::Bounded] {
        for size in [100, 1_000, 10_000, 100_000].map(sized) {
            let mut cluster = None;
            let mut step = 0;
            group.bench_function(BenchmarkId::new(format!("hints {hinting:?}"), size), |b| {
                let cluster = cluster.get_or_insert_with(|| Cluster::new(1, size, hinting));
                b.iter(|| {
                    // Each Pod fails and recovers. The stride moves on to another slice every time.
                    let mut changed = pod(0, step / 2 * 101 % size);
                    changed.ready = step % 2 == 1;
                    step = (step + 1) % (2 * size);
                    assert!(cluster.apply(Object::Pod(changed)) >= 1);
                });
            });
        }
    }
}

fn stateless_plan(c: &mut Criterion) {
    let mut group = c.benchmark_group("plan with one change");
    let (set, service, node) =
        (SliceSet::builder("bench", "app-0", "bench").build().unwrap(), service(0, Hinting::Off), node(0));
    for size in [100, 10_000] {
        let desired: Vec<_> = (0..size)
            .map(|n| pod(0, n).endpoint(&service, Some(&node), AddressType::Ipv4).unwrap())
            .collect();
        let existing: Vec<Slice> =
            set.plan(desired.clone(), []).writes.into_iter().map(|write| write.slice).collect();
        group.bench_function(BenchmarkId::from_parameter(size), |b| {
            b.iter(|| {
                assert_eq!(set.plan(desired[1..].iter().cloned(), existing.iter().cloned()).writes.len(), 1)
            });
        });
    }
}

/// A Pod gets labels that no other has, so its Services must be looked up. All selectors share one label.
fn selector_matching(c: &mut Criterion) {
    let mut group = c.benchmark_group("selector matching");
    for (services, form) in
        [100, 10_000].map(sized).into_iter().flat_map(|count| [(count, "pairs"), (count, "set-based")])
    {
        let (mut cluster, mut step) = (Cluster::new(services, 1, Hinting::Off), 0u32);
        for app in (0..services).filter(|_| form == "set-based") {
            let mut annotated = service(app, Hinting::Off);
            annotated.selector = Labels::default();
            annotated
                .set_selector_annotation(Some(&format!("part-of,app in (app-{app},other),step notin (0)")));
            cluster.apply(Object::Service(annotated));
        }
        group.bench_function(BenchmarkId::new(form, services), |b| {
            b.iter(|| {
                step += 1;
                let mut changed = pod(step % services, 0);
                changed.labels =
                    changed.labels.iter().chain([(&"step".into(), &step.to_string().into())]).collect();
                assert_eq!(cluster.apply(Object::Pod(changed)), 0);
            });
        });
    }
}

/// 10,000 Pods in 100 Services under `Auto`, on 100 Nodes.
fn node_change(c: &mut Criterion) {
    let mut group = c.benchmark_group("node change");
    let (mut cluster, mut changed) = (Cluster::new(100, 100, Hinting::Auto), node(0));
    group.bench_function("heartbeat", |b| {
        b.iter(|| assert_eq!(cluster.apply(Object::Node(changed.clone())), 0))
    });
    group.bench_function("cpu, 100 Services to check", |b| {
        b.iter(|| {
            changed.millicores ^= 1;
            assert_eq!(cluster.apply(Object::Node(changed.clone())), 0);
        });
    });
    group.bench_function("zone, 100 slices to write", |b| {
        b.iter(|| {
            changed.zone = if changed.zone == node(0).zone { node(1).zone } else { node(0).zone };
            assert_eq!(cluster.apply(Object::Node(changed.clone())), 100);
        });
    });
}

/// Changes that concern every slice of one Service. Ten times the slices should take ten times as long.
fn whole_service(c: &mut Criterion) {
    let mut group = c.benchmark_group("whole Service");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    let set = SliceSet::builder("bench", "games", "bench").build().unwrap();
    for slices in if benches::is_timed() { [1_000, 10_000] } else { [100, 200] } {
        group.bench_function(BenchmarkId::new("plan, a port for each Pod", slices), |b| {
            let game = |n: u32| {
                (
                    endpointslice_core::Endpoint::new(e2e::pod_ip(n)),
                    Ports::from([Port::new("game", 1024 + n as u16)]),
                )
            };
            b.iter(|| assert_eq!(set.plan((0..slices).map(game), []).writes.len(), slices as usize));
        });
        let (mut cluster, mut step, mut is_lopsided) = (None, 0u32, false);
        let fill = || Cluster::with_max(1, slices * 3, Hinting::Auto, 3);
        group.bench_function(BenchmarkId::new("relabel", slices), |b| {
            let cluster = cluster.get_or_insert_with(fill);
            b.iter(|| {
                let mut changed = service(0, Hinting::Auto);
                step += 1;
                changed.labels = [("step", step.to_string())].into_iter().collect();
                assert!(cluster.apply(Object::Service(changed)) >= slices as usize);
            });
        });
        group.bench_function(BenchmarkId::new("rebalance", slices), |b| {
            let (cluster, mut changed) = (cluster.get_or_insert_with(fill), node(0));
            b.iter(|| {
                is_lopsided = !is_lopsided;
                changed.millicores = if is_lopsided { 4_000_000 } else { 4_000 };
                assert!(cluster.apply(Object::Node(changed.clone())) > slices as usize / 10);
            });
        });
    }
}

fn codec(c: &mut Criterion) {
    let mut served = benches::Replica::new("web", 1, "node-1").pod();
    served.metadata.get_or_insert_default().resource_version = Some("1234567".into());
    let body = benches::protobuf::encode(&served).into();
    c.bench_function("decode a Pod", |b| {
        b.iter(|| wire::object(endpointslice_core::reconciler::Kind::Pod, black_box(&body)).unwrap())
    });
    let slice = Cluster::new(1, 100, Hinting::Off).last_written.unwrap();
    c.bench_function("encode a slice", |b| b.iter(|| wire::encode_slice(black_box(&slice), false)));
    let body = wire::encode_slice(&slice, false);
    c.bench_function("decode a slice", |b| {
        b.iter(|| wire::object(endpointslice_core::reconciler::Kind::Slice, black_box(&body)).unwrap())
    });
}

/// From nothing to all slices written, making the objects and freeing them included.
fn load(c: &mut Criterion) {
    let mut group = c.benchmark_group("load");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.bench_function("1,000,000 Pods in 1,000 Services", |b| {
        b.iter(|| Cluster::new(sized(1_000), sized(1_000), Hinting::Off))
    });
}

criterion_group! {
    name = all;
    config = Criterion::default().warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    targets = one_change, stateless_plan, selector_matching, node_change, whole_service, codec, load
}

fn main() {
    memory::report();
    all();
}
