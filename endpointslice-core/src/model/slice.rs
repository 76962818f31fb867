use super::{AddressType, Endpoint, Labels, Name, Ports, Uid};

/// An EndpointSlice.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    /// Its namespace.
    pub namespace: Name,
    /// Its name.
    pub name: Name,
    /// The prefix from which its name was made.
    pub generate_name: Option<Name>,
    /// Its UID, once it is stored.
    pub uid: Option<Uid>,
    /// Its resourceVersion, once it is stored.
    pub resource_version: Option<u64>,
    /// Its labels.
    pub labels: Labels,
    /// Its annotations.
    pub annotations: Labels,
    /// Its owners.
    pub owners: Vec<OwnerReference>,
    /// Its finalizers.
    pub finalizers: Vec<Name>,
    /// Whether it has a deletion timestamp. Such a slice counts as gone.
    pub deleting: bool,
    /// The kind of address that it holds.
    pub address_type: AddressType,
    /// The ports of all its endpoints.
    pub ports: Ports,
    /// Its endpoints.
    pub endpoints: Vec<Endpoint>,
}

impl Slice {
    /// The label that a headless Service's slices and Endpoints object carry.
    pub const HEADLESS_LABEL: &str = "service.kubernetes.io/headless";

    /// The label that names a slice's Service.
    pub const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";
    /// The label that names the controller in charge of a slice.
    pub const MANAGED_BY_LABEL: &str = "endpointslice.kubernetes.io/managed-by";
    /// The most endpoints that the API server takes in one slice.
    pub const MAX_ENDPOINTS: usize = 1000;

    /// The annotation by which proxies measure how long a change took to reach them.
    pub(crate) const TRIGGER_TIME_ANNOTATION: &str = "endpoints.kubernetes.io/last-change-trigger-time";
    /// The API server's limit on all of an object's annotations.
    pub(crate) const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

    /// An empty slice. Set the other fields as needed.
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>, address_type: AddressType) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
            generate_name: None,
            uid: None,
            resource_version: None,
            labels: Labels::default(),
            annotations: Labels::default(),
            owners: Vec::new(),
            finalizers: Vec::new(),
            deleting: false,
            address_type,
            ports: Ports::default(),
            endpoints: Vec::new(),
        }
    }

    /// Whether the two agree in all that a proxy acts on.
    pub(crate) fn routes_like(&self, other: &Self) -> bool {
        (&self.endpoints, &self.ports, &self.labels) == (&other.endpoints, &other.ports, &other.labels)
    }
}

/// An object whose deletion lets the garbage collector delete a slice.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OwnerReference {
    /// Its API version.
    pub api_version: Name,
    /// Its kind.
    pub kind: Name,
    /// Its name.
    pub name: Name,
    /// Its UID.
    pub uid: Uid,
    /// Whether it is the managing owner.
    pub controller: Option<bool>,
    /// Whether its foreground deletion waits for the slice.
    pub block_owner_deletion: Option<bool>,
}

impl OwnerReference {
    /// A managing owner whose foreground deletion waits for its slices.
    pub fn new(
        api_version: impl Into<Name>,
        kind: impl Into<Name>,
        name: impl Into<Name>,
        uid: impl Into<Uid>,
    ) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            name: name.into(),
            uid: uid.into(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        }
    }
}
