//! The Services and Pods that a command line names, in kubectl's ways.

use anyhow::{bail, ensure};

use crate::program::tools::source::{Snapshot, Source};

const SERVICE_KINDS: [&str; 3] = ["svc", "service", "services"];
const POD_KINDS: [&str; 3] = ["po", "pod", "pods"];

#[derive(Default)]
pub struct Subjects<'a> {
    pub services: Vec<&'a str>,
    pub pods: Vec<&'a str>,
}

impl<'a> Subjects<'a> {
    /// Takes `NAME...`, `KIND/NAME...` or `KIND NAME...`.
    pub fn parse(arguments: &'a [String]) -> anyhow::Result<Self> {
        let is_among =
            |kinds: [&str; 3], word: &str| kinds.iter().any(|kind| kind.eq_ignore_ascii_case(word));
        let (default_kind, names) = match arguments {
            // Alone, the word may be a Service's name.
            [kind, _, ..] if is_among(SERVICE_KINDS, kind) || is_among(POD_KINDS, kind) => {
                (&kind[..], &arguments[1..])
            }
            _ => ("svc", arguments),
        };
        let mut subjects = Self::default();
        for argument in names {
            match argument.split_once('/').unwrap_or((default_kind, argument)) {
                (kind, name) if is_among(SERVICE_KINDS, kind) => subjects.services.push(name),
                (kind, name) if is_among(POD_KINDS, kind) => subjects.pods.push(name),
                _ => bail!(
                    "{argument:?} is neither a Service nor a Pod: write NAME, svc/NAME or pod/NAME, and a namespace as -n"
                ),
            }
        }
        Ok(subjects)
    }

    pub fn only_services(self) -> anyhow::Result<Vec<&'a str>> {
        ensure!(self.pods.is_empty(), "only explain takes Pods; name their Service");
        Ok(self.services)
    }

    /// Takes a lone `svc` for all Services, unless one has that name.
    pub fn drop_bare_kind(&mut self, snapshot: &Snapshot) {
        if let [word] = self.services[..]
            && SERVICE_KINDS.contains(&word)
            && !snapshot.services.iter().any(|service| service.name == word)
        {
            self.services.clear();
        }
    }
}

/// Keeps the Services that `arguments` name, or all, if they have the labels of `--selector`.
pub fn keep_services(snapshot: &mut Snapshot, arguments: &[String], source: &Source) -> anyhow::Result<()> {
    let mut subjects = Subjects::parse(arguments)?;
    subjects.drop_bare_kind(snapshot);
    let names = subjects.only_services()?;
    for name in &names {
        ensure!(
            snapshot.services.iter().any(|service| service.name == *name),
            snapshot.no_such("Service", name)
        );
    }
    snapshot.services.retain(|it| names.is_empty() || names.contains(&it.name.as_str()));
    keep_labelled(snapshot, source)
}

pub fn keep_labelled(snapshot: &mut Snapshot, source: &Source) -> anyhow::Result<()> {
    if let Some(selector) = &source.selector {
        snapshot.services.retain(|service| selector.matches(&service.labels));
        // A mistyped label must not read as "no problems".
        ensure!(
            !snapshot.services.is_empty(),
            snapshot.no_such("Service with the labels", &selector.to_string())
        );
    }
    Ok(())
}
