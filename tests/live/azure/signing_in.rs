//! Signing in. `clients::az` tries the login of the real `az`.

use super::stand_in::{Namespace, StandIn};
use super::{UNAVAILABLE, assert_says};

#[test]
fn a_workload_identity_signs_in_with_its_token_file() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let folder =
        azure.serve().env("AZURE_CLIENT_SECRET", "").env("AZURE_FEDERATED_TOKEN_FILE", "token");
    folder.write("token", "signed-by-the-cluster");
    folder.run(&["azure", "fetch", &id, "--out", "past", "--days", "1"]).ok();
    assert_says(&azure.world().sign_ins[0], "client_assertion=signed-by-the-cluster");
}

#[test]
fn with_no_login_at_all_it_says_how_to_get_one() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    // An empty folder for a path, so that no `az` of this machine's is found.
    let folder = azure.serve().env("AZURE_CLIENT_SECRET", "");
    let empty = folder.path("");
    let error = folder.env("PATH", empty).run(&["azure", "fetch", &id, "--out", "past"]).failed(1);
    assert_says(error, "az login");
    assert_eq!(azure.world().reads, 0);
}

#[test]
fn an_outage_of_the_sign_in_service_is_waited_out() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    azure.world().faults.push(("/token", UNAVAILABLE));
    azure.serve().run(&["azure", "fetch", &id, "--out", "past", "--days", "1"]).ok();
    assert!(azure.world().faults.is_empty());
}
