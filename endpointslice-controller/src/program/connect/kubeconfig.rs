//! Finds and reads kubeconfigs, as kubectl does.

use std::path::{Path, PathBuf};

use anyhow::Context;
use kube::config::{AuthInfo, Kubeconfig};
use secrecy::ExposeSecret;

use super::{Connection, Lookup};

pub fn find(connection: &Connection) -> anyhow::Result<Option<Kubeconfig>> {
    if let Some(path) = &connection.kubeconfig {
        return read(path).map(Some);
    }
    if connection.lookup == Lookup::PodOnly {
        return Ok(None);
    }
    let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG") {
        Some(list) if !list.is_empty() => std::env::split_paths(&list).collect(),
        _ => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    let mut merged: Option<Kubeconfig> = None;
    // Only a file that is absent is passed over. One that cannot be read is an error.
    for path in paths.iter().filter(|path| path.try_exists().unwrap_or(true)) {
        let both = merged.unwrap_or_default().merge(read(path)?);
        merged =
            Some(both.with_context(|| format!("cannot merge the kubeconfig {path:?} with those before it"))?);
    }
    Ok(merged.filter(|kubeconfig| !kubeconfig.clusters.is_empty() || !kubeconfig.contexts.is_empty()))
}

/// To Go an empty text is unset, and tools write kubeconfigs that rely on that.
fn read(path: &Path) -> anyhow::Result<Kubeconfig> {
    let mut kubeconfig = Kubeconfig::read_from(path).with_context(|| {
        format!("cannot read the kubeconfig {path:?} (pass the right file with --kubeconfig)")
    })?;
    unset_if_empty([&mut kubeconfig.current_context, &mut kubeconfig.kind, &mut kubeconfig.api_version]);
    for context in kubeconfig.contexts.iter_mut().flat_map(|named| &mut named.context) {
        unset_if_empty([&mut context.namespace, &mut context.user]);
    }
    for cluster in kubeconfig.clusters.iter_mut().flat_map(|named| &mut named.cluster) {
        unset_if_empty([
            &mut cluster.certificate_authority_data,
            &mut cluster.tls_server_name,
            &mut cluster.proxy_url,
        ]);
        unset_if_no_file([&mut cluster.certificate_authority]);
    }
    for user in kubeconfig.auth_infos.iter_mut().flat_map(|named| &mut named.auth_info) {
        unset_if_empty([&mut user.username, &mut user.client_certificate_data, &mut user.impersonate]);
        unset_if_no_file([&mut user.token_file, &mut user.client_certificate, &mut user.client_key]);
        for secret in [&mut user.token, &mut user.password, &mut user.client_key_data] {
            secret.take_if(|secret| secret.expose_secret().is_empty());
        }
        if has_own_credentials(user) {
            user.exec = None;
        }
    }
    Ok(kubeconfig)
}

fn unset_if_empty<const N: usize>(fields: [&mut Option<String>; N]) {
    for field in fields {
        field.take_if(|text| text.is_empty());
    }
}

/// kube has put the kubeconfig's folder before each relative path, so an empty one now ends in a slash.
fn unset_if_no_file<const N: usize>(paths: [&mut Option<String>; N]) {
    for path in paths {
        path.take_if(|path| path.is_empty() || path.ends_with('/'));
    }
}

/// With any of these, client-go runs no exec plugin.
fn has_own_credentials(user: &AuthInfo) -> bool {
    let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
    let has_key = user.client_key.is_some() || user.client_key_data.is_some();
    user.token.is_some()
        || user.token_file.is_some()
        || user.username.is_some()
        || (has_certificate && has_key)
}
