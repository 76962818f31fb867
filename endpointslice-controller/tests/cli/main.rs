//! The program as a user runs it, on files. Nothing here connects to a server.

mod apply;
mod explain;
mod files;
mod plan;
mod program;
mod startup;
