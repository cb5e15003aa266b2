//! When a job runs.

use std::ops::RangeInclusive;

use saltmarsh_model::{Digest, arguments};

use crate::arguments::{Validation, Word, ensure};

arguments! {
    pub struct Schedule {
        /// As cron writes it. `random` picks a value once, and `10:20` picks one in that range.
        minute: Word = "*".into(),
        /// The hour, in the same forms.
        hour: Word = "*".into(),
        /// The day of the month, in the same forms.
        daymonth: Word = "*".into(),
        /// The month, in the same forms.
        month: Word = "*".into(),
        /// The day of the week, in the same forms.
        dayweek: Word = "*".into(),
        /// A word such as `@daily` or `@reboot`, instead of the five fields.
        special: Option<Word>,
    }
}

impl Schedule {
    /// Each with its name, and the values that `random` picks from.
    fn fields(&self) -> [(&'static str, &Word, RangeInclusive<u16>); 5] {
        [
            ("minute", &self.minute, 0..=59),
            ("hour", &self.hour, 0..=23),
            ("daymonth", &self.daymonth, 1..=28),
            ("month", &self.month, 1..=12),
            ("dayweek", &self.dayweek, 0..=6),
        ]
    }

    pub fn validate(&self) -> Validation {
        let is_special = self.special.as_ref().is_none_or(|word| word.starts_with('@'));
        ensure(is_special, "special", "`special` must start with @, as in @daily")?;
        self.fields().into_iter().try_for_each(|(name, field, all)| {
            let plain = field.chars().all(|c| c.is_ascii_alphanumeric() || "*,-/~".contains(c));
            let is_numeric = field.starts_with(|c: char| c == '*' || c.is_ascii_digit());
            let fits = (plain && (is_numeric || name != "minute")) || choices(field, all).is_some();
            ensure(fits, name, &format!("`{name}` is not a field of a crontab: {field}"))
        })
    }

    /// A value that was picked before stays. A new pick follows from `seed`, so that a plan and
    /// its apply agree.
    pub fn times(&self, old: &[String], seed: &str) -> Vec<String> {
        if let Some(special) = &self.special {
            return vec![special.to_string()];
        }
        let fields = self.fields().into_iter().zip(Digest::of(seed).0).enumerate();
        let time = fields.map(|(index, ((_, field, all), chance))| {
            let Some(choices) = choices(field, all) else { return field.to_lowercase() };
            let kept =
                old.get(index).and_then(|it| it.parse().ok()).filter(|it| choices.contains(it));
            let picked = choices.clone().cycle().nth(chance.into());
            kept.or(picked).unwrap_or_default().to_string()
        });
        time.collect()
    }
}

fn choices(field: &str, all: RangeInclusive<u16>) -> Option<RangeInclusive<u16>> {
    if field.eq_ignore_ascii_case("random") {
        return Some(all);
    }
    let (from, to) = field.split_once(':')?;
    let (from, to): (u16, u16) = (from.parse().ok()?, to.parse().ok()?);
    Some(from.min(to)..=from.max(to))
}
