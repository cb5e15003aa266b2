//! Which of a state's reasons for waiting are worth a line of progress.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

/// A server that keeps crashing gives the same few errors in turn.
const REPEAT_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Waiting {
    /// The reason that a timeout gives, whether or not it was shown.
    pub latest: String,
    last_shown: String,
    shown: HashMap<String, Instant>,
}

impl Waiting {
    pub fn is_news(&mut self, text: &str, now: Instant) -> bool {
        text.clone_into(&mut self.latest);
        self.shown.retain(|_, when| now.duration_since(*when) < REPEAT_AFTER);
        let is_news = text != self.last_shown && !self.shown.contains_key(text);
        if is_news {
            text.clone_into(&mut self.last_shown);
            self.shown.insert(text.to_owned(), now);
        }
        is_news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_that_returns_is_shown_again_only_after_a_while() {
        let (mut waiting, start) = (Waiting::default(), Instant::now());
        let shown =
            [("a", 0), ("b", 1), ("a", 2), ("b", 3), ("b", 70), ("a", 71), ("b", 72), ("a", 73)]
                .map(|(text, second)| waiting.is_news(text, start + Duration::from_secs(second)));
        assert_eq!(shown, [true, true, false, false, false, true, true, false]);
        assert_eq!(waiting.latest, "a");
    }
}
