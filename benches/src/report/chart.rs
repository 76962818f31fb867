//! The headline measures as pairs of bars, in SVG.

use anyhow::{Context, Result};

use super::format::Unit;
use super::targets::{Measure, measures};
use crate::results::Results;

const WIDTH: usize = 760;
const MARGIN: usize = 20;
const HEADER: usize = 64;
const ROW: usize = 68;
const BAR_START: usize = 90;
const BAR_LENGTH: f64 = 560.0;

/// Draws the largest cluster on which both contenders ran. Each pair has a linear scale of its own.
pub fn chart(results: &Results) -> Result<String> {
    let sheets = results.sheets();
    let (pods, rows) = sheets
        .iter()
        .rev()
        .flat_map(|sheet| sheet.builds().into_iter().map(move |build| (sheet, build)))
        .map(|(sheet, build)| {
            (sheet.size.pods(), measures(sheet, build).iter().filter_map(pair).collect::<Vec<_>>())
        })
        .find(|(_, rows)| !rows.is_empty())
        .context("a chart needs figures of both contenders at one size")?;
    let height = HEADER + ROW * rows.len();
    let place = |(at, row)| format!("<g transform=\"translate(0 {})\">\n{row}</g>\n", HEADER + ROW * at);
    let body: String = rows.iter().enumerate().map(place).collect();
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" height="{height}" role="img" font-family="sans-serif" font-size="13" fill="#1f2933">
<title>endpointslice-controller against kube-controller-manager</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="{MARGIN}" y="30" font-size="16" font-weight="bold">Against kube-controller-manager on {pods} Pods (shorter is better)</text>
{body}</svg>
"##
    ))
}

fn pair(measure: &Measure) -> Option<String> {
    let upstream = measure.upstream?;
    let ours = measure.ours?;
    let bar = |top: usize, label: &str, colour: &str, value: f64, note: &str| {
        let length = (BAR_LENGTH * value / upstream.max(ours)).max(1.0);
        let baseline = top + 12;
        let end = BAR_START as f64 + length + 6.0;
        format!(
            r#"<text x="{MARGIN}" y="{baseline}">{label}</text>
<rect x="{BAR_START}" y="{top}" width="{length:.1}" height="15" fill="{colour}"/>
<text x="{end:.1}" y="{baseline}">{}{note}</text>
"#,
            measure.unit.show(value)
        )
    };
    let lead =
        if ours < upstream { format!(", {} less", Unit::Times.show(upstream / ours)) } else { String::new() };
    Some(format!(
        "<text x=\"{MARGIN}\" font-weight=\"bold\">{}</text>\n{}{}",
        measure.name,
        bar(8, "upstream", "#9aa5b1", upstream, ""),
        bar(26, "ours", "#d9480f", ours, &lead)
    ))
}
