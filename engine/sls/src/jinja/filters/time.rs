use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned, civil};

use crate::jinja::call::{Call, Function, Outcome, fail};
use crate::jinja::value::{self, Value};

pub const FILTERS: &[(&str, Function)] = &[("strftime", format), ("date_format", format)];

/// The date is `None` for now, seconds since 1970, or in ISO 8601. The zone is the controller's.
fn format(call: &Call<'_>) -> Outcome {
    let [date, format] = call.bind(["date?", "format?"])?;
    let time = match date.some() {
        None => Zoned::now(),
        Some(date) => parse(&date.value()).ok_or_else(|| date.invalid("is not a date"))?,
    };
    written(call, &time, format.text_or("%Y-%m-%d")?)
}

pub fn now(call: &Call<'_>) -> Outcome {
    let [format] = call.bind(["format?"])?;
    written(call, &Zoned::now(), format.text_or("%A, %d. %B %Y %I:%M%p")?)
}

fn written(call: &Call<'_>, time: &Zoned, format: &str) -> Outcome {
    let text = jiff::fmt::strtime::format(format, time);
    text.map(Value::from).map_err(|error| fail(format!("`{}`: {error}", call.name)))
}

fn parse(date: &Value) -> Option<Zoned> {
    match value::to_float(date).or_else(|| date.as_str()?.parse().ok()) {
        Some(seconds) => Some(
            Timestamp::from_microsecond((seconds * 1e6) as i64).ok()?.to_zoned(TimeZone::system()),
        ),
        None => date.as_str()?.parse::<civil::DateTime>().ok()?.to_zoned(TimeZone::system()).ok(),
    }
}
