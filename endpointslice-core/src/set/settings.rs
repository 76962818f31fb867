//! The settings of a set of slices, and their validation.

use super::error::{SettingsError, check_max, require};
use super::scheme::{IDENTITY_ANNOTATION, Scheme};
use crate::model::{AddressType, Hints, Labels, Name, OwnerReference, Slice, syntax};
use crate::packing::Rules;

/// The slices that one controller keeps for one Service: which they are, and what they look like.
///
/// A slice is in the set if it is in the namespace and has the Service label, the managed-by label and the
/// identity labels. [`SliceSet::plan`] touches no other.
#[derive(Clone, Debug)]
pub struct SliceSet {
    pub(crate) rules: Rules,
    pub(crate) seed: u64,
    scheme: Scheme,
    selector: Labels,
}

/// Collects the settings of a [`SliceSet`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SliceSetBuilder {
    rules: Rules,
    seed: u64,
    managed_by: Name,
    service_label: Name,
    identity: Vec<(Name, Name)>,
    labels: Vec<(Name, Name)>,
    annotations: Vec<(Name, Name)>,
    owner_namespace: Option<Name>,
}

impl SliceSet {
    /// Starts on the set of `service` in `namespace`, for the controller that calls itself `managed_by`.
    ///
    /// By default there is no owner and no placeholder, a slice holds up to 100 endpoints, and hints are as given.
    pub fn builder(
        namespace: impl Into<Name>,
        service: impl Into<Name>,
        managed_by: impl Into<Name>,
    ) -> SliceSetBuilder {
        SliceSetBuilder {
            rules: Rules::bare(namespace.into(), service.into()),
            seed: 0,
            managed_by: managed_by.into(),
            service_label: Slice::SERVICE_NAME_LABEL.into(),
            identity: Vec::new(),
            labels: Vec::new(),
            annotations: Vec::new(),
            owner_namespace: None,
        }
    }

    /// Its identity labels. It must have this scheme.
    pub(crate) fn identity_under(&self, scheme: &Scheme) -> Result<Labels, SettingsError> {
        match scheme.identity(&self.selector) {
            Some(identity) if self.scheme == *scheme => Ok(identity),
            _ => Err(SettingsError::OtherPublisher),
        }
    }

    /// The namespace of the slices.
    pub fn namespace(&self) -> &str {
        &self.rules.namespace
    }

    /// The owner of the slices, if they have one.
    pub fn owner(&self) -> Option<&OwnerReference> {
        self.rules.owner.as_ref()
    }

    /// A label selector with which to list the set's slices.
    pub fn label_selector(&self) -> String {
        self.selector.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
    }

    /// Whether `slice` is in the set.
    pub fn contains(&self, slice: &Slice) -> bool {
        slice.namespace == self.rules.namespace
            && slice.labels.includes(&self.selector)
            && self.scheme.set_of(slice).is_some()
    }
}

impl SliceSetBuilder {
    /// Makes `owner` the owner of the slices. `namespace` is the owner's, or `None` if it is cluster-scoped.
    ///
    /// Slices of the set that lack this owner are replaced. Clusters that run the admission plugin
    /// `OwnerReferencesPermissionEnforcement` let you create them only if you may update the owner's `finalizers`
    /// subresource, unless you clear [`OwnerReference::block_owner_deletion`].
    pub fn owner(mut self, owner: OwnerReference, namespace: Option<&str>) -> Self {
        self.rules.owner = Some(owner);
        self.owner_namespace = namespace.map(Name::from);
        self
    }

    /// Sets the key of the label that names the Service, in place of `kubernetes.io/service-name`.
    pub fn service_label(mut self, key: impl Into<Name>) -> Self {
        self.service_label = key.into();
        self
    }

    /// Adds a label that tells this set from the Service's other sets, such as the name of a remote cluster.
    ///
    /// The slices list these keys in the annotation `endpointslice-core/identity-labels`, so that a set with
    /// other keys, or none, leaves them alone.
    pub fn identity_label(mut self, key: impl Into<Name>, value: impl Into<Name>) -> Self {
        self.identity.push((key.into(), value.into()));
        self
    }

