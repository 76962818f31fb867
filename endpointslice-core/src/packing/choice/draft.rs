//! Builds the write for a chosen step.

use super::situation::{PortChange, Precedent, Situation, Step};
use crate::model::{Effect, Endpoint, Ports, Reason, Verb, Write};
use crate::packing::contents::{Handle, SliceId};
use crate::packing::diff::{Placement, SliceDiff, placements};
use crate::packing::tick::Tick;
use crate::packing::waits::Carried;

/// What is needed to take in a write's result.
#[derive(Debug, Default)]
pub(crate) struct Receipt {
    /// The slice that is updated or deleted.
    pub(crate) handle: Option<Handle>,
    /// The oldest change that the write carries.
    pub(crate) since: Tick,
    pub(crate) carried: Carried,
    /// It leaves some of its slice's changes behind.
    pub(crate) is_partial: bool,
    /// The ports whose waiting endpoints all go with this write.
    pub(crate) drained: Option<Ports>,
    places_new_endpoints: bool,
    port_change: Option<PortChange>,
}

impl Receipt {
    /// The precedent once the write is stored as the slice `id`.
    pub(crate) fn precedent(&self, id: SliceId, before: Precedent) -> Precedent {
        Precedent {
            last_filled: if self.places_new_endpoints { Some(id) } else { before.last_filled },
            port_change: before.port_change.max(self.port_change),
        }
    }
}

/// An endpoint on its way into a slice, and the cause of that.
type Arrival<'a> = (&'a Endpoint, Reason);

pub(super) fn draft(situation: &Situation<'_>, step: Step<'_>, since: Tick) -> (Write, Receipt) {
    let Situation { view, moment, .. } = situation;
    let id = match step {
        Step::Fill(id, _) | Step::Placeholder(id) => id,
        Step::Trim(id) | Step::Remove(id) => Some(id),
    };
    let previous = id.map(|id| view.stored(id).slice.clone());
    let mut write = Write {
        verb: if id.is_some() { Verb::Update } else { Verb::Create },
        slice: previous.clone().unwrap_or_else(|| moment.rules.new_slice(view.contents.address_type())),
        previous,
        reason: Reason::Hints,
    };
    let mut receipt = Receipt { handle: id.map(|id| view.contents.handle(id)), since, ..Receipt::default() };
    if let Some(diff) = id.and_then(|id| view.diff(id)) {
        write.reason = diff.reason;
        receipt.carried.add_all(&diff.waits);
    }
    match step {
        Step::Fill(_, ports) => fill(situation, id, ports, &mut write, &mut receipt),
        Step::Placeholder(_) => {
            write.slice.ports = Ports::default();
            write.slice.endpoints = Vec::new();
            write.reason = Reason::Placeholder;
        }
        Step::Trim(id) => {
            write.slice.endpoints = kept(situation, id, |_| true);
            write.reason = Reason::Endpoints;
            receipt.is_partial = true;
        }
        // Deleted as it is, it would go on publishing its endpoints until the finalizer is lifted.
        Step::Remove(id) if view.stored(id).lingers() => write.slice.endpoints.clear(),
        Step::Remove(_) => return (Write { verb: Verb::Delete, previous: None, ..write }, receipt),
    }
    if moment.rules.may_reuse(&write.slice) {
        moment.rules.update_metadata(&mut write.slice);
    }
    if let Some(hints) = view.contents.shared_hints() {
        hints.place_hints(id, &mut write, view.contents.slices());
    }
    (write, receipt)
}

fn fill(
    situation: &Situation<'_>,
    id: Option<SliceId>,
    ports: &Ports,
    write: &mut Write,
    receipt: &mut Receipt,
) {
    write.slice.ports = ports.clone();
    if let Some(id) = id {
        write.slice.endpoints = kept(situation, id, |leaves_for| leaves_for == ports);
        receipt.port_change = port_change(situation, id, ports);
    }
    let merges = receipt.port_change == Some(PortChange::Merge);
    let arrivals = arrivals(situation, id, ports, write.slice.endpoints.len(), merges);
    if let Some(&(_, cause)) = arrivals.first() {
        let diff = id.and_then(|id| situation.view.diff(id));
        write.reason = diff.map_or(cause, |diff| diff.reason.min(cause));
    }
    if let Some(queue) = situation.view.queue(ports) {
        let mut placed = 0;
        for (endpoint, _) in arrivals.iter().filter(|(_, cause)| *cause == Reason::Endpoints) {
            placed += 1;
            receipt.carried.add(Effect::of_arrival(endpoint), &queue.waits);
        }
        receipt.places_new_endpoints = placed > 0;
        receipt.drained = (placed == queue.endpoints().len()).then(|| ports.clone());
    }
    write.slice.endpoints.extend(arrivals.into_iter().map(|(endpoint, _)| endpoint.clone()));
}

