use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Address, AddressType, Name, Uid};

/// An endpoint's state. Start from a constant, and set the fields for any other combination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conditions {
    /// It should get new traffic.
    pub ready: bool,
    /// It can answer, even if it is terminating.
    pub serving: bool,
    /// It is shutting down.
    pub terminating: bool,
}

impl Conditions {
    /// It gets traffic.
    pub const READY: Self = Self { ready: true, serving: true, terminating: false };
    /// It gets no traffic.
    pub const NOT_READY: Self = Self { ready: false, serving: false, terminating: false };
    /// It still answers but is shutting down, so it gets new traffic only if no endpoint is ready.
    pub const DRAINING: Self = Self { ready: false, serving: true, terminating: true };

    /// Conditions as the API stores them, where absent `ready` and `serving` mean true.
    #[doc(hidden)]
    pub fn from_api(ready: Option<bool>, serving: Option<bool>, terminating: Option<bool>) -> Self {
        Self {
            ready: ready.unwrap_or(true),
            serving: serving.unwrap_or(true),
            terminating: terminating.unwrap_or(false),
        }
    }
}

impl Default for Conditions {
    fn default() -> Self {
        Self::READY
    }
}

/// The object behind an endpoint: its `targetRef`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// Its API version. Pods are written without one.
    pub api_version: Option<Name>,
    /// Its kind.
    pub kind: Name,
    /// Its namespace, if it has one.
    pub namespace: Option<Name>,
    /// Its name.
    pub name: Name,
    /// Its UID.
    pub uid: Option<Uid>,
}

impl Target {
    /// A reference by kind and name. Set the other fields as needed.
    pub fn new(kind: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self { api_version: None, kind: kind.into(), namespace: None, name: name.into(), uid: None }
    }
}

/// One backend of a Service. Clones are cheap.
///
/// Two endpoints are the same backend if they agree in address, hostname, and their target's namespace and name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Endpoint(Arc<Fields>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Fields {
    address: Address,
    conditions: Conditions,
    /// Stored with other addresses than the one canonical one, so unequal to anything desired.
    irregular: bool,
    node: Option<Name>,
    zone: Option<Name>,
    target: Option<Target>,
    /// `None` if it would be empty, as for most endpoints.
    extras: Option<Box<Extras>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Extras {
    hostname: Option<Name>,
    zones: SmallVec<[Name; 1]>,
    nodes: SmallVec<[Name; 1]>,
}

impl Endpoint {
    /// A ready endpoint with nothing but an address.
    pub fn new(address: impl Into<Address>) -> Self {
        let address = match address.into() {
            Address::Ip(ip) => ip.into(),
            name => name,
        };
        Self(Arc::new(Fields {
            address,
            conditions: Conditions::default(),
            irregular: false,
            node: None,
            zone: None,
            target: None,
            extras: None,
        }))
    }

    /// An endpoint read from a stored slice of `address_type`, for those who decode slices themselves.
    ///
    /// Unless `addresses` is exactly one address in canonical form, a plan rewrites the endpoint.
    #[doc(hidden)]
    pub fn from_stored(address_type: AddressType, addresses: &[impl AsRef<str>]) -> Self {
        let first = addresses.first().map_or("", AsRef::as_ref);
        let (address, canonical) = match (address_type, first.parse()) {
            (AddressType::Fqdn, _) => (Address::Fqdn(first.into()), true),
            // The standard parser takes IPv4 in canonical form only.
            (AddressType::Ipv4, Ok(ip)) => (Address::Ip(std::net::IpAddr::V4(ip)), true),
            _ => {
                let address = Address::from(first);
                let canonical = address.to_string() == first;
                (address, canonical)
            }
        };
        Self::new(address).edited(|fields| fields.irregular = !canonical || addresses.len() != 1)
    }

    fn edited(mut self, edit: impl FnOnce(&mut Fields)) -> Self {
        edit(Arc::make_mut(&mut self.0));
        self
    }

    /// Sets the address.
    #[doc(hidden)]
    #[must_use]
    pub fn with_address(self, address: Address) -> Self {
        self.edited(|fields| (fields.address, fields.irregular) = (address, false))
    }

    /// Sets the conditions.
    #[must_use]
    pub fn with_conditions(self, conditions: Conditions) -> Self {
        self.edited(|fields| fields.conditions = conditions)
    }

    /// Sets the hostname, which gives the endpoint a DNS name of its own.
    #[must_use]
    pub fn with_hostname(self, hostname: impl Into<Name>) -> Self {
        self.edited(|fields| fields.extras.get_or_insert_default().hostname = Some(hostname.into()))
    }

    /// Sets the Node that hosts the endpoint.
    #[must_use]
    pub fn with_node(self, node: impl Into<Name>) -> Self {
        self.edited(|fields| fields.node = Some(node.into()))
    }

