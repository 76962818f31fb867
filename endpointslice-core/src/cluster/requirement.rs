//! One requirement of a selector, read in place from the selector's text.

use std::cmp::Ordering;
use std::fmt;

use crate::model::Labels;

/// What a selector asks of one label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requirement<'a> {
    key: &'a str,
    operator: Operator<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator<'a> {
    In(Values<'a>),
    NotIn(Values<'a>),
    Exists,
    DoesNotExist,
    GreaterThan(i64),
    LessThan(i64),
}

/// One or more label values, sorted and joined by commas. None is repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Values<'a>(&'a str);

impl<'a> Values<'a> {
    pub(super) fn new(joined: &'a str) -> Self {
        Self(joined)
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = &'a str> {
        self.0.split(',')
    }

    fn single(self) -> Option<&'a str> {
        if self.0.contains(',') { None } else { Some(self.0) }
    }

    /// A binary search, which compares with the value around the middle byte.
    fn contains(self, wanted: &str) -> bool {
        let mut rest = self.0;
        loop {
            let middle = rest.floor_char_boundary(rest.len() / 2);
            let start = rest[..middle].rfind(',').map_or(0, |comma| comma + 1);
            let end = rest[middle..].find(',').map_or(rest.len(), |comma| middle + comma);
            rest = match wanted.cmp(&rest[start..end]) {
                Ordering::Equal => return true,
                Ordering::Less if start > 0 => &rest[..start - 1],
                Ordering::Greater if end < rest.len() => &rest[end + 1..],
                Ordering::Less | Ordering::Greater => return false,
            };
        }
    }
}

impl<'a> Requirement<'a> {
    pub(super) fn new(key: &'a str, operator: Operator<'a>) -> Self {
        Self { key, operator }
    }

    /// Appends a line: the key, a sign for the operator, and its operand.
    pub(super) fn pack(self, lines: &mut String) {
        let operation = match self.operator {
            Operator::In(values) => format!("={}", values.0),
            Operator::NotIn(values) => format!("~{}", values.0),
            Operator::Exists => "?".into(),
            Operator::DoesNotExist => "!".into(),
            Operator::GreaterThan(bound) => format!(">{bound}"),
            Operator::LessThan(bound) => format!("<{bound}"),
        };
        lines.extend([self.key, &operation, "\n"]);
    }

    pub(super) fn unpack(line: &'a str) -> Option<Self> {
        let (key, operation) = line.split_at(line.find(['=', '~', '?', '!', '>', '<'])?);
        let operator = match operation.split_at(1) {
            ("=", values) => Operator::In(Values(values)),
            ("~", values) => Operator::NotIn(Values(values)),
            ("?", _) => Operator::Exists,
            ("!", _) => Operator::DoesNotExist,
            (">", bound) => Operator::GreaterThan(bound.parse().ok()?),
            (_, bound) => Operator::LessThan(bound.parse().ok()?),
        };
        Some(Self { key, operator })
    }

    /// The label's key.
    pub fn key(self) -> &'a str {
        self.key
    }

    pub(crate) fn operator(self) -> Operator<'a> {
        self.operator
    }

    /// The value that it asks for, if it is `key=value`.
    pub fn value(self) -> Option<&'a str> {
        match self.operator {
            Operator::In(values) => values.single(),
            _ => None,
        }
    }

    /// The values of which it asks for one, if it is `key=value` or `key in (…)`.
    pub fn values(self) -> Option<Vec<&'a str>> {
        match self.operator {
            Operator::In(values) => Some(values.iter().collect()),
            _ => None,
        }
    }

    /// Whether `labels` meet it.
    pub fn matches(self, labels: &Labels) -> bool {
        let value = labels.get(self.key);
        let is_among = |values: Values<'_>| value.is_some_and(|value| values.contains(value));
        let number = || value?.parse::<i64>().ok();
        match self.operator {
            Operator::In(values) => is_among(values),
            Operator::NotIn(values) => !is_among(values),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::GreaterThan(bound) => number().is_some_and(|number| number > bound),
            Operator::LessThan(bound) => number().is_some_and(|number| number < bound),
        }
    }
}

impl fmt::Display for Requirement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.key;
        match self.operator {
            Operator::In(values) if values.single().is_some() => write!(f, "{key}={}", values.0),
            Operator::NotIn(values) if values.single().is_some() => write!(f, "{key}!={}", values.0),
            Operator::In(values) => write!(f, "{key} in ({})", values.0),
            Operator::NotIn(values) => write!(f, "{key} notin ({})", values.0),
            Operator::Exists => write!(f, "{key}"),
            Operator::DoesNotExist => write!(f, "!{key}"),
            Operator::GreaterThan(bound) => write!(f, "{key}>{bound}"),
            Operator::LessThan(bound) => write!(f, "{key}<{bound}"),
        }
    }
}
