//! Which of the selected endpoints get traffic, and from where?

mod damping;
mod demand;
mod drains;
mod places;

pub(crate) use demand::Demands;
pub(crate) use drains::Drains;
pub(crate) use places::Places;
