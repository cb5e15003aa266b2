//! Turns rollouts into edges: each batch of hosts waits at a gate for the batch before it.

use indexmap::IndexMap;
use saltmarsh_model::options::Share;
use saltmarsh_model::program::Condition;
use saltmarsh_model::{Diagnostic, Location};

use super::draft::Draft;
use super::types::{Batching, HostStates, Member, Role, Rule, StateRef};

#[derive(Default)]
struct Section<'a> {
    batch: Option<(Share, &'a Location)>,
    max_fail: Option<(Share, &'a Location)>,
    location: Location,
    members: Vec<Member>,
}

/// How an undo's rollouts differ from a run's.
#[derive(Default)]
pub struct Course {
    /// The last host goes first.
    pub is_reversed: bool,
    /// For each host, how many of its first steps `--batch` does not hold back.
    pub exempt: Vec<usize>,
}

pub fn add(draft: &mut Draft<'_>, batching: Option<Batching>, course: &Course) {
    let targets = draft.hosts.iter().enumerate().filter(|(_, states)| states.role == Role::Target);
    let mut targets = Vec::from_iter(targets);
    if course.is_reversed {
        targets.reverse();
    }
    let targets = targets.into_iter();
    let mut sections: IndexMap<&str, Section> = IndexMap::new();
    for (host, states) in targets.clone() {
        for (step, rollout) in states.rollouts {
            let location = states.chunks[*step].location_of("rollout");
            let section = (sections.entry(&rollout.group))
                .or_insert_with(|| Section { location: location.clone(), ..Section::default() });
            let conflicts = [
                agree(&mut section.batch, rollout.batch, "batch", location),
                agree(&mut section.max_fail, rollout.max_fail, "max_fail", location),
            ];
            draft.faults.add(states.id, conflicts.into_iter().flatten());
            match section.members.last_mut().filter(|member| member.host == host) {
                Some(member) => member.steps.push(*step),
                None => {
                    section.members.push(Member { host, role: Role::Target, steps: vec![*step] })
                }
            }
        }
    }

    for (group, Section { batch, max_fail, location, members }) in sections {
        let batching = Batching {
            batch: batch.map_or(Share::Hosts(1), |(share, _)| share),
            max_fail: max_fail.map_or(Share::Hosts(0), |(share, _)| share),
        };
        chain(draft, &format!("rollout {group}"), &members, batching, &location);
    }
    if let Some(batching) = batching {
        let whole = |(host, states): (usize, &HostStates)| Member {
            host,
            role: Role::Target,
            steps: (course.exempt.get(host).copied().unwrap_or(0)..states.chunks.len()).collect(),
        };
        let members: Vec<Member> =
            targets.map(whole).filter(|member| !member.steps.is_empty()).collect();
        chain(draft, "--batch", &members, batching, &Location::default());
    }
}

/// One state of a group may give a setting for all, but two must not differ.
fn agree<'a>(
    known: &mut Option<(Share, &'a Location)>,
    given: Option<Share>,
    setting: &str,
    location: &'a Location,
) -> Option<Diagnostic> {
    let (first, first_location) = *known.get_or_insert((given?, location));
    (given != Some(first)).then(|| {
        Diagnostic::error(format!("the states of one rollout group disagree on `{setting}`"))
            .at(location.clone())
            .label(first_location.clone(), "it is first set here")
    })
}

fn chain(
    draft: &mut Draft<'_>,
    rollout: &str,
    members: &[Member],
    batching: Batching,
    location: &Location,
) {
    let batches: Vec<&[Member]> = members.chunks(batching.batch.of(members.len()).max(1)).collect();
    let max_fail = batching.max_fail.of(members.len());
    let mut previous = None;
    for (done, pair) in batches.windows(2).enumerate() {
        let rule = Rule::Turn { rollout: rollout.to_owned(), max_fail, previous };
        let label = format!("{rollout}, batch {} of {}", done + 1, batches.len());
        let gate = draft.add_gate(rule, label, pair[0].to_vec(), location);
        for Member { host, steps, .. } in pair[1] {
            for &step in steps {
                draft.add_condition(StateRef { host: *host, step }, Condition::Turn(gate));
            }
        }
        previous = Some(gate);
    }
}
