//! What commands print while they run. It is for whoever watches, and is never recorded.

use tokio::sync::mpsc;

use super::Fleet;

/// A watcher that falls further behind than this loses output, so that no host is held up.
const MAX_QUEUED: usize = 4096;

pub(super) struct Audience {
    /// Each with its host and step.
    lines: mpsc::Sender<(usize, usize, String)>,
    follows: bool,
}

impl Fleet {
    /// Gives redacted lines, each lot with its host and step: all of them with `follow`, and else
    /// the last line of a long command. Only the first caller gets any.
    pub fn watch_output(&self, follow: bool) -> mpsc::Receiver<(usize, usize, String)> {
        let (lines, receiver) = mpsc::channel(MAX_QUEUED);
        self.audience.get_or_init(|| Audience { lines, follows: follow });
        receiver
    }

    pub(crate) fn is_followed(&self) -> bool {
        self.audience.get().is_some_and(|audience| audience.follows)
    }

    pub(crate) fn show_output(&self, host: usize, step: usize, mut text: String) {
        if let Some(audience) = self.audience.get() {
            self.secrets().string(&mut text);
            let _ = audience.lines.try_send((host, step, text));
        }
    }
}
