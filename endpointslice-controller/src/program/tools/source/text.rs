use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// A file's bytes as UTF-8, by its byte-order mark if it has one.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .strip_bom(true)
        .build(bytes)
}
