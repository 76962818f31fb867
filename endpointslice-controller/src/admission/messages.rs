//! A webhook picks its own status code, so only the API server's words around its message can be trusted.

/// Whether a webhook or an admission policy has said no.
pub fn is_denial(message: &str) -> bool {
    (message.contains("admission webhook \"") && message.contains("\" denied the request"))
        || (message.contains("ValidatingAdmissionPolicy '") && message.contains("denied request"))
}

/// Whether a webhook that fails closed did not answer. That blocks only what it matches.
pub fn is_webhook_failure(message: &str) -> bool {
    !is_denial(message) && message.contains("failed calling webhook \"")
}

/// Whether a ResourceQuota has no room.
#[cfg(feature = "runtime")]
pub fn is_quota_exceeded(message: &str) -> bool {
    !is_denial(message) && message.contains("is forbidden: exceeded quota: ")
}

/// Whether RBAC has said no. Quotas and admission answer 403 too.
pub fn is_unauthorized(code: u16, message: &str) -> bool {
    code == 403
        && !is_denial(message)
        && message.contains("is forbidden: User \"")
        && message.contains("\" cannot ")
}

/// Whether the server will not make this one write, though it may make others.
pub fn is_refusal(code: u16, message: &str) -> bool {
    let by_code = (400..500).contains(&code) && !matches!(code, 401 | 404 | 408 | 409 | 429);
    is_denial(message)
        || (code == 500 && message.contains("webhook"))
        || (by_code && !is_unauthorized(code, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_is_a_refusal_whatever_its_code_or_words() {
        let message = "admission webhook \"a.example.com\" denied the request: x is forbidden: User \"us\" cannot do that";
        assert!((400..600).all(|code| is_refusal(code, message) && !is_unauthorized(code, message)));
        assert!([401, 404, 409, 429, 500, 503].iter().all(|&code| !is_refusal(code, "something else")));
    }
}
