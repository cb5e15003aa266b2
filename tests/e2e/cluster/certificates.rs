//! x509.*, with OpenSSL as the judge.

use crate::support::{Finished, Lab, Project};

const AUTHORITY_AND_LEAF: &str = "
    {% if grains.id == 'h1' %}
    /pki/ca.key:
      x509.private_key_managed: [makedirs: true]
    /pki/ca.crt:
      x509.certificate_managed:
        - signing_private_key: /pki/ca.key
        - CN: Test authority
        - basicConstraints: critical, CA:true
        - keyUsage: critical, keyCertSign
        - days_valid: 365
    {% else %}
    /pki/web.key:
      x509.private_key_managed: [algo: ec, keysize: {{ pillar.get('size', 256) }}, makedirs: true]
    /pki/web.crt:
      x509.certificate_managed:
        - private_key: /pki/web.key
        - ca_server: h1
        - signing_private_key: /pki/ca.key
        - signing_cert: /pki/ca.crt
        - CN: web.example
        - subjectAltName: {{ pillar.get('names') | json }}
        - days_valid: {{ pillar.get('days', 30) }}
        - days_remaining: {{ pillar.get('remaining', 7) }}
        - require:
          - x509: /pki/ca.crt
            hosts: h1
    {% endif %}
";

#[test]
fn certificates_are_signed_across_hosts_and_renewed() {
    let Some(lab) = Lab::up(2) else { return };
    let project = Project::new();
    project.state("main.sls", AUTHORITY_AND_LEAF);
    let run = |verb, pillar| project.on(&lab, &[verb, "main", "--pillar", pillar]).json().run();
    let verify = |check| {
        lab.sh(
            "h2",
            &format!("openssl verify -x509_strict -CAfile /pki/ca.crt {check} /pki/web.crt"),
        )
    };

    run("plan", "{}").assert_exit(2);
    assert!(!lab.exists("h1", "/pki"));
    run("apply", "{}").assert_exit(0).assert_never_says("PRIVATE KEY");
    lab.write("h2", "/pki/ca.crt", &lab.read("h1", "/pki/ca.crt"));
    verify("-verify_hostname web.example");
    lab.sh("h2", "openssl x509 -in /pki/web.crt -noout -ext subjectAltName | grep DNS:web.example");
    assert_eq!(
        lab.sh("h2", "openssl pkey -in /pki/web.key -noout; stat -c %a /pki/web.key"),
        "400"
    );
    run("apply", "{}").assert_changed("h1", &[]).assert_changed("h2", &[]);

    let renewal = r#"{"days": 90, "remaining": 40}"#;
    run("apply", renewal).assert_changed("h2", &["/pki/web.crt"]).assert_says("as it expires on");
    lab.sh("h2", "openssl x509 -in /pki/web.crt -checkend $((89 * 86400))");
    run("apply", renewal).assert_changed("h2", &[]);

    let changed = r#"{"size": 384, "names": "DNS:web.example, IP:10.77.0.2"}"#;
    run("plan", changed).assert_exit(2).assert_changed("h2", &["/pki/web.key", "/pki/web.crt"]);
    run("apply", changed).assert_exit(0).assert_changed("h2", &["/pki/web.key", "/pki/web.crt"]);
    verify("-verify_ip 10.77.0.2");

    lab.write("h2", "/pki/web.key", "precious");
    run("apply", changed).assert_comment("h2", "/pki/web.key", "overwrite");
    assert_eq!(lab.read("h2", "/pki/web.key"), "precious");
}

