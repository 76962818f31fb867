//! The read-only tools.

mod describe;

pub use describe::differences;

pub fn main(_: &crate::cli::Settings, command: &crate::cli::Command) -> std::process::ExitCode {
    eprintln!("error: this build has no {command:?}");
    std::process::ExitCode::from(2)
}
