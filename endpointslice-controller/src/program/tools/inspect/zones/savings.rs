//! What each Service would save, and all together. The field names are in the JSON, so they never change.

use serde::Serialize;

use super::advice::Advice;
use super::comparison::{Comparison, rounded};

const GIGABYTE: f64 = 1e9;

#[derive(Serialize)]
pub struct Row<'a> {
    #[serde(flatten)]
    pub comparison: Comparison<'a>,
    #[serde(flatten)]
    pub advice: Advice,
    /// Its ready Pods, or its bytes.
    pub weight: f64,
}

impl Row<'_> {
    /// In the unit of its weight. It is below zero where a hot Pod must hand traffic to other zones.
    pub fn saving(&self) -> f64 {
        self.weight * (self.comparison.now.crossing - self.advice.recommended.crossing)
    }
}

/// The same figure under each of three choices.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub now: f64,
    pub best_stock: f64,
    pub recommended: f64,
}

impl Figures {
    fn times(self, factor: f64) -> Self {
        Self {
            now: rounded(self.now * factor),
            best_stock: rounded(self.best_stock * factor),
            recommended: rounded(self.recommended * factor),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Total {
    /// `readyPods` or `bytes`.
    pub weighed_by: &'static str,
    pub weight: f64,
    pub crossing: Figures,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Figures>,
    #[serde(skip)]
    pub price_per_byte: Option<f64>,
}

impl Total {
    pub fn new(rows: &[Row<'_>], has_bytes: bool, price_per_gb: Option<f64>) -> Self {
        let sum =
            |figure: fn(&Row<'_>) -> f64| rows.iter().fold(0.0, |sum, row| sum + row.weight * figure(row));
        let weight = sum(|_| 1.0);
        let crossing = Figures {
            now: sum(|row| row.comparison.now.crossing),
            best_stock: sum(|row| row.advice.best_stock.crossing),
            recommended: sum(|row| row.advice.recommended.crossing),
        };
        let price_per_byte = price_per_gb.map(|price| price / GIGABYTE);
        Self {
            weighed_by: if has_bytes { "bytes" } else { "readyPods" },
            weight,
            crossing: crossing.times(if weight > 0.0 { 1.0 / weight } else { 0.0 }),
            cost: price_per_byte.map(|price| crossing.times(price)),
            price_per_byte,
        }
    }
}
