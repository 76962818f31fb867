//! Sharing endpoints out among zones.

use endpointslice_core::{Endpoint, Hints, NoHints, SliceSet, Zones};

use crate::fixtures::{Desired, Store, builder, endpoint, ports, unready};

const ZONES: [&str; 4] = ["a", "b", "c", "d"];

fn zones(cpu: &[u64]) -> Zones {
    ZONES.into_iter().zip(cpu.iter().copied()).collect()
}

fn auto(cpu: &[u64], max: usize) -> SliceSet {
    builder().hints(Hints::Auto(zones(cpu))).max_endpoints(max).build().unwrap()
}

/// This many ready endpoints in each zone.
fn spread(counts: &[u32]) -> Desired {
    let in_zone = |(at, &count): (usize, &u32)| {
        (0..count).map(move |n| (endpoint(at as u32 * 1000 + n).with_zone(ZONES[at]), ports(80)))
    };
    counts.iter().enumerate().flat_map(in_zone).collect()
}

fn hinted(store: &Store) -> [usize; 4] {
    ZONES.map(|zone| store.endpoints().filter(|endpoint| endpoint.for_zones() == [zone]).count())
}

fn synced(set: &SliceSet, desired: &Desired) -> Store {
    let mut store = Store::default();
    store.sync(set, desired);
    assert_eq!(store.sync(set, desired).writes, []);
    store
}

#[test]
fn endpoints_are_lent_to_zones_that_lack_them() {
    assert_eq!(hinted(&synced(&auto(&[1, 1, 1], 100), &spread(&[7, 1, 1]))), [3, 3, 3, 0]);
    assert_eq!(hinted(&synced(&auto(&[3, 1], 5), &spread(&[2, 18]))), [15, 5, 0, 0]);
}

#[test]
fn each_cause_of_no_hints_is_named() {
    let cause = |cpu: &[u64], desired: Desired| {
        assert_eq!(hinted(&synced(&auto(cpu, 100), &desired)), [0; 4]);
        zones(cpu).quotas(desired.iter().map(|(endpoint, _)| endpoint)).unwrap_err()
    };
    assert_eq!(cause(&[1], spread(&[5])), NoHints::TooFewZones);
    assert_eq!(cause(&[1, 1, 1], spread(&[1, 1])), NoHints::TooFewEndpoints);
    assert_eq!(cause(&[1, 1, 1], spread(&[2, 1, 1])), NoHints::TooFewEndpoints);
    assert_eq!(
        cause(&[1, 1], [spread(&[3, 2]), vec![(endpoint(9000), ports(80))]].concat()),
        NoHints::EndpointWithoutZone
    );
}

#[test]
fn unready_endpoints_get_no_hints_and_do_not_count() {
    let desired = [spread(&[2, 2]), vec![(unready(endpoint(9000)), ports(80))]].concat();
    assert_eq!(hinted(&synced(&auto(&[1, 1], 100), &desired)), [2, 2, 0, 0]);
}

#[test]
fn hints_within_the_bounds_are_kept_when_the_shares_move() {
    let desired = spread(&[30, 30]);
    let mut store = synced(&auto(&[1, 1], 10), &desired);
    assert_eq!(store.sync(&auto(&[11, 9], 10), &desired).writes, []);
    assert_eq!(store.sync(&auto(&[2, 1], 10), &desired).writes.len(), 1);
    assert_eq!(hinted(&store), [40, 20, 0, 0]);
}

#[test]
fn a_result_that_lending_cannot_improve_is_not_written_again() {
    assert_eq!(hinted(&synced(&auto(&[90, 5, 5], 100), &spread(&[10]))).iter().sum::<usize>(), 10);
    assert_eq!(hinted(&synced(&auto(&[1, 1], 100), &spread(&[3, 3, 0, 1]))), [3, 3, 0, 1]);
}

#[test]
fn any_history_settles_no_worse_than_a_fresh_start() {
    for seed in 0..400 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (max, mut store) = (rng.usize(3..30), Store::default());
        for _ in 0..6 {
            let cpu: Vec<u64> = (0..rng.usize(2..=4)).map(|_| rng.u64(1..10)).collect();
            let desired = spread(&cpu.iter().map(|_| rng.u32(0..25)).collect::<Vec<_>>());
            let set = auto(&cpu, max);
            store.sync(&set, &desired);
            assert_eq!(store.sync(&set, &desired).writes, [], "seed {seed}");
            let quotas = zones(&cpu).quotas(store.endpoints()).unwrap_or_default();
            let expected = usize::from(!quotas.is_empty());
            assert!(
                store.endpoints().all(|endpoint: &Endpoint| endpoint.for_zones().len() == expected),
                "seed {seed}"
            );
            let is_within =
                |store: &Store| quotas.iter().zip(hinted(store)).all(|(quota, count)| count <= quota.maximum);
            assert!(is_within(&store) || !is_within(&synced(&auto(&cpu, 1000), &desired)), "seed {seed}");
        }
    }
}
