//! What a step's requisites say about it, by Salt's rules.

use saltmarsh_model::program::{Condition, Source};
use saltmarsh_model::{RequisiteKind as Kind, Standing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Run {
        watched_change: bool,
        doubt: Option<Doubt>,
    },
    /// Requisites of this kind did not call for it.
    Skip {
        kind: Kind,
        doubt: Option<Doubt>,
    },
    Block(Source),
}

/// Dry run: the step runs only if this comes about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    Fails(Source),
    Changes(Source),
}

const WATCH: &[Kind] = &[Kind::Watch, Kind::WatchAny, Kind::Listen];
const ONCHANGES: &[Kind] = &[Kind::OnChanges, Kind::OnChangesAny];
const ONFAIL: &[Kind] = &[Kind::OnFail, Kind::OnFailAny, Kind::OnFailAll];

/// Whether such a requisite lets a state run only on a change or a failure.
pub(crate) fn is_trigger(kind: Kind) -> bool {
    ONCHANGES.contains(&kind) || ONFAIL.contains(&kind)
}

struct Targets<'a>(&'a [(Condition, Standing)]);

impl Targets<'_> {
    fn find(&self, kinds: &[Kind], test: impl Fn(Standing) -> bool) -> Option<Source> {
        self.0.iter().find_map(|&(condition, standing)| match condition {
            Condition::Requisite(kind, source) if kinds.contains(&kind) && test(standing) => {
                Some(source)
            }
            _ => None,
        })
    }

    fn any(&self, kinds: &[Kind], test: impl Fn(Standing) -> bool) -> bool {
        self.find(kinds, test).is_some()
    }

    fn has(&self, kinds: &[Kind]) -> bool {
        self.any(kinds, |_| true)
    }

    fn blocker(&self) -> Option<Source> {
        let stopped = self.0.iter().find(|(c, s)| matches!(c, Condition::Turn(_)) && s.failed);
        let strict = [Kind::Require, Kind::Watch, Kind::Prereq, Kind::Prerequired];
        let none_of = |kind| {
            let one_met = self.any(&[kind], |s| !s.failed && s.ran);
            self.find(&[kind], |s| s.failed).filter(|_| !one_met)
        };
        (stopped.map(|(turn, _)| turn.source()))
            .or_else(|| self.find(&strict, |s| s.failed))
            .or_else(|| none_of(Kind::RequireAny))
            .or_else(|| none_of(Kind::WatchAny))
    }

    /// Whether `onfail` holds the step back, if `fails` says which targets fail.
    fn onfail_holds_back(&self, fails: impl Fn(Standing) -> bool + Copy) -> bool {
        let none_failed =
            |kind| self.any(&[kind], |s| !fails(s)) && !self.any(&[kind], |s| fails(s) && s.ran);
        none_failed(Kind::OnFail)
            || none_failed(Kind::OnFailAny)
            || self.any(&[Kind::OnFailAll], |s| !fails(s))
    }

    /// Unless one of these targets is sure to change, a doubtful one leaves the matter open.
    fn doubt_about_change(&self, kinds: &[Kind]) -> Option<Doubt> {
        let certain = self.any(kinds, |s| is_change(s) && !s.doubtful);
        self.find(kinds, |s| s.doubtful && !s.failed).filter(|_| !certain).map(Doubt::Changes)
    }
}

fn is_change(standing: Standing) -> bool {
    standing.changed && !standing.failed
}

/// The requisites that are sure to call for the step.
pub(crate) fn triggers(targets: &[(Condition, Standing)]) -> Vec<(Kind, Source)> {
    let trigger = |&(condition, standing): &(Condition, Standing)| {
        let Condition::Requisite(kind, source) = condition else { return None };
        let calls = match kind {
            Kind::Prereq => standing.pending,
            _ if ONFAIL.contains(&kind) => standing.failed,
            _ => (WATCH.contains(&kind) || ONCHANGES.contains(&kind)) && is_change(standing),
        };
        (calls && !standing.doubtful).then_some((kind, source))
    };
    targets.iter().filter_map(trigger).collect()
}

