//! Splits YAML or JSON text into documents, within limits.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, anyhow, ensure};
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Spanned};

use super::tree::{Key, Shape, repeated};
use super::trim::trim;

/// The most in one file. A dump of 10,000 Pods is about 200 MB in JSON.
pub const MAX_BYTES: u64 = 2 << 30;
/// JSON that is longer than this is read as it comes, and never held whole.
const STREAMED_FROM: u64 = 4 << 20;
/// serde_json's own limit, so that both formats have the same.
const MAX_DEPTH: usize = 128;
/// How much YAML aliases may add: nodes, and bytes of text.
const MAX_ALIASED_NODES: usize = 1_000_000;
const MAX_ALIASED_BYTES: usize = 64 << 20;

/// An object, or a list of them.
#[derive(Default)]
pub struct Document {
    /// Everything but the items.
    pub fields: Map<String, Value>,
    pub items: Option<Vec<Item>>,
    /// It is only a run of text, such as kubectl's table.
    pub is_prose: bool,
}

/// What we use of an item of a list, as JSON text. A list may name its kind after its items, and trees take ten times the memory.
pub struct Item(pub Box<str>);

/// Passes on each document of `input`, which is valid UTF-8, with words for where it is.
pub fn read(
    mut input: impl Read,
    mut take: impl FnMut(&str, Document) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut head = Vec::new();
    input.by_ref().take(STREAMED_FROM).read_to_end(&mut head)?;
    let is_long = head.len() as u64 == STREAMED_FROM;
    let mut input = BufReader::new(head.as_slice().chain(input));
    let mut streamed = 0;
    while is_long && skip_to_object(&mut input)? {
        streamed += 1;
        let place = format!("document {streamed}");
        let document = Document::deserialize(&mut serde_json::Deserializer::from_reader(&mut input));
        take(&place, document.map_err(json_error).context(place.clone())?)?;
    }
    // Files that were joined bring their byte-order marks along.
    let text = io::read_to_string(input)?.replace('\u{feff}', "");
    let after = if streamed > 0 { " after the JSON" } else { "" };
    for (line, document) in parse(&text)? {
        take(&format!("the document at line {line}{after}"), document)?;
    }
    Ok(())
}

/// If a JSON object comes next, passes over the space before it.
fn skip_to_object(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let buffered = input.fill_buf()?;
        let rest = buffered.trim_ascii_start();
        let (space, next) = (buffered.len() - rest.len(), rest.first().copied());
        if next.is_some_and(|next| next != b'{') {
            return Ok(false);
        }
        input.consume(space);
        if next.is_some() || space == 0 {
            return Ok(next.is_some());
        }
    }
}

/// Each document, and the line on which it starts.
fn parse(text: &str) -> anyhow::Result<Vec<(usize, Document)>> {
    ensure!(
        !text.contains("\n==== START logs for "),
        "it is the output of `kubectl cluster-info dump`, with logs between the objects. Add --output-directory=FOLDER to that command, and pass -f FOLDER"
    );
    // As for kubectl, what opens with a brace is a run of JSON objects or, failing that, YAML.
    if text.trim_start().starts_with('{') {
        json(text).or_else(|error| yaml(text).map_err(|_| error))
    } else {
        yaml(text)
    }
}

fn json(text: &str) -> anyhow::Result<Vec<(usize, Document)>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let mut documents = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count();
        let Some(document) = stream.next() else { return Ok(documents) };
        documents.push((line, document.map_err(json_error)?));
    }
}

