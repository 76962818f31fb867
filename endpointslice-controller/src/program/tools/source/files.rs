//! Reads the objects from files, folders and standard input.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use endpointslice_core::Name;
use walkdir::WalkDir;

use super::documents::{self, Document, MAX_BYTES};
use super::text::decoded;
use super::{Snapshot, apply, key_of, objects, redacted, server_side};
use crate::program::connect::credentials;
use crate::program::tools::settings::Settings;
use crate::program::tools::source::Source;

/// With a `namespace`, only its objects are kept.
pub async fn read(settings: &Settings, source: &Source, namespace: Option<&str>) -> anyhow::Result<Snapshot> {
    // Files need no kubeconfig, but one that is there gives the default, as with kubectl.
    let default_namespace = match &source.namespace {
        Some(namespace) => namespace.clone(),
        None => credentials::load(&settings.connection)
            .await
            .map_or("default".into(), |config| config.default_namespace),
    };
    let mut reader = objects::Reader::new(default_namespace);
    let mut notes = Vec::new();
    for path in paths(&source.files)? {
        let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        let objects_before = reader.objects;
        let result = read_file(&path, |place, document| reader.read(&name, place, document));
        let is_in_folder = !source.files.contains(&path);
        match result {
            Ok(()) if reader.objects > objects_before => {}
            Err(error) if !is_in_folder || speaks_of_kinds(&path) => return Err(error.context(name)),
            _ if is_in_folder => reader.notes.push("it holds no Kubernetes object, and is skipped".into()),
            _ => bail!("{name}: it holds no Kubernetes object, which kubectl apply refuses too"),
        }
        notes.extend(reader.notes.drain(..).map(|note| format!("{name}: {note}")));
    }
    let has_dump = reader.services.iter().any(apply::Given::is_dumped) || !reader.found.pods.is_empty();
    if source.server_side && !has_dump && !reader.services.is_empty() {
        let mut snapshot = server_side::read(settings, source, reader.services).await?;
        snapshot.notes.extend(notes);
        return Ok(snapshot);
    }
    let mut snapshot = reader.found;
    if let Some(namespace) = namespace {
        let elsewhere = reader.services.iter().filter(|given| given.is_manifest_outside(namespace));
        notes.extend(
            elsewhere
                .map(|given| format!("{}: it is for another namespace, and is passed over", given.origin)),
        );
    }
    for (service, details) in apply::resolve(reader.services, &snapshot.pods, source.server_side, &mut notes)?
    {
        snapshot.details.services.insert(key_of(&service), details);
        snapshot.services.push(service);
    }
    snapshot.notes = notes;
    snapshot.namespace = namespace.map(Name::from);
    if let Some(namespace) = namespace {
        snapshot.services.retain(|service| service.namespace == namespace);
        snapshot.slices.retain(|slice| slice.namespace == namespace);
    }
    snapshot.sort();
    redacted::stand_in_for_addresses(&mut snapshot);
    // A pipe from a command that failed must not read as "no changes".
    ensure!(!snapshot.services.is_empty(), "there is no Service in {}", snapshot.place());
    if snapshot.pods_in(snapshot.namespace.as_ref()).is_empty() {
        snapshot.notes.push(
            "the files hold no Pods, so plans have no endpoints. Not checked: the Pods behind the slices"
                .into(),
        );
    } else if snapshot.nodes.is_empty() {
        snapshot.stand_in_for_nodes("the files hold no Nodes");
    }
    for namespace in snapshot.client_namespaces() {
        if snapshot.pods_in(Some(&namespace)).is_empty() {
            snapshot.do_without_clients(namespace, "the files hold none of its Pods");
        }
    }
    snapshot.slices_unknown = snapshot.slices.is_empty();
    Ok(snapshot)
}

/// Whether a file that cannot be parsed was meant to hold objects.
fn speaks_of_kinds(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return true };
    let mut lines = BufReader::new(decoded(file.take(MAX_BYTES))).lines().map_while(Result::ok);
    lines.any(|line| ["kind:", "\"kind\"", "apiVersion"].iter().any(|word| line.contains(word)))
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

fn read_file(path: &Path, take: impl FnMut(&str, Document) -> anyhow::Result<()>) -> anyhow::Result<()> {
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
    let result = documents::read(decoded(&mut limited), take);
    ensure!(limited.limit() > 0, too_large());
    result
}
