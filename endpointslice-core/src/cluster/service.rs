use std::time::SystemTime;

use super::annotations;
use super::{Clients, Misspelling, Selector, SelectorError, ZoneSettings, ZoneSettingsError};
use crate::model::{Address, AddressType, Hints, Labels, MaxOverload, Name, Protocol, Uid, Zones};

/// A Service.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Service {
    /// Its namespace.
    pub namespace: Name,
    /// Its name.
    pub name: Name,
    /// Its UID. Without one, its slices get no owner and any owner is accepted.
    pub uid: Option<Uid>,
    /// Its labels.
    pub labels: Labels,
    /// When it was created.
    pub created: Option<SystemTime>,
    /// Whether it has a deletion timestamp.
    pub deleting: bool,
    /// `spec.selector`. An empty one selects nothing.
    pub selector: Labels,
    /// See [`Service::annotated_selector`].
    annotated: Option<Box<Result<Selector, SelectorError>>>,
    /// Whether its type is ExternalName.
    pub external_name: bool,
    /// Whether its cluster IP is `None`.
    pub headless: bool,
    /// The address types for which it gets slices.
    pub families: Vec<AddressType>,
    /// Its ports.
    pub ports: Vec<ServicePort>,
    /// `spec.publishNotReadyAddresses`.
    pub publish_not_ready: bool,
    /// `spec.trafficDistribution`.
    pub traffic_distribution: Option<Name>,
    /// Whether its annotations ask for topology-mode `Auto`.
    pub auto_topology: bool,
    /// See [`Service::zone_settings`].
    zone_settings: Option<Box<Result<ZoneSettings, ZoneSettingsError>>>,
    has_bound_annotation: bool,
    /// See [`Service::misspelling`].
    misspelling: Option<Box<Misspelling>>,
    /// Whether `spec.internalTrafficPolicy` is `Local`.
    pub internal_local: bool,
    /// Whether `spec.externalTrafficPolicy` is `Local`.
    pub external_local: bool,
    /// Whether [`Service::ENDPOINTS_OBJECT_ANNOTATION`] says `false`.
    pub declines_endpoints_object: bool,
    /// Whether [`Service::PACK_ANNOTATION`] says `true`.
    pub packs_slices: bool,
    /// Whether [`Service::STEER_ANNOTATION`] says `false`.
    pub declines_steering: bool,
}

/// A port of a Service.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServicePort {
    /// Its name, which may be empty.
    pub name: Name,
    /// Its transport protocol.
    pub protocol: Protocol,
    /// Its application protocol.
    pub app_protocol: Option<Name>,
    /// The Pods' port to which it leads.
    pub target: TargetPort,
}

/// The Pods' port to which a Service port leads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TargetPort {
    /// The same number on every Pod.
    Number(u16),
    /// Whichever port each Pod calls by this name.
    Named(Name),
}

impl TargetPort {
    /// The target of the Service port `port`, whose `targetPort` has this number or this name. Unset is 0 and empty.
    #[doc(hidden)]
    pub fn from_api(port: u16, number: u16, name: &str) -> Self {
        Name::non_empty(name).map_or(Self::Number(if number == 0 { port } else { number }), Self::Named)
    }
}

impl ServicePort {
    /// A TCP port. Set the other fields as needed.
    pub fn new(name: impl Into<Name>, target: TargetPort) -> Self {
        Self { name: name.into(), protocol: Protocol::Tcp, app_protocol: None, target }
    }
}

impl Service {
    /// The annotation by which an [annotated](Self::is_annotated) Service declines to have its Endpoints object kept.
    pub const ENDPOINTS_OBJECT_ANNOTATION: &str = annotations::ENDPOINTS_OBJECT;
    /// The annotation by which a Service asks for as few slices as can be, as before a hand-back.
    pub const PACK_ANNOTATION: &str = annotations::PACK_SLICES;

    /// The annotation by which a Service declines to be [steered](crate::steering).
    pub const STEER_ANNOTATION: &str = annotations::STEER;

