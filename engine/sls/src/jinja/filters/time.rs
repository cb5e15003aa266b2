use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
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
    // Python's `%f` always has six digits, and its `%c` and `%x` are those of the C locale.
    let parts: Vec<_> = format.split("%%").map(|part| part.replace("%f", "%6f")).collect();
    let config = Config::new().custom(PosixCustom::new());
    let text = BrokenDownTime::from(time).to_string_with_config(&config, parts.join("%%"));
    text.map(Value::from).map_err(|error| fail(format!("`{}`: {error}", call.name)))
}

fn parse(date: &Value) -> Option<Zoned> {
    if let Some(seconds) = value::to_float(date).or_else(|| date.as_str()?.parse().ok()) {
        let moment = Timestamp::from_microsecond((seconds * 1e6) as i64).ok()?;
        return Some(moment.to_zoned(TimeZone::system()));
    }
    let text = date.as_str()?;
    match text.parse::<civil::DateTime>() {
        Ok(local) => local.to_zoned(TimeZone::system()).ok(),
        // A time that ends in `Z` is no local time.
        Err(_) => Some(text.parse::<Timestamp>().ok()?.to_zoned(TimeZone::UTC)),
    }
}
