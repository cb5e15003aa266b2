use std::fmt;
use std::process::ExitStatus;

use serde_json::Value;

/// What a command did. A failed assertion prints all of it.
pub struct Finished {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn assert_exit(&self, code: i32) -> &Self {
        assert_eq!(self.status.code(), Some(code), "{self}");
        self
    }

    /// On stdout or stderr.
    pub fn says(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn assert_says(&self, text: &str) -> &Self {
        assert!(self.says(text), "expected {text:?} from {self}");
        self
    }

    #[track_caller]
    pub fn assert_never_says(&self, text: &str) -> &Self {
        assert!(!self.says(text), "did not expect {text:?} from {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON ({error}): {self}"),
        }
    }

    /// A host's results under `--out json`, in the order in which they ran.
    #[track_caller]
    pub fn states(&self, host: &str) -> Vec<Value> {
        let Value::Object(results) = self.json()[host].take() else {
            panic!("no results for {host:?} from {self}");
        };
        let mut states: Vec<_> = results.into_values().collect();
        states.sort_by_key(|state| state["__run_num__"].as_u64());
        states
    }

    /// The result of the first state with this ID.
    #[track_caller]
    pub fn state(&self, host: &str, id: &str) -> Value {
        let found = self.states(host).into_iter().find(|state| state["__id__"] == id);
        let Some(state) = found else { panic!("no state {id:?} on {host:?} from {self}") };
        state
    }

    /// The IDs of the states with changes, in order.
    #[track_caller]
    pub fn changed(&self, host: &str) -> Vec<String> {
        self.ids(host, |state| state["changes"].as_object().is_some_and(|it| !it.is_empty()))
    }

    /// The IDs of the states whose result is false, in order.
    #[track_caller]
    pub fn failed(&self, host: &str) -> Vec<String> {
        self.ids(host, |state| state["result"] == false)
    }

    #[track_caller]
    pub fn assert_changed(&self, host: &str, ids: &[&str]) -> &Self {
        assert_eq!(self.changed(host), ids, "changes on {host} from {self}");
        self
    }

    #[track_caller]
    pub fn assert_failed(&self, host: &str, ids: &[&str]) -> &Self {
        assert_eq!(self.failed(host), ids, "failures on {host} from {self}");
        self
    }

    #[track_caller]
    pub fn assert_comment(&self, host: &str, id: &str, part: &str) -> &Self {
        let comment = self.state(host, id)["comment"].take();
        assert!(comment.as_str().unwrap().contains(part), "{id} on {host} says {comment}");
        self
    }

    #[track_caller]
    fn ids(&self, host: &str, wanted: impl FnMut(&Value) -> bool) -> Vec<String> {
        let states = self.states(host).into_iter().filter(wanted);
        states.map(|state| state["__id__"].as_str().unwrap().to_owned()).collect()
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, status, stdout, stderr } = self;
        write!(out, "{command} ({status})\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}