    /// An IPv4 Service with no selector and no ports. Set the other fields as needed.
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
            uid: None,
            labels: Labels::default(),
            created: None,
            deleting: false,
            selector: Labels::default(),
            annotated: None,
            external_name: false,
            headless: false,
            families: vec![AddressType::Ipv4],
            ports: Vec::new(),
            publish_not_ready: false,
            traffic_distribution: None,
            auto_topology: false,
            zone_settings: None,
            has_bound_annotation: false,
            misspelling: None,
            internal_local: false,
            external_local: false,
            declines_endpoints_object: false,
            packs_slices: false,
            declines_steering: false,
        }
    }

    /// Sets `external_name` from `spec.type`.
    #[doc(hidden)]
    pub fn set_type(&mut self, service_type: &str) {
        self.external_name = service_type == "ExternalName";
    }

    /// Sets `internal_local` and `external_local` from `spec.internalTrafficPolicy` and `spec.externalTrafficPolicy`.
    #[doc(hidden)]
    pub fn set_traffic_policies(&mut self, internal: &str, external: &str) {
        self.internal_local = internal == "Local";
        self.external_local = external == "Local";
    }

    /// Sets `headless` and `families` from `spec.clusterIP` and `spec.ipFamilies`, either of which may be empty.
    #[doc(hidden)]
    pub fn set_addressing<'a>(&mut self, cluster_ip: &str, ip_families: impl IntoIterator<Item = &'a str>) {
        self.headless = cluster_ip == "None";
        self.families = ip_families.into_iter().filter_map(AddressType::parse).collect();
        if self.families.is_empty() {
            self.families = match Address::from(cluster_ip).address_type() {
                _ if self.headless => vec![AddressType::Ipv4, AddressType::Ipv6],
                AddressType::Fqdn => vec![AddressType::Ipv4],
                family => vec![family],
            };
        }
    }

    /// Takes all that the annotations say. Set `selector` first.
    pub fn set_annotations<'a>(&mut self, annotations: impl Iterator<Item = (&'a str, &'a str)> + Clone) {
        let get = |wanted: &str| annotations.clone().find(|(key, _)| *key == wanted).map(|(_, value)| value);
        self.set_topology(get);
        self.set_selector_annotation(get(Selector::ANNOTATION));
        let says =
            |key: &str, word: &str| get(key).is_some_and(|value| value.trim().eq_ignore_ascii_case(word));
        self.declines_endpoints_object = says(Self::ENDPOINTS_OBJECT_ANNOTATION, "false");
        self.declines_steering = says(Self::STEER_ANNOTATION, "false");
        self.packs_slices = says(Self::PACK_ANNOTATION, "true");
        for misspelling in annotations.clone().filter_map(|(key, _)| Misspelling::of(key)) {
            match misspelling.meant {
                meant if get(meant).is_some() => self.misspelling = Some(Box::new(misspelling)),
                Selector::ANNOTATION if self.selector.is_empty() => {
                    self.annotated =
                        Some(Box::new(Err(SelectorError::MisspeltKey(misspelling.key.as_str().into()))));
                }
                ZoneSettings::MAX_OVERLOAD_ANNOTATION
                | ZoneSettings::CLIENT_SELECTOR_ANNOTATION
                | ZoneSettings::CLIENT_NAMESPACE_ANNOTATION => {
                    self.zone_settings = Some(Box::new(Err(ZoneSettingsError::Misspelt(misspelling))));
                }
                _ => self.misspelling = Some(Box::new(misspelling)),
            }
        }
    }

    /// A misspelt annotation that is no fault of its selector or its zone settings.
    pub fn misspelling(&self) -> Option<&Misspelling> {
        self.misspelling.as_deref()
    }

    /// Sets `auto_topology` and the zone settings from the annotations, which `annotation` looks up by key.
    pub fn set_topology<'a>(&mut self, annotation: impl Fn(&str) -> Option<&'a str>) {
        let mode = annotation("service.kubernetes.io/topology-aware-hints")
            .or_else(|| annotation("service.kubernetes.io/topology-mode"));
        self.auto_topology = matches!(mode, Some("Auto" | "auto"));
        self.has_bound_annotation = annotation(ZoneSettings::MAX_OVERLOAD_ANNOTATION).is_some();
        self.zone_settings = ZoneSettings::read(&self.namespace, annotation).transpose().map(Box::new);
    }

    /// What its annotations say about zones, if they say anything.
    pub fn zone_settings(&self) -> Option<Result<&ZoneSettings, &ZoneSettingsError>> {
        self.zone_settings.as_deref().map(Result::as_ref)
    }

    /// The bound on an endpoint's overload, if it asks for one and none of those annotations is faulty.
    pub fn max_zone_overload(&self) -> Option<MaxOverload> {
        self.zone_settings()?.ok()?.max_overload
    }

    /// The Pods that call it, if it names them and none of those annotations is faulty.
    pub fn clients(&self) -> Option<&Clients> {
        self.zone_settings()?.ok()?.clients.as_ref()
    }

    /// Makes it a fault that its clients are neither in its own namespace nor in one of these.
    pub(crate) fn confine_clients(&mut self, allowed: &[Name]) {
        if let Some(Clients { namespace, .. }) = self.clients()
            && *namespace != self.namespace
            && !allowed.contains(namespace)
        {
            self.zone_settings =
                Some(Box::new(Err(ZoneSettingsError::ForbiddenNamespace(namespace.clone()))));
        }
    }

    /// Whether it asks for a bound, and a fault hides where its traffic comes from. Any hints could then overload a Pod.
    fn lacks_demand(&self) -> bool {
        self.has_bound_annotation
            && matches!(self.zone_settings(), Some(Err(error)) if error.is_about_clients())
    }

    /// Forgets its zone settings, as a controller that does not know them would.
    pub(crate) fn clear_zone_settings(&mut self) {
        self.zone_settings = None;
    }

    /// Why no [diversion](crate::traffic::Diversion) takes endpoints from it, if none does.
    pub fn exemption(&self) -> Option<&'static str> {
        if self.headless {
            Some("it is headless, so its clients need to see every Pod")
        } else if self.publish_not_ready {
            Some("it publishes unready Pods, so its clients need to see every Pod")
        } else if self.internal_local {
            Some("its internalTrafficPolicy is Local, so a Node's clients can go nowhere else")
        } else {
            None
        }
    }

    /// Takes the value of [`Selector::ANNOTATION`], if the Service has it.
    pub fn set_selector_annotation(&mut self, value: Option<&str>) {
        self.annotated = value.map(|text| Box::new(text.parse()));
    }

    /// What its annotation says, if it has one, whether or not that counts.
    pub fn annotated_selector(&self) -> Option<Result<&Selector, &SelectorError>> {
        self.annotated.as_deref().map(Result::as_ref)
    }

    /// Whether it has the annotation and no `spec.selector`, which would overrule that.
    pub fn is_annotated(&self) -> bool {
        self.annotated.is_some() && self.selector.is_empty()
    }

    /// The selector that counts: `spec.selector`, or else a valid annotation.
    pub fn effective_selector(&self) -> Option<Selector> {
        if self.selector.is_empty() {
            self.annotated_selector()?.ok().cloned()
        } else {
            Some((&self.selector).into())
        }
    }

    /// Whether the selector that counts matches a Pod with these labels.
    pub fn matches(&self, labels: &Labels) -> bool {
        if self.selector.is_empty() {
            matches!(self.annotated_selector(), Some(Ok(selector)) if selector.matches(labels))
        } else {
            labels.includes(&self.selector)
        }
    }

    /// Whether the Service gets slices: it has a selector that counts, and is not of type ExternalName.
    pub fn selects_pods(&self) -> bool {
        (!self.selector.is_empty() || matches!(self.annotated_selector(), Some(Ok(_)))) && !self.external_name
    }

    /// The hints that the Service asks for, in a cluster with these `zones`. Its [clients](Self::clients) are not counted.
    pub fn hints(&self, zones: &Zones) -> Hints {
        match self.max_zone_overload() {
            Some(bound) => Hints::Bounded(zones.demand().clone(), bound),
            None if self.lacks_demand() => Hints::Off,
            None if self.auto_topology => Hints::Auto(zones.clone()),
            None => self.distribution_hints(),
        }
    }

    /// Whether its hints depend on all the cluster's Nodes.
    pub fn follows_zones(&self) -> bool {
        self.auto_topology || self.max_zone_overload().is_some()
    }

    /// Its `spec.trafficDistribution`, if that is known and not overruled.
    pub fn effective_distribution(&self) -> Option<&Name> {
        if self.follows_zones() || self.distribution_hints() == Hints::Off {
            None
        } else {
            self.traffic_distribution.as_ref()
        }
    }

    pub(crate) fn unknown_distribution(&self) -> Option<&Name> {
        if self.distribution_hints() == Hints::Off { self.traffic_distribution.as_ref() } else { None }
    }

    /// The hints that `spec.trafficDistribution` asks for.
    fn distribution_hints(&self) -> Hints {
        match self.traffic_distribution.as_deref() {
            Some("PreferClose" | "PreferSameZone") => Hints::SameZone,
            Some("PreferSameNode") => Hints::SameNode,
            _ => Hints::Off,
        }
    }
}
