//! Numbers with units, and Markdown tables.

/// What stands in a cell that was not measured.
pub const ABSENT: &str = "–";

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    Kibibytes,
    Percent,
    Count,
    Times,
    Plain,
}

impl Unit {
    pub fn show(self, value: impl Into<Option<f64>>) -> String {
        let Some(value) = value.into().filter(|value| value.is_finite()) else { return ABSENT.into() };
        match self {
            Self::Seconds if value == 0.0 => "0".into(),
            Self::Seconds if value < 1e-3 => digits(value * 1e6) + " µs",
            Self::Seconds if value < 1.0 => digits(value * 1e3) + " ms",
            Self::Seconds => digits(value) + " s",
            Self::Bytes if value.abs() < 65536.0 => format!("{value:.0} B"),
            Self::Bytes => digits(value / f64::from(1 << 20)) + " MiB",
            Self::Kibibytes => format!("{:.0} KiB", value / 1024.0),
            Self::Percent => digits(value * 100.0) + "%",
            Self::Count => format!("{value:.0}"),
            Self::Times => digits(value) + "×",
            Self::Plain => digits(value),
        }
    }
}

/// Three significant digits, or all before the point.
fn digits(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { 2.0 - value.abs().log10().floor() };
    format!("{value:.*}", decimals.max(0.0) as usize)
}

pub fn ratio(numerator: Option<f64>, denominator: Option<f64>) -> Option<f64> {
    Some(numerator? / denominator?)
}

pub fn verdict(met: Option<bool>) -> String {
    met.map_or(ABSENT, |met| if met { "met" } else { "**missed**" }).into()
}

/// A titled table, padded so that it also reads in a terminal. With no rows it is nothing at all.
pub fn table<const N: usize>(
    title: &str,
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut rows: Vec<_> = [head.map(String::from)].into_iter().chain(rows).collect();
    if rows.len() == 1 {
        return String::new();
    }
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().fold(3, |w, row| w.max(row[at].chars().count())));
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    let line = |row: &[String; N]| {
        row.iter().zip(widths).map(|(cell, width)| format!("| {cell:width$} ")).collect::<String>() + "|\n"
    };
    format!("### {title}\n\n{}\n", rows.iter().map(line).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_three_digits_and_a_fitting_unit() {
        assert_eq!(
            [0.000_123_4, 0.0456, 7.891, 1234.6].map(|s| Unit::Seconds.show(s)),
            ["123 µs", "45.6 ms", "7.89 s", "1235 s"]
        );
        assert_eq!([512.4, 26_214_400.0].map(|b| Unit::Bytes.show(b)), ["512 B", "25.0 MiB"]);
    }

    #[test]
    fn a_ratio_to_nothing_is_absent() {
        assert_eq!(Unit::Times.show(ratio(Some(1.0), Some(0.0))), ABSENT);
        assert_eq!(Unit::Times.show(ratio(Some(1.0), None)), ABSENT);
    }
}
