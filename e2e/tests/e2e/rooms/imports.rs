//! Which source file takes names from which. It relies on rustfmt's layout, and follows re-exports.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A module's path from its crate's root, or any path in the code.
pub type Segments = Vec<String>;

struct Module {
    /// Those of its `use` lines.
    imports: Vec<Segments>,
    /// Those anywhere in its code.
    paths: Vec<Segments>,
}

pub struct Crate(BTreeMap<Segments, Module>);

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// Every path in `code`, with `a::{b, c}` spelled out.
pub fn paths(code: &str) -> Vec<Segments> {
    let mut found = Vec::new();
    let mut prefixes: Vec<Segments> = Vec::new();
    for piece in code.split_inclusive(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':')) {
        let text = piece.trim_end_matches(|c: char| !(c.is_alphanumeric() || c == '_'));
        let mut path = prefixes.last().cloned().unwrap_or_default();
        path.extend(text.split("::").filter(|segment| !segment.is_empty()).map(String::from));
        if piece.ends_with("::{") {
            prefixes.push(path);
            continue;
        }
        if !text.is_empty() && path.len() > 1 {
            found.push(path);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    found
}

impl Crate {
    pub fn read(source: &Path) -> Self {
        let mut modules = BTreeMap::new();
        for file in sources(source) {
            let relative = file.strip_prefix(source).unwrap().with_extension("");
            let mut name: Segments =
                relative.iter().map(|part| part.to_string_lossy().into_owned()).collect();
            if name[0] == "bin" || name[0] == "main" || name.last().unwrap() == "tests" {
                continue;
            }
            name.pop_if(|last| last == "mod" || last == "lib");
            let text = fs::read_to_string(&file).unwrap();
            let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let code = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect::<Vec<_>>()
                .join(" ");
            let uses = code.split(';').filter_map(|statement| Some(statement.split_once("use ")?.1));
            let imports = uses.flat_map(paths).collect();
            modules.insert(name, Module { imports, paths: paths(&code) });
        }
        Self(modules)
    }

    /// The module that defines what `path` names in the module `from`. `None` for another crate's.
    fn resolve(&self, from: &Segments, path: &[String]) -> Option<Segments> {
        let mut at = from.clone();
        for (depth, segment) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => at = child,
                _ if depth == 0 => return None,
                _ => match self.0.get(&at)?.imports.iter().find(|import| import.last() == Some(segment)) {
                    Some(import) => return self.resolve(&at, import),
                    None => break,
                },
            }
        }
        Some(at)
    }

    /// Each module, and the others that it takes names from.
    pub fn graph(&self) -> BTreeMap<&Segments, BTreeSet<Segments>> {
        let sources_of = |name: &Segments, module: &Module| {
            module
                .paths
                .iter()
                .filter_map(|path| self.resolve(name, path))
                .filter(|other| other != name)
                .collect()
        };
        self.0.iter().map(|(name, module)| (name, sources_of(name, module))).collect()
    }
}
