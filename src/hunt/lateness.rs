//! Shrinks a race down to the least lateness that loses it.

use crate::reduce::minimize;
use crate::run::Delay;

/// Amounts are found to within this many microseconds.
const PRECISION: u32 = 1000;

/// How many steps are tried as the one that is late by itself.
const SINGLES: usize = 6;

/// `fails` says whether the run still fails with just these delays, which it does with all of them.
pub(super) fn least(delays: Vec<Delay>, mut fails: impl FnMut(&[Delay]) -> bool) {
    let mut delays = minimize(delays, &mut fails);
    // Several small delays often add up to what one alone can do.
    let total = delays.iter().fold(0_u32, |total, delay| total.saturating_add(delay.micros));
    let mut singles = delays.iter().take(SINGLES).map(|delay| [Delay { micros: total, ..*delay }]);
    if delays.len() > 1
        && let Some(single) = singles.find(|single| fails(single))
    {
        delays = single.into();
    }
    for index in 0..delays.len() {
        let (mut low, mut high) = (0, delays[index].micros.div_ceil(PRECISION));
        while high - low > 1 {
            let (middle, mut tried) = (low.midpoint(high), delays.clone());
            tried[index].micros = middle * PRECISION;
            if fails(&tried) { (high, delays) = (middle, tried) } else { low = middle }
        }
    }
}
