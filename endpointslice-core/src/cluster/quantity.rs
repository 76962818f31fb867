//! Kubernetes quantities, read exactly: a float would turn `1.1` into 1101 millicores.

/// The quantity in thousandths, rounded up. `None` if it is malformed, negative or huge.
pub(super) fn millis(text: &str) -> Option<u64> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let (number, suffix) =
        text.split_at(text.find(|c: char| c != '.' && !c.is_ascii_digit()).unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|at| at as i32);
    let (factor, exponent) = if let Some(at) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (1, 3 * at - 9)
    } else if let Some(at) = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (1 << (10 * (at + 1)), 0)
    } else {
        (1, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into())
    };
    let shift = exponent + 3 - i32::from(i16::try_from(fraction.len()).ok()?);
    let value = digits.checked_mul(factor)?;
    let scale = 10u128.checked_pow(shift.unsigned_abs())?;
    if shift < 0 { value.div_ceil(scale) } else { value.checked_mul(scale)? }.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::millis;

    #[test]
    fn every_notation_is_read_exactly() {
        let cases = [
            ("4", 4000),
            ("3920m", 3920),
            ("1.1", 1100),
            (".5", 500),
            ("+2", 2000),
            ("1500u", 2),
            ("1k", 1_000_000),
            ("1Ki", 1_024_000),
            ("12e-1", 1200),
            ("0", 0),
        ];
        for (text, expected) in cases {
            assert_eq!(millis(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn nonsense_is_no_quantity() {
        for text in ["", "m", "-1", "1.2.3", "4 cores", "1e999", "9E", "１"] {
            assert_eq!(millis(text), None, "{text}");
        }
    }
}
