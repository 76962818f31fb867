//! The packing algorithm: one owner's desired endpoints and observed slices in, the next write out.
//!
//! Both sides change one item at a time, and a change only marks the slices that hold the item. Then
//!
//! 1. `diff` compares each marked slice,
//! 2. `capacity` adds up what the wrong slices need and what room they have,
//! 3. `choice` ranks the writes that keep the plan minimal, and
//! 4. `draft` builds the best one, with `balance` placing the hints under `Auto`.
//!
//! So a change to an endpoint costs about the size of a slice. A change to the rules looks at every slice once. While
//! the backlog is long, `backlog_index` keeps the sums of step 2, so a write does not cost more for it. Only when
//! none of the few writes that the index names will do is the whole backlog added up.
//!
//! `held` and `obstacles` plan around what the server refuses or alters. `pacing` says which changes are due, and
//! `open_slice` keeps new endpoints together.

mod backlog;
mod backlog_index;
mod balance;
mod capacity;
mod choice;
mod copies;
mod diff;
mod draft;
mod family;
mod held;
mod naming;
mod obstacles;
mod open_slice;
mod pacing;
mod rules;
mod survivors;
#[cfg(test)]
mod tests;
mod unplaced;
mod waits;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::{AddressType, Endpoint, Hints, Identity, NoHints, Ports, Slice, Verb, Write, Zones};
pub(crate) use backlog::{Backlog, Urgency};
use draft::PortChange;
use family::{Family, SliceId};
use held::Held;
pub(crate) use naming::{Namer, scramble};
pub(crate) use obstacles::Alteration;
use pacing::Due;
pub(crate) use rules::Rules;
use waits::Carried;

/// When a change was made, on the caller's scale. Changes are due up to a tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tick(pub(crate) u64);

impl Tick {
    /// For a caller whose ticks are nanoseconds.
    fn after(self, wait: Duration) -> Self {
        Self(self.0.saturating_add(wait.as_nanos().try_into().unwrap_or(u64::MAX)))
    }
}

/// Where an observed slice is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Handle {
    family: AddressType,
    id: SliceId,
}

/// What is needed to take in a write's result.
#[derive(Debug)]
pub(crate) struct Receipt {
    /// The slice that is updated or deleted.
    pub(crate) handle: Option<Handle>,
    /// The oldest change that the write carries.
    pub(crate) since: Tick,
    pub(crate) carried: Carried,
    /// It places new endpoints.
    places: bool,
    port_change: Option<PortChange>,
    /// The ports whose waiting endpoints all go with this write.
    drained: Option<Ports>,
    /// It leaves some of its slice's changes behind.
    pub(crate) is_partial: bool,
}

/// Whether new slices may be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Creates {
    Allowed,
    Blocked,
    /// One is under way, so slices are only mended.
    InFlight,
}

/// What decides among the writes that are due.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Order {
    #[default]
    Urgency,
    /// For one write after another change was passed over, so that unbroken withdrawals starve no addition.
    Age,
}

/// The circumstances in which a write is chosen.
#[derive(Clone, Copy)]
struct Moment {
    due: Due,
    creates: Creates,
    order: Order,
}

/// One owner's slices. Call [`Packer::refresh`] between changing and asking.
#[derive(Clone, Debug, Default)]
pub(crate) struct Packer {
    rules: Rules,
    families: Vec<Family>,
    held: BTreeMap<Identity, Held>,
    due: Due,
    order: Order,
}

impl Packer {
    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Changes the rules and retracts every endpoint.
    pub(crate) fn reset(&mut self, rules: Rules, tick: Tick) {
        self.rules = rules;
        self.held.clear();
        for &address_type in self.rules.placeholders.clone().iter() {
            self.family(address_type);
        }
        for family in &mut self.families {
            family.reset(&self.rules, tick);
        }
    }

    /// Changes the zones behind [`Hints::Auto`]. Returns whether that may call for a write.
    pub(crate) fn set_zones(&mut self, zones: &Zones, tick: Tick) -> bool {
        self.refresh();
        self.rules.hints = Hints::Auto(zones.clone());
        let mut matters = false;
        for family in &mut self.families {
            family.note_change(tick);
            matters |=
                family.allocate(&self.rules, tick) || family.balance.as_ref().is_some_and(|b| b.has_excess());
        }
        matters
    }

