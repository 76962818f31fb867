//! The bytes that each Service has carried, from a CSV file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};

use crate::program::tools::source::Key;
use crate::program::tools::source::text::decoded;

/// About a million rows.
const MAX_BYTES: u64 = 64 << 20;

/// Rows of the same Service are added up. A first row without a number is a heading.
pub fn read(path: &Path) -> anyhow::Result<BTreeMap<Key, f64>> {
    parse(path).with_context(|| path.display().to_string())
}

fn parse(path: &Path) -> anyhow::Result<BTreeMap<Key, f64>> {
    let mut file = File::open(path)?.take(MAX_BYTES + 1);
    let mut text = String::new();
    decoded(&mut file).read_to_string(&mut text)?;
    ensure!(file.limit() > 0, "it is over the limit of {} MiB", MAX_BYTES >> 20);
    // No name or number can hold these, so they can only be a spreadsheet's separators.
    let text = text.replace([';', '\t'], ",");
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let mut bytes = BTreeMap::<Key, f64>::new();
    let rows = reader
        .records()
        .enumerate()
        .filter(|(_, row)| !row.as_ref().is_ok_and(|row| row.iter().all(str::is_empty)));
    for (count, (at, row)) in rows.enumerate() {
        let (row, number) = (row?, at + 1);
        let fields = Vec::from_iter(row.iter());
        let used = fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1);
        let [namespace, service, amount] = fields[..used] else {
            bail!(
                "row {number} must have a namespace, a Service and bytes, with commas between, but has {used} of them: {:?}",
                fields.join(",")
            );
        };
        match amount.parse::<f64>() {
            Ok(amount) if amount.is_finite() && amount >= 0.0 => {
                *bytes.entry((namespace.into(), service.into())).or_default() += amount
            }
            Err(_) if count == 0 && !amount.starts_with(|c: char| c.is_ascii_digit()) => {}
            _ => bail!("row {number}: the bytes must be a number of 0 or more, but are {amount:?}"),
        }
    }
    ensure!(!bytes.is_empty(), "it has no rows of namespace, Service and bytes");
    Ok(bytes)
}
