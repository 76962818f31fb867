//! Cuts the Rust code out of the manual, for the tests that compile and run it.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    // The core's README is a doctest of that crate.
    let mut pages: Vec<PathBuf> =
        ["../README.md", "../CHANGELOG.md", "../endpointslice-controller/README.md"]
            .map(PathBuf::from)
            .into();
    for page in pages.iter().map(PathBuf::as_path).chain([Path::new("../docs")]) {
        println!("cargo::rerun-if-changed={}", page.display());
    }
    for entry in fs::read_dir("../docs")? {
        pages.push(entry?.path());
    }
    let mut names = Vec::new();
    for page in pages {
        let text = fs::read_to_string(&page)?;
        let stem = page.to_string_lossy().trim_start_matches("../").trim_end_matches(".md").replace('/', "-");
        for (number, rest) in text.split("\n```rust").skip(1).enumerate() {
            let code: Vec<&str> = rest.lines().skip(1).take_while(|line| *line != "```").collect();
            let name = format!("{stem}-{}.rs", number + 1);
            fs::write(out.join(&name), code.join("\n"))?;
            names.push(name);
        }
    }
    fs::write(out.join("blocks.txt"), names.join("\n"))
}
