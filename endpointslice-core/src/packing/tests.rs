//! The index of a long backlog against adding the backlog up.

use std::time::Duration;

use fastrand::Rng;

use super::backlog::{Backlog, Capacity, Creates, Shortage};
use super::contents::Writable;
use super::packer::Packer;
use super::rules::Rules;
use super::tick::Tick;
use crate::model::{Cause, Conditions, Endpoint, Port, Ports, Verb, Write};

fn backend(rng: &mut Rng, port_sets: u16) -> (Endpoint, Ports) {
    let conditions = if rng.u8(..4) == 0 { Conditions::NOT_READY } else { Conditions::READY };
    let address = std::net::Ipv4Addr::from_bits(0x0a00_0000 + rng.u32(..500));
    (Endpoint::new(address).with_conditions(conditions), [Port::new("game", rng.u16(..port_sets))].into())
}

/// Returns whether there was an index to check.
fn check(packer: &Packer) -> bool {
    let (families, due) = packer.parts();
    let Some(family) = families.iter().next() else { return false };
    let contents = family.contents();
    let backlog = family.backlog();
    let Some(few) = backlog.indexed_capacity(contents, packer.rules(), Creates::Allowed) else {
        return false;
    };
    let all = Capacity::new(backlog.view(contents), packer.rules(), Creates::Allowed);
    let totals =
        |it: &Capacity<'_>| (it.fill, it.lacking, it.emptied, it.lingering, it.has_refused, it.lacks_ready);
    assert_eq!(totals(&few), totals(&all));
    let sums = |shortage: &Shortage| Shortage { sources: Vec::new(), ..*shortage };
    for (ports, shortage) in &few.shortages {
        assert_eq!(sums(shortage), sums(&all.shortages[ports]));
    }
    let summary = |backlog: &Backlog| backlog.summary(contents, due).map(|it| (it.since, it.priority));
    assert_eq!(summary(backlog), summary(&backlog.without_index()));
    true
}

#[test]
fn the_index_has_the_sums_of_the_whole_backlog() {
    let mut checked = 0;
    for seed in 0..30 {
        let mut rng = Rng::with_seed(seed);
        let mut packer = Packer::default();
        let mut handles = Vec::new();
        let port_sets = [1, 2, 20, 400][rng.usize(..4)];
        packer.reset(
            Rules { max: rng.usize(1..5), small: rng.bool().then_some(1), ..Rules::default() },
            Tick(0),
        );
        for tick in (1..600).map(Tick) {
            for _ in 0..[0, 0, 0, 1, 1, 2][rng.usize(..6)] + if tick.0 % 150 == 1 { 300 } else { 0 } {
                let (endpoint, ports) = backend(&mut rng, port_sets);
                _ = if rng.u8(..4) == 0 {
                    packer.retract(&endpoint, Cause::Ordinary, tick)
                } else {
                    packer.desire(endpoint, ports, Cause::Ordinary, tick)
                };
            }
            if let Some(&handle) = rng.choice(&handles) {
                packer.set_writable(
                    handle,
                    if rng.u8(..20) == 0 { Writable::Refused } else { Writable::Whole },
                );
            }
            if seed % 2 == 0 || rng.u8(..50) == 0 {
                packer.make_due(tick);
            } else {
                packer.pace(tick, Duration::from_nanos(40));
                packer.advance(tick);
            }
            packer.refresh();
            checked += usize::from(check(&packer));
            match packer.next(Creates::Allowed) {
                Some((Write { verb: Verb::Delete, .. }, receipt)) => {
                    packer.forget(receipt.handle.unwrap(), tick)
                }
                Some((mut write, receipt)) => {
                    write.slice.finalizers = Vec::from_iter((rng.u8(..8) == 0).then(|| "hold".into()));
                    handles.push(packer.accept(&receipt, write.slice, tick));
                }
                None => {}
            }
        }
    }
    assert!(checked > 5000, "the backlog was long only {checked} times");
}
