//! The flags that give a destination its headers, `auth` and `tls`.
use super::parse_pair;
use crate::config::secret;
use crate::model::credential::Credential;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "Credentials for the receiver")]
#[command(group = clap::ArgGroup::new("auth"))]
pub struct Credentials {
    /// An extra request header; repeat it for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_pair)]
    header: Vec<(String, String)>,
    /// Use HTTP Basic authentication, as this user
    #[arg(long, value_name = "NAME", group = "auth")]
    username: Option<String>,
    /// Use OAuth2 client credentials, with tokens from here
    #[arg(long, value_name = "URL", group = "auth", requires = "client_id")]
    token_url: Option<String>,
    /// The OAuth2 client
    #[arg(long, value_name = "ID", requires = "token_url")]
    client_id: Option<String>,
    /// The OAuth2 scopes to ask for
    #[arg(long, value_name = "NAMES", value_delimiter = ',', requires = "token_url")]
    scopes: Option<Vec<String>>,
    /// The OAuth2 audience to ask for
    #[arg(long, value_name = "NAME", requires = "token_url")]
    audience: Option<String>,
    /// Another parameter for the token request, such as resource; repeat it for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_pair, requires = "token_url")]
    token_param: Vec<(String, String)>,
    /// Use this access key of AWS
    #[arg(long, value_name = "ID", group = "auth")]
    access_key_id: Option<String>,
    /// The session token of a temporary access key
    #[arg(long, env = "OUTHOOK_AUTH_SESSION_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    session_token: Option<Credential>,
    /// Have Outhook assume this role of AWS
    #[arg(long, value_name = "ARN", group = "auth")]
    role_arn: Option<String>,
    /// The password, client secret or secret access key
    #[arg(long, env = "OUTHOOK_AUTH_SECRET", value_name = "SECRET", hide_env_values = true)]
    auth_secret: Option<Credential>,
    /// A file that holds it
    #[arg(long, env = "OUTHOOK_AUTH_SECRET_FILE", value_name = "FILE")]
    auth_secret_file: Option<PathBuf>,
    /// A PEM certificate for mutual TLS
    #[arg(long, value_name = "FILE", requires = "client_key")]
    client_certificate: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, value_name = "FILE", requires = "client_certificate")]
    client_key: Option<PathBuf>,
    /// The receiver's private authority or self-signed certificate, in PEM
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Removals {
    /// Remove these
    #[arg(long, value_name = "FIELDS", value_delimiter = ',', value_parser = ["headers", "auth", "tls"])]
    remove: Vec<String>,
}

impl Removals {
    pub fn body(&self) -> Value {
        self.remove.iter().map(|field| (field, Value::Null)).collect()
    }
}

impl Credentials {
    /// Adds the fields that were given to a request's body.
    pub fn add_to(&self, mut body: Value) -> Result<Value> {
        let headers = (!self.header.is_empty()).then(|| json!(BTreeMap::from_iter(self.header.clone())));
        for (field, value) in [("headers", headers), ("auth", self.auth()?), ("tls", self.tls()?)] {
            if let Some(value) = value {
                ensure!(body.get(field).is_none(), "{field} is both given and removed; keep one");
                body[field] = value;
            }
        }
        Ok(body)
    }

    fn auth(&self) -> Result<Option<Value>> {
        let Self { client_id, scopes, audience, .. } = self;
        let (mut auth, secret_field) = match (&self.username, &self.token_url, &self.access_key_id) {
            (Some(username), ..) => (json!({"type": "basic", "username": username}), "password"),
            (_, Some(url), _) => (
                json!({"type": "oauth2", "token_url": url, "client_id": client_id, "scopes": scopes, "audience": audience}),
                "client_secret",
            ),
            (.., Some(id)) => {
                let token = self.session_token.as_ref().map(Credential::expose);
                (json!({"type": "aws", "access_key_id": id, "session_token": token}), "secret_access_key")
            }
            (None, None, None) => {
                return Ok(self.role_arn.as_ref().map(|arn| json!({"type": "aws_role", "role_arn": arn})));
            }
        };
        if !self.token_param.is_empty() {
            auth["params"] = json!(BTreeMap::from_iter(self.token_param.clone()));
        }
        let given = secret("AUTH_SECRET", &self.auth_secret, &self.auth_secret_file)?;
        let missing = || format!("give the {secret_field} in OUTHOOK_AUTH_SECRET or with --auth-secret-file");
        auth[secret_field] = given.with_context(missing)?.expose().into();
        Ok(Some(auth))
    }

    fn tls(&self) -> Result<Option<Value>> {
        let mut tls = Value::Null;
        let files = [
            ("client_certificate", &self.client_certificate),
            ("client_key", &self.client_key),
            ("ca", &self.ca),
        ];
        for (field, file) in files {
            if let Some(file) = file {
                let cannot = || format!("cannot read {} as PEM text", file.display());
                tls[field] = std::fs::read_to_string(file).with_context(cannot)?.into();
            }
        }
        Ok(Some(tls).filter(|tls| !tls.is_null()))
    }
}
