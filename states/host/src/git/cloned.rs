use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Map, arguments};

use super::checkout::{Checkout, Place};
use crate::arguments::Word;
use crate::changes::{old_and_new, shown};
use crate::{Diff, State};

arguments! {
    /// Clones a repository once, and never updates it.
    ///
    /// ```yaml
    /// https://git.example.org/tools.git:
    ///   git.cloned:
    ///     - target: /opt/tools
    /// ```
    pub struct Cloned {
        checkout: Checkout,
        /// The branch to have checked out.
        branch: Option<Word>,
    }
}

impl State for Cloned {
    const NAME: &'static str = "git.cloned";
    type Supplied = ();
    /// With the branch that it is on.
    type Observed = (Place, Option<String>);

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let place = self.checkout.observe(host)?;
        let branch = if place.is_repository { place.branch(host)? } else { None };
        Ok((place, branch))
    }

    fn diff(&self, (place, current): Self::Observed) -> Result<Diff> {
        if !place.is_repository {
            let options = Vec::from_iter(self.branch.iter().map(|it| format!("--branch={it}")));
            return self.checkout.clone_into(&place, &options, false);
        }
        let target = shown(&self.checkout.target);
        let Some(Word(branch)) = self.branch.as_ref().filter(|it| Some(&it.0) != current.as_ref())
        else {
            return Ok(Diff::unchanged(format!("{target} is cloned")));
        };
        let switch = Action::Run(place.command(&["checkout", "--quiet", branch, "--"]));
        let changes = Map::new().with("branch", old_and_new(current, branch));
        Ok(Diff::change(format!("switch {target} to {branch}"), changes, vec![switch]))
    }
}
