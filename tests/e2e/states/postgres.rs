//! The `postgres_*` states, on Debian's PostgreSQL.

use super::{Bench, HOST};
use crate::support::Lab;

const SITE: &str = r#"
    postgresql: {pkg.installed: [], service.running: [require: [pkg: postgresql]]}
    readers: postgres_group.present
    shop: {postgres_user.present: [password: "it's \\ Ⅸ secret", groups: readers, valid_until: '2099-01-02 03:04']}
    store: {postgres_database.present: [owner: shop, encoding: utf-8, template: template0]}
    reports: {postgres_schema.present: [dbname: store, owner: shop]}
    pg_trgm: {postgres_extension.present: [maintenance_db: store, ext_version: '1.5']}
    usage:
      postgres_privileges.present:
        [name: readers, object_type: schema, object_name: reports, privileges: [USAGE], maintenance_db: store]
    "#;

impl Bench {
    #[track_caller]
    fn sql(&self, database: &str, statements: &str) -> String {
        let psql =
            ["runuser", "-u", "postgres", "--", "psql", "-qAtv", "ON_ERROR_STOP=1", database];
        let done = self.lab.exec(HOST, &psql).stdin(statements).run();
        done.assert_exit(0).stdout.trim_end().to_owned()
    }

    fn logs_in(&self, role: &str, password: &str) -> bool {
        let password = format!("PGPASSWORD={password}");
        let psql = ["env", &password, "psql", "-wh", "localhost", "-U", role, "-l"];
        self.lab.exec(HOST, &psql).run().status.success()
    }
}

#[test]
fn a_server_is_set_up_changed_and_emptied() {
    let Some(bench) = Bench::new(Lab::with_systemd(1)) else { return };
    bench.lab.stock(&["postgresql"]);
    one_plan_installs_the_server_and_fills_it(&bench);
    passwords_are_compared_and_never_shown(&bench);
    privileges_follow_the_objects(&bench);
    names_stay_names(&bench);
    what_cannot_be_done_fails(&bench);
    everything_can_be_removed(&bench);
    bench.lab.assert_clean();
}

fn one_plan_installs_the_server_and_fills_it(bench: &Bench) {
    bench.keep_plan(SITE).assert_never_says("secret");
    assert!(bench.logs_in("shop", r"it's \ Ⅸ secret"));
    assert_eq!(bench.sql("store", "SELECT has_schema_privilege('shop', 'reports', 'USAGE')"), "t");

    // With the server there, only what is inside a planned database is uncertain.
    let second = "
        till: {postgres_user.present: [password: first-word]}
        cash: {postgres_database.present: [owner: till]}
        hstore: {postgres_extension.present: [maintenance_db: cash]}
        ";
    let plan = bench.run(second, &["plan", "main"]);
    assert_eq!(plan.state(HOST, "cash")["changes"]["cash"], "Present");
    assert_eq!(plan.state(HOST, "hstore")["changes"]["known after"], "cash");
    bench.keep_plan(second);
}

fn passwords_are_compared_and_never_shown(bench: &Bench) {
    bench.sql("postgres", "ALTER SYSTEM SET log_statement = 'all'; SELECT pg_reload_conf()");
    let till = |more: &str| format!("till: {{postgres_user.present: [{more}]}}");
    let changed = bench.converge(&till("password: second-word, createdb: true"), &["till"]);
    let changes = changed.assert_never_says("second-word").state(HOST, "till")["changes"].take();
    assert_eq!(changes, serde_json::json!({"till": {"createdb": true, "password": true}}));
    assert!(bench.logs_in("till", "second-word") && !bench.logs_in("till", "first-word"));
    assert_eq!(bench.sh("cat /var/log/postgresql/* | grep -c second-word || true"), "0");

    bench.sql("postgres", "ALTER ROLE till PASSWORD 'own'");
    bench.converge(&till("password: own"), &[]);
    bench.converge(&till("default_password: other"), &[]);
    bench.converge(&till("password: own, encrypted: md5"), &["till"]);
    let hash = bench.sql("postgres", "SELECT 'md5' || md5('owntill')");
    bench.converge(&till(&format!("password: {hash}")), &[]);
    bench.converge(&till("password: own, encrypted: scram-sha-256"), &["till"]);
    let remote = "own: {postgres_database.present: [db_host: localhost, db_user: till]}";
    bench.refuse(remote, &[("own", "no password supplied")]);
    bench.project.common_pillar("postgres.pass: own");
    bench.converge(remote, &["own"]);
    bench.converge(&till("password: ''"), &["till"]);
    assert!(!bench.logs_in("till", "own"));
}

