//! Small builders, and a store to apply plans to.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::Range;

use endpointslice_core::{
    AddressType, Conditions, Endpoint, Name, OwnerReference, Plan, Port, Ports, Slice, SliceSet,
    SliceSetBuilder, Verb, Write,
};

pub type Desired = Vec<(Endpoint, Ports)>;

pub fn owner(uid: &str) -> OwnerReference {
    OwnerReference::new("v1", "Service", "web", uid)
}

pub fn builder() -> SliceSetBuilder {
    SliceSet::builder("shop", "web", "test").owner(owner("uid-1"), Some("shop"))
}

pub fn set(max: usize) -> SliceSet {
    builder().max_endpoints(max).build().unwrap()
}

pub fn ports(number: u16) -> Ports {
    [Port::new("http", number)].into()
}

pub fn endpoint(number: u32) -> Endpoint {
    Endpoint::new(Ipv4Addr::from_bits(0x0a00_0001 + number))
}

pub fn unready(endpoint: Endpoint) -> Endpoint {
    endpoint.with_conditions(Conditions::NOT_READY)
}

/// Ready endpoints on port 80.
pub fn desired(numbers: Range<u32>) -> Desired {
    numbers.map(|number| (endpoint(number), ports(80))).collect()
}

/// A slice of the set, on port 80.
pub fn slice(name: &str, numbers: impl IntoIterator<Item = u32>) -> Slice {
    let mut slice = Slice::new("shop", name, AddressType::Ipv4);
    slice.labels =
        [(Slice::SERVICE_NAME_LABEL, "web"), (Slice::MANAGED_BY_LABEL, "test")].into_iter().collect();
    slice.owners.push(owner("uid-1"));
    (slice.ports, slice.endpoints) = (ports(80), numbers.into_iter().map(endpoint).collect());
    slice
}

/// Each write's verb and the size of its slice, such as `update 3`.
pub fn outline(plan: &Plan) -> Vec<String> {
    plan.writes.iter().map(|write| format!("{} {}", write.verb, write.slice.endpoints.len())).collect()
}

#[derive(Clone, Debug, Default)]
pub struct Store(BTreeMap<Name, Slice>);

impl Store {
    pub fn new(slices: impl IntoIterator<Item = Slice>) -> Self {
        Self(slices.into_iter().map(|slice| (slice.name.clone(), slice)).collect())
    }

    pub fn slices(&self) -> Vec<Slice> {
        self.0.values().cloned().collect()
    }

    pub fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.0.values().flat_map(|slice| &slice.endpoints)
    }

    pub fn apply(&mut self, write: &Write) {
        let old = self.0.remove(&write.slice.name);
        assert_eq!(old.is_none(), write.verb == Verb::Create, "{write:?}");
        assert!(old.is_none_or(|old| old.address_type == write.slice.address_type));
        if write.verb != Verb::Delete {
            self.0.insert(write.slice.name.clone(), write.slice.clone());
        }
    }

    /// Plans, applies the plan and returns it.
    pub fn sync(&mut self, set: &SliceSet, desired: &Desired) -> Plan {
        let plan = set.plan(desired.clone(), self.slices());
        plan.writes.iter().for_each(|write| self.apply(write));
        plan
    }
}
