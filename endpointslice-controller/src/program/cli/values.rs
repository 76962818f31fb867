//! Reads single flag values. Each gives `None` for text that is not one.

use std::net::{Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::ops::RangeBounds;
use std::str::FromStr;

use http::Uri;

pub fn within<T: FromStr + PartialOrd>(range: impl RangeBounds<T>) -> impl Fn(&str) -> Option<T> {
    move |text| text.parse().ok().filter(|value| range.contains(value))
}

/// A server's address. The scheme may be left out, and so may the brackets of an IPv6 address before a port.
pub fn server_url(text: &str) -> Option<Uri> {
    let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
    // A manifest that says `https://$(HOST_IP):6443` cannot know the family.
    let bare_ipv6 = rest.rsplit_once(':').filter(|(host, _)| host.parse::<Ipv6Addr>().is_ok());
    let rest = bare_ipv6.map_or_else(|| rest.to_owned(), |(host, port)| format!("[{host}]:{port}"));
    let url: Uri = format!("{scheme}://{rest}").parse().ok()?;
    (matches!(scheme, "http" | "https") && url.host().is_some_and(|host| !host.is_empty())).then_some(url)
}

/// The addresses to try in turn. There are none for `0`.
pub fn listen_addresses(text: &str) -> Option<Vec<SocketAddr>> {
    if text == "0" {
        return Some(Vec::new());
    }
    match text.strip_prefix(':').map(str::parse::<u16>) {
        Some(Ok(port)) => Some(every_address(port)),
        _ => text.to_socket_addrs().ok().map(Iterator::collect),
    }
}

/// Both families, or else IPv4 on a host without IPv6.
pub fn every_address(port: u16) -> Vec<SocketAddr> {
    vec![(Ipv6Addr::UNSPECIFIED, port).into(), ([0; 4], port).into()]
}
