//! `cargo race`: see docs/performance.md.

use clap::Parser;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    benches::run(benches::Options::parse()).await
}
