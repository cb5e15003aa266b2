use crate::support::local_hosts;

#[test]
fn a_faulty_pillar_is_refused_with_its_key() {
    let project = local_hosts(&["a", "b"]);
    for (settings, cause) in [
        ("binaries: /k", "control_plane must list at least one"),
        ("control_plane: a, binaries: /k", "control_plane must be a list"),
        ("control_plane: [a]", "binaries must be a folder"),
        ("control_plane: [a], binaries: /k, worker: [b]", "kubernetes:worker is not supported"),
        ("control_plane: [a], binaries: /k, archive: {source: x}", "exclude each other"),
        ("control_plane: [a], archive: {source: x}", "must have source and source_hash"),
        (
            "control_plane: [a], binaries: /k, workers: [b], remove: [b]",
            "remove has b, which is still",
        ),
        ("control_plane: [a], binaries: /k, flags: {etcd: {}}", "flags:etcd is not supported"),
        (
            "control_plane: [a], binaries: /k, flags: {kubelet: [v]}",
            "flags:kubelet must be a mapping",
        ),
        ("control_plane: [a], binaries: /k, dns: {images: x}", "dns:images is not supported"),
        ("control_plane: [a], binaries: /k, service_network: 10.96.0.0/8", "from /12 to /24"),
        (
            "control_plane: [a], binaries: /k, certificates: {days_valid: 30}",
            "less than days_valid",
        ),
        (
            "control_plane: [c], workers: [a], binaries: /k",
            "is in the inventory and can be reached",
        ),
    ] {
        project.common_pillar(&format!("kubernetes: {{{settings}}}"));
        project
            .with_roots(&["show", "lowstate", "kubernetes"])
            .run()
            .assert_exit(3)
            .assert_says(cause);
    }
}
