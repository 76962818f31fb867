use k8s_openapi::api::core::v1::Service;

/// The fields of a Service that concern its clients, and not its slices.
#[derive(Default)]
pub struct ServiceDetails {
    pub external_name: String,
    pub cluster_ips: Vec<String>,
    /// It is a stored LoadBalancer that has no address.
    pub lacks_load_balancer: bool,
    /// The number of each of its ports, in order.
    pub ports: Vec<u16>,
    /// A manifest changes it, so its stored slices cannot fit yet.
    pub is_foreseen: bool,
}

impl From<Service> for ServiceDetails {
    fn from(service: Service) -> Self {
        let spec = service.spec.unwrap_or_default();
        // A manifest has no status.
        let ingress =
            service.status.map(|status| status.load_balancer.and_then(|it| it.ingress).unwrap_or_default());
        Self {
            cluster_ips: spec.cluster_ips.into_iter().flatten().chain(spec.cluster_ip).collect(),
            external_name: spec.external_name.unwrap_or_default(),
            lacks_load_balancer: spec.type_.as_deref() == Some("LoadBalancer")
                && ingress.is_some_and(|all| all.is_empty()),
            ports: spec.ports.iter().flatten().map(|port| port.port.try_into().unwrap_or_default()).collect(),
            is_foreseen: false,
        }
    }
}
