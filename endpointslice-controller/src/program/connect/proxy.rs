//! Which proxy the environment names for a server, by Go's rules.

use std::net::IpAddr;

use anyhow::Context;
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

/// `variable` looks up an environment variable.
pub fn from_environment(
    server: &Uri,
    variable: impl Fn(&str) -> Option<String>,
) -> anyhow::Result<Option<Uri>> {
    let either_case = |name: &str| {
        [name, &name.to_lowercase()].into_iter().find_map(|name| variable(name).filter(|it| !it.is_empty()))
    };
    let (name, default_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    if is_local {
        return Ok(None);
    }
    let Some(proxy) = either_case(name) else { return Ok(None) };

    // Go knows ports and a leading star, and the matcher does not.
    let exempt = either_case("NO_PROXY").unwrap_or_default();
    let port = format!(":{}", server.port_u16().unwrap_or(default_port));
    let entries = exempt.split(',').map(str::trim).map(|entry| {
        let entry = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        if entry == "*" { "*,0.0.0.0/0,::/0" } else { entry.trim_start_matches('*') }
    });
    let matcher = Matcher::builder().all("http://any").no(entries.collect::<Vec<_>>().join(",")).build();
    let proxy = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    matcher.intercept(server).map(|_| proxy.parse().with_context(|| format!("{name} is no URL"))).transpose()
}

#[cfg(test)]
mod tests {
    fn is_proxied(server: &str, no_proxy: &str) -> bool {
        let variables = [("https_proxy", "proxy.example:3128"), ("NO_PROXY", no_proxy)];
        let variable =
            |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        let proxy = super::from_environment(&server.parse().unwrap(), variable).unwrap();
        proxy.inspect(|proxy| assert_eq!(proxy, "http://proxy.example:3128")).is_some()
    }

    #[test]
    fn loopback_and_what_no_proxy_names_go_direct() {
        for server in
            ["https://localhost:6443", "https://127.0.0.2", "https://[::1]:6443", "http://api.example"]
        {
            assert!(!is_proxied(server, ""), "{server}");
        }
        for entry in ["*", "192.0.2.1", "a, 192.0.2.0/24", "192.0.2.1:6443"] {
            assert!(!is_proxied("https://192.0.2.1:6443", entry), "{entry}");
        }
        assert!(!is_proxied("https://api.corp.example", "*.corp.example"));
        assert!(is_proxied("https://192.0.2.1:6443", "192.0.2.1:443,192.0.2.2"));
    }
}
