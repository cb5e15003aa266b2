//! A user's entry in /etc/shadow.

use saltmarsh_host_modules::accounts::{AccountAction, Aging, Shadow};
use saltmarsh_model::arguments::Secret;
use saltmarsh_model::{Failure, arguments};

use crate::Diff;
use crate::arguments::{Validation, ensure};
use crate::changes::old_and_new;

const AGING_NAMES: [&str; 6] = ["date", "mindays", "maxdays", "warndays", "inactdays", "expire"];

arguments! {
    pub struct Password {
        /// The password's hash, as `openssl passwd -6` prints it. It is never shown.
        password: Secret<Option<String>>,
        /// If false, the password is set only while the user has none.
        enforce_password: bool = true,
        /// Lets the user log in without a password.
        empty_password: bool = false,
        /// Locks the password, or with false unlocks it.
        password_lock: Option<bool>,
        /// Only false is supported: give the hash.
        hash_password: bool = false,
        /// The day on which the password was last changed, counted from 1970.
        date: Option<i64>,
        /// Days before the password may be changed again.
        mindays: Option<i64>,
        /// Days before it must be changed. -1 is never.
        maxdays: Option<i64>,
        /// Days of warning before that.
        warndays: Option<i64>,
        /// Days after that until the account is locked. -1 is never.
        inactdays: Option<i64>,
        /// The day on which the account expires, counted from 1970. -1 is never.
        expire: Option<i64>,
    }
}

impl Password {
    fn aging(&self) -> [Option<i64>; 6] {
        [self.date, self.mindays, self.maxdays, self.warndays, self.inactdays, self.expire]
    }

    fn hash(&self) -> Option<&str> {
        self.password.as_deref().filter(|hash| !hash.is_empty())
    }

    pub fn validate(&self) -> Validation {
        let hashed = !self.hash_password || self.hash().is_none();
        ensure(
            hashed,
            "hash_password",
            "`hash_password` is not supported; give `password` a hash",
        )?;
        let fits = !self.hash().unwrap_or_default().contains([':', '\n', '\0']);
        ensure(fits, "password", "`password` is not a hash: it holds a colon or a newline")
    }

    /// Whether the state says anything about /etc/shadow, which only root can read.
    pub fn is_given(&self) -> bool {
        self.hash().is_some()
            || self.empty_password
            || self.password_lock.is_some()
            || self.aging().iter().any(Option::is_some)
    }

    /// `current` is `None` for a user that is yet to be created.
    pub fn plan(
        &self,
        user: &str,
        current: Option<&Shadow>,
        diff: &mut Diff,
    ) -> Result<(), Failure> {
        let old_hash = current.map_or("!", |shadow| &shadow.hash);
        let hash = self.wanted_hash(old_hash)?;
        let sets_hash = hash != old_hash;
        if sets_hash {
            let same = hash.trim_start_matches('!') == old_hash.trim_start_matches('!');
            diff.changes.set(
                "passwd",
                match () {
                    () if hash.is_empty() => "emptied",
                    () if !same => "changed",
                    () if hash.starts_with('!') => "locked",
                    () => "unlocked",
                },
            );
            diff.actions.push(AccountAction::SetPassword { name: user.into(), hash }.into());
        }
        let old = current.map(|shadow| shadow.aging.fields().map(|days| days.unwrap_or(-1)));
        let mut aging = self.aging();
        for (at, (name, wanted)) in AGING_NAMES.into_iter().zip(&mut aging).enumerate() {
            let old = old.and_then(|old| old.get(at).copied());
            // Setting a password also sets the date.
            wanted.take_if(|days| old == Some(*days) && !(sets_hash && name == "date"));
            diff.changes.extend(wanted.map(|days| (name.into(), old_and_new(old, days).into())));
        }
        if aging.iter().any(Option::is_some) {
            let aging = Aging::from_fields(aging);
            diff.actions.push(AccountAction::SetAging { name: user.into(), aging }.into());
        }
        Ok(())
    }

    fn wanted_hash(&self, old: &str) -> Result<String, Failure> {
        let has_none = matches!(old.trim_start_matches('!'), "" | "*") && !old.is_empty();
        let hash = match self.hash() {
            _ if self.empty_password => "",
            Some(hash) if self.enforce_password || has_none => hash,
            _ => old,
        };
        match (self.password_lock, hash.strip_prefix('!')) {
            (Some(true), None) => Ok(format!("!{hash}")),
            (Some(false), Some("")) => {
                Err(Failure::new("unlocking would leave the account open; give it a `password`"))
            }
            (Some(false), Some(_)) if has_none && hash == old => Ok(hash.to_owned()),
            (Some(false), Some(unlocked)) => Ok(unlocked.to_owned()),
            _ => Ok(hash.to_owned()),
        }
    }
}
