//! The library for kube users, and the example operator that is built on it.

mod endings;
mod fixtures;
mod handle;
mod memory;
mod operator;
mod owners;
mod reports;
mod sync;
