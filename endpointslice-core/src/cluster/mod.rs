//! Pods, Services and Nodes, cut down to what an endpoint needs, and how a Pod becomes one.
//!
//! ```
//! use endpointslice_core::AddressType;
//! use endpointslice_core::cluster::{Node, Pod, Service, ServicePort, TargetPort};
//!
//! let mut service = Service::new("shop", "web");
//! service.ports.push(ServicePort::new("http", TargetPort::Number(8080)));
//!
//! let mut pod = Pod::new("shop", "web-0");
//! pod.node = Some("node-1".into());
//! pod.ready = true;
//! pod.add_address("10.1.0.7");
//!
//! let (endpoint, ports) = pod.endpoint(&service, Some(&Node::new("node-1")), AddressType::Ipv4)?;
//! assert!(endpoint.is_ready());
//! assert_eq!(ports.to_string(), "http:8080/TCP");
//! # Ok::<(), endpointslice_core::cluster::Unpublished>(())
//! ```

mod annotations;
mod ids;
mod node;
mod place;
mod pod;
mod publish;
mod quantity;
mod requirement;
mod selector;
mod selector_syntax;
mod service;
mod zone_settings;

pub use annotations::Misspelling;
pub(crate) use ids::{ClientsId, ServiceId};
pub(crate) use node::ZoneTally;
pub use node::{Drain, Node};
pub use place::Place;
pub use pod::Pod;
pub use publish::Unpublished;
pub(crate) use requirement::Operator;
#[doc(hidden)]
pub use requirement::Requirement;
pub use selector::Selector;
pub use selector_syntax::SelectorError;
pub use service::{Service, ServicePort, TargetPort};
pub use zone_settings::{Clients, ZoneSettings, ZoneSettingsError};
