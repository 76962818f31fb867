//! Tests on a real etcd and kube-apiserver, one module to a topic.

mod harness;