fn yaml(text: &str) -> anyhow::Result<Vec<(usize, Document)>> {
    let unlimited = usize::try_from(MAX_BYTES).unwrap_or(usize::MAX);
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_total_scalar_bytes: 2 * text.len() + MAX_ALIASED_BYTES,
            max_events: unlimited,
            max_nodes: unlimited,
            max_documents: unlimited,
            max_aliases: MAX_ALIASED_NODES,
            max_anchors: MAX_ALIASED_NODES,
            max_recorded_anchor_events: MAX_ALIASED_NODES,
            max_recorded_anchor_bytes: MAX_ALIASED_BYTES,
            max_merge_keys: MAX_ALIASED_NODES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_NODES },
        // kubectl reads YAML 1.1, in which `yes` is true, and never takes a number for a label.
        strict_booleans: false,
        legacy_octal_numbers: true,
        no_schema: true,
        with_snippet: false,
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        // kubectl leaves a commit hash such as 4e81723 unquoted, in any field.
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        ignore_binary_tag_for_string: true,
    };
    let documents: Vec<Spanned<Document>> =
        serde_saphyr::from_str_multiple_with_options(text, options).map_err(yaml_error)?;
    Ok(documents.into_iter().map(|document| (document.referenced.line() as usize, document.value)).collect())
}

/// Both parsers say this of nesting, in an error that has no kind of its own.
const RECURSION_LIMIT: &str = "recursion limit exceeded";

fn too_deep() -> String {
    format!("it is nested deeper than the limit of {MAX_DEPTH} levels")
}

fn json_error(error: serde_json::Error) -> anyhow::Error {
    if error.to_string().starts_with(RECURSION_LIMIT) {
        return anyhow!("at line {}, {}", error.line(), too_deep());
    }
    error.into()
}

fn yaml_error(error: serde_saphyr::Error) -> anyhow::Error {
    match (exceeded_limit(&error), error.location()) {
        (Some(limit), Some(location)) => anyhow!("at line {}, {limit}", location.line()),
        (Some(limit), None) => anyhow!(limit),
        (None, _) => error.into(),
    }
}

/// The limit that an error is about, in the manual's words.
fn exceeded_limit(error: &serde_saphyr::Error) -> Option<String> {
    use serde_saphyr::Error;

    let too_many_nodes =
        || format!("its anchors and aliases are over the limit of {MAX_ALIASED_NODES} nodes");
    match error {
        Error::AliasError { error, .. } => exceeded_limit(error),
        Error::AliasReplayLimitExceeded { .. } => Some(too_many_nodes()),
        Error::ExternalMessage { msg, .. } if msg.starts_with(RECURSION_LIMIT) => Some(too_deep()),
        Error::Budget { breach, .. } => match breach {
            BudgetBreach::Depth { .. } => Some(too_deep()),
            BudgetBreach::Aliases { .. }
            | BudgetBreach::Anchors { .. }
            | BudgetBreach::MergeKeys { .. }
            | BudgetBreach::RecordedAnchorEvents { .. } => Some(too_many_nodes()),
            BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. } => {
                Some(format!("its anchors and aliases are over the limit of {} MiB", MAX_ALIASED_BYTES >> 20))
            }
            _ => None,
        },
        _ => None,
    }
}

/// Reads the items of a list. It has their kind, if the list has named that already.
struct Items<'a>(&'a str);

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = Option<Vec<Item>>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = Option<Vec<Item>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(mut item) = sequence.next_element_seed(Shape::Object)? {
            let kind = item["kind"].as_str().unwrap_or(self.0).to_owned();
            trim(&kind, &mut item);
            items.push(Item(item.to_string().into()));
        }
        Ok(Some(items))
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Document {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object, as from `kubectl get -o yaml`")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(Self { is_prose: true, ..self })
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, items: A) -> Result<Self, A::Error> {
        self.fields.insert("kind".into(), "List".into());
        self.items = Items("").visit_seq(items)?;
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(Key(key)) = map.next_key()? {
            if key != "items" {
                Shape::Object.read_entry(key, &mut map, &mut self.fields)?;
            } else if self.items.is_none() {
                let kind = self.fields.get("kind").and_then(Value::as_str).unwrap_or_default();
                self.items = map.next_value_seed(Items(kind.strip_suffix("List").unwrap_or_default()))?;
            } else {
                return Err(repeated(&key, Shape::Object));
            }
        }
        Ok(self)
    }
}
