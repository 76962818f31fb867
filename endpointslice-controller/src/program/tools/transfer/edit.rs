//! The change that moves a Service's selector, in either direction.

use anyhow::{Context, anyhow, bail, ensure};
use endpointslice_core::cluster::{Selector, Service};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Adopt,
    Release,
}

/// A merge patch's two values, and what they do.
pub struct Edit {
    pub selector: Value,
    pub annotation: Value,
    pub summary: String,
}

impl Direction {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Adopt => "adopt",
            Self::Release => "release",
        }
    }

    /// `None` if the Service is as asked.
    pub fn edit(self, service: &Service) -> anyhow::Result<Option<Edit>> {
        match self {
            Self::Adopt => to_annotation(service),
            Self::Release => to_spec(service),
        }
    }
}

fn to_annotation(service: &Service) -> anyhow::Result<Option<Edit>> {
    ensure!(!service.external_name, "it is of type ExternalName, and has no slices");
    ensure!(!service.deleting, "it is being deleted");
    let annotated = service.annotated_selector().map(|it| it.map_err(faulty_annotation)).transpose()?;
    if service.selector.is_empty() {
        return annotated.map(|_| None).context("it has no selector");
    }
    if let Some(other) = annotated.filter(|it| it.to_pairs().as_ref() != Ok(&service.selector)) {
        bail!(
            "its annotation {} already says {other}, which is not its spec.selector: remove one of them",
            Selector::ANNOTATION
        );
    }
    let text = Selector::from(&service.selector).to_string();
    text.parse::<Selector>().context("its selector does not fit the annotation")?;
    let summary =
        format!("the selector {text} from spec.selector to the annotation {}", Selector::ANNOTATION);
    Ok(Some(Edit { selector: Value::Null, annotation: text.into(), summary }))
}

fn to_spec(service: &Service) -> anyhow::Result<Option<Edit>> {
    if !service.selector.is_empty() {
        let summary =
            format!("the annotation {} away, since spec.selector overrules it", Selector::ANNOTATION);
        return Ok(service.annotated_selector().map(|_| Edit {
            selector: json!({}),
            annotation: Value::Null,
            summary,
        }));
    }
    let selector = service.annotated_selector().context("it has no selector")?.map_err(faulty_annotation)?;
    let pairs = selector.to_pairs().map_err(|requirement| {
        anyhow!("spec.selector holds one value for each key, and cannot express the requirement \"{requirement}\". Change the annotation to plain key=value pairs first")
    })?;
    Ok(Some(Edit {
        selector: pairs.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect(),
        annotation: Value::Null,
        summary: format!(
            "the selector {selector} from the annotation {} to spec.selector",
            Selector::ANNOTATION
        ),
    }))
}

fn faulty_annotation(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("its annotation {} is no selector: {error}", Selector::ANNOTATION)
}
