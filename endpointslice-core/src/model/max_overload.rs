use std::fmt;
use std::str::FromStr;

/// Below this, hints can seldom keep any traffic in its zone, and each Pod's change would move others' hints.
const LEAST_PERCENT: f64 = 5.0;

/// How much more than an even share of the traffic an endpoint may expect. Parse it from text such as `20%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MaxOverload {
    hundredths_of_a_percent: u32,
}

/// Why text is no [`MaxOverload`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum MaxOverloadError {
    /// It is not a number with a percent sign.
    #[error("it must be a percentage, such as 20%")]
    NotAPercentage,
    /// It is under 5%.
    #[error("it must be at least {LEAST_PERCENT}%")]
    TooLow,
}

impl MaxOverload {
    /// As a part of an even share: 0.2 for 20%.
    pub fn fraction(self) -> f64 {
        f64::from(self.hundredths_of_a_percent) / 10_000.0
    }
}

impl FromStr for MaxOverload {
    type Err = MaxOverloadError;

    fn from_str(text: &str) -> Result<Self, MaxOverloadError> {
        let number = text.trim().strip_suffix('%').and_then(|number| number.trim_end().parse::<f64>().ok());
        match number {
            Some(percent) if !percent.is_finite() => Err(MaxOverloadError::NotAPercentage),
            Some(percent) if percent < LEAST_PERCENT => Err(MaxOverloadError::TooLow),
            Some(percent) => Ok(Self { hundredths_of_a_percent: (percent * 100.0).round() as u32 }),
            None => Err(MaxOverloadError::NotAPercentage),
        }
    }
}

impl fmt::Display for MaxOverload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", f64::from(self.hundredths_of_a_percent) / 100.0)
    }
}
