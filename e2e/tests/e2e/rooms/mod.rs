//! The source keeps to the table of rooms in the architecture page, and no files import each other in a circle.

mod imports;

use std::fs;
use std::path::Path;

use imports::{Crate, Segments};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn quoted(cell: &str) -> Vec<&str> {
    cell.split('`').skip(1).step_by(2).collect()
}

#[test]
fn a_room_imports_only_what_its_row_names_and_that_stands_above_it() {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    for package in ["endpointslice-core", "endpointslice-controller"] {
        let (_, section) = page.split_once(&format!("### `{package}/src`")).unwrap();
        let rows = section
            .lines()
            .skip_while(|line| !line.starts_with("| `"))
            .take_while(|line| line.starts_with('|'));
        let rows: Vec<Vec<&str>> = rows.map(|row| row.split('|').collect()).collect();
        let rooms: Vec<&str> = rows.iter().map(|cells| quoted(cells[1])[0]).collect();
        let room_of =
            |module: &Segments| rooms.iter().position(|room| Path::new(&module.join("/")).starts_with(room));
        for (module, sources) in Crate::read(&Path::new(ROOT).join(package).join("src")).graph() {
            let Some(at) = room_of(module) else {
                assert!(
                    module.len() < 2 || module[..] == ["program", "duration"],
                    "{module:?} is in no room"
                );
                continue;
            };
            let allowed = quoted(rows[at][3]);
            assert!(
                allowed.iter().all(|name| rooms[..at].contains(name)),
                "{} could form a circle",
                rooms[at]
            );
            for other in sources.iter().filter_map(room_of) {
                assert!(
                    other == at || allowed.contains(&rooms[other]),
                    "{module:?} imports {}",
                    rooms[other]
                );
            }
        }
    }
}

/// The modules that are in a circle, or on the way from one circle to another.
fn circles(source: &Path) -> Vec<String> {
    let modules = Crate::read(source);
    let mut graph = modules.graph();
    loop {
        let before = graph.clone();
        graph.retain(|module, sources| {
            sources.iter().any(|source| before.contains_key(source))
                && before.values().any(|all| all.contains(*module))
        });
        if graph.len() == before.len() {
            return graph.keys().map(|module| module.join("::")).collect();
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for package in ["endpointslice-core", "endpointslice-controller", "benches"] {
        assert_eq!(circles(&Path::new(ROOT).join(package).join("src")), [""; 0], "in {package}");
    }
}

#[test]
fn a_circle_is_found_through_braces_super_and_a_re_export() {
    let folder = tempfile::tempdir().unwrap();
    for (file, code) in [
        ("lib.rs", "pub use a::A;"),
        ("a.rs", "use crate::{b::{self, B}, c::C};"),
        ("b.rs", "fn new() -> super::A {}"),
        ("c.rs", "use std::fmt;"),
    ] {
        fs::write(folder.path().join(file), code).unwrap();
    }
    assert_eq!(circles(folder.path()), ["a", "b"]);
}