    /// Adds or replaces a desired endpoint. Returns whether that changed anything.
    pub(crate) fn desire(&mut self, endpoint: Endpoint, ports: Ports, tick: Tick) -> bool {
        let endpoint = self.rules.hints.apply(endpoint);
        let mut was_held = false;
        if !self.held.is_empty() {
            let identity = Identity(endpoint.clone());
            if self
                .held
                .get(&identity)
                .is_some_and(|it| (&it.rejected.endpoint, &it.ports) == (&endpoint, &ports))
            {
                return false;
            }
            was_held = self.held.remove(&identity).is_some();
        }
        self.family(endpoint.address().address_type()).desire(endpoint, ports, tick) || was_held
    }

    /// Stops desiring the same backend as `endpoint`. Returns whether it was desired.
    pub(crate) fn retract(&mut self, endpoint: &Endpoint, tick: Tick) -> bool {
        let was_held = self.held.remove(&Identity(endpoint.clone())).is_some();
        self.family(endpoint.address().address_type()).retract(endpoint, tick) || was_held
    }

    /// Takes in a stored slice, in place of `old`.
    pub(crate) fn observe(&mut self, old: Option<Handle>, mut slice: Slice, tick: Tick) -> Handle {
        let family = slice.address_type;
        if slice.labels == self.rules.labels {
            slice.labels = self.rules.labels.clone();
        }
        if let Some(other) = old.filter(|old| old.family != family) {
            self.forget(other, tick);
        }
        let old = old.filter(|old| old.family == family).map(|old| old.id);
        Handle { family, id: self.family(family).observe(old, slice, tick) }
    }

    pub(crate) fn forget(&mut self, handle: Handle, tick: Tick) {
        self.family(handle.family).forget(handle.id, tick);
    }

    /// Takes in the slice that a create or an update stored. What it leaves undone dates from `tick`.
    pub(crate) fn accept(&mut self, receipt: &Receipt, slice: Slice, tick: Tick) -> Handle {
        let id = receipt.handle.map(|handle| handle.id);
        self.family(slice.address_type).restamp(id, receipt.drained.as_ref(), tick);
        let handle = self.observe(receipt.handle, slice, tick);
        let family = self.family(handle.family);
        family.last_filled = receipt.places.then_some(handle.id).or(family.last_filled);
        family.port_change = family.port_change.max(receipt.port_change);
        handle
    }

    /// Makes the changes up to `tick` due.
    pub(crate) fn make_due(&mut self, tick: Tick) {
        self.due = Due::up_to(tick);
    }

    /// Makes the changes up to `tick` due as soon as their effect on traffic calls for.
    pub(crate) fn pace(&mut self, tick: Tick, passive_delay: Duration) {
        self.due.pace(tick, passive_delay);
    }

    /// Tells a paced set the time.
    pub(crate) fn advance(&mut self, now: Tick) {
        self.due.advance(now);
    }

    /// Whether pacing may be holding a change back.
    pub(crate) fn is_paced(&self) -> bool {
        self.due.paced_at().is_some()
    }

    /// The last change that is due, or is paced and will be.
    pub(crate) fn horizon(&self) -> Tick {
        self.due.horizon()
    }

    /// Whether a family has a ready endpoint, and none that is published.
    pub(crate) fn lacks_first_ready(&self) -> bool {
        self.families.iter().any(|family| family.published_ready == 0 && family.desired_ready > 0)
    }

    pub(crate) fn refresh(&mut self) {
        self.review_losses();
        self.families
            .retain(|family| !family.is_empty() || self.rules.placeholders.contains(&family.address_type));
        for family in &mut self.families {
            family.refresh(&self.rules, self.due);
        }
        if self.is_paced() && self.backlog().is_none() {
            self.make_due(self.horizon());
        }
    }

    pub(crate) fn backlog(&self) -> Option<Backlog> {
        self.families.iter().filter_map(|family| family.backlog(self.due)).reduce(Backlog::merged)
    }

    /// The oldest change that may need a write. It needs no refresh.
    pub(crate) fn changed_since(&self) -> Option<Tick> {
        self.families.iter().flat_map(|family| [family.oldest_change(), family.changed_since]).flatten().min()
    }

    /// The best write to make now. A slice to create has no name yet.
    pub(crate) fn next(&mut self, creates: Creates) -> Option<(Write, Receipt)> {
        let backlogs = self.families.iter().filter_map(|family| Some((family.backlog(self.due)?, family)));
        let mut waiting: Vec<_> = backlogs.filter(|(backlog, _)| backlog.urgency.is_some()).collect();
        let order = std::mem::take(&mut self.order);
        waiting.sort_by_key(|(backlog, family)| {
            let yields = order == Order::Urgency && backlog.urgency >= Some(Urgency::Ordinary);
            (yields, backlog.due_since, family.address_type)
        });
        let moment = Moment { due: self.due, creates, order };
        let choice = waiting.iter().find_map(|(_, family)| family.next(&self.rules, moment))?;
        let passes_older = waiting.iter().any(|(backlog, _)| backlog.due_since < Some(choice.receipt.since));
        if order == Order::Urgency && (passes_older || choice.overtakes) {
            self.order = Order::Age;
        }
        Some((choice.write, choice.receipt))
    }

