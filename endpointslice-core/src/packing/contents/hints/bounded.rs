//! Keeps the hints of one family within a bound on overload.
//!
//! The stored hints are the only memory, so a restart or another replica goes on from them. From their counts comes a
//! goal. Each slice that is written moves its endpoints towards that, and other slices are written only for what is left.
//!
//! If a write would leave an endpoint far above the bound, it leaves one ready endpoint without a hint. kube-proxy then
//! ignores all hints, until that one gets its own back, which is last. This is called the gate.

use std::collections::BTreeMap;

use crate::collections::Tally;
use crate::model::{Demand, Endpoint, MaxOverload, Name, NoHints, PortNames, Ports, Slice};
use crate::packing::contents::slices::{SliceId, Stored};
use crate::packing::rules::Rules;
use crate::zones::{Class, Layout, Optimum, Problem};

/// How far above the bound an endpoint may be between the writes of several slices, before the gate is worth its write.
const TOLERATED_EXCESS: f64 = 0.1;

/// Stored ready endpoints.
#[derive(Clone, Debug, Default)]
struct Counts {
    /// All, which is what proxies go by.
    published: Layout,
    /// Those that need no change, unless for the balance.
    staying: Layout,
}

impl Counts {
    fn merge(&mut self, other: &Self, times: isize) {
        self.published.merge(&other.published, times);
        self.staying.merge(&other.staying, times);
    }
}

/// The endpoints that serve the same ports.
#[derive(Clone, Debug, Default)]
struct Group {
    /// The desired ready endpoints.
    by_zone: Tally<Option<Name>>,
    stored: Counts,
    /// These two are `None` from a change of the desired endpoints or the demand until they are worked out again.
    optimum: Option<Optimum>,
    goal: Option<Layout>,
}

impl Group {
    fn homes(&self, problem: &Problem) -> Layout {
        let mut homes = Layout::default();
        for (zone, count) in self.by_zone.iter() {
            homes.add(problem.unhinted_in(zone.as_ref()), count);
        }
        homes
    }

    fn set_goal(&mut self, problem: &Problem) {
        let Some(optimum) = &self.optimum else { return };
        let mut present = self.homes(problem);
        present.merge(&self.stored.staying.without_hints(), -1);
        present.merge(&self.stored.staying, 1);
        if optimum.accepts(problem, &present) {
            self.goal = Some(present);
        } else if self.goal.is_none() {
            self.goal = Some(optimum.goal_from(problem, present));
        }
    }

    /// The stored classes that should lose an endpoint next. Those without hints are last, since they hold the gate.
    fn surplus(&self) -> Vec<Class> {
        let Some(goal) = &self.goal else { return Vec::new() };
        let above = self.stored.staying.iter().filter(|&(class, count)| count > goal.count(class));
        let (hinted, unhinted): (Vec<Class>, Vec<Class>) =
            above.map(|(class, _)| class).partition(|class| class.is_hinted());
        if hinted.is_empty() { unhinted } else { hinted }
    }
}

#[derive(Clone, Debug)]
pub(super) struct BoundedHints {
    /// What `problem` was made from.
    given: Option<(Demand, MaxOverload)>,
    problem: Result<Problem, NoHints>,
    groups: BTreeMap<PortNames, Group>,
    slices: BTreeMap<SliceId, (PortNames, Counts)>,
    /// Several groups have ports. A client may then use the endpoints of two, which keeps the bound only if no
    /// endpoint serves two zones.
    is_mixed: bool,
    /// A group needs such an endpoint all the same.
    is_unsolvable: bool,
}

impl BoundedHints {
    pub(super) fn new() -> Self {
        Self {
            given: None,
            problem: Err(NoHints::TooFewZones),
            groups: BTreeMap::new(),
            slices: BTreeMap::new(),
            is_mixed: false,
            is_unsolvable: false,
        }
    }

