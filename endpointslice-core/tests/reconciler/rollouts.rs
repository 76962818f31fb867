//! Whole rolling updates under the default rate limit: on the program's defaults, and with full slices and no pacing.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use endpointslice_core::cluster::Pod;
use endpointslice_core::reconciler::Object;
use endpointslice_core::{Change, Name};
use fastrand::Rng;

use crate::objects::{deleting, pod, unready};
use crate::world::{DEFAULT_DELAY, World, ms, plain};

/// A slice's metadata weighs about as much as this many endpoints.
const METADATA: usize = 7;
const TOKEN_PERIOD: Duration = Duration::from_millis(50);
const STEP: Duration = Duration::from_millis(5);

#[derive(Debug, Default)]
struct Cost {
    /// In endpoints.
    sent: usize,
    /// What a proxy lists at the end, likewise.
    listed: usize,
    longest_withdrawal: Duration,
    longest_addition: Duration,
}

/// Each change to a Pod, with whether it is then gone, in order of time.
fn script(pods: u32, replaced: u32, per_second: u32) -> VecDeque<(Duration, Pod, bool)> {
    let (mut rng, mut old, mut script) = (Rng::with_seed(0), Vec::from_iter(0..pods), Vec::new());
    rng.shuffle(&mut old);
    for (index, old) in (0..replaced).zip(old) {
        let (start, old, new) = (ms(1000) * index / per_second, pod("web", old), pod("web", pods + index));
        let ready = start + ms(rng.u64(2000..4000));
        let stopped = ready + ms(100 + rng.u64(1000..3000));
        script.extend([
            (start + ms(1000), unready(new.clone()), false),
            (ready, new, false),
            (ready + ms(100), deleting(old.clone()), false),
            (stopped, deleting(unready(old.clone())), false),
            (stopped + ms(700), old, true),
        ]);
    }
    script.sort_by_key(|(at, ..)| *at);
    script.into()
}

fn roll(pods: u32, replaced: u32, per_second: u32, is_thrifty: bool) -> Cost {
    let mut config = plain();
    if is_thrifty {
        (config.passive_change_delay, config.request_rate) = (DEFAULT_DELAY, f64::INFINITY);
    }
    let mut world = World::web_under(pods, config);
    let (start, mut script, mut cost) = (world.now, script(pods, replaced, per_second), Cost::default());
    let end = start + script.back().unwrap().0 + ms(20_000);
    let (mut next_token, mut changed) = (start, BTreeMap::<Name, Instant>::new());
    while world.now < end {
        while let Some((_, pod, is_gone)) = script.pop_front_if(|(at, ..)| start + *at <= world.now) {
            if pod.ready && !is_gone {
                changed.insert(pod.name.clone(), world.now);
            }
            if is_gone { world.remove(Object::Pod(pod)) } else { world.pod(pod) }
        }
        world.reconciler.poll_ready(world.now);
        if next_token <= world.now
            && let Some(Some(write)) = world.step()
        {
            let size = METADATA + write.slice.endpoints.len();
            let price = TOKEN_PERIOD
                * if is_thrifty { write.slice.endpoints.len().max(12) as u32 } else { 100 }
                / 100;
            next_token = next_token.max(world.now - 30 * TOKEN_PERIOD) + price;
            cost.sent += size;
            for change in write.changes() {
                let (endpoint, longest) = match change {
                    Change::Added(new) | Change::Changed(_, new) if new.is_ready() => {
                        (new, &mut cost.longest_addition)
                    }
                    Change::Removed(old) | Change::Changed(old, _) if old.is_ready() => {
                        (old, &mut cost.longest_withdrawal)
                    }
                    _ => continue,
                };
                *longest =
                    (*longest).max(world.now - changed.remove(&endpoint.target().unwrap().name).unwrap());
            }
        }
        world.now += STEP;
    }
    assert_eq!((changed.len(), world.endpoints().len()), (0, pods as usize));
    cost.listed = world.server.slices().map(|slice| METADATA + slice.endpoints.len()).sum();
    cost
}

#[test]
fn small_slices_and_pacing_send_a_part_of_the_endpoints_and_starve_nothing() {
    for (pods, replaced, per_second, percent) in [(100, 100, 2, 15), (1000, 150, 5, 20), (1000, 1000, 25, 70)]
    {
        let [plain, thrifty] = [false, true].map(|is_thrifty| roll(pods, replaced, per_second, is_thrifty));
        let report = format!("{pods} Pods: {thrifty:?} against {plain:?}");

        assert!(
            100 * thrifty.sent <= percent * plain.sent && 5 * thrifty.listed <= 8 * plain.listed,
            "{report}"
        );
        for (cost, limit) in [(thrifty, ms(50)), (plain, ms(2000))] {
            assert!(cost.longest_withdrawal < limit && cost.longest_addition < limit, "{report}");
        }
    }
}
