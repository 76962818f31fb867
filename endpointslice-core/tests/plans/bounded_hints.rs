//! Zone hints with a bound: the pure function against an exhaustive search, and plans that keep them.

use endpointslice_core::zones::{self, Demand, MaxOverload, MaxOverloadError, Traffic};
use endpointslice_core::{Endpoint, Hints, NoHints, Port, Ports, SliceSet};
use fastrand::Rng;

use crate::fixtures::{Desired, Store, builder, endpoint, ports};

const ZONES: [&str; 9] = ["a", "b", "c", "d", "e", "f", "g", "h", "i"];
const ROUNDING: f64 = 1e-9;

fn demand(weights: &[u64]) -> Demand {
    ZONES.into_iter().zip(weights.iter().copied()).collect()
}

fn bound(percent: u32) -> MaxOverload {
    format!("{percent}%").parse().unwrap()
}

/// This many ready endpoints in each zone.
fn spread(counts: &[u32]) -> Vec<Endpoint> {
    let homes = counts.iter().enumerate().flat_map(|(at, &count)| (0..count).map(move |n| (at, n)));
    homes.map(|(at, n)| endpoint(at as u32 * 5000 + n).with_zone(ZONES[at])).collect()
}

fn on_port(endpoints: Vec<Endpoint>, number: u16) -> Desired {
    endpoints.into_iter().map(|endpoint| (endpoint, ports(number))).collect()
}

fn bounded(weights: &[u64], max: usize) -> SliceSet {
    builder().hints(Hints::Bounded(demand(weights), bound(20))).max_endpoints(max).build().unwrap()
}

fn traffic(weights: &[u64], store: &Store) -> Traffic {
    Traffic::expect(&demand(weights), &Vec::from_iter(store.endpoints().cloned()))
}

/// Tries every hint of three zones on every endpoint. It shares no code with the crate.
struct Exhaustive {
    homes: Vec<usize>,
    shares: [f64; 3],
    most_load: f64,
}

impl Exhaustive {
    /// The least crossing of the layouts that begin with these sets of zones.
    fn least_crossing(&self, chosen: &mut Vec<u8>) -> f64 {
        let at = chosen.len();
        if at == self.homes.len() {
            return self.crossing(chosen);
        }
        // Endpoints of one zone can stand in for each other.
        let first = if at > 0 && self.homes[at - 1] == self.homes[at] { chosen[at - 1] } else { 1 };
        let mut least = f64::INFINITY;
        for zones in first..8 {
            chosen.push(zones);
            least = least.min(self.least_crossing(chosen));
            chosen.pop();
        }
        least
    }

    fn crossing(&self, chosen: &[u8]) -> f64 {
        let part = [0, 1, 2]
            .map(|zone| self.shares[zone] / chosen.iter().filter(|&&it| it >> zone & 1 == 1).count() as f64);
        let mut crossing = 0.0;
        for (&zones, &home) in chosen.iter().zip(&self.homes) {
            let served = (0..3).filter(|zone| zones >> zone & 1 == 1);
            if served.clone().map(|zone| part[zone]).sum::<f64>() > self.most_load {
                return f64::INFINITY;
            }
            crossing += served.filter(|&zone| zone != home).map(|zone| part[zone]).sum::<f64>();
        }
        if part.iter().all(|part| part.is_finite()) { crossing } else { f64::INFINITY }
    }
}

#[test]
fn the_bound_holds_and_little_more_crosses_than_an_exhaustive_search_finds() {
    const LAYOUTS: u64 = 150;
    for (percent, tolerated_points) in [(20, 0.25), (10, 1.0)] {
        let mut gap = 0.0;
        for seed in 0..LAYOUTS {
            let mut rng = Rng::with_seed(seed);
            let weights = [(); 3].map(|()| rng.u64(1..8));
            let mut homes: Vec<usize> = (0..rng.usize(2..=7)).map(|_| rng.usize(..3)).collect();
            homes.sort();
            let counts = [0, 1, 2].map(|zone| homes.iter().filter(|&&home| home == zone).count() as u32);
            let mut endpoints = spread(&counts);
            zones::assign(&demand(&weights), bound(percent), &mut endpoints).unwrap();
            let ours = Traffic::expect(&demand(&weights), &endpoints);
            assert!(ours.overload <= bound(percent).fraction() + ROUNDING, "seed {seed}");

            let search = Exhaustive {
                shares: weights.map(|weight| weight as f64 / weights.iter().sum::<u64>() as f64),
                most_load: (1.0 + f64::from(percent) / 100.0) / homes.len() as f64 + ROUNDING,
                homes,
            };
            let best = search.least_crossing(&mut Vec::new());
            assert!(ours.crossing > best - ROUNDING, "seed {seed} beats the exhaustive search");
            gap += 100.0 * (ours.crossing - best) / LAYOUTS as f64;
        }
        println!("at {percent}% the mean gap is {gap:.3} points");
        assert!(gap <= tolerated_points, "at {percent}% the mean gap is {gap} points");
    }
}

