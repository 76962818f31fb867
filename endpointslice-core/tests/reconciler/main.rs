//! The reconciler in virtual time, against a model of the API server.

mod batching;
mod chaos;
mod model;
mod notices;
mod objects;
mod ordering;
mod present_state;
mod priority;
mod retries;
mod server;
mod simulation;
mod trigger_time;
mod world;
