//! Loopback ports that stay ours while their server restarts.

use std::fmt;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};

/// Below the range that the kernel hands to outgoing connections.
const CANDIDATES: Range<u16> = 20_000..30_000;

/// A free TCP port on 127.0.0.1.
#[derive(Debug)]
pub struct Port {
    number: u16,
    /// Holding the UDP port of the same number keeps every other test, in any process, off the TCP one.
    _claim: UdpSocket,
}

impl Port {
    /// Claims a port until the value is dropped.
    pub fn reserve() -> Result<Self> {
        let claim = |number| {
            let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _claim: claim })
        };
        (0..100).find_map(|_| claim(fastrand::u16(CANDIDATES))).context("found no free port on 127.0.0.1")
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.number
    }
}

impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(formatter)
    }
}
