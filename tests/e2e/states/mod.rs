//! The state functions on real hosts. What Salt's records cover is in the conformance cases.

mod accounts;
mod aggregation;
mod apt_faults;
mod archives;
mod commands;
mod dnf;
mod dnf_repositories;
mod docker;
mod edits;
mod files;
mod generated;
mod guards;
mod keywords;
mod library;
mod linked;
mod logins;
mod losses;
mod modules;
mod mounts;
mod mysql;
mod packages;
mod parallel;
mod postgres;
mod reloads;
mod repositories;
mod server_roles;
mod services;
mod system;
mod tools;
mod transactions;
mod waits;
mod zypper;

use crate::support::{Finished, Lab, Project};

const HOST: &str = "h1";

/// One lab host, and a project whose only SLS is rewritten for each step.
struct Bench {
    lab: Lab,
    project: Project,
}

impl Bench {
    fn new(lab: Option<Lab>) -> Option<Self> {
        lab.map(|lab| Self { lab, project: Project::new() })
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        self.lab.sh(HOST, script).trim_end().to_owned()
    }

    #[track_caller]
    fn run(&self, sls: &str, arguments: &[&str]) -> Finished {
        self.project.state("main.sls", sls).on(&self.lab, arguments).json().run()
    }

    #[track_caller]
    fn apply(&self, sls: &str) -> Finished {
        self.run(sls, &["apply", "main"])
    }

    /// Checks that a dry run and then a real one change just `ids`, and a further one nothing.
    #[track_caller]
    fn converge(&self, sls: &str, ids: &[&str]) -> Finished {
        self.run(sls, &["apply", "main", "--test"]).assert_exit(0).assert_changed(HOST, ids);
        let applied = self.apply(sls);
        applied.assert_exit(0).assert_changed(HOST, ids);
        self.apply(sls).assert_exit(0).assert_changed(HOST, &[]);
        applied
    }

    /// Saves a plan and applies it, and checks that a further plan is empty.
    #[track_caller]
    fn keep_plan(&self, sls: &str) -> Finished {
        let file = self.project.path("saved.plan");
        let file = file.to_str().unwrap();
        self.run(sls, &["plan", "main", "-o", file]).assert_exit(2).assert_failed(HOST, &[]);
        let apply = self.project.saltmarsh(&["apply", "--plan", file]);
        let applied = self.lab.on_controller(apply).json().run();
        applied.assert_exit(0);
        self.run(sls, &["plan", "main"]).assert_exit(0);
        applied
    }

    /// Checks that each state fails, with a comment that holds its text.
    #[track_caller]
    fn refuse(&self, sls: &str, failures: &[(&str, &str)]) {
        let run = self.apply(sls);
        run.assert_failed(HOST, &Vec::from_iter(failures.iter().map(|(id, _)| *id)));
        for (id, text) in failures {
            run.assert_comment(HOST, id, text);
        }
    }
}
