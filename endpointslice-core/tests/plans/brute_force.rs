//! Finds the fewest writes by trying every final layout. It shares no code and no formula with the planner.

use endpointslice_core::{Endpoint, Ports, Slice};

use crate::cases::Case;
use crate::fixtures::slice;

/// A slice in a final layout.
#[derive(Clone)]
struct Bin<'a> {
    existing: Option<&'a Slice>,
    ports: Option<&'a Ports>,
    endpoints: Vec<&'a Endpoint>,
}

fn is_reusable(candidate: &Slice) -> bool {
    candidate.owners == slice("", []).owners
}

/// The slice that holds the copy which counts, by the documented rule.
fn counting_copy(case: &Case, endpoint: &Endpoint, ports: &Ports) -> Option<usize> {
    let distinct = |slice: &Slice| {
        slice.endpoints.iter().map(Endpoint::address).collect::<std::collections::BTreeSet<_>>().len()
    };
    let copies = case.existing.iter().enumerate().filter_map(|(at, slice)| {
        let copy = slice.endpoints.iter().find(|copy| copy.address() == endpoint.address())?;
        let may_stay = is_reusable(slice) && slice.ports == *ports;
        Some(((!may_stay, distinct(slice) > case.max, copy != endpoint, &slice.name), at))
    });
    copies.min().map(|(_, at)| at)
}

/// For a case of one family. The order of the writes is not considered.
pub fn fewest_writes(case: &Case) -> usize {
    best_layout(case).writes
}

/// What a layout costs. Writes count first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub writes: usize,
    /// Placeholders aside.
    pub slices: usize,
}

pub fn best_layout(case: &Case) -> Cost {
    let mut bins: Vec<Bin<'_>> = case
        .existing
        .iter()
        .map(|slice| Bin { existing: Some(slice), ports: None, endpoints: Vec::new() })
        .collect();
    let mut free = Vec::new();
    for wanted @ (endpoint, ports) in &case.desired {
        let home = counting_copy(case, endpoint, ports)
            .filter(|&at| is_reusable(&case.existing[at]) && case.existing[at].ports == *ports);
        match home.filter(|&at| bins[at].endpoints.len() < case.max) {
            Some(at) => {
                bins[at].ports = Some(ports);
                bins[at].endpoints.push(endpoint);
            }
            None => free.push(wanted),
        }
    }
    let Cost { writes, slices } = search(&mut bins, &free, case.max);
    if !case.placeholders || !case.desired.is_empty() {
        return Cost { writes, slices };
    }
    // One slice becomes the placeholder in place of being deleted, or one is created.
    let is_placeholder =
        |old: &Slice| old.endpoints.is_empty() && old.ports.is_empty() && old.labels == slice("", []).labels;
    let kept = case
        .existing
        .iter()
        .filter(|old| is_reusable(old))
        .map(|old| writes - usize::from(is_placeholder(old)));
    Cost { writes: kept.min().unwrap_or(writes + 1), slices }
}

fn search<'a>(bins: &mut Vec<Bin<'a>>, free: &[&'a (Endpoint, Ports)], max: usize) -> Cost {
    let Some(((endpoint, ports), rest)) = free.split_first() else {
        let slices = bins.iter().filter(|bin| !bin.endpoints.is_empty()).count();
        return Cost { writes: bins.iter().filter(|bin| is_written(bin)).count(), slices };
    };
    bins.push(Bin { existing: None, ports: Some(ports), endpoints: vec![endpoint] });
    let mut best = search(bins, rest, max);
    bins.pop();
    for at in 0..bins.len() {
        let before = bins[at].ports;
        if bins[at].existing.is_none_or(is_reusable)
            && before.is_none_or(|own| own == ports)
            && bins[at].endpoints.len() < max
        {
            bins[at].ports = Some(ports);
            bins[at].endpoints.push(endpoint);
            best = best.min(search(bins, rest, max));
            bins[at].endpoints.pop();
            bins[at].ports = before;
        }
    }
    best
}

fn is_written(bin: &Bin<'_>) -> bool {
    bin.existing.is_none_or(|old| {
        bin.ports != Some(&old.ports)
            || old.labels != slice("", []).labels
            || old.endpoints.len() != bin.endpoints.len()
            || bin.endpoints.iter().any(|endpoint| !old.endpoints.contains(endpoint))
    })
}

/// The documented allowance for keeping the order safe: the new slices that endpoints changing ports would fill.
pub fn order_allowance(case: &Case) -> usize {
    let moves = |(endpoint, ports): &&(Endpoint, Ports)| {
        counting_copy(case, endpoint, ports).is_some_and(|at| case.existing[at].ports != *ports)
    };
    let mut targets: Vec<&Ports> = case.desired.iter().filter(moves).map(|(_, ports)| ports).collect();
    targets.sort();
    targets.chunk_by(|a, b| a == b).map(|group| group.len().div_ceil(case.max)).sum()
}