/// `owed` says that an earlier run changed a watched state and never got to this one.
pub fn decide(targets: &[(Condition, Standing)], listener: bool, owed: bool) -> Verdict {
    let targets = Targets(targets);
    let skip = |kind, triggers| Verdict::Skip { kind, doubt: targets.doubt_about_change(triggers) };
    let heard = targets.any(&[Kind::Listen], |s| s.changed);
    if listener && !heard && !owed {
        return skip(Kind::Listen, WATCH);
    }
    if let Some(source) = targets.blocker() {
        return Verdict::Block(source);
    }
    if targets.has(&[Kind::Prereq]) && !targets.any(&[Kind::Prereq], |s| s.pending) {
        return skip(Kind::Prereq, &[Kind::Prereq]);
    }

    let owed_onchanges = owed && !targets.any(ONCHANGES, |s| s.failed);
    let onchanges_met =
        targets.has(ONCHANGES) && (owed_onchanges || targets.any(ONCHANGES, is_change));
    let watched_change = heard || targets.has(WATCH) && (owed || targets.any(WATCH, is_change));
    // As in Salt, a step that both `onchanges` and `watch` call for runs despite its `onfail`.
    let onfail_applies = !(onchanges_met && watched_change);
    if onfail_applies && targets.onfail_holds_back(|s| s.failed || s.pending) {
        return skip(Kind::OnFail, &[]);
    }
    if targets.has(ONCHANGES) && !onchanges_met {
        return skip(Kind::OnChanges, ONCHANGES);
    }

    let needs_failure = onfail_applies && targets.onfail_holds_back(|s| s.failed);
    let doubt = (targets.find(ONFAIL, |s| s.pending).filter(|_| needs_failure).map(Doubt::Fails))
        .or_else(|| targets.doubt_about_change(ONCHANGES).filter(|_| !owed))
        .or_else(|| targets.doubt_about_change(WATCH).filter(|_| !owed));
    Verdict::Run { watched_change, doubt }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OK: Standing =
        Standing { failed: false, changed: false, ran: true, pending: false, doubtful: false };
    const CHANGED: Standing = Standing { changed: true, ..OK };
    const FAILED: Standing = Standing { failed: true, ..OK };
    const PENDING: Standing = Standing { pending: true, ..CHANGED };

    fn verdict(targets: &[(Kind, Standing)], owed: bool) -> Verdict {
        let targets = targets.iter().enumerate();
        let targets: Vec<_> = targets
            .map(|(n, (kind, s))| (Condition::Requisite(*kind, Source::Step(n)), *s))
            .collect();
        decide(&targets, false, owed)
    }

    #[test]
    fn a_failed_onchanges_target_skips_rather_than_blocks() {
        assert_eq!(
            verdict(&[(Kind::OnChanges, FAILED)], false),
            Verdict::Skip { kind: Kind::OnChanges, doubt: None }
        );
        assert_eq!(verdict(&[(Kind::Watch, FAILED)], false), Verdict::Block(Source::Step(0)));
    }

    #[test]
    fn a_debt_stands_for_a_change_but_not_for_a_requisite() {
        let reacts = Verdict::Run { watched_change: true, doubt: None };
        assert_eq!(verdict(&[(Kind::Watch, OK)], true), reacts);
        let blocked = verdict(&[(Kind::Watch, OK), (Kind::Require, FAILED)], true);
        assert_eq!(blocked, Verdict::Block(Source::Step(1)));
    }

    #[test]
    fn a_dry_run_says_that_onfail_hangs_on_a_pending_state() {
        let doubt = Some(Doubt::Fails(Source::Step(1)));
        let planned = verdict(&[(Kind::OnFail, OK), (Kind::OnFail, PENDING)], false);
        assert_eq!(planned, Verdict::Run { watched_change: false, doubt });
        assert_eq!(
            verdict(&[(Kind::OnFail, CHANGED)], false),
            Verdict::Skip { kind: Kind::OnFail, doubt: None }
        );
    }
}