/// The slice's endpoints that stay, and those leaving ones whose ports pass `keeps`, up to date.
fn kept(situation: &Situation<'_>, id: SliceId, keeps: impl Fn(&Ports) -> bool) -> Vec<Endpoint> {
    let keep = |placement: Placement<'_>| match placement {
        Placement::Stays(endpoint) => Some(endpoint.clone()),
        Placement::Leaves(endpoint, ports) => keeps(ports).then(|| endpoint.clone()),
        Placement::Gone | Placement::Extra(_) => None,
    };
    placements(situation.view.contents, id, situation.moment.rules).into_iter().filter_map(keep).collect()
}

/// `None` if no endpoints move to `ports`.
fn port_change(situation: &Situation<'_>, id: SliceId, ports: &Ports) -> Option<PortChange> {
    let slices = situation.view.contents.slices();
    let shortage = situation.capacity.shortages.get(ports).filter(|shortage| shortage.movers > 0)?;
    let has_other_sources =
        shortage.sources.iter().any(|&source| slices[source].slice.ports != slices[id].slice.ports);
    let merges = match situation.port_change {
        Some(settled) => settled == PortChange::Merge,
        None => slices.with_ports(ports, usize::MAX).next().is_some(),
    };
    Some(if merges || has_other_sources { PortChange::Merge } else { PortChange::InPlace })
}

/// The waiting endpoints that fill up a slice which already keeps `kept`.
fn arrivals<'a>(
    situation: &Situation<'a>,
    id: Option<SliceId>,
    ports: &'a Ports,
    kept: usize,
    merges: bool,
) -> Vec<Arrival<'a>> {
    let Situation { view, capacity, open, .. } = situation;
    let room = capacity.fill.saturating_sub(kept);
    let queued = view.queue(ports).into_iter().flat_map(|queue| queue.endpoints());
    let unplaced = queued.map(|endpoint| (endpoint, Reason::Endpoints)).take(room);
    if open.as_ref().is_some_and(|open| open.id == id && open.ports == ports) {
        return unplaced.collect();
    }
    let Some(shortage) = capacity.shortages.get(ports) else { return Vec::new() };
    let diff = id.and_then(|id| view.diff(id));
    // Those of its own leaving endpoints that it keeps are part of the shortage.
    let own = kept - diff.map_or(kept, |diff| diff.stays);
    let mut sources: Vec<(&SliceDiff, bool)> = Vec::new();
    for &source in shortage.sources.iter().filter(|&&source| Some(source) != id) {
        if let Some(diff) = view.diff(source) {
            sources.push((diff, diff.in_place(capacity.fill).is_some() && !view.stored(source).is_refused()));
        }
    }
    sources.sort_by_key(|(diff, _)| (diff.withdrawn == 0, diff.since));
    let movers = |from_in_place: bool| {
        let chosen = sources.iter().filter(move |(_, in_place)| *in_place == from_in_place);
        chosen.flat_map(|&(diff, _)| diff.leaving[ports].iter().map(|endpoint| (endpoint, diff.reason)))
    };
    let all = || movers(false).chain(unplaced.clone()).chain(movers(true));
    // A slice that can change its ports in place keeps its endpoints, unless taking them saves a slice.
    let most = room.min(shortage.need - own);
    let modest = movers(false).chain(unplaced.clone()).take(room).count();
    let creates_after = |taken: usize| capacity.creates_after(shortage, diff, own + taken);
    let takes_most =
        merges || diff.is_none() || kept + modest == 0 || creates_after(modest) > creates_after(most);
    let first = if capacity.lacks_ready { all().find(|(endpoint, _)| endpoint.is_ready()) } else { None };
    let rest = all().filter(|(endpoint, _)| first.is_none_or(|(first, _)| !first.is_same_backend(endpoint)));
    first.into_iter().chain(rest).take(if takes_most { most } else { modest }).collect()
}
