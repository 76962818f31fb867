//! Output that is safe to show: text from objects never reaches the terminal as control codes.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use clap::ValueEnum;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Output {
    Text,
    Json,
    Yaml,
}

/// As with `kubectl diff`, 1 is kept for "there are changes".
pub const ERROR_STATUS: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Heading,
    Good,
    Notable,
    Bad,
}

/// Lines for standard output, which shows their colours where that is wanted.
pub struct Report {
    text: String,
}

/// Control characters, and those that reorder or break a line.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes unsafe characters as `\u001b`, which JSON reads back too. Line ends are kept if `multi_line`.
pub fn escape(text: &str, multi_line: bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) && !(multi_line && c == '\n') {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

impl Report {
    pub fn new() -> Self {
        Self { text: String::new() }
    }

    pub fn line(&mut self, tone: Tone, text: impl AsRef<str>) {
        let style = match tone {
            Tone::Plain => Style::new(),
            Tone::Heading => Style::new().bold(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Notable => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default(),
        };
        self.text += &format!("{style}{}{style:#}\n", escape(text.as_ref(), false));
    }

    /// A heading, set off from what came before.
    pub fn section(&mut self, title: impl AsRef<str>) {
        self.gap();
        self.line(Tone::Heading, title);
    }

    pub fn gap(&mut self) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
    }

    /// What was assumed, or could not be checked.
    pub fn notes(&mut self, notes: &[String]) {
        if !notes.is_empty() {
            self.section("Notes");
        }
        for note in notes {
            self.line(Tone::Notable, format!("  {note}"));
        }
    }

    pub fn print(self) -> io::Result<()> {
        print(&self.text)
    }
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> io::Result<()> {
    anstream::stdout()
        .write_all(text.as_bytes())
        .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// A value whose unsafe texts are in double quotes, the only place where YAML reads an escape back.
struct Quoted<'a>(&'a Value);

impl Serialize for Quoted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if text.contains(is_unsafe) => DoubleQuoted(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Self)),
            Value::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(key, value)| (key, Self(value))))
            }
            other => other.serialize(serializer),
        }
    }
}

pub fn print_document(document: &impl Serialize, format: Output) -> anyhow::Result<()> {
    let text = match format {
        Output::Yaml => serde_saphyr::to_string(&Quoted(&serde_json::to_value(document)?))?,
        Output::Text | Output::Json => serde_json::to_string_pretty(document)? + "\n",
    };
    Ok(print(&escape(&text, true))?)
}

/// One line on standard error.
pub fn remark(label: &str, text: &str) {
    writeln!(io::stderr(), "{label}: {}", escape(text, false)).ok();
}

/// `1 Pod`, `2 Pods`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    const NAMED: usize = 5;
    let first: Vec<&str> = names.iter().take(NAMED).map(AsRef::as_ref).collect();
    let rest = if names.len() > NAMED { format!(" and {} more", names.len() - NAMED) } else { String::new() };
    first.join(", ") + &rest
}
