//! The stateless plan, through the public API.

mod auto_hints;
mod bounded_hints;
mod brute_force;
mod cases;
mod fixtures;
mod packing;
mod promises;
mod sets;
mod validation;
