//! The options of `serve` that let people sign in under their own names.

use autobus_server::{ProviderOptions, Role};

#[derive(clap::Args)]
#[command(next_help_heading = "People")]
pub(super) struct People {
    /// An OpenID Connect issuer, such as https://login.microsoftonline.com/TENANT_ID/v2.0
    #[arg(long, env = "AUTOBUS_OIDC_ISSUER", value_name = "URL")]
    oidc_issuer: Option<String>,

    /// The id of this server's registration there
    #[arg(long, env = "AUTOBUS_OIDC_CLIENT_ID", value_name = "ID")]
    oidc_client_id: Option<String>,

    /// Its secret
    #[arg(long, env = "AUTOBUS_OIDC_CLIENT_SECRET", hide_env_values = true, value_name = "SECRET")]
    oidc_client_secret: Option<String>,

    /// Scopes to ask for besides openid, profile and email
    #[arg(long, env = "AUTOBUS_OIDC_SCOPES", value_name = "SCOPE,...", value_delimiter = ',')]
    oidc_scopes: Vec<String>,

    /// The app roles or groups whose members may do everything
    #[arg(long, env = "AUTOBUS_OWNERS", value_name = "NAME,...", value_delimiter = ',')]
    owners: Vec<String>,

    /// Those whose members may pin, pause and scale by hand
    #[arg(long, env = "AUTOBUS_OPERATORS", value_name = "NAME,...", value_delimiter = ',')]
    operators: Vec<String>,

    /// Those whose members may only look
    #[arg(long, env = "AUTOBUS_READERS", value_name = "NAME,...", value_delimiter = ',')]
    readers: Vec<String>,
}

impl People {
    /// Checked here and not by the parser, since some of the options may come from the file.
    pub(super) fn provider(self) -> anyhow::Result<Option<ProviderOptions>> {
        let given = [
            (self.owners, Role::Owner),
            (self.operators, Role::Operator),
            (self.readers, Role::Reader),
        ];
        let roles: Vec<_> = given
            .iter()
            .flat_map(|(names, role)| names.iter().map(|name| (name.trim().to_owned(), *role)))
            .filter(|(name, _)| !name.is_empty())
            .collect();
        match (self.oidc_issuer, self.oidc_client_id, roles.is_empty()) {
            (None, None, true) => Ok(None),
            (Some(issuer), Some(client_id), false) => Ok(Some(ProviderOptions {
                issuer,
                client_id,
                client_secret: self.oidc_client_secret.map(Into::into),
                scopes: self.oidc_scopes,
                roles,
            })),
            _ => anyhow::bail!(
                "personal sign-in needs --oidc-issuer, --oidc-client-id, and at least one of \
                 --owners, --operators and --readers"
            ),
        }
    }
}
