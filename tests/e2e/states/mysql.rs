//! Debian's MariaDB.

use serde_json::json;

use super::{Bench, HOST};
use crate::support::Lab;

const SHOP: &str = r#"
"sh`op": {mysql_database.present: [character_set: utf8, collate: utf8_bin]}
"o'brien": {mysql_user.present: [password: 'first\''secret']}
rights:
  mysql_grants.present: [grant: 'select, insert', database: 'sh`op.*', user: "o'brien", grant_option: true]
watching: {mysql_grants.present: [grant: replication client, database: '*.*', user: "o'brien"]}
"#;

#[test]
fn one_plan_installs_the_server_and_passwords_and_grants_follow() {
    let Some(bench) = Bench::new(Lab::with_systemd(1)) else { return };
    bench.lab.stock(&["mariadb-server"]);
    let server = "mariadb-server: {pkg.installed: [install_recommends: false]}";
    bench.keep_plan(&format!("{server}{SHOP}")).assert_never_says("secret");
    let logs_in = |user: &str, password: &str| {
        let login =
            ["env", &format!("MYSQL_PWD={password}"), "mysql", "-u", user, "-e", "select 1"];
        bench.lab.exec(HOST, &login).run().status.success()
    };
    assert!(logs_in("o'brien", r"first\'secret"));
    let changed = bench.keep_plan(&SHOP.replace("first", "second"));
    assert_eq!(changed.state(HOST, "o'brien")["changes"], json!({"password": "changed"}));
    assert!(logs_in("o'brien", r"second\'secret") && !logs_in("o'brien", r"first\'secret"));

    let grants = || {
        bench.sh(
            r#"mysql -NBr -e "show grants for 'o''brien'@localhost" | grep op | cut -d' ' -f2-5"#,
        )
    };
    assert_eq!(grants(), "SELECT, INSERT ON `sh``op`.*");
    let on = r#"database: 'sh`op.*', user: "o'brien""#;
    bench.keep_plan(&format!(
        "a: {{mysql_grants.present: [grant: [update, select], revoke_first: true, {on}]}}"
    ));
    assert_eq!(grants(), "SELECT, UPDATE ON `sh``op`.*");
    bench.keep_plan(&format!("a: {{mysql_grants.present: [grant: all, {on}]}}"));
    bench.keep_plan(&format!("a: {{mysql_grants.absent: [grant: drop, {on}]}}"));
    bench.keep_plan(&format!("a: {{mysql_grants.absent: [grant: all privileges, {on}]}}"));
    assert_eq!(grants(), "");
    bench.keep_plan(r#"a: {mysql_grants.present: [grant: 'select (User, Host)', database: mysql.db, user: "o'brien"]}"#);

    // root keeps its way in by the socket, and other plugins are compared by logging in.
    bench.sh("mysql -e \"install soname 'auth_ed25519'\"");
    let others = "
        root: {mysql_user.present: [password: root-secret]}
        daemon: {mysql_user.present: [allow_passwordless: true, unix_socket: true]}
        signed: {mysql_user.present: [password: one, auth_plugin: ed25519]}
        ";
    bench.keep_plan(others);
    bench.converge(&others.replace("one", "two"), &["signed"]);
    assert!(logs_in("signed", "two"));
    bench.refuse(
        "
        nobody: {mysql_grants.present: [grant: all, database: '*.*', user: nobody]}
        text: {mysql_grants.present: [grant: 'all on *.* to x; --', database: '*.*', user: root]}
        open: mysql_user.present
        login: {mysql_database.absent: [connection_user: signed, connection_pass: wrong]}
        ",
        &[
            ("nobody", "no account"),
            ("text", "privileges"),
            ("open", "allow_passwordless"),
            ("login", "denied"),
        ],
    );
    bench.keep_plan(r#"{"sh`op": mysql_database.absent, "o'brien": mysql_user.absent}"#);
    assert_eq!(bench.sh("mysql -NB -e \"show databases like 'sh%'; select user from mysql.user where user like 'o%'\""), "");
}
