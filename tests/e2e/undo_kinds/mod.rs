//! What `undo` brings back besides files.

mod accounts;
mod etcd;
mod foreign;
mod formats;
mod packages;
mod services;
mod settings;
mod workload;

use crate::support::{Finished, Lab, Project};

const HOST: &str = "h1";

/// One lab host, and a script that prints how it stands.
struct Bench {
    lab: Lab,
    project: Project,
    survey: &'static str,
}

impl Bench {
    fn new(lab: Option<Lab>, survey: &'static str) -> Option<Self> {
        lab.map(|lab| Self { lab, project: Project::new(), survey })
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        self.lab.sh(HOST, script)
    }

    fn standing(&self) -> String {
        self.lab.try_sh(HOST, &format!("set +e; exec 2>&1; {}", self.survey.trim())).stdout.clone()
    }

    /// Gives the run's id.
    #[track_caller]
    fn apply(&self, sls: &str) -> String {
        self.project.state("main.sls", sls).on(&self.lab, &["apply", "main"]).run().assert_exit(0);
        self.last_run()
    }

    fn last_run(&self) -> String {
        let runs = self.project.on(&self.lab, &["runs", "list", "--hosts"]).json().run();
        runs.assert_exit(0).json()[0]["id"].as_str().unwrap().to_owned()
    }

    /// No secret of these tests may ever be shown.
    #[track_caller]
    fn undo(&self, arguments: &[&str]) -> Finished {
        let undone = self.project.on(&self.lab, &["undo"]).args(arguments).stdin("y\n").run();
        undone.assert_never_says("SECRET");
        undone
    }

    /// Applies `sls`, and goes back, forth and back again. Gives the run's id and its undo's plan.
    #[track_caller]
    fn round_trip(&self, sls: &str) -> (String, Finished) {
        let before = self.standing();
        let run = self.apply(sls);
        let after = self.standing();
        assert_ne!(before, after);

        let plan = self.undo(&[&run, "--test"]);
        plan.assert_exit(0);
        assert_eq!(self.standing(), after, "the dry run wrote something");
        let undone = self.undo(&[&run, "--confirm"]);
        undone.assert_exit(0);
        assert_eq!(self.standing(), before, "{undone}");
        let undo = self.last_run();
        self.undo(&[&run, "--out", "json"]).assert_exit(0).assert_changed(HOST, &[]);

        let redone = self.undo(&[&undo, "--confirm"]);
        redone.assert_exit(0);
        assert_eq!(self.standing(), after, "{redone}");
        let undone = self.undo(&[&run]);
        undone.assert_exit(0);
        assert_eq!(self.standing(), before, "{undone}");
        (run, plan)
    }

    /// After `script`, an undo of `run` names `subject` and changes nothing.
    #[track_caller]
    fn assert_conflict(&self, run: &str, script: &str, subject: &str) {
        self.sh(script);
        let edited = self.standing();
        self.undo(&[run]).assert_exit(5).assert_says(subject);
        assert_eq!(self.standing(), edited);
    }
}
