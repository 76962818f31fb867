//! The race against kube-controller-manager, and the realistic Pods that the micro-benchmarks share with it.
//!
//! ```
//! let pod = benches::Replica::new("web", 1, "node-1").pod();
//! let bytes = benches::protobuf::encode(&pod);
//! assert_eq!(benches::protobuf::decode::<k8s_pb::api::core::v1::Pod>(&bytes).unwrap(), pod);
//! ```

mod cluster;
mod floor;
mod load;
mod options;
mod pod;
mod procfs;
pub mod protobuf;
mod race;
mod report;
mod results;
mod scenario;
mod schedule;
mod stats;
mod track;

pub use options::Options;
pub use pod::{NAMESPACE, PORT_NAME, Replica};
pub use procfs::Process;
pub use race::run;
pub use stats::{Latency, is_timed, median};