    /// Every remaining write, due or not, as if each succeeded.
    pub(crate) fn drain(
        mut self,
        creates: Creates,
        mut namer: Namer,
        is_taken: impl Fn(&str) -> bool,
    ) -> Vec<Write> {
        self.make_due(Tick(u64::MAX));
        self.refresh();
        let mut writes = Vec::new();
        let mut named = hashbrown::HashSet::new();
        while let Some((mut write, receipt)) = self.next(creates) {
            if write.verb == Verb::Create {
                write.slice.name =
                    namer.propose(&self.rules.service, |name| is_taken(name) || named.contains(name));
                named.insert(write.slice.name.clone());
                namer.advance();
            }
            match (write.verb, receipt.handle) {
                (Verb::Delete, Some(handle)) => self.forget(handle, receipt.since),
                _ => {
                    let stored = Slice { resource_version: None, ..write.slice.clone() };
                    self.accept(&receipt, stored, receipt.since);
                }
            }
            writes.push(write);
            self.refresh();
        }
        writes
    }

    pub(crate) fn has_reusable(&self) -> bool {
        let mut all = self.families.iter().flat_map(|family| family.slices.iter());
        all.any(|(_, stored)| self.rules.may_reuse(&stored.slice))
    }

    pub(crate) fn observed_count(&self) -> usize {
        self.families.iter().map(|family| family.slices.len()).sum()
    }

    /// The number of published endpoints, and of the ready ones among them.
    pub(crate) fn published_counts(&self) -> (usize, usize) {
        let sizes = self
            .families
            .iter()
            .flat_map(|family| family.by_size.iter())
            .map(|&(_, size, _)| usize::from(size));
        (sizes.sum(), self.families.iter().map(|family| family.published_ready).sum())
    }

    /// The desired backends, in no fixed order. One that is held back may come twice.
    pub(crate) fn desired(&self) -> impl Iterator<Item = &Endpoint> {
        let entries = self.families.iter().flat_map(|family| &family.entries);
        entries
            .filter(|entry| entry.ports.is_some())
            .map(|entry| &entry.endpoint)
            .chain(self.held().map(|it| &it.endpoint))
    }

    /// What plans aim for, in no fixed order: the desired endpoints, but for what the server refuses.
    pub(crate) fn wanted_endpoints(&self) -> impl Iterator<Item = (&Endpoint, &Ports)> {
        let entries = self.families.iter().flat_map(|family| &family.entries);
        entries.filter_map(|entry| Some((&entry.endpoint, entry.ports.as_ref()?)))
    }

    /// Whether the same backend as `endpoint` is wanted as ready.
    pub(crate) fn wants_ready(&self, endpoint: &Endpoint) -> bool {
        self.wanted(endpoint).is_some_and(|(wanted, _)| wanted.is_ready())
    }

    /// The number of desired endpoints, and the fewest slices that could hold them.
    pub(crate) fn desired_counts(&self) -> (usize, usize) {
        self.families.iter().fold((0, 0), |(endpoints, slices), family| {
            let packed: usize = family.by_ports.values().map(|count| count.div_ceil(self.rules.max)).sum();
            (
                endpoints + family.desired(),
                slices + packed + usize::from(family.wants_placeholder(&self.rules)),
            )
        })
    }

    /// Under [`Hints::Auto`], whether each family gets hints.
    pub(crate) fn auto_hints(&self) -> impl Iterator<Item = (AddressType, Result<(), NoHints>)> {
        self.families
            .iter()
            .filter_map(|family| Some((family.address_type, family.balance.as_ref()?.status())))
    }

    fn find_family(&self, address_type: AddressType) -> Option<&Family> {
        self.families.iter().find(|family| family.address_type == address_type)
    }

    fn family(&mut self, address_type: AddressType) -> &mut Family {
        let at = self.families.iter().position(|family| family.address_type == address_type).unwrap_or_else(
            || {
                self.families.reserve_exact(1);
                self.families.push(Family::new(address_type, &self.rules));
                self.families.len() - 1
            },
        );
        &mut self.families[at]
    }
}
