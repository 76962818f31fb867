//! `cargo race`: see benches/README.md.

use clap::Parser;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    benches::run(benches::Options::parse()).await
}
