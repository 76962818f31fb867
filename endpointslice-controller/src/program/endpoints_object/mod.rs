//! Keeps the Endpoints objects of annotated Services, which kube-controller-manager no longer updates.
//!
//! ```text
//! control loop ─▶ Cue ─▶ ┌────────┐ ─▶ agenda: who is due? ─▶ Ask: what is wanted? ─▶ visit ─▶ API server
//! edits (a watch) ─────▶ │ keeper │ ◀───────────────────────── what is now stored ─────┘
//!                        └────────┘
//! ```
//!
//! A visit derives the `contents`, asks whose the object is, and withdraws stale `mirrors`.

mod agenda;
mod contents;
mod edits;
mod keeper;
mod mirrors;
mod visit;

pub use keeper::{Ask, Cue, Keeper, Settings};
pub use visit::{Wanted, Warning};
