//! Decodes a page of a list as it comes, so that only one of its objects is in memory at a time.

use bytes::{Buf, Bytes, BytesMut};
use endpointslice_core::reconciler::{Kind, Object};
use prost::Message;
use tokio_util::codec::Decoder;

use super::decode;
use super::format::{Error, MAGIC, MAX_OBJECT_BYTES, kind_name};
use super::messages::{ListMeta, TypeMeta};

/// The keys of fields 1 and 2, each with a length. In the envelope they are the kind and the list, and in the list
/// its metadata and an item.
const FIRST: u8 = 1 << 3 | 2;
const SECOND: u8 = 2 << 3 | 2;
const LONGEST_VARINT: usize = 10;

pub enum PagePart {
    Item(Object),
    /// `next` is the token for the next page, if there is one.
    End {
        version: u64,
        next: Option<String>,
    },
}

/// A list that silently lost items would withdraw their endpoints, so this is strict.
pub struct PageDecoder {
    kind: Kind,
    state: State,
    metadata: Option<ListMeta>,
}

#[derive(Clone, Copy)]
enum State {
    Magic,
    Kind,
    ListHeader,
    /// This many bytes of the list are still to come.
    List(usize),
    /// The rest of the envelope says nothing that we need.
    Trailer,
    Done,
}

/// A field's key, the size of that and its length together, and its length.
fn header(buffer: &[u8]) -> Result<Option<(u8, usize, usize)>, Error> {
    let Some((&key, mut rest)) = buffer.split_first() else { return Ok(None) };
    if rest.len() < LONGEST_VARINT && rest.iter().all(|byte| byte & 0x80 != 0) {
        return Ok(None);
    }
    let length = prost::decode_length_delimiter(&mut rest)?;
    Ok(Some((key, buffer.len() - rest.len(), length)))
}

/// A whole field: its key, its size, and its content.
fn field(buffer: &mut BytesMut) -> Result<Option<(u8, usize, Bytes)>, Error> {
    let Some((key, header, length)) = header(buffer)? else { return Ok(None) };
    if length > MAX_OBJECT_BYTES {
        return Err(Error::TooLarge);
    }
    let size = header + length;
    Ok((buffer.len() >= size).then(|| (key, size, buffer.split_to(size).freeze().slice(header..))))
}

impl PageDecoder {
    pub fn new(kind: Kind) -> Self {
        Self { kind, state: State::Magic, metadata: None }
    }

    /// A page's objects and its version.
    pub fn decode_whole(mut self, body: &[u8]) -> Result<(Vec<Object>, u64), Error> {
        let mut buffer = BytesMut::from(body);
        let mut objects = Vec::new();
        loop {
            match self.decode_eof(&mut buffer)?.ok_or(Error::Lacks("end"))? {
                PagePart::Item(object) => objects.push(object),
                PagePart::End { version, .. } => return Ok((objects, version)),
            }
        }
    }
}

impl Decoder for PageDecoder {
    type Item = PagePart;
    type Error = Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> Result<Option<PagePart>, Error> {
        loop {
            match self.state {
                State::Magic if buffer.len() < MAGIC.len() => return Ok(None),
                State::Magic if buffer.split_to(MAGIC.len()) != MAGIC => return Err(Error::NotProtobuf),
                State::Magic => self.state = State::Kind,
                State::Kind => {
                    let Some((key, _, content)) = field(buffer)? else { return Ok(None) };
                    let found = TypeMeta::decode(content)?.kind;
                    let expected = format!("{}List", kind_name(self.kind));
                    if key != FIRST || found != expected {
                        return Err(Error::WrongKind { expected, found: decode::text(&found).into() });
                    }
                    self.state = State::ListHeader;
                }
                State::ListHeader => match header(buffer)? {
                    Some((SECOND, size, length)) => {
                        buffer.advance(size);
                        self.state = State::List(length);
                    }
                    Some(_) => return Err(Error::Lacks("object")),
                    None => return Ok(None),
                },
                State::List(0) => self.state = State::Trailer,
                State::List(left) => {
                    let Some((key, size, content)) = field(buffer)? else { return Ok(None) };
                    self.state = State::List(left.checked_sub(size).ok_or(Error::Lacks("length"))?);
                    match key {
                        FIRST if self.metadata.is_none() => self.metadata = Some(ListMeta::decode(content)?),
                        SECOND => {
                            if let (_, Some(object)) = decode::object(self.kind, content)? {
                                return Ok(Some(PagePart::Item(object)));
                            }
                        }
                        _ => return Err(Error::Lacks("list of items")),
                    }
                }
                State::Trailer | State::Done => match field(buffer)? {
                    // So the list's length was wrong, and this is one of its items.
                    Some((FIRST | SECOND, ..)) => return Err(Error::Lacks("length")),
                    Some(_) => {}
                    None => return Ok(None),
                },
            }
        }
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> Result<Option<PagePart>, Error> {
        let part = self.decode(buffer)?;
        if part.is_some() || matches!(self.state, State::Done) {
            return Ok(part);
        }
        let is_whole = matches!(self.state, State::Trailer) && buffer.is_empty();
        let (true, Some(meta)) = (is_whole, self.metadata.take()) else { return Err(Error::Lacks("end")) };
        self.state = State::Done;
        let next = (!meta.next.is_empty()).then(|| decode::text(&meta.next).into());
        Ok(Some(PagePart::End { version: decode::version(&meta.resource_version)?, next }))
    }
}
