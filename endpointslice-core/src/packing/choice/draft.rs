//! Builds the write for a chosen step.

use hashbrown::HashSet;

use super::situation::{PortChange, Precedent, Situation, Step};
use crate::model::{Endpoint, Identity, Ports, Priority, Reason, Verb, Write};
use crate::packing::backlog::Creates;
use crate::packing::clients::Balance;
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
    /// The oldest of its slice's changes that it leaves behind, if it leaves any.
    pub(crate) left_since: Option<Tick>,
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
    let id = step.slice();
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
        let keeps_departing =
            matches!(step, Step::Make(.., from) if !id.is_some_and(|id| view.departs_before(id, from)));
        for priority in Priority::ALL.into_iter().filter(|&it| !keeps_departing || it != Priority::Withdrawal)
        {
            receipt.carried.add(priority, &diff.waits);
        }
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
            receipt.left_since = Some(since);
        }
        Step::Make(_, ports, from) => make(situation, id, ports, from, &mut write, &mut receipt),
        // The copies keep their hints, so that no client notices.
        Step::Merge(merger) => {
            let copies = merger.sources.iter().flat_map(|&source| &view.stored(source).slice.endpoints);
            let room = moment.rules.max - write.slice.endpoints.len();
            write.slice.endpoints.extend(copies.take(room).cloned());
            return (Write { reason: Reason::Packing, ..write }, receipt);
        }
        // Deleted as it is, it would go on publishing its endpoints until the finalizer is lifted.
        Step::Remove(id) if view.stored(id).lingers() => write.slice.endpoints.clear(),
        Step::Remove(_) => return (Write { verb: Verb::Delete, previous: None, ..write }, receipt),
    }
    if moment.rules.may_reuse(&write.slice) {
        moment.rules.update_metadata(&mut write.slice);
        add_replacements(situation, id, &mut write, &mut receipt);
    }
    if let Some(hints) = view.contents.shared_hints() {
        hints.place_hints(id, &mut write, view.contents.slices());
    }
    // They have no part in the new hints, and keep those that they have.
    if let (Step::Make(.., from), Some(id)) = (step, id) {
        keep_departing(situation, id, from, &mut write);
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
            receipt.carried.add(Priority::of_arrival(endpoint), &queue.waits);
        }
        receipt.places_new_endpoints = placed > 0;
        receipt.drained = (placed == queue.endpoints().len()).then(|| ports.clone());
    }
    write.slice.endpoints.extend(arrivals.into_iter().map(|(endpoint, _)| endpoint.clone()));
}

fn make(
    situation: &Situation<'_>,
    id: Option<SliceId>,
    ports: &Ports,
    from: Tick,
    write: &mut Write,
    receipt: &mut Receipt,
) {
    write.slice.ports = ports.clone();
    write.reason = Reason::Endpoints;
    if let Some(id) = id {
        let dates = situation.view.departures(id).into_iter().flat_map(|dates| dates.values());
        receipt.left_since = match situation.view.diff(id) {
            Some(diff) if diff.is_pinned() => Some(diff.since),
            _ => dates.filter(|date| date.latest >= from).map(|date| date.earliest).min(),
        };
        write.slice.endpoints = kept(situation, id, |_| true);
        keep_departing(situation, id, from, write);
    }
    if let Some(queue) = situation.view.queue(ports)
        && situation.moment.rules.may_reuse(&write.slice)
    {
        let room = situation.capacity.fill.saturating_sub(write.slice.endpoints.len());
        write.slice.endpoints.extend(queue.ready().take(room).cloned());
        receipt.carried.add(Priority::Addition, &queue.waits);
        receipt.places_new_endpoints = id.is_none();
    }
}

/// Gives a write the endpoints that depart `from` a tick on, as they are stored, each in its place.
fn keep_departing(situation: &Situation<'_>, id: SliceId, from: Tick, write: &mut Write) {
    let Some(dates) = situation.view.departures(id) else { return };
    let endpoints = &mut write.slice.endpoints;
    let mut at = 0;
    for copy in &situation.view.stored(id).slice.endpoints {
        let is_kept = endpoints.get(at).is_some_and(|kept| kept.is_same_backend(copy));
        let is_departing = dates.get(&Identity(copy.clone())).is_some_and(|date| date.latest >= from);
        match (is_departing, is_kept) {
            (true, true) => endpoints[at] = copy.clone(),
            (true, false) => endpoints.insert(at, copy.clone()),
            (false, _) => {}
        }
        at += usize::from(is_kept || is_departing);
    }
}

/// Adds waiting ready endpoints for those that the write withdraws, as far as the maximum allows.
fn add_replacements(
    situation: &Situation<'_>,
    id: Option<SliceId>,
    write: &mut Write,
    receipt: &mut Receipt,
) {
    let Situation { view, moment, .. } = situation;
    let withdraws = id.and_then(|id| view.diff(id)).is_some_and(|diff| diff.withdrawn > 0);
    let may_place = !matches!(moment.creates, Creates::InFlight(_));
    let Some(queue) = view.queue(&write.slice.ports).filter(|it| withdraws && may_place && it.has_ready())
    else {
        return;
    };
    let room = moment.rules.max.saturating_sub(write.slice.endpoints.len());
    let placed: HashSet<_> = write.slice.endpoints.iter().map(Endpoint::identity).collect();
    let mut balance = Balance::of(write, moment.rules.is_node_local);
    let mut replacements = Vec::new();
    for endpoint in queue.ready().filter(|it| !placed.contains(&it.identity())) {
        if replacements.len() == room || !balance.has_loss() {
            break;
        }
        if balance.is_helped_by(endpoint, &queue.ports) {
            balance.add(endpoint, &queue.ports, 1);
            receipt.carried.add(Priority::Addition, &queue.waits);
            replacements.push(endpoint.clone());
        }
    }
    drop((placed, balance));
    write.slice.endpoints.append(&mut replacements);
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
