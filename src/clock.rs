//! The time of day. Test builds can shift it, to live a week of nights in seconds.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

pub fn now() -> Timestamp {
    #[cfg(feature = "failpoints")]
    if let Some(seconds) = std::env::var("NIGHTLOOP_SHIFT_CLOCK").ok().and_then(|seconds| seconds.parse().ok()) {
        return Timestamp::now() + jiff::SignedDuration::from_secs(seconds);
    }
    Timestamp::now()
}

/// Zero once it has come.
pub fn until(at: Timestamp) -> Duration {
    Duration::try_from(at.duration_since(now())).unwrap_or_default()
}

pub fn local(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
