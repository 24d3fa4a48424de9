//! A network of a test's own, with nothing but loopback.

use std::process::Command;
use std::{env, thread};

use crate::harness::Run;

const IS_INSIDE: &str = "AUTOBUS_TEST_IN_OWN_NETWORK";

/// Runs the calling test again in a new network namespace, and `test` only there. So it can listen
/// on every address and on fixed ports, as a container does, and can reach nothing else.
pub(super) fn in_own_network(test: impl FnOnce()) {
    if env::var_os(IS_INSIDE).is_some() {
        Run::of(Command::new("ip").args(["link", "set", "lo", "up"])).ok();
        return test();
    }
    let mut again = Command::new("unshare");
    again.arg("--net").arg(env::current_exe().unwrap()).env(IS_INSIDE, "1");
    again.args(["--include-ignored", "--exact", thread::current().name().unwrap()]);
    let report = Run::of(&mut again).ok();
    assert!(report.contains(" 1 passed;"), "{report}");
}
