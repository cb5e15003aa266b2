//! Durations as users write and read them.

use std::time::Duration;

/// Ten years: far beyond any use, and safe to add to a clock.
const MAX_SECONDS: f64 = 10.0 * 365.0 * 86_400.0;

/// Reads seconds, or a number with one of the units `ms`, `s`, `m`, `h` and `d`.
pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = match unit {
        "ms" => Some(0.001),
        "" | "s" => Some(1.0),
        "m" => Some(60.0),
        "h" => Some(3600.0),
        "d" => Some(86_400.0),
        _ => None,
    };
    (number.trim().parse::<f64>().ok().zip(scale))
        .map(|(number, scale)| number * scale)
        .filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds))
        .map(Duration::from_secs_f64)
        .ok_or_else(|| format!("`{text}` is not a duration; write seconds, or 40s, 5m, 1h"))
}

pub fn describe(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..10 if duration.subsec_millis() >= 50 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 1..60 => format!("{seconds}s"),
        seconds if seconds % 3600 == 0 => format!("{}h", seconds / 3600),
        seconds if seconds % 60 == 0 => format!("{}m", seconds / 60),
        seconds => format!("{}m{}s", seconds / 60, seconds % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_units_and_refuses_nonsense() {
        for (text, shown) in [("90", "1m30s"), ("1.5", "1.5s"), ("5m", "5m"), ("250ms", "250ms")] {
            assert_eq!(describe(parse(text).unwrap()), shown);
        }
        for text in ["", "-1", "soon", "5 weeks", "1e99", "nan", "99999999999h"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