    /// Sets the zone that the endpoint is in.
    #[must_use]
    pub fn with_zone(self, zone: impl Into<Name>) -> Self {
        self.edited(|fields| fields.zone = Some(zone.into()))
    }

    /// Sets the object behind the endpoint.
    #[must_use]
    pub fn with_target(self, target: Target) -> Self {
        self.edited(|fields| fields.target = Some(target))
    }

    /// Sets the zones whose traffic the endpoint should get.
    #[must_use]
    pub fn with_zone_hints(self, zones: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        let nodes = self.for_nodes().to_vec();
        self.with_hints(zones.into_iter().map(Into::into), nodes)
    }

    /// Sets the Nodes whose traffic the endpoint should get.
    #[must_use]
    pub fn with_node_hints(self, nodes: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        let zones = self.for_zones().to_vec();
        self.with_hints(zones, nodes.into_iter().map(Into::into))
    }

    /// Removes all hints.
    #[must_use]
    pub fn without_hints(self) -> Self {
        self.with_hints(None, None)
    }

    pub(crate) fn with_hints(
        self,
        for_zones: impl IntoIterator<Item = Name>,
        for_nodes: impl IntoIterator<Item = Name>,
    ) -> Self {
        let zones = SmallVec::from_iter(for_zones);
        let nodes = SmallVec::from_iter(for_nodes);
        if *zones == *self.for_zones() && *nodes == *self.for_nodes() {
            return self;
        }
        let extras = Extras { hostname: self.hostname().cloned(), zones, nodes };
        self.edited(|fields| fields.extras = (extras != Extras::default()).then(|| Box::new(extras)))
    }

    /// The address.
    pub fn address(&self) -> &Address {
        &self.0.address
    }

    /// The conditions.
    pub fn conditions(&self) -> Conditions {
        self.0.conditions
    }

    /// Whether the endpoint should get new traffic.
    pub fn is_ready(&self) -> bool {
        self.0.conditions.ready
    }

    /// The hostname.
    pub fn hostname(&self) -> Option<&Name> {
        self.0.extras.as_ref()?.hostname.as_ref()
    }

    /// The Node that hosts the endpoint.
    pub fn node(&self) -> Option<&Name> {
        self.0.node.as_ref()
    }

    /// The zone that the endpoint is in.
    pub fn zone(&self) -> Option<&Name> {
        self.0.zone.as_ref()
    }

    /// The object behind the endpoint.
    pub fn target(&self) -> Option<&Target> {
        self.0.target.as_ref()
    }

    /// The zones that the endpoint is hinted for.
    pub fn for_zones(&self) -> &[Name] {
        self.0.extras.as_ref().map_or(&[], |extras| &extras.zones)
    }

    /// The Nodes that the endpoint is hinted for.
    pub fn for_nodes(&self) -> &[Name] {
        self.0.extras.as_ref().map_or(&[], |extras| &extras.nodes)
    }

    pub(crate) fn identity(&self) -> impl Ord + Hash {
        (self.address(), self.hostname(), self.target().map(|target| (&target.name, &target.namespace)))
    }

    pub(crate) fn is_same_backend(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.identity() == other.identity()
    }

    pub(crate) fn equals_but_for_hints(&self, other: &Self) -> bool {
        fn rest(endpoint: &Endpoint) -> impl Eq {
            let Fields { address, conditions, irregular, node, zone, target, extras: _ } = &*endpoint.0;
            (address, conditions, irregular, endpoint.hostname(), node, zone, target)
        }
        Arc::ptr_eq(&self.0, &other.0) || rest(self) == rest(other)
    }

    /// The endpoint as it reads back once written.
    pub(crate) fn regular(self) -> Self {
        if self.0.irregular { self.edited(|fields| fields.irregular = false) } else { self }
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The address, and the target's name if there is one: `10.1.0.7 (web-0)`.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.address())?;
        match self.target() {
            Some(target) => write!(f, " ({})", target.name),
            None => Ok(()),
        }
    }
}

/// An endpoint as a key: compared by which backend it is, whatever its state.
#[derive(Clone, Debug)]
pub(crate) struct Identity(pub(crate) Endpoint);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.is_same_backend(&other.0)
    }
}

impl Eq for Identity {}

impl Ord for Identity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.identity().cmp(&other.0.identity())
    }
}

impl PartialOrd for Identity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Identity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.identity().hash(state);
    }
}

/// Where two versions of a list differ, once their equal beginning and end are left out.
///
/// A write shares most endpoints with the slice before it, and comparing those takes no look at them.
pub(crate) fn differing(old: &[Endpoint], new: &[Endpoint]) -> (Range<usize>, Range<usize>) {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tail = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    (start..old.len() - tail, start..new.len() - tail)
}
