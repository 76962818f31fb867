//! The API server's rules for names.

fn is_word(text: &str, limit: usize, edge: impl Fn(u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= limit
        && bytes.first().is_some_and(|&first| edge(first))
        && bytes.last().is_some_and(|&last| edge(last))
        && bytes.iter().all(|byte| edge(*byte) || inner.contains(byte))
}

fn is_dns_word(text: &str, limit: usize) -> bool {
    is_word(text, limit, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-")
}

pub(crate) fn is_dns_label(text: &str) -> bool {
    is_dns_word(text, 63)
}

pub(crate) fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_dns_word(part, 253))
}

pub(crate) fn is_domain_name(text: &str) -> bool {
    let text = text.strip_suffix('.').unwrap_or(text);
    // Stricter than the server: a name that ends in digits alone is a mistyped IP address.
    let has_top_level =
        text.rsplit_once('.').is_some_and(|(_, last)| !last.bytes().all(|byte| byte.is_ascii_digit()));
    text.len() <= 253 && has_top_level && text.split('.').all(is_dns_label)
}

pub(crate) fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_word(text, 63, |byte| byte.is_ascii_alphanumeric(), b"-_.")
}

/// A label key: a name with an optional `domain/` before it.
pub(crate) fn is_qualified_name(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}
