//! Tests on a real etcd and kube-apiserver, one module to a topic.

mod benchmarks;
mod beside;
mod capacity;
mod demo;
mod deploying;
mod differential;
mod drains;
mod every_field;
mod faults;
mod handover;
mod harness;
mod inspect;
mod library;
mod lifecycle;
mod manual;
mod mutating_webhook;
mod observability;
mod options;
mod pacing;
mod releases;
mod rooms;
mod run;
mod steering;
mod writes;
mod zones;
