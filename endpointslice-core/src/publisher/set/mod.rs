//! One set, and its way from a change to a request and back.
//!
//! `state` is the whole. At rest it holds little but its packer. With something to do it also has `work`, whose parts
//! are the requests in `flights`, the `recovery` from those that failed, and the books on what is `waiting`.

mod flights;
mod reads;
mod recovery;
mod reported;
mod retries;
mod rewrites;
mod state;
mod triggers;
mod waiting;
mod work;

pub(super) use flights::{Flight, Job, SentWrite};
pub(crate) use state::Mode;
pub(super) use state::SetState;
