//! What the controller and the tools must read alike.

pub mod differences;
pub mod drains;
pub mod endpoints_object;
pub mod lease;
pub mod serving;
pub mod steering;
