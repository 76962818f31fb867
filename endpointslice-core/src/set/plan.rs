//! The stateless plan: the incremental algorithm, filled and drained.

use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};

use super::refusals::Refusals;
use super::settings::SliceSet;
use crate::model::{Cause, Endpoint, Identity, Name, Ports, Rejected, RejectionReason, Slice, Write};
use crate::packing::{Creates, Namer, Packer, Rules, Tick, Writable, scramble};

/// The writes that bring a set of slices to the desired endpoints.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Apply these in order, and plan again after a failure.
    ///
    /// Now and then a slice is written twice, as when one with a finalizer is emptied and then deleted. The second
    /// write has no resourceVersion: take it from the answer to the first.
    pub writes: Vec<Write>,
    /// The endpoints that were left out. They block no others.
    pub rejected: Vec<Rejected>,
}

impl SliceSet {
    /// Plans the writes that turn the `existing` slices into ones that hold exactly the `desired` endpoints.
    ///
    /// `existing` may hold slices outside the set: they are not touched, and their names are avoided.
    /// The [crate's documentation](crate#what-a-plan-promises) says what a plan promises.
    #[must_use]
    pub fn plan(
        &self,
        desired: impl IntoIterator<Item = (Endpoint, Ports)>,
        existing: impl IntoIterator<Item = Slice>,
    ) -> Plan {
        self.plan_around(&Refusals::default(), desired, existing)
    }

    /// Plans what can still be done after `refusals`. The endpoints that were refused are among the rejected.
    ///
    /// Before you note a refused update, try its [narrowed](Write::narrowed) form.
    #[must_use]
    pub fn plan_around(
        &self,
        refusals: &Refusals,
        desired: impl IntoIterator<Item = (Endpoint, Ports)>,
        existing: impl IntoIterator<Item = Slice>,
    ) -> Plan {
        self.plan_under(self.rules.clone(), refusals, desired, existing)
    }

    /// Plans the removal of all the set's slices, placeholders too, as far as `refusals` allow.
    #[must_use]
    pub fn plan_removal(&self, refusals: &Refusals, existing: impl IntoIterator<Item = Slice>) -> Plan {
        self.plan_under(self.rules.without_placeholders(), refusals, [], existing)
    }

    /// Passes on each endpoint that the API server would take, once, and returns the others.
    pub(crate) fn admit(
        &self,
        desired: impl IntoIterator<Item = (Endpoint, Ports)>,
        mut take: impl FnMut(Endpoint, Ports),
    ) -> Vec<Rejected> {
        let mut rejected = Vec::new();
        let mut given = HashMap::new();
        for (endpoint, ports) in desired {
            let hinted = self.rules.hints.apply(endpoint.clone().regular());
            let checked = RejectionReason::check(&hinted, &ports).and_then(|()| {
                match given.entry(Identity(hinted.clone())) {
                    Entry::Occupied(first) if first.key().0 == hinted && *first.get() == ports => Ok(()),
                    Entry::Occupied(_) => Err(RejectionReason::Repeated),
                    Entry::Vacant(slot) => {
                        take(hinted, slot.insert(ports).clone());
                        Ok(())
                    }
                }
            });
            rejected.extend(checked.err().map(|reason| Rejected { endpoint, reason }));
        }
        rejected
    }

    fn plan_under(
        &self,
        rules: Rules,
        refusals: &Refusals,
        desired: impl IntoIterator<Item = (Endpoint, Ports)>,
        existing: impl IntoIterator<Item = Slice>,
    ) -> Plan {
        let now = Tick::default();
        let mut packer = Packer::new(rules);
        let mut rejected = self.admit(desired, |endpoint, ports| {
            packer.desire(endpoint, ports, Cause::Ordinary, now);
        });

        let mut existing: Vec<Slice> =
            existing.into_iter().filter(|slice| slice.namespace == self.rules.namespace).collect();
        // The order in which slices are given must not matter. Of two versions of one, the newer counts.
        existing.sort_by(|a, b| (&a.name, b.resource_version).cmp(&(&b.name, a.resource_version)));
        existing.dedup_by(|a, b| a.name == b.name);
        let taken: HashSet<Name> = existing.iter().map(|slice| slice.name.clone()).collect();
        let mut refused = Vec::new();
        for slice in existing.into_iter().filter(|slice| self.contains(slice) && !slice.deleting) {
            let is_refused = refusals.slices.contains(&slice.name);
            let handle = packer.observe(None, slice, now);
            if is_refused {
                refused.push(handle);
            }
        }
        for culprits in &refusals.endpoints {
            packer.hold_back(culprits, now);
        }
        for handle in refused {
            packer.set_writable(handle, Writable::Refused);
        }
        rejected.extend(packer.held().cloned());
        let creates = if refusals.creates { Creates::Blocked } else { Creates::Allowed };
        Plan { writes: packer.drain(creates, self.namer(), |name| taken.contains(name)), rejected }
    }

    /// Two callers who plan from the same stale list choose the same names, so the second makes no duplicate.
    fn namer(&self) -> Namer {
        let owner = self.rules.owner.as_ref().map(|owner| owner.uid.to_string()).unwrap_or_default();
        let identity = self.label_selector() + &owner;
        Namer::new(identity.bytes().fold(self.seed, |state, byte| scramble(state ^ u64::from(byte))))
    }
}
