//! Metrics, health, events and warnings.

mod beside_upstream;
mod health;
mod warnings;
