//! `--debug`: saltmarsh's own `tracing` events, on standard error and through the redactor.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use saltmarsh_secrets::Secrets;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber, span};

use super::stream::Stream;
use super::{Output, Style, Text};

/// Libraries log requests, with keys and tokens that the redactor does not know.
const OWN_TARGETS: &str = "saltmarsh";

struct Log {
    stderr: Stream,
    secrets: Arc<Secrets>,
    colour: bool,
    began: Instant,
}

impl Output {
    pub fn start_debug_log(&mut self) {
        // Its lines would scroll those that are redrawn.
        self.live = false;
        let _ = tracing::subscriber::set_global_default(Log {
            stderr: self.stderr.clone(),
            secrets: Arc::clone(&self.secrets),
            colour: self.colour_messages,
            began: Instant::now(),
        });
    }
}

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        !metadata.is_span()
            && *metadata.level() <= Level::DEBUG
            && metadata.target().starts_with(OWN_TARGETS)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::DEBUG)
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = Text::default();
        line.put(Style::Faint, &format!("debug {:.3}s", self.began.elapsed().as_secs_f64()));
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            match field.name() {
                "message" => line.plain(" "),
                name => line.put(Style::Faint, &format!(" {name}=")),
            };
            line.plain(&self.secrets.text(&format!("{value:?}")));
        });
        self.stderr.offer(line.end_line().already_redacted().render(self.colour, &self.secrets));
    }

    // No span is enabled, so these are never called.
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
