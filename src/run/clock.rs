//! The clocks that an asyncio program can run on.

use strum::Display;

#[derive(Debug, Clone, Copy, PartialEq, Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Clock {
    Real,
    /// Time is skipped whenever nothing outside the loop can act.
    Virtual,
    /// Virtual, in a run that is abandoned before it first touches anything outside its process.
    Sealed,
}

impl Clock {
    /// Its value of `--clock`.
    pub fn flag(self) -> &'static str {
        if self == Self::Real { "real" } else { "virtual" }
    }
}
