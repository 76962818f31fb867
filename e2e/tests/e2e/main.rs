//! Tests on a real etcd and kube-apiserver, one module to a topic.

mod deploying;
mod faults;
mod harness;
mod observability;