    /// Adds a label. Labels that the set does not ask for are removed from its slices.
    pub fn label(mut self, key: impl Into<Name>, value: impl Into<Name>) -> Self {
        self.labels.push((key.into(), value.into()));
        self
    }

    /// Adds an annotation. Annotations that the set does not ask for stay, since they may be someone else's.
    pub fn annotation(mut self, key: impl Into<Name>, value: impl Into<Name>) -> Self {
        self.annotations.push((key.into(), value.into()));
        self
    }

    /// Sets the most endpoints in a slice, from 1 to 1000.
    pub fn max_endpoints(mut self, max: usize) -> Self {
        self.rules.max = max;
        self
    }

    /// Sets where hints come from.
    pub fn hints(mut self, hints: Hints) -> Self {
        self.rules.hints = hints;
        self
    }

    /// Keeps one empty slice of `address_type` while there are no such endpoints. Call it once for each type.
    pub fn placeholder(mut self, address_type: AddressType) -> Self {
        self.rules.placeholders.insert(address_type);
        self
    }

    /// Varies the names of new slices, which otherwise follow from the set's identity and owner alone.
    ///
    /// A [`Publisher`](crate::publisher::Publisher) names slices by the seed in its own settings.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// The first setting that the API server would refuse, or that would get the slices deleted.
    pub fn build(self) -> Result<SliceSet, SettingsError> {
        let Self {
            mut rules, seed, managed_by, service_label, mut identity, labels, mut annotations, ..
        } = self;
        require(syntax::is_dns_label(&rules.namespace), || {
            SettingsError::Namespace(rules.namespace.clone())
        })?;
        require(syntax::is_dns_label(&rules.service), || SettingsError::ServiceName(rules.service.clone()))?;
        let keys: Vec<Name> = identity.iter().map(|(key, _)| key.clone()).collect();
        let scheme = Scheme::new(&managed_by, &service_label, &keys)?;
        check_max(rules.max)?;
        if let Some(owner) = &rules.owner {
            let uid = owner.uid.to_string();
            let fields = [
                ("apiVersion", &*owner.api_version),
                ("kind", &owner.kind),
                ("name", &owner.name),
                ("uid", &uid),
            ];
            for (field, value) in fields {
                require(!value.is_empty(), || SettingsError::IncompleteOwner(field))?;
            }
        }
        if let Some(other) = self.owner_namespace.filter(|namespace| *namespace != rules.namespace) {
            return Err(SettingsError::OwnerNamespace(other));
        }

        for (key, _) in &annotations {
            require(syntax::is_qualified_name(&key.to_lowercase()), || SettingsError::Key(key.clone()))?;
            require(*key != IDENTITY_ANNOTATION, || SettingsError::ReservedKey(key.clone()))?;
        }
        annotations.extend(scheme.annotation.clone().map(|keys| (IDENTITY_ANNOTATION.into(), keys)));
        rules.annotations = annotations.into_iter().collect();
        require(rules.annotations.bytes() <= Slice::MAX_ANNOTATION_BYTES, || {
            SettingsError::AnnotationsTooLarge
        })?;

        identity
            .extend([(service_label, rules.service.clone()), (Slice::MANAGED_BY_LABEL.into(), managed_by)]);
        for (at, (key, value)) in identity.iter().chain(&labels).enumerate() {
            require(syntax::is_qualified_name(key), || SettingsError::Key(key.clone()))?;
            require(syntax::is_label_value(value), || SettingsError::LabelValue(value.clone()))?;
            let reserved = identity.iter().take(at).any(|(taken, _)| taken == key);
            require(!reserved, || SettingsError::ReservedKey(key.clone()))?;
        }
        let selector: Labels = identity.into_iter().collect();
        rules.labels = selector.overlaid(&labels.into_iter().collect());
        Ok(SliceSet { rules, seed, scheme, selector })
    }
}
