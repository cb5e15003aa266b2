//! Settings of the whole process, made while it still has one thread.

#![allow(unsafe_code)]

const SYSTEM_PATH: [&str; 6] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

pub fn prepare_process() {
    complete_path();
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    keep_nss_to_files();
}

/// The kernel's id for this boot, and when init started, which is all that a container renews.
pub fn boot() -> String {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let init = read("/proc/1/stat");
    let started = init.rsplit(')').next().and_then(|fields| fields.split_whitespace().nth(19));
    format!("{} {}", read("/proc/sys/kernel/random/boot_id").trim(), started.unwrap_or_default())
}

/// sshd and sudo often leave the `sbin` folders out.
fn complete_path() {
    let path = std::env::var("PATH").unwrap_or_default();
    let mut folders: Vec<&str> = path.split(':').filter(|folder| !folder.is_empty()).collect();
    for folder in SYSTEM_PATH {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    // SAFETY: no other thread exists yet.
    unsafe { std::env::set_var("PATH", folders.join(":")) };
}

/// We make no NSS call. Should a dependency make one, it must not load the host's libraries.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
fn keep_nss_to_files() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for database in [c"passwd", c"group", c"shadow", c"initgroups", c"hosts", c"services"] {
        // SAFETY: both arguments are C strings that live for ever.
        unsafe { __nss_configure_lookup(database.as_ptr(), c"files".as_ptr()) };
    }
}
