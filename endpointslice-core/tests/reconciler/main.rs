//! The reconciler and the publisher in virtual time, against a model of the API server.

mod admission;
mod annotated;
mod batching;
mod bounded_hints;
mod capacity;
mod chaos;
mod drains;
mod model;
mod notices;
mod objects;
mod optional_work;
mod ordering;
mod pacing;
mod pacing_simulation;
mod present_state;
mod priority;
mod retries;
mod rollouts;
mod server;
mod sets;
mod sets_simulation;
mod simulation;
mod small_slices;
mod survival;
mod trigger_time;
mod world;
