//! `autobus env`: the shell lines that point Azure's own tools at this server.

use std::collections::BTreeMap;
use std::io::IsTerminal;

use autobus_server::Credentials;
use autobus_server::wire::Standing;
use serde::Serialize;

use super::identity::Who;
use crate::client::Data;
use crate::output::{Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The tool to point here
    tool: Tool,

    #[command(flatten)]
    who: Who,

    #[command(flatten)]
    data: Data,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Tool {
    /// The Azure CLI, which also deploys Bicep
    Az,
    /// Terraform or OpenTofu, with the azurerm provider
    #[value(alias = "tofu")]
    Terraform,
}

/// What to set, and then what to run.
#[derive(Serialize)]
struct Setup {
    variables: BTreeMap<&'static str, String>,
    commands: Vec<String>,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let client = args.data.connect()?;
    let Credentials { client_id, client_secret } = args.who.credentials(&client)?;
    let Standing { tenant_id, subscription_id, .. } = client.standing()?;
    let api_url = client.origin.origin().ascii_serialization();
    // A server elsewhere has a certificate that this machine trusts already.
    let trust =
        |variable| client.ca_file.as_ref().map(|file| (variable, file.display().to_string()));
    let folder = args.data.folder()?;
    let own_folder = |name: &str| folder.join(name).display().to_string();

    let (setup, untouched) = match args.tool {
        Tool::Az => {
            let config = own_folder(&format!("az-{}", args.who.role().name()));
            let cloud = format!("--name autobus --endpoint-resource-manager {}", quote(&api_url));
            let [id, secret, tenant] =
                [client_id, client_secret, tenant_id].map(|word| quote(&word));
            let stale = ["config", "clouds.config", "msal_token_cache.json"]
                .map(|file| quote(&format!("{config}/{file}")));
            let commands = vec![
                // Tokens from before a rotation, or a cloud on the port of an earlier run, would be reused.
                format!("rm -f {}", stale.join(" ")),
                format!("az cloud register {cloud}"),
                "az cloud set --name autobus --only-show-errors".to_owned(),
                format!(
                    "az login --service-principal --username {id} --password {secret} --tenant {tenant} --output none"
                ),
            ];
            let variables = [("AZURE_CONFIG_DIR", config)]
                .into_iter()
                .chain(trust("REQUESTS_CA_BUNDLE"))
                .collect();
            (Setup { variables, commands }, "Your own Azure login is")
        }
        Tool::Terraform => {
            let variables = [
                ("ARM_METADATA_HOSTNAME", api_url.trim_start_matches("https://").to_owned()),
                ("ARM_ENVIRONMENT", "autobus".to_owned()),
                ("ARM_TENANT_ID", tenant_id),
                ("ARM_SUBSCRIPTION_ID", subscription_id),
                ("ARM_CLIENT_ID", client_id),
                ("ARM_CLIENT_SECRET", client_secret),
                ("ARM_RESOURCE_PROVIDER_REGISTRATIONS", "none".to_owned()),
                ("ARM_USE_CLI", "false".to_owned()),
                ("ARM_USE_MSI", "false".to_owned()),
                ("TF_DATA_DIR", own_folder("terraform")),
                // In the state of production, a refresh from here would find every resource gone.
                ("TF_WORKSPACE", "autobus".to_owned()),
            ];
            (
                Setup {
                    variables: variables.into_iter().chain(trust("SSL_CERT_FILE")).collect(),
                    commands: Vec::new(),
                },
                "Your own Azure login and Terraform state are",
            )
        }
    };
    format.print(&setup, |Setup { variables, commands }| {
        let exports =
            variables.iter().map(|(name, value)| format!("export {name}={}", quote(value)));
        // With semicolons and no comment, it still works when an unquoted `$(...)` has joined its
        // lines. Failing silently there would send the next command to the real Azure.
        exports.chain(commands.iter().cloned()).map(|line| line + ";\n").collect()
    })?;
    if std::io::stdout().is_terminal() {
        eprintln!("\nPaste this into a shell, or pass it to `eval`. {untouched} left alone.");
    }
    Ok(Status::Fine)
}

/// One word of a POSIX shell, whatever it holds.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
