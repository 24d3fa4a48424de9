//! The file cannot be read.

use crate::lint::check::Check;
use crate::lint::finding::Severity;

pub(in crate::lint) const CHECK: Check = Check {
    code: "unreadable-file",
    severity: Severity::Error,
    title: "The file cannot be read",
    about: "The file is missing, is not JSON or HCL, holds neither a template nor a setting, or passes a \
            limit; or a parameter was given a value that it does not take. The other files are \
            still checked, and the exit status is 2. It cannot be switched off.",
    run: |_| {},
};
