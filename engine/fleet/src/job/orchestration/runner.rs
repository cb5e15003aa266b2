//! `salt.runner`: the runners that mean something without a master.

use saltmarsh_model::{Map, Value, arguments};
use saltmarsh_sls::Facts;

use super::function::{read_call, sls_names};
use super::stage::{Reader, Stage, Task};

arguments! {
    struct Given {
        name: String,
        arg: Vec<Value>,
        kwarg: Map,
    }
}

const NESTED: [&str; 3] = ["state.orch", "state.orchestrate", "state.sls"];
/// Each run reads the tree anew, and `mine.get` asks the hosts.
const NEEDLESS: [&str; 9] = [
    "cache.clear_all",
    "cache.clear_grains",
    "cache.clear_mine",
    "cache.clear_pillar",
    "fileserver.clear_cache",
    "fileserver.clear_file_list_cache",
    "fileserver.update",
    "git_pillar.update",
    "mine.update",
];

impl Reader<'_> {
    pub fn runner(&mut self, mut given: Map, stage: &mut Stage, facts: &Facts) -> Option<Task> {
        let Given { name, arg, kwarg } = self.extract(&mut given)?;
        given.extend(kwarg);
        let call = read_call(name, Some(arg.into()), given);
        match call.function.as_str() {
            name if NESTED.contains(&name) => {
                if std::mem::take(&mut stage.parallel) {
                    self.warn(
                        "parallel",
                        "later stages wait for a nested orchestration all the same",
                    );
                }
                let mut given =
                    self.bind(&["mods", "saltenv", "test", "exclude", "pillar"], &call)?;
                let selection = match given.take("mods").filter(Value::is_truthy) {
                    Some(names) => Some(sls_names(&names)),
                    None => {
                        self.refuse("name", "argument `mods` is required", "name the SLS in it")
                    }
                };
                self.run(selection, given).map(Task::Start)
            }
            "test.sleep" => {
                let mut given = self.bind(&["s_time"], &call)?;
                let length = given.take("s_time").unwrap_or(10.into()).to_string();
                self.leftovers(given);
                let Ok(seconds) = length.parse::<f64>().map(|it| it.ceil() as u32) else {
                    return self.refuse("s_time", "`s_time` is not a number", "give it in seconds");
                };
                let arguments = (Map::new().with("name", "test.sleep").with("length", length))
                    .with("timeout", format!("{}s", u64::from(seconds) + 60));
                Some(Task::Own(Box::new(stage.chunk("module.run", arguments)), facts.clone()))
            }
            name if NEEDLESS.contains(&name) || name.starts_with("saltutil.sync_") => {
                let mut given = self.bind(&["tgt", "tgt_type"], &call)?;
                let own = ["tgt", "tgt_type", "saltenv", "backend", "clear", "mine_functions"];
                given.retain(|key, _| !key.as_str().is_some_and(|key| own.contains(&key)));
                self.leftovers(given);
                if ["fileserver.update", "git_pillar.update"].contains(&name) {
                    self.warn("name", &format!("`{name}` has no effect: a run's files are fixed"));
                }
                Some(Task::Needless)
            }
            name => {
                let help = "those that work without one are state.orchestrate, test.sleep, \
                    mine.update, saltutil.sync_* and those that clear a cache";
                self.refuse("name", &format!("the runner `{name}` needs Salt's master"), help)
            }
        }
    }
}
