//! Reads the objects from files, folders and standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::WalkDir;

use super::documents::MAX_BYTES;
use super::{Snapshot, apply, documents, objects};
use crate::program::connect::credentials;
use crate::program::inspect::{Settings, Source};

/// With a `namespace`, only its objects are kept.
pub async fn read(settings: &Settings, source: &Source, namespace: Option<&str>) -> anyhow::Result<Snapshot> {
    // Files need no kubeconfig, but one that is there gives the default, as with kubectl.
    let default_namespace = match &source.namespace {
        Some(namespace) => namespace.clone(),
        None => credentials::load(&settings.connection)
            .await
            .map_or("default".into(), |config| config.default_namespace),
    };
    let place =
        namespace.map_or("the files".into(), |namespace| format!("namespace {namespace:?} of the files"));
    let mut reader = objects::Reader::new(default_namespace);
    let mut notes = Vec::new();
    for path in paths(&source.files)? {
        let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        text(&path).and_then(|text| reader.read(&name, documents::parse(&text)?)).context(name.clone())?;
        notes.extend(reader.notes.drain(..).map(|note| format!("{name}: {note}")));
    }
    let services = apply::resolve(reader.services, &reader.found.pods, &mut notes)?;
    let mut snapshot = Snapshot { place, notes, services, ..reader.found };
    if let Some(namespace) = namespace {
        snapshot.pods_elsewhere = snapshot.pods.extract_if(.., |pod| pod.namespace != namespace).collect();
        snapshot.services.retain(|service| service.namespace == namespace);
        snapshot.slices.retain(|slice| slice.namespace == namespace);
    }
    // A pipe from a command that failed must not read as "no changes".
    ensure!(!snapshot.services.is_empty(), "there is no Service in {}", snapshot.place);
    if snapshot.pods.is_empty() {
        snapshot.notes.push("the files hold no Pods, so no Service has endpoints".into());
    } else if snapshot.nodes.is_empty() {
        snapshot.stand_in_for_nodes("the files hold no Nodes");
    }
    snapshot.slices_unknown = snapshot.slices.is_empty();
    Ok(snapshot)
}

/// Files as they are named, and from folders at any depth the YAML and JSON files that are not hidden.
fn paths(given: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for path in given {
        if !path.is_dir() {
            paths.push(path.clone());
            continue;
        }
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        }) {
            let entry = entry?;
            let extension = entry.path().extension().unwrap_or_default();
            if entry.file_type().is_file()
                && ["json", "yaml", "yml"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            {
                paths.push(entry.into_path());
            }
        }
    }
    Ok(paths)
}

fn text(path: &Path) -> anyhow::Result<String> {
    let too_large =
        || format!("it is over the limit of {} GiB; dump one namespace at a time", MAX_BYTES >> 30);
    let input: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        ensure!(file.metadata()?.len() <= MAX_BYTES, too_large());
        Box::new(file)
    };
    let mut limited = input.take(MAX_BYTES + 1);
    let text = io::read_to_string(DecodeReaderBytesBuilder::new().strip_bom(true).build(&mut limited));
    ensure!(limited.limit() > 0, too_large());
    Ok(text?)
}
