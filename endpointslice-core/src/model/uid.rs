use std::fmt;

use super::Name;

/// An object's UID. The usual kind, a random UUID in lower case, takes no heap memory; any other text is kept too.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Uid(Form);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Form {
    /// The 122 bits that vary in a version 4 UUID. Leaving out the other six keeps this enum at 16 bytes.
    Random(Variant, [u8; 15]),
    Text(Name),
}

/// The digit that starts the fourth group.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variant {
    Eight = 8,
    Nine,
    A,
    B,
}

const DIGITS: &[u8; 16] = b"0123456789abcdef";
/// Each `x` is a random digit, and `v` the variant.
const PATTERN: &[u8; 36] = b"xxxxxxxx-xxxx-4xxx-vxxx-xxxxxxxxxxxx";

fn pack(text: &str) -> Option<Form> {
    let text: &[u8; 36] = text.as_bytes().try_into().ok()?;
    let mut bits = 0u128;
    let mut variant = None;
    for (&expected, &digit) in PATTERN.iter().zip(text) {
        match (expected, digit) {
            (b'x', b'0'..=b'9') => bits = bits << 4 | u128::from(digit - b'0'),
            (b'x', b'a'..=b'f') => bits = bits << 4 | u128::from(digit - b'a' + 10),
            (b'v', _) => {
                variant = [Variant::Eight, Variant::Nine, Variant::A, Variant::B]
                    .into_iter()
                    .find(|&v| DIGITS[v as usize] == digit)
            }
            (b'-' | b'4', _) if digit == expected => {}
            _ => return None,
        }
    }
    let [_, random @ ..] = bits.to_be_bytes();
    Some(Form::Random(variant?, random))
}

impl Uid {
    /// `None` for empty text, which is how the API says "unset".
    pub fn non_empty(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| text.into())
    }
}

impl From<&str> for Uid {
    fn from(text: &str) -> Self {
        Self(pack(text).unwrap_or_else(|| Form::Text(text.into())))
    }
}

impl From<String> for Uid {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Uid {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Text(text) => f.write_str(text),
            Form::Random(variant, random) => {
                let mut digits = random.iter().flat_map(|byte| [byte >> 4, byte & 15]);
                let text = PATTERN.map(|place| match place {
                    b'x' => DIGITS[usize::from(digits.next().unwrap_or_default())],
                    b'v' => DIGITS[*variant as usize],
                    fixed => fixed,
                });
                f.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?)
            }
        }
    }
}

impl fmt::Debug for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_string().fmt(f)
    }
}
