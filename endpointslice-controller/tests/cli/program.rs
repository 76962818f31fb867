//! Runs the program with no kubeconfig in reach.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

/// A Service with one right Pod, one that has failed since the slice was written, and some that never get traffic.
pub const SHOP: &str = include_str!("shop.yaml");

#[derive(Debug, PartialEq, Eq)]
pub struct Run {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub fn run(arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
    let home = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_endpointslice-controller"));
    command.args(arguments).env_clear().env("HOME", home.path());
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // It may exit before it has read everything.
    child.stdin.take().unwrap().write_all(input.as_ref()).ok();
    let output = child.wait_with_output().unwrap();
    let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
    Run { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

pub fn plan(input: impl AsRef<[u8]>) -> Run {
    run(&["plan", "-f", "-"], input)
}

pub fn shop_objects() -> Vec<Value> {
    serde_saphyr::from_str_multiple(SHOP).unwrap()
}

/// The sample as a stream of JSON objects, each changed by `edit`, which drops it by returning false.
pub fn shop_with(mut edit: impl FnMut(&mut Value) -> bool) -> String {
    shop_objects()
        .into_iter()
        .filter_map(|mut object| edit(&mut object).then(|| object.to_string()))
        .collect()
}

#[track_caller]
pub fn assert_has(text: &str, expected: &[&str]) {
    for part in expected {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
