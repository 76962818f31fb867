//! Whole rolling updates under the default rate limit, with and without pacing.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use endpointslice_core::cluster::Pod;
use endpointslice_core::reconciler::{Config, Object};
use endpointslice_core::{Change, Name};
use fastrand::Rng;

use crate::objects::{deleting, pod, unready, with};
use crate::world::{PASSIVE_DELAY, World, ms};

/// A slice's metadata weighs about as much as this many endpoints.
const METADATA: usize = 7;
const TOKEN_PERIOD: Duration = Duration::from_millis(50);
const STEP: Duration = Duration::from_millis(10);

#[derive(Debug, Default)]
struct Cost {
    /// In endpoints.
    sent: usize,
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

fn roll(pods: u32, replaced: u32, per_second: u32, delay: Duration) -> Cost {
    let mut world = World::web_under(pods, with(Config::default(), |it| it.passive_change_delay = delay));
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
            next_token = next_token.max(world.now - 30 * TOKEN_PERIOD) + TOKEN_PERIOD;
            cost.sent += METADATA + write.slice.endpoints.len();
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
    cost
}

#[test]
fn pacing_sends_a_part_of_the_endpoints() {
    for (pods, replaced, per_second, percent) in [(100, 100, 2, 33), (1000, 150, 5, 50), (1000, 1000, 25, 70)]
    {
        let [plain, paced] =
            [Duration::ZERO, PASSIVE_DELAY].map(|delay| roll(pods, replaced, per_second, delay));
        assert!(100 * paced.sent <= percent * plain.sent, "{pods} Pods: {paced:?} against {plain:?}");
    }
}

#[test]
fn under_the_rate_limit_neither_withdrawals_nor_additions_starve() {
    for (delay, limit) in [(PASSIVE_DELAY, ms(1000)), (Duration::ZERO, ms(2000))] {
        let cost = roll(1000, 1000, 25, delay);
        assert!(cost.longest_withdrawal < limit && cost.longest_addition < limit, "{cost:?}");
    }
}
