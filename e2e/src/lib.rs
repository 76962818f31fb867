//! A real etcd and kube-apiserver on loopback, and what it takes to run a controller against them.
//!
//! There is no kubelet: the builders carry the status that one would report.
//!
//! ```no_run
//! use e2e::{ControlPlane, Controller, node, pod, service};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let plane = ControlPlane::start().await?;
//! let _controller = Controller::ours(&plane).start().await?;
//! plane.nodes().create(&node("node-0")).await?;
//!
//! let shop = plane.namespace("shop").await?;
//! shop.create_service(&service("web")).await?;
//! shop.create_pod(&pod("web", 0)).await?;
//! shop.wait_until_exact().await?;
//! # Ok(())
//! # }
//! ```

mod assets;
mod barrier;
mod binary;
mod builders;
mod cluster;
mod control_plane;
mod controller;
pub mod exact;
mod fault_proxy;
mod isolation;
pub mod manifests;
mod metrics;
mod node_network;
mod pki;
mod port;
mod process;
mod sandbox;
mod servers;
mod steering;
mod uninstall;
mod wait;
mod watcher;
mod webhook;
mod wipe;

pub use assets::Assets;
pub use barrier::Barrier;
pub use binary::{cargo_build, controller_binary, forget_cargos_variables};
pub use builders::{NodeBuilder, PodBuilder, ServiceBuilder, node, pod, pod_ip, service};
pub use cluster::{Namespace, Nodes};
pub use control_plane::{ControlPlane, ControlPlaneBuilder};
pub use controller::{Controller, ControllerBuilder, Implementation};
pub use fault_proxy::{Call, FaultProxy, Treatment};
pub use isolation::Isolation;
pub use metrics::{Metrics, Sample};
pub use node_network::NodeNetwork;
pub use pki::Pki;
pub use port::Port;
pub use process::Process;
pub use rustix::process::Signal;
pub use sandbox::Sandbox;
pub use servers::ADMIN_TOKEN;
pub use steering::{STEERED_ANNOTATION, Steering};
pub use uninstall::helm_uninstall;
pub use wait::{PATIENCE, eventually, eventually_within};
pub use watcher::{SliceWatcher, Verb, Write};
pub use webhook::{Admission, Webhook};

/// The label that names a slice's Service.
pub const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";
/// The label that names a slice's manager.
pub const MANAGED_BY_LABEL: &str = "endpointslice.kubernetes.io/managed-by";
/// The value of [`MANAGED_BY_LABEL`] that both controllers write.
pub const MANAGER: &str = "endpointslice-controller.k8s.io";
/// The annotation that makes a Service ours.
pub const SELECTOR_ANNOTATION: &str = "endpointslice-controller/selector";
/// The annotation by which such a Service declines its Endpoints object.
pub const ENDPOINTS_OBJECT_ANNOTATION: &str = "endpointslice-controller/endpoints-object";
/// The annotation by which a Service asks for zone hints with a bound.
pub const BOUND_ANNOTATION: &str = "endpointslice-controller/max-zone-overload";
/// The taint that drains a Node, or its zone.
pub const DRAIN_TAINT: &str = "endpointslice-controller/drain";
/// The label that names a Node's zone.
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
