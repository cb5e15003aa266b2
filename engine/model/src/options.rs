//! The arguments that every state takes. The engine acts on them; no state function sees them.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::arguments::{ArgumentError, Arguments, FromArgument, expected};
use crate::{Map, Value, arguments};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(3600);

arguments! {
    /// Arguments that every state takes.
    pub struct Options {
        /// The deadline of one attempt, with its guards and downloads. Then its processes get
        /// TERM, and KILL 3 seconds later.
        timeout: Option<Duration>,
        /// `true`, or a mapping of `attempts` (2), `interval` (30s), `backoff` (1), `splay` (0s)
        /// and `until` (true).
        retry: Option<Retry>,
        /// Run only if all of these succeed. Each is a shell command, or `fun` with arguments.
        onlyif: Vec<Guard>,
        /// Run unless all of these succeed.
        unless: Vec<Guard>,
        /// Run unless all of these paths exist.
        creates: Vec<String>,
        /// Commands that run afterwards and decide the result.
        check_cmd: Vec<String>,
        /// If this state fails, run no more states on this host.
        failhard: bool = false,
        /// Let the states after this one start without waiting for it.
        parallel: bool = false,
        /// A mapping of `group`, `batch` (1) and `max_fail` (0). Hosts go through the group's
        /// states `batch` at a time, until more than `max_fail` of them have failed. With
        /// `on_failure: undo` the first failure stops it, and that host goes back to how it was.
        rollout: Option<Rollout>,
        /// Has no effect: later states can always use what this one installs.
        reload_modules: bool = false,
    }
}

arguments! {
    /// Further arguments that every state takes: where it runs, and what follows it.
    pub struct Sequel {
        /// Of the targeted hosts that declare the state, the first that can be reached runs it.
        /// The others wait, and their requisites see its result.
        run_once: bool = false,
        /// A host of the inventory, on which the state runs. It is still rendered with its own
        /// host's grains and pillar, and keeps its place in that host's order.
        delegate_to: Option<String>,
        /// If `onchanges` sets the state off and it fails, later runs try it again until it has
        /// succeeded. The default is the `repeat_failed` setting.
        repeat_failed: Option<bool>,
        /// `true`, or a tag. The state's result is then also an event: a line in the run's record.
        fire_event: Option<Value>,
        /// Renders the pillar anew after this state, for the templates and contents of later ones.
        reload_pillar: bool = false,
        /// Lets a `pkg` state share one transaction with the like states next to it. Other states
        /// are not affected. The default is the `state_aggregate` setting.
        aggregate: Option<Aggregation>,
    }
}

/// Salt's `aggregate` and `state_aggregate`: a switch, or the state modules for which it is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Aggregation {
    packages: bool,
}

impl Aggregation {
    pub fn has_packages(self) -> bool {
        self.packages
    }
}

impl FromArgument for Aggregation {
    fn kind() -> String {
        "boolean or list of modules".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let listed = value.as_list().map(|all| all.iter().any(|it| it.as_str() == Some("pkg")));
        let packages = listed.or(bool::from_argument(value).ok());
        let refusal = || expected("true, false or a list of state modules", value);
        packages.map(|packages| Self { packages }).ok_or_else(refusal)
    }
}

arguments! {
    /// Arguments that every state takes for the sake of `saltmarsh undo`.
    pub struct Undoing {
        /// With `false` the host keeps nothing of what the state replaces, such as an old secret.
        undoable: bool = true,
        /// A shell command that takes the state back. It runs as the state's own command did.
        undo: Option<String>,
    }
}

arguments! {
    /// What a state with a guard may give for the guard's command, even if its function runs none.
    pub struct GuardOptions as Inherited {
        cwd: Option<Value>,
        env: Option<Value>,
        runas: Option<Value>,
        shell: Option<Value>,
        prepend_path: Option<Value>,
        umask: Option<Value>,
    }
}

impl GuardOptions {
    /// The name under which a guard is told its user, however the state spells it.
    pub const USER: &str = "runas";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Guard {
    Shell(String),
    Function {
        name: String,
        arguments: Vec<Value>,
        keywords: Map,
        get_return: Option<String>,
    },
    /// Written as a boolean, or answered by the controller.
    Known(bool),
}

impl Guard {
    /// Starts the name of a function that the controller calls, at the state's turn.
    pub const DELEGATED: &str = "controller:";