#[test]
fn x509_valid_names_what_a_client_would_refuse() {
    let Some(lab) = Lab::up(1) else { return };
    lab.sh(
        "h1",
        "
        mkdir /pki && cd /pki
        openssl ecparam -name prime256v1 -genkey -out key
        openssl req -x509 -key key -subj /CN=authority -out ca
        openssl req -new -key key -subj /CN=localhost -out request
        sign() { openssl x509 -req -in request -CA ca -CAkey key \"$@\"; }
        echo subjectAltName=DNS:localhost >names
        sign -extfile names -out good
        sign -extfile names -days -1 -out expired
        sign -out nameless
        serve() { setsid --fork openssl s_server -www -key key -cert $1 -accept $2 &>/dev/null; }
        serve good 8443
        serve nameless 8444
        until : </dev/tcp/127.0.0.1/8443 && : </dev/tcp/127.0.0.1/8444; do sleep 0.1; done
    ",
    );
    let project = Project::new();
    project.state(
        "main.sls",
        "
        file: {x509.valid: [name: /pki/good, ca: /pki/ca, hostname: localhost]}
        server: {x509.valid: [name: 'https://localhost:8443', ca: /pki/ca]}
        chain: {x509.valid: [name: /pki/good]}
        name: {x509.valid: [name: '127.0.0.1:8443', ca: /pki/ca]}
        expired: {x509.valid: [name: /pki/expired, ca: /pki/ca]}
        soon: {x509.valid: [name: /pki/good, ca: /pki/ca, days_remaining: 60]}
        nameless: {x509.valid: [name: 'localhost:8444', ca: /pki/ca]}
        absent: {x509.valid: [name: /pki/absent]}
    ",
    );
    let faults = [
        ("chain", "no chain to a trusted authority"),
        ("name", "is not valid for 127.0.0.1, only for DNS:localhost"),
        ("expired", "expired on"),
        ("soon", "in less than 60 days"),
        ("nameless", "no subject alternative name (SAN)"),
        ("absent", "does not exist"),
    ];
    for verb in ["plan", "apply"] {
        let run: Finished = project.on(&lab, &[verb, "main"]).json().run();
        run.assert_failed("h1", &faults.map(|(id, _)| id));
        for (id, fault) in faults {
            run.assert_comment("h1", id, fault);
        }
    }
}

#[test]
fn arguments_and_pillar_that_make_no_sense_are_named() {
    let project = Project::new();
    for (state, complaint) in [
        ("x509.private_key_managed: [keysize: 512]", "`keysize` must be"),
        ("x509.private_key_managed: [passphrase: x]", "`passphrase` is not supported"),
        ("x509.certificate_managed: [signing_private_key: /k, private_key: /l]", "`signing_cert`"),
        ("x509.certificate_managed: [signing_private_key: /k, subjectAltName: 'IP:x']", "`IP:x`"),
        ("etcd.key_present: [value: 1, endpoints: 'ftp://x']", "not an http or https URL"),
        ("cni.configured: [network: 10.244.0.1/16]", "a network such as"),
        ("cni.configured: [network: 10.244.0.0/16, subnet_length: 8]", "`subnet_length`"),
    ] {
        project.state("main.sls", &format!("$ROOT/it: {{{state}}}"));
        let plan = project.local(&["plan", "main"]).run();
        assert!(!plan.assert_says(complaint).status.success());
    }
    for (pillar, complaint) in [
        ("{}", "etcd:members must be a list"),
        ("etcd: {members: [local], tsl: false}", "etcd:tsl is not supported"),
        (
            "etcd: {members: [local], config: {force_new_cluster: true}}",
            "cannot set force-new-cluster",
        ),
    ] {
        project.common_pillar(pillar);
        project.local(&["show", "lowstate", "etcd"]).run().assert_exit(3).assert_says(complaint);
    }
}

const WITH_POLICY: &str = "
    {% if grains.id == 'h1' %}
    /pki/ca.key: {x509.private_key_managed: [makedirs: true, verbose: false, passphrase: null]}
    /pki/ca.crt:
      x509.certificate_managed:
        - signing_private_key: /pki/ca.key
        - CN: Test authority
        - basicConstraints: critical CA:true
        - keyUsage: critical cRLSign, keyCertSign
    /etc/salt/minion.d/policies.conf:
      file.managed:
        - makedirs: true
        - contents: |
            x509_signing_policies:
              web:
                - minions: {{ pillar.get('served', 'h*') }}
                - signing_private_key: /pki/ca.key
                - signing_cert: /pki/ca.crt
                - O: Shop
                - basicConstraints: critical CA:false
                - authorityKeyIdentifier: keyid,issuer:always
                - copypath: /pki/issued
    {% else %}
    /pki/web.key: {x509.private_key_managed: [algo: {{ pillar.get('algo', 'ec') }}, makedirs: true, backup: true]}
    /pki/web.pub: {file.managed: [contents: '__slot__:salt:x509.get_public_key(/pki/web.key)']}
    {% for key in ['key', 'pub'] %}
    /pki/{{ key }}.crt:
      x509.certificate_managed:
        - public_key: /pki/web.{{ key }}
        - ca_server: h1
        - signing_policy: web
        - CN: web.example
        - O: Mine
        - basicConstraints: CA:true
        - backup: true
        - require: [{file: /etc/salt/minion.d/policies.conf, hosts: h1}]
    {% endfor %}
    {% endif %}
";

#[test]
fn a_signing_policy_counts_more_than_the_request() {
    let Some(lab) = Lab::up(2) else { return };
    let project = Project::new();
    project.state("main.sls", WITH_POLICY);
    let run = |verb, pillar| project.on(&lab, &[verb, "main", "--pillar", pillar]).json().run();
    run("plan", "{}").assert_exit(2);
    run("apply", "{}").assert_exit(0);
    run("plan", "{}").assert_exit(0);
    run("apply", r#"{"algo": "rsa"}"#).assert_exit(0);
    assert_eq!(lab.sh("h2", "grep -rl BEGIN /var/lib/saltmarsh/file_backup | wc -l"), "3");

    let squashed = lab.read("h1", "/pki/ca.crt").replace('\n', "");
    project.state("ca.sls", &format!("/pki/ca.crt: {{x509.pem_managed: [text: '{squashed}']}}"));
    project
        .on(&lab, &["apply", "ca"])
        .json()
        .run()
        .assert_changed("h1", &[])
        .assert_changed("h2", &["/pki/ca.crt"]);
    for name in ["key", "pub"] {
        lab.sh("h2", &format!("cd /pki; openssl verify -CAfile ca.crt {name}.crt; openssl x509 -noout -pubkey -in {name}.crt | cmp - web.pub"));
        let text = lab.sh("h2", &format!("openssl x509 -noout -text -in /pki/{name}.crt"));
        assert!(text.contains("O = Shop, CN = web.example") && text.contains("CA:FALSE"), "{text}");
    }
    run("apply", r#"{"algo": "rsa", "served": "db*"}"#).assert_comment(
        "h2",
        "/pki/key.crt",
        "only for `db*`",
    );
}

#[test]
fn plans_and_applies_warn_of_certificates_that_soon_expire() {
    let Some(lab) = Lab::up(1) else { return };
    let project = Project::new();
    project.state("main.sls", "
        {% set warn = 'warn_days: ' ~ pillar.warn if 'warn' in pillar else '' %}
        /pki/key: {x509.private_key_managed: [algo: ec, makedirs: true]}
        /pki/signer:
          x509.authority_managed: [private_key: /pki/key, root: /pki/root, hosts: [h1], CN: own, days_valid: 25, {{ warn }}]
        /pki/leaf:
          x509.certificate_managed: [signing_private_key: /pki/key, signing_cert: /pki/signer, CN: leaf,
            days_valid: 20, days_remaining: {{ pillar.get('remaining', 7) }}, {{ warn }}]
        check: {x509.valid: [name: /pki/leaf, ca: /pki/root, {{ warn }}]}
    ");
    let run = |verb, pillar| project.on(&lab, &[verb, "main", "--pillar", pillar]).run();
    run("apply", "{}").assert_exit(0);
    let end =
        lab.sh("h1", "date -uI -d \"$(openssl x509 -in /pki/leaf -noout -enddate | cut -d= -f2)\"");
    for verb in ["plan", "apply"] {
        run(verb, "{}")
            .assert_exit(0)
            .assert_says(&format!("warning: the certificate /pki/leaf expires on {end}; a run in"))
            .assert_says(&format!("warning: the certificate of /pki/leaf expires on {end}"))
            .assert_says("warning: the root certificate in /pki/root expires on")
            .assert_says("warning: CN=own root, an issuer of /pki/leaf, expires on");
        run(verb, r#"{"warn": 10}"#).assert_exit(0).assert_never_says("warning");
    }
    run("plan", r#"{"remaining": 21}"#)
        .assert_says(&format!("issued, as it expires on {end}"))
        .assert_says("an apply renews it");

    lab.sh("h1", "cd /pki; openssl req -new -key key -subj /CN=old | openssl x509 -req -CA root -CAkey key -out old");
    project.state("old.sls", "/pki/old: {x509.valid: [ca: /pki/root]}");
    let old = project.on(&lab, &["apply", "old"]).run();
    old.assert_exit(1).assert_says("X.509 version 1").assert_never_says("UnsupportedCertVersion");
    project.on(&lab, &["plan", "old", "-t", "h1,h2"]).run().assert_says("`L@h1,h2`");
}
