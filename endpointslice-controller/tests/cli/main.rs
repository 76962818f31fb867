//! The program as a user runs it, on files. Nothing here connects to a server.

mod apply;
mod causes;
mod dump;
mod explain;
mod files;
mod habits;
mod plan;
mod program;
mod rules;
mod startup;
mod zones;
