//! How small new slices are, and what their writes cost. Every write goes, whole, to every Node.

/// kube-controller-manager's rate limit. Small slices are made only where as many endpoints a second can be written.
const FULL_SLICES_PER_SECOND: f64 = 20.0;
/// Slices of this part of the maximum make a proxy's first list about 1.5 times as large. Larger ones would send more than
/// 70% of kube-controller-manager's bytes in the race's `rolling-fast`.
const MOST_PARTS: f64 = 8.0;
const SMALLEST: usize = 10;

/// The size up to which slices take new endpoints, under a limit of so many requests a second.
pub(super) fn small(max: usize, request_rate: f64) -> Option<usize> {
    let parts = (request_rate / FULL_SLICES_PER_SECOND).clamp(1.0, MOST_PARTS);
    let size = ((max as f64 / parts).floor() as usize).max(SMALLEST);
    (size < max && !parts.is_nan()).then_some(size)
}

/// The size of a slice as a part of a full one's. None counts for less than a small one, since each is a request.
pub(super) fn relative(endpoints: usize, max: usize) -> f64 {
    (endpoints as f64 / max as f64).clamp(1.0 / MOST_PARTS, 1.0)
}
