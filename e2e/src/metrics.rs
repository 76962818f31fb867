//! Prometheus' text format.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

/// One line of a scrape.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// The name, with a histogram's suffix.
    pub name: String,
    /// The labels, their values still escaped.
    pub labels: BTreeMap<String, String>,
    /// The value.
    pub value: f64,
}

/// One scrape.
#[derive(Clone, Debug)]
pub struct Metrics {
    /// The page as it was served.
    pub text: String,
    /// Its samples.
    pub samples: Vec<Sample>,
}

impl Metrics {
    /// Reads a page.
    pub fn parse(text: String) -> Result<Self> {
        let samples = text
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(|line| parse_sample(line).with_context(|| format!("not a sample: {line}")))
            .collect::<Result<_>>()?;
        Ok(Self { text, samples })
    }

    /// The sum of the samples with this name and at least these labels, if there are any.
    pub fn get(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let has = |sample: &Sample, (key, value): (&str, &str)| {
            sample.labels.get(key).is_some_and(|found| found == value)
        };
        self.samples
            .iter()
            .filter(|sample| sample.name == name && labels.iter().all(|&label| has(sample, label)))
            .map(|sample| sample.value)
            .reduce(|sum, value| sum + value)
    }

    /// Has the counters count from an earlier scrape.
    pub(crate) fn since(mut self, earlier: &Self) -> Self {
        self.samples
            .extend(earlier.samples.iter().map(|sample| Sample { value: -sample.value, ..sample.clone() }));
        self
    }

    /// Like [`Self::get`], for counters that appear only once they have counted something.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.get(name, labels).unwrap_or(0.0)
    }
}

fn parse_sample(line: &str) -> Option<Sample> {
    let (series, value) = line.rsplit_once(' ')?;
    let (name, mut rest) = series.split_once('{').unwrap_or((series, "}"));
    let mut labels = BTreeMap::new();
    while rest != "}" {
        let (key, quoted) = rest.split_once("=\"")?;
        let mut escaped = false;
        let end = quoted.find(|character| {
            let closes = character == '"' && !escaped;
            escaped = character == '\\' && !escaped;
            closes
        })?;
        labels.insert(key.to_owned(), quoted[..end].to_owned());
        rest = quoted[end + 1..].trim_start_matches(',');
    }
    Some(Sample { name: name.to_owned(), labels, value: value.parse().ok()? })
}
