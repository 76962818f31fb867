//! The files under `config/` and the recipes of `docs/deploying.md`.

mod identities;
mod monitoring;
mod recipes;
mod rollout;