    /// `Err` if no hints are given.
    fn problem(&self) -> Result<&Problem, &NoHints> {
        if self.is_unsolvable { Err(&NoHints::MixedPorts) } else { self.problem.as_ref() }
    }

    pub(super) fn status(&self) -> Result<(), NoHints> {
        self.problem().map(drop).map_err(Clone::clone)
    }

    /// Counts a desired ready endpoint in or out.
    pub(super) fn count(&mut self, zone: Option<&Name>, ports: &Ports, sign: isize) {
        let group = self.groups.entry(PortNames(ports.clone())).or_default();
        group.by_zone.add(&zone.cloned(), sign);
        group.optimum = None;
    }

    /// Takes a slice, or `None` if it has gone, and those of its endpoints that stay as they are.
    pub(super) fn count_slice(&mut self, id: SliceId, slice: Option<&Slice>, staying: &[&Endpoint]) {
        if let Some((ports, counts)) = self.slices.remove(&id) {
            self.groups.entry(ports).or_default().stored.merge(&counts, -1);
        }
        let (Some(slice), Ok(problem)) = (slice, &self.problem) else { return };
        let counts = Counts {
            published: problem.layout_of(slice.endpoints.iter()),
            staying: problem.layout_of(staying.iter().copied()),
        };
        let ports = PortNames(slice.ports.clone());
        self.groups.entry(ports.clone()).or_default().stored.merge(&counts, 1);
        self.slices.insert(id, (ports, counts));
    }

    /// Works out the best that hints can do. Returns whether every slice must be compared again.
    pub(super) fn allocate(&mut self, demand: &Demand, bound: MaxOverload, rules: &Rules) -> bool {
        let gave_hints = self.problem().is_ok();
        let has_other_zones = self.take_demand(demand, bound, rules.is_node_local);
        let serving =
            self.groups.iter().filter(|(ports, group)| !ports.0.is_empty() && !group.by_zone.is_empty());
        let is_mixed = serving.count() > 1;
        if std::mem::replace(&mut self.is_mixed, is_mixed) != is_mixed {
            self.forget_optima();
        }
        self.is_unsolvable = false;
        if let Ok(problem) = &self.problem {
            for (ports, group) in self.groups.iter_mut().filter(|(_, group)| group.optimum.is_none()) {
                let optimum = rules.searches.optimum(problem, &group.homes(problem));
                group.optimum =
                    if is_mixed && !ports.0.is_empty() { optimum.unshared(problem) } else { Some(optimum) };
                group.goal = None;
                self.is_unsolvable |= group.optimum.is_none();
            }
        }
        has_other_zones || gave_hints != self.problem().is_ok()
    }

    /// Returns whether the zones are others than before, which voids the counts of the stored slices.
    fn take_demand(&mut self, demand: &Demand, bound: MaxOverload, is_node_local: bool) -> bool {
        let given = Some((demand.clone(), bound));
        if self.given == given {
            return false;
        }
        self.given = given;
        let old = std::mem::replace(&mut self.problem, Problem::new(demand, bound, is_node_local));
        self.forget_optima();
        if old.as_ref().ok().map(Problem::zones) == self.problem.as_ref().ok().map(Problem::zones) {
            return false;
        }
        self.slices.clear();
        for group in self.groups.values_mut() {
            group.stored = Counts::default();
        }
        true
    }

    fn forget_optima(&mut self) {
        for group in self.groups.values_mut() {
            group.optimum = None;
        }
    }

    /// Call this once the changed slices have been counted.
    pub(super) fn set_goals(&mut self) {
        self.groups.retain(|_, group| !group.by_zone.is_empty() || !group.stored.published.is_empty());
        if let Ok(problem) = &self.problem {
            for group in self.groups.values_mut() {
                group.set_goal(problem);
            }
        }
    }

    /// Whether a stored ready endpoint's hints may stand, as far as that endpoint alone goes.
    pub(super) fn accepts_hints(&self, copy: &Endpoint) -> bool {
        match self.problem() {
            Ok(problem) => problem.knows_hints_of(copy),
            Err(_) => copy.for_zones().is_empty() && copy.for_nodes().is_empty(),
        }
    }

