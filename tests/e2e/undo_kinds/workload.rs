use std::collections::BTreeSet;

use crate::convergence::{manifest, workload};
use crate::support::{Lab, Project};

#[test]
fn the_benchmark_tree_is_undone_but_for_what_the_plan_names() {
    let Some(lab) = Lab::with_systemd(1) else { return };
    let (project, before) = (Project::new(), manifest(&lab));
    workload(&project, &lab, &["apply"]).run().assert_exit(0);
    let plan = project.on(&lab, &["undo", "--test"]).run();
    plan.assert_exit(0);
    project.on(&lab, &["undo", "--confirm"]).stdin("y\n").run().assert_exit(0);

    let after = manifest(&lab);
    let [before, after] = [&before, &after].map(|it| BTreeSet::from_iter(it.lines()));
    assert_eq!(Vec::from_iter(before.difference(&after)), [&""; 0]);
    for line in after.difference(&before) {
        let path = line.split(' ').find(|word| word.starts_with('/')).expect(line);
        let is_named = |it: &std::path::Path| plan.says(&format!(" {} stays", it.display()));
        assert!(std::path::Path::new(path).ancestors().any(is_named), "{line}\n{plan}");
    }
    lab.assert_clean();
}