#[test]
fn any_layout_keeps_the_bound_and_covers_every_zone() {
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let mut weights: Vec<u64> = (0..rng.usize(2..=8)).map(|_| rng.u64(..5).pow(2)).collect();
        weights[0] += 1;
        let most = [3, 10, 200][rng.usize(..3)];
        let mut endpoints = spread(&Vec::from_iter(weights.iter().map(|_| rng.u32(..most))));
        endpoints.extend((0..rng.u32(1..4)).map(|n| endpoint(60_000 + n)));
        let bound = bound([5, 10, 20, 50][rng.usize(..4)]);
        for _ in 0..2 {
            zones::assign(&demand(&weights), bound, &mut endpoints).unwrap();
            assert!(
                Traffic::expect(&demand(&weights), &endpoints).overload <= bound.fraction() + ROUNDING,
                "seed {seed}"
            );
            assert!(endpoints.iter().all(|it| !it.for_zones().is_empty()), "seed {seed}");
            for zone in &ZONES[..weights.len()] {
                assert!(endpoints.iter().any(|it| it.for_zones().contains(&(*zone).into())), "seed {seed}");
            }
            let mut again = endpoints.clone();
            zones::assign(&demand(&weights), bound, &mut again).unwrap();
            assert_eq!(again, endpoints, "seed {seed}");
            rng.shuffle(&mut weights);
        }
    }
}

#[test]
fn a_bound_is_a_percentage_of_five_or_more() {
    for (text, shown) in [("20%", "20%"), (" 12.5 %\n", "12.5%"), ("5%", "5%"), ("300%", "300%")] {
        assert_eq!(text.parse::<MaxOverload>().unwrap().to_string(), shown);
    }
    for text in ["", "20", "0.2", "%", "NaN%", "inf%", "20%%", "twenty%"] {
        assert_eq!(text.parse::<MaxOverload>(), Err(MaxOverloadError::NotAPercentage), "{text}");
    }
    for text in ["4.99%", "0%", "-20%"] {
        assert_eq!(text.parse::<MaxOverload>(), Err(MaxOverloadError::TooLow), "{text}");
    }
}

#[test]
fn each_cause_of_no_hints_is_named() {
    for (weights, cause) in
        [(&[1][..], NoHints::TooFewZones), (&[1; 9], NoHints::TooManyZones), (&[0, 0], NoHints::NoDemand)]
    {
        assert_eq!(zones::assign(&demand(weights), bound(20), &mut spread(&[2, 2])), Err(cause));
        let mut store = Store::default();
        store.sync(&bounded(&[1, 1], 100), &on_port(spread(&[2, 2]), 80));
        store.sync(&bounded(weights, 100), &on_port(spread(&[2, 2]), 80));
        assert!(store.endpoints().all(|it| it.for_zones().is_empty()));
    }
}

#[test]
fn a_pod_with_another_port_number_is_not_given_every_zone() {
    let canary = vec![endpoint(60_000).with_zone("a")];
    let mut store = Store::default();
    store
        .sync(&bounded(&[1, 1, 1], 100), &[on_port(spread(&[10, 10, 10]), 80), on_port(canary, 81)].concat());
    let traffic = traffic(&[1, 1, 1], &store);
    assert!(traffic.overload <= 0.2 && traffic.crossing == 0.0, "{traffic:?}");
}

#[test]
fn pods_that_lack_a_port_keep_the_bound_on_every_port() {
    let both: Ports = ports(80).iter().cloned().chain([Port::new("metrics", 9090)]).collect();
    for (lacking, has_hints) in [([1, 0, 0], false), ([2, 2, 2], true)] {
        let mut desired: Desired =
            spread(&[0, 0, 0, 9, 9, 9]).into_iter().map(|it| (it, both.clone())).collect();
        for (at, (endpoint, _)) in desired.iter_mut().enumerate() {
            *endpoint = endpoint.clone().with_zone(ZONES[at % 3]);
        }
        desired.extend(on_port(spread(&lacking), 80));
        let mut store = Store::default();
        store.sync(&bounded(&[1, 1, 1], 100), &desired);
        assert!(traffic(&[1, 1, 1], &store).overload <= 0.2);
        assert!(store.endpoints().all(|it| it.for_zones().is_empty() != has_hints));
    }
}

#[test]
fn any_history_settles_within_the_bound_and_two_points_of_a_fresh_start() {
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let max = rng.usize(2..30);
        let mut store = Store::default();
        for _ in 0..6 {
            let weights: Vec<u64> = (0..rng.usize(2..=4)).map(|_| rng.u64(1..10)).collect();
            let mut fresh = spread(&Vec::from_iter(weights.iter().map(|_| rng.u32(0..25))));
            let desired = on_port(fresh.clone(), rng.u16(80..82));
            store.sync(&bounded(&weights, max), &desired);
            assert_eq!(store.sync(&bounded(&weights, max), &desired).writes, [], "seed {seed}");
            zones::assign(&demand(&weights), bound(20), &mut fresh).unwrap();
            let best = Traffic::expect(&demand(&weights), &fresh).crossing;
            let ours = traffic(&weights, &store);
            assert!(
                ours.overload <= 0.2 + ROUNDING && ours.crossing <= best + 0.02 + ROUNDING,
                "seed {seed}"
            );
        }
    }
}