    /// Whether a guard holds whose function returned `value`.
    pub fn holds_for(function: &str, value: &Value, get_return: Option<&str>) -> bool {
        let mut keys = get_return.into_iter().flat_map(|path| path.split(':'));
        let picked = keys.try_fold(value, |value, key| match value {
            Value::List(items) => items.get(key.parse::<usize>().ok()?),
            other => other.as_map()?.field(key),
        });
        picked.is_some_and(|value| match function {
            "cmd.retcode" => value.as_int() == Some(0),
            _ => value.is_truthy(),
        })
    }
}

impl FromArgument for Guard {
    fn kind() -> String {
        "command or function call".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        match value {
            Value::Bool(holds) => Ok(Self::Known(*holds)),
            Value::String(line) => Ok(Self::Shell(line.clone())),
            Value::Map(call) => {
                let mut keywords = call.clone();
                let call = Call::extract(&mut keywords).map_err(|e| ArgumentError::join(&e))?;
                let Call { fun: name, args: arguments, get_return } = call;
                Ok(Self::Function { name, arguments, keywords, get_return })
            }
            other => Err(expected("a command, or a mapping with `fun`", other)),
        }
    }
}

arguments! {
    struct Call {
        fun: String,
        args: Vec<Value>,
        get_return: Option<String>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    pub attempts: u32,
    pub interval: Duration,
    pub backoff: f64,
    pub splay: Duration,
    pub until: bool,
}

arguments! {
    struct RetryFields {
        attempts: u32 = 2,
        interval: Duration = Duration::from_secs(30),
        backoff: f64 = 1.0,
        splay: Duration = Duration::ZERO,
        until: bool = true,
    }
}

impl Retry {
    /// The pause after attempt number `made`. `chance`, from 0 to 1, picks the splay.
    pub fn pause(&self, made: u32, chance: f64) -> Duration {
        let grown = self.interval.as_secs_f64() * self.backoff.powf(f64::from(made - 1));
        let longest = MAX_RETRY_PAUSE.max(self.interval);
        let pause = Duration::try_from_secs_f64(grown).map_or(longest, |pause| pause.min(longest));
        if self.interval.is_zero() { Duration::ZERO } else { pause }
            .saturating_add(self.splay.mul_f64(chance))
    }
}

impl FromArgument for Retry {
    fn kind() -> String {
        "boolean or mapping".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let given = match value {
            Value::Bool(true) => Map::new(),
            Value::Bool(false) => Map::new().with("attempts", 1),
            Value::Map(given) => given.clone(),
            other => return Err(expected("true or a mapping", other)),
        };
        let RetryFields { attempts, interval, backoff, splay, until } =
            RetryFields::parse(&given).map_err(|errors| ArgumentError::join(&errors))?;
        if !(1.0..=1000.0).contains(&backoff) {
            return Err(format!("`backoff` must be from 1 to 1000, not {backoff}"));
        }
        Ok(Self { attempts, interval, backoff, splay, until })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rollout {
    pub group: String,
    pub batch: Option<Share>,
    pub max_fail: Option<Share>,
}

arguments! {
    struct RolloutFields {
        group: String,
        batch: Option<Share>,
        max_fail: Option<Share>,
        on_failure: Option<String>,
    }
}

impl Rollout {
    /// What the `on_failure` of a valid `rollout` argument says, if it is there.
    #[doc(hidden)]
    pub fn undoes_on_failure(argument: &Value) -> Option<bool> {
        Some(argument.as_map()?.field("on_failure")?.as_str()? == "undo")
    }
}

impl FromArgument for Rollout {
    fn kind() -> String {
        "mapping".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let RolloutFields { group, batch, max_fail, on_failure } =
            RolloutFields::parse(&Map::from_argument(value)?)
                .map_err(|errors| ArgumentError::join(&errors))?;
        batch.map(Share::as_batch).transpose()?;
        if let Some(other) = on_failure.filter(|it| it != "undo" && it != "keep") {
            return Err(format!("`on_failure` must be `undo` or `keep`, not `{other}`"));
        }
        Ok(Self { group, batch, max_fail })
    }
}

/// A number of hosts, or a percentage of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Share {
    Hosts(usize),
    Percent(usize),
}

impl Share {
    /// Rounds down, so that a percentage is never exceeded.
    pub fn of(self, hosts: usize) -> usize {
        match self {
            Self::Hosts(count) => count,
            Self::Percent(percent) => hosts * percent / 100,
        }
    }

    pub fn as_batch(self) -> Result<Self, String> {
        match self {
            Self::Hosts(0) | Self::Percent(0) => Err("a batch must hold at least one host".into()),
            share => Ok(share),
        }
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Hosts(count) => write!(out, "{count}"),
            Self::Percent(percent) => write!(out, "{percent}%"),
        }
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let share = match text.trim().strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|n| *n <= 100).map(Self::Percent),
            None => text.trim().parse().ok().map(Self::Hosts),
        };
        share.ok_or_else(|| format!("`{text}` is neither a number of hosts nor a percentage"))
    }
}

impl FromArgument for Share {
    fn kind() -> String {
        "number or percentage".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        value.to_string().parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_grows_the_pause_up_to_an_hour() {
        let given = Map::new().with("attempts", 8).with("interval", 5).with("backoff", 2);
        let retry = Retry::from_argument(&given.into()).unwrap();
        let pauses = [1, 2, 3, 5000].map(|made| retry.pause(made, 0.5).as_secs());
        assert_eq!(pauses, [5, 10, 20, 3600]);
    }

    #[test]
    fn shares_round_down_and_refuse_nonsense() {
        assert_eq!("25%".parse::<Share>().unwrap().of(7), 1);
        for text in ["101%", "-1", "half", "1.5"] {
            assert!(text.parse::<Share>().is_err(), "{text}");
        }
    }
}
