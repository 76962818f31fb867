//! Reads a selector. It takes exactly what the API server takes as a `labelSelector`, bar an empty one.

use std::str::FromStr;

use super::requirement::{Operator, Requirement, Values};
use super::selector::Selector;
use crate::model::{Name, syntax};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];
const SYMBOLS: [char; 7] = ['=', '!', '(', ')', ',', '<', '>'];
/// How much of a faulty word an error repeats. No key is longer.
const QUOTED_CHARS: usize = 317;

/// Why a text is no selector.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum SelectorError {
    /// It has no requirement, and so would select every Pod.
    #[error("it is empty")]
    Empty,
    /// It has this many bytes, which is too many.
    #[error("it has {0} bytes, and the limit is {max}", max = Selector::MAX_BYTES)]
    TooLong(usize),
    /// The Service has no selector, and an annotation with this key, which is nearly [`Selector::ANNOTATION`].
    #[error("its key is misspelt as {0:?}")]
    MisspeltKey(Name),
    /// Something is out of place.
    #[error("at character {position}, expected {expected} but {}", quote(found))]
    #[non_exhaustive]
    Syntax {
        /// Where, counted from 1.
        position: usize,
        /// What should stand there.
        expected: &'static str,
        /// What stands there. It is empty at the end of the text.
        found: Name,
    },
}

fn quote(found: &Name) -> String {
    if found.is_empty() { "the selector ends".into() } else { format!("found {found:?}") }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        if text.len() > Self::MAX_BYTES {
            return Err(SelectorError::TooLong(text.len()));
        }
        let mut reader = Reader { text, rest: text.trim_start_matches(SPACE) };
        if reader.rest.is_empty() {
            return Err(SelectorError::Empty);
        }
        let mut lines = String::new();
        reader.requirement(&mut lines)?;
        while reader.skip(",") {
            reader.requirement(&mut lines)?;
        }
        reader.take("a comma or the end", str::is_empty)?;
        Ok(Self(lines.into()))
    }
}

impl<'a> Reader<'a> {
    /// The next word or symbol. It is empty at the end.
    fn peek(&self) -> &'a str {
        let length = match self.rest.find(|c| SPACE.contains(&c) || SYMBOLS.contains(&c)) {
            Some(0) if self.rest.starts_with("==") || self.rest.starts_with("!=") => 2,
            Some(0) => 1,
            end => end.unwrap_or(self.rest.len()),
        };
        &self.rest[..length]
    }

    fn take(
        &mut self,
        expected: &'static str,
        fits: impl Fn(&str) -> bool,
    ) -> Result<&'a str, SelectorError> {
        let token = self.peek();
        if !fits(token) {
            let position = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
            let found = token.chars().take(QUOTED_CHARS).collect::<String>().into();
            return Err(SelectorError::Syntax { position, expected, found });
        }
        self.rest = self.rest[token.len()..].trim_start_matches(SPACE);
        Ok(token)
    }

    fn skip(&mut self, token: &str) -> bool {
        self.peek() == token && self.take("", |_| true).is_ok()
    }

    /// Reads one, and packs it onto `lines`.
    fn requirement(&mut self, lines: &mut String) -> Result<(), SelectorError> {
        let is_negated = self.skip("!");
        let key = self.take("a label key such as app or example.com/tier", syntax::is_qualified_name)?;
        let joined;
        let operator = if is_negated {
            Operator::DoesNotExist
        } else if matches!(self.peek(), "" | ",") {
            Operator::Exists
        } else if self.skip("=") || self.skip("==") {
            Operator::In(Values::new(self.value(["", ","])?))
        } else if self.skip("!=") {
            Operator::NotIn(Values::new(self.value(["", ","])?))
        } else if self.skip("in") {
            joined = self.values()?;
            Operator::In(Values::new(&joined))
        } else if self.skip("notin") {
            joined = self.values()?;
            Operator::NotIn(Values::new(&joined))
        } else if self.skip(">") {
            Operator::GreaterThan(self.number()?)
        } else {
            self.take("one of = != in notin > <, or a comma", |token| token == "<")?;
            Operator::LessThan(self.number()?)
        };
        Requirement::new(key, operator).pack(lines);
        Ok(())
    }

    /// The value is empty if one of `ends` comes first.
    fn value(&mut self, ends: [&str; 2]) -> Result<&'a str, SelectorError> {
        if ends.contains(&self.peek()) {
            return Ok("");
        }
        let expected = "a label value of up to 63 letters, digits, '-', '_' or '.'";
        self.take(expected, |token| !token.is_empty() && syntax::is_label_value(token))
    }

    fn number(&mut self) -> Result<i64, SelectorError> {
        let number = self.peek().parse().ok();
        self.take("a whole number with no sign", |token| number.is_some() && syntax::is_label_value(token))?;
        Ok(number.unwrap_or_default())
    }

    /// Sorted and joined by commas.
    fn values(&mut self) -> Result<String, SelectorError> {
        self.take("an opening parenthesis", |token| token == "(")?;
        let mut values = Vec::new();
        let mut commas_in_a_row = 0;
        loop {
            // The API server reads commas in pairs, and wants more after a pair.
            let ends = if commas_in_a_row > 0 && commas_in_a_row % 2 == 0 { [",", ","] } else { [",", ")"] };
            let value = self.value(ends)?;
            commas_in_a_row = if value.is_empty() { commas_in_a_row + 1 } else { 1 };
            values.push(value);
            if self.take("a comma or a closing parenthesis", |token| matches!(token, "," | ")"))? == ")" {
                break;
            }
        }
        values.sort();
        values.dedup();
        Ok(values.join(","))
    }
}
