//! Takes out of etcd all that a test has made, so that the next can have the same servers. Starting them costs more
//! than most tests do.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Request;
use kube::Client;
use serde_json::{Value, json};

/// What the API server itself makes or changes after it is ready.
const SERVERS_OWN: [&str; 8] = [
    "configmaps/kube-system/extension-apiserver-authentication",
    "configmaps/kube-system/kube-apiserver-",
    "ipaddresses/10.96.0.1/",
    "leases/kube-system/apiserver-",
    "namespaces/default/",
    "namespaces/kube-",
    "ranges/",
    "servicecidrs/",
];
/// The API server goes on acting on these for a while after they are deleted.
const LASTING: [&str; 4] = ["apiextensions", "mutating", "resourcequotas", "validating"];
/// etcd's limit.
const DELETES_PER_TRANSACTION: usize = 128;

async fn call(etcd: &Client, method: &str, body: Value) -> Result<Value> {
    Ok(etcd.request(Request::post(format!("/v3/kv/{method}")).body(body.to_string().into())?).await?)
}

fn number(value: &Value) -> Result<u64> {
    Ok(value.as_str().context("etcd gave no revision")?.parse()?)
}

pub(crate) async fn revision(etcd: &Client) -> Result<u64> {
    number(&call(etcd, "range", json!({"key": BASE64_STANDARD.encode("/")})).await?["header"]["revision"])
}

/// Deletes what was made after `revision`. Returns false if that would not undo all.
pub(crate) async fn back_to(etcd: &Client, revision: u64) -> Result<bool> {
    let [start, end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
    let range = json!({"key": start, "range_end": end, "keys_only": true, "min_mod_revision": revision + 1});
    let changed = call(etcd, "range", range).await?;
    let mut deletes = Vec::new();
    for entry in changed["kvs"].as_array().into_iter().flatten() {
        let key =
            String::from_utf8(BASE64_STANDARD.decode(entry["key"].as_str().unwrap_or_default())?)? + "/";
        let is_among = |kinds: &[&str]| kinds.iter().any(|kind| key["/registry/".len()..].starts_with(kind));
        if is_among(&SERVERS_OWN) {
            continue;
        }
        if is_among(&LASTING) || number(&entry["create_revision"])? <= revision {
            return Ok(false);
        }
        deletes.push(json!({"request_delete_range": {"key": entry["key"]}}));
    }
    for part in deletes.chunks(DELETES_PER_TRANSACTION) {
        call(etcd, "txn", json!({"success": part})).await?;
    }
    Ok(true)
}