fn privileges_follow_the_objects(bench: &Bench) {
    let state = |function: &str, kind: &str, object: &str, more: &str| {
        format!(
            "till: {{postgres_privileges.{function}: [maintenance_db: store, object_type: {kind}, \
             object_name: '{object}', {more}]}}"
        )
    };
    let all = state("present", "table", "ALL", "privileges: [select, INSERT]");
    bench.converge(&all, &[]);
    bench.sql("store", "CREATE TABLE a (id serial); CREATE FUNCTION f(int) RETURNS int RETURN 1");
    bench.converge(&all, &["till"]);
    bench.sql("store", "CREATE VIEW b AS SELECT 1");
    bench.converge(&all, &["till"]);
    bench.converge(&state("absent", "table", "a", "privileges: [INSERT, DELETE]"), &["till"]);
    assert!(bench.sql("store", r"\dp a").contains("till=r/postgres"));
    for (kind, object, more) in [
        ("table", "a", "privileges: ALL"),
        ("sequence", "a_id_seq", "privileges: USAGE"),
        ("function", "f(integer)", "privileges: EXECUTE"),
        ("database", "store", "privileges: [TEMP]"),
        ("language", "plpgsql", "privileges: USAGE"),
        ("tablespace", "pg_default", "privileges: CREATE"),
        ("group", "readers", ""),
    ] {
        let grantable = format!("grant_option: true, {more}");
        bench.apply(&state("present", kind, object, &grantable)).assert_changed(HOST, &["till"]);
        bench.apply(&state("present", kind, object, &grantable)).assert_changed(HOST, &[]);
        bench.apply(&state("absent", kind, object, more)).assert_changed(HOST, &["till"]);
        bench.apply(&state("absent", kind, object, more)).assert_exit(0).assert_changed(HOST, &[]);
    }
    bench.sql(
        "store",
        "GRANT DELETE ON a TO shop WITH GRANT OPTION; SET ROLE shop; GRANT DELETE ON a TO till",
    );
    let foreign = state("absent", "table", "a", "privileges: DELETE");
    bench.refuse(&foreign, &[("till", "stay as they were")]);

    let handed = "
        store: {postgres_database.present: [owner: till, owner_recurse: true]}
        pg_trgm: {postgres_extension.present: [maintenance_db: store, ext_version: '1.6', schema: reports]}
        ";
    bench.converge(handed, &["store", "pg_trgm"]);
    let owners =
        "SELECT DISTINCT relowner::regrole FROM pg_class WHERE relname IN ('a', 'a_id_seq', 'b')";
    assert_eq!(bench.sql("store", owners), "till");
}

fn names_stay_names(bench: &Bench) {
    let odd = r#"
        {% set name = 'host=x O\'Neil "é"; \\q :a $$' | json %}
        role: {postgres_user.present: [name: {{ name }}]}
        db: {postgres_database.present: [name: {{ name }}, owner: {{ name }}]}
        schema: {postgres_schema.present: [name: {{ name }}, dbname: {{ name }}]}
        grant:
          postgres_privileges.present:
            [name: {{ name }}, object_type: schema, object_name: {{ name }}, maintenance_db: {{ name }}, privileges: ALL]
        "#;
    bench.converge(odd, &["role", "db", "schema", "grant"]);
    let found = bench.sql("postgres", "SELECT datname FROM pg_database WHERE datname LIKE 'host%'");
    assert_eq!(found, r#"host=x O'Neil "é"; \q :a $$"#);
}

fn what_cannot_be_done_fails(bench: &Bench) {
    let sls = "
        store: {postgres_database.present: [encoding: LATIN1]}
        half: {postgres_user.present: [groups: [nobody]]}
        lacking: postgres_extension.present
        till: postgres_user.absent
        main: {postgres_cluster.present: [version: VERSION, port: 1]}
        ";
    let failures = [
        ("store", "has the encoding UTF8"),
        ("half", "there is no role `nobody`"),
        ("lacking", "no extension lacking"),
        ("till", "cannot be dropped"),
        ("main", "has the port 5432"),
    ];
    bench.refuse(&sls.replace("VERSION", &bench.sh("ls /usr/lib/postgresql")), &failures);
}

fn everything_can_be_removed(bench: &Bench) {
    let version = bench.sh("ls /usr/lib/postgresql");
    bench.sh("cd /; runuser -u postgres -- psql store -c 'SELECT pg_sleep(600)' &>/dev/null &");
    let sls = format!(
        "
        pg_trgm: {{postgres_extension.absent: [maintenance_db: store]}}
        reports: {{postgres_schema.absent: [dbname: store]}}
        second: {{postgres_cluster.present: [version: {version}, port: 5544, locale: C.UTF-8]}}
        "
    );
    bench.converge(&sls, &["pg_trgm", "reports", "second"]);
    let sls = format!(
        "
        store: postgres_database.absent
        shop: postgres_user.absent
        readers: postgres_group.absent
        second: {{postgres_cluster.absent: [version: {version}]}}
        "
    );
    bench.converge(&sls, &["store", "shop", "readers", "second"]);
}