    /// Whether the stored hints would keep the bound under other demand from the same zones.
    pub(super) fn hold_under(&self, demand: &Demand, bound: MaxOverload) -> bool {
        let Ok(old) = self.problem() else { return false };
        let Ok(new) = Problem::new(demand, bound, old.keeps_own_zones()) else { return false };
        old.zones() == new.zones()
            && !self.has_excess()
            && self.groups.values().all(|group| new.holds(&group.stored.published))
    }

    pub(super) fn has_excess(&self) -> bool {
        self.problem().is_ok() && self.groups.values().any(|group| !group.surplus().is_empty())
    }

    /// The first of the `right` slices whose rewrite comes nearer to the goal. A refused one is the last resort, and
    /// waits for its retry.
    pub(super) fn find_relief<'a>(
        &self,
        right: impl Iterator<Item = (SliceId, &'a Stored)>,
        is_alone: bool,
    ) -> Option<SliceId> {
        let surplus: BTreeMap<&PortNames, Vec<Class>> =
            self.groups.iter().map(|(ports, group)| (ports, group.surplus())).collect();
        let mut refused = None;
        for (id, stored) in right {
            let Some((ports, counts)) = self.slices.get(&id) else { continue };
            if surplus.get(ports).into_iter().flatten().any(|&class| counts.staying.count(class) > 0) {
                let old = &stored.slice.endpoints;
                let mut new = old.clone();
                self.place_hints(Some(id), &ports.0, &mut new, old, is_alone);
                // They are the same if the gate must stay.
                if new == *old {
                    continue;
                }
                if !stored.is_refused() {
                    return Some(id);
                }
                refused.get_or_insert(id);
            }
        }
        refused
    }

    /// Sets the hints of a slice about to be written. Those of its `previous` endpoints that it keeps come first, in order.
    pub(super) fn place_hints(
        &self,
        id: Option<SliceId>,
        ports: &Ports,
        endpoints: &mut [Endpoint],
        previous: &[Endpoint],
        is_alone: bool,
    ) {
        let ports = PortNames(ports.clone());
        let (Ok(problem), Some(Group { stored, goal: Some(goal), .. })) =
            (self.problem(), self.groups.get(&ports))
        else {
            return restore_hints(endpoints, &[]);
        };
        let mut others = stored.clone();
        if let Some((old_ports, own)) = id.and_then(|id| self.slices.get(&id))
            && *old_ports == ports
        {
            others.merge(own, -1);
        }
        restore_hints(endpoints, previous);
        let unhinted = endpoints.iter().position(|it| it.is_ready() && it.for_zones().is_empty());
        let mut room = goal.clone();
        room.merge(&others.staying, -1);
        problem.deal(room, endpoints);

        let mut after = others.published;
        after.merge(&problem.layout_of(endpoints.iter()), 1);
        let tolerated = if is_alone { 0.0 } else { TOLERATED_EXCESS };
        if after.unhinted() == 0
            && problem.excess(&after) > tolerated
            && let Some(gate) = unhinted.or_else(|| endpoints.iter().position(Endpoint::is_ready))
        {
            endpoints[gate] = endpoints[gate].clone().without_hints();
        }
    }
}

/// Gives each ready endpoint the hints that it has among the `previous`, or none.
fn restore_hints(endpoints: &mut [Endpoint], previous: &[Endpoint]) {
    let mut previous = previous.iter();
    for endpoint in endpoints {
        *endpoint = match previous.find(|old| old.is_same_backend(endpoint)) {
            _ if !endpoint.is_ready() => continue,
            Some(old) if old.equals_but_for_hints(endpoint) => old.clone(),
            Some(old) => endpoint.clone().with_zone_hints(old.for_zones()),
            None => endpoint.clone().without_hints(),
        };
    }
}
