//! Writes protobuf fields straight into one buffer.

use std::fmt::Display;
use std::io::Write;

use bytes::Bytes;
use prost::encoding::{WireType, encode_key, encode_varint};

use super::format::MAGIC;

pub struct Writer(Vec<u8>);

impl Writer {
    /// Starts a body, and the envelope around the message that `write` adds.
    pub fn envelope(api_version: &str, kind: &str, capacity: usize, write: impl FnOnce(&mut Self)) -> Bytes {
        let mut out = Self(Vec::with_capacity(capacity));
        out.0.extend_from_slice(MAGIC);
        out.nested(1, |type_meta| {
            type_meta.text(1, api_version);
            type_meta.text(2, kind);
        });
        out.nested(2, write);
        out.0.into()
    }

    pub fn nested(&mut self, tag: u32, write: impl FnOnce(&mut Self)) {
        encode_key(tag, WireType::LengthDelimited, &mut self.0);
        // Most lengths take one byte. For the others the content moves up.
        self.0.push(0);
        let start = self.0.len();
        write(self);
        let (length, mut prefix) = (self.0.len() - start, [0; 10]);
        if length < 0x80 {
            self.0[start - 1] = length as u8;
        } else {
            encode_varint(length as u64, &mut &mut prefix[..]);
            self.0.splice(start - 1..start, prefix[..prost::length_delimiter_len(length)].iter().copied());
        }
    }

    pub fn text(&mut self, tag: u32, text: &str) {
        self.nested(tag, |out| out.0.extend_from_slice(text.as_bytes()));
    }

    pub fn optional(&mut self, tag: u32, text: Option<impl AsRef<str>>) {
        if let Some(text) = text {
            self.text(tag, text.as_ref());
        }
    }

    /// Absent text is written as empty.
    pub fn shown(&mut self, tag: u32, value: Option<impl Display>) {
        // Writing to a vector cannot fail.
        self.nested(tag, |out| {
            if let Some(value) = value {
                write!(out.0, "{value}").ok();
            }
        });
    }

    pub fn number(&mut self, tag: u32, value: Option<impl Into<u64>>) {
        if let Some(value) = value {
            encode_key(tag, WireType::Varint, &mut self.0);
            encode_varint(value.into(), &mut self.0);
        }
    }

    pub fn pairs<T: AsRef<str>>(&mut self, tag: u32, pairs: impl Iterator<Item = (T, T)>) {
        for (key, value) in pairs {
            self.nested(tag, |pair| {
                pair.text(1, key.as_ref());
                pair.text(2, value.as_ref());
            });
        }
    }
}
