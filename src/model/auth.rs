//! How Outhook proves who it is to a receiver, besides the signature.
use super::aws::check_role_arn;
use super::credential::{Credential, MASK};
use super::destination::{Destination, Field, Kind};
use super::invalid::{Invalid, check_text, ensure};
use super::target::{Target, conceal_url};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use utoipa::ToSchema;

const MAX_NAME: usize = 1024;
const MAX_SECRET: usize = 4096;
const MAX_SCOPES: usize = 50;
const MAX_SCOPE: usize = 255;
const MAX_PARAMS: usize = 20;
/// Outhook writes these itself, and a token endpoint refuses a parameter that comes twice.
const OWN_PARAMS: [&str; 5] = ["grant_type", "client_id", "client_secret", "scope", "audience"];

/// Credentials for the receiver. The password or secret is never shown again.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
#[schema(as = NewAuth)]
pub enum Auth {
    /// HTTP Basic authentication
    Basic {
        username: String,
        #[schema(value_type = String)]
        password: Credential,
    },
    /// A bearer token from the client credentials grant of OAuth 2.0
    OAuth2 {
        /// https, on a public address
        token_url: String,
        client_id: String,
        #[schema(value_type = String)]
        client_secret: Credential,
        scopes: Option<Vec<String>>,
        audience: Option<String>,
        /// Up to 20 more parameters for the token request, such as `resource`
        params: Option<TokenParams>,
    },
    /// An access key of AWS, for kinds `sqs`, `s3`, `eventbridge` and `kinesis`
    Aws {
        access_key_id: String,
        #[schema(value_type = String)]
        secret_access_key: Credential,
        /// For a temporary key
        #[schema(value_type = Option<String>)]
        session_token: Option<Credential>,
    },
    /// For those kinds, a role that Outhook assumes with the team's ID as the external ID
    #[serde(rename = "aws_role")]
    AwsRole { role_arn: String },
}

/// Parameters for a token request, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TokenParams(pub BTreeMap<String, String>);

/// Credentials for the receiver, without their password or secret.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
#[schema(as = Auth)]
pub enum AuthSummary {
    Basic {
        username: String,
    },
    OAuth2 {
        token_url: String,
        client_id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        scopes: Option<Vec<String>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        audience: Option<String>,
        /// Only those who may change the destination read the values
        #[serde(skip_serializing_if = "Option::is_none")]
        params: Option<TokenParams>,
    },
    Aws {
        access_key_id: String,
    },
    #[serde(rename = "aws_role")]
    AwsRole {
        role_arn: String,
    },
}

impl Auth {
    pub fn summary(&self) -> AuthSummary {
        match self.clone() {
            Self::Basic { username, .. } => AuthSummary::Basic { username },
            Self::OAuth2 { token_url, client_id, scopes, audience, params, .. } => {
                AuthSummary::OAuth2 { token_url, client_id, scopes, audience, params }
            }
            Self::Aws { access_key_id, .. } => AuthSummary::Aws { access_key_id },
            Self::AwsRole { role_arn } => AuthSummary::AwsRole { role_arn },
        }
    }

    /// The name and the text of each field that is secret.
    pub fn secrets(&self) -> impl Iterator<Item = (&'static str, &Credential)> {
        let (first, token) = match self {
            Self::Basic { password, .. } => (Some(("password", password)), None),
            Self::OAuth2 { client_secret, .. } => (Some(("client_secret", client_secret)), None),
            Self::Aws { secret_access_key, session_token, .. } => {
                (Some(("secret_access_key", secret_access_key)), session_token.as_ref())
            }
            Self::AwsRole { .. } => (None, None),
        };
        first.into_iter().chain(token.map(|token| ("session_token", token)))
    }

    pub fn is_for_aws(&self) -> bool {
        matches!(self, Self::Aws { .. } | Self::AwsRole { .. })
    }

    /// With no password, the user's name is the key.
    pub fn key_as_username(&self) -> Option<&str> {
        let Self::Basic { username, password } = self else { return None };
        password.expose().is_empty().then_some(username)
    }

    /// Takes out of the summary what only those who may change it read.
    pub fn conceal(&mut self) {
        match self {
            // Some receivers take their key as the user's name, with no password or with any.
            Self::Basic { username, .. } => *username = MASK.into(),
            Self::OAuth2 { token_url, params, .. } => {
                *token_url = conceal_url(token_url);
                params.iter_mut().flat_map(|all| all.0.values_mut()).for_each(|value| *value = MASK.into());
            }
            Self::Aws { .. } | Self::AwsRole { .. } => {}
        }
    }

    /// The JSON that it is read from, secret included. It is not `Serialize`, so that no reply holds it by mistake.
    pub fn expose(&self) -> serde_json::Value {
        let mut json = serde_json::json!(self.summary());
        self.secrets().for_each(|(name, secret)| json[name] = secret.expose().into());
        json
    }

    /// Checks that it fits the destination's other fields.
    pub fn check_use(&self, destination: &Destination) -> Result<(), Invalid> {
        let (kind, is_chat) = (destination.kind(), destination.target.chat_kind().is_some());
        match self {
            _ if self.is_for_aws() && kind.takes(Field::AwsAuth) && !is_chat => Ok(()),
            _ if !kind.takes(Field::HttpAuth) || is_chat => Err(kind.refuse("auth")),
            Self::Aws { .. } | Self::AwsRole { .. } => {
                let fix = format!(
                    "use type basic or oauth2; aws and aws_role are for kind {}",
                    Field::AwsAuth.kinds()
                );
                Err(Invalid::new("auth.type", "auth-type", fix))
            }
            _ if destination.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) => {
                let fix = "give auth or an Authorization header, not both; null removes either";
                Err(Invalid::new("auth", "auth-and-header", fix))
            }
            Self::Basic { .. } | Self::OAuth2 { .. } => Ok(()),
        }
    }

    pub fn check(&self, allow_http: bool) -> Result<(), Invalid> {
        self.check_fields(allow_http).map_err(|fault| fault.within("auth"))
    }

    fn check_fields(&self, allow_http: bool) -> Result<(), Invalid> {
        match self {
            Self::Basic { username, password } => {
                check_line("username", username, MAX_NAME)?;
                if username == MASK {
                    return Err(Invalid::mask("username"));
                }
                let fix = "remove the colon from username";
                ensure(!username.contains(':'), "username", "username-colon", fix)?;
                // Some receivers take a key as the user's name, and no password.
                if password.expose().is_empty() {
                    return Ok(());
                }
            }
            Self::OAuth2 { token_url, client_id, scopes, audience, params, .. } => {
                check_token_url(token_url, allow_http)?;
                params.as_ref().map_or(Ok(()), check_params)?;
                check_line("client_id", client_id, MAX_NAME)?;
                scopes.as_deref().map_or(Ok(()), check_scopes)?;
                audience.as_ref().map_or(Ok(()), |audience| check_line("audience", audience, MAX_NAME))?;
            }
            Self::Aws { access_key_id, session_token, .. } => {
                check_line("access_key_id", access_key_id, MAX_NAME)?;
                let is_ascii = session_token.as_ref().is_none_or(|token| token.expose().is_ascii());
                ensure(is_ascii, "session_token", "malformed", "give session_token as AWS gave it")?;
            }
            Self::AwsRole { role_arn } => check_role_arn(role_arn)?,
        }
        self.secrets().try_for_each(|(name, secret)| check_line(name, secret.expose(), MAX_SECRET))
    }
}

fn check_line(field: &str, text: &str, max: usize) -> Result<(), Invalid> {
    let fix = format_args!("remove the line end or other control character from {field}");
    ensure(!text.contains(char::is_control), field, "control-character", fix)?;
    check_text(field, text, max)
}

fn check_token_url(text: &str, allow_http: bool) -> Result<(), Invalid> {
    let target = Target::parse(Kind::Webhook, text, allow_http).map_err(|fault| Invalid {
        field: "token_url".into(),
        message: format!("token_url: {fault}"),
        ..fault
    })?;
    // Such a URL is a credential, and Discord bans a sender for the requests that it rejects.
    let fix = "give a token endpoint, not a chat URL";
    ensure(target.chat_kind().is_none(), "token_url", "token-url-chat", fix)
}

fn check_params(TokenParams(params): &TokenParams) -> Result<(), Invalid> {
    if let Some(name) = OWN_PARAMS.into_iter().find(|name| params.contains_key(*name)) {
        let fix = format!("leave {name} out of params: it is written from the other fields of auth");
        return Err(Invalid::new("params", "param-reserved", fix));
    }
    if params.values().any(|value| value == MASK) {
        return Err(Invalid::mask("params"));
    }
    let is_param = |(name, value): (&String, &String)| {
        !name.contains([' ', '=']) && [name, value].iter().all(|text| check_line("", text, MAX_NAME).is_ok())
    };
    let fix = format_args!(
        "give up to {MAX_PARAMS} params, each a name with no space or = and a value, of 1 to {MAX_NAME} characters on one line"
    );
    ensure(params.len() <= MAX_PARAMS && params.iter().all(is_param), "params", "params-malformed", fix)
}

/// The characters are those of RFC 6749, section 3.3.
fn check_scopes(scopes: &[String]) -> Result<(), Invalid> {
    let is_scope = |scope: &String| {
        (1..=MAX_SCOPE).contains(&scope.len())
            && scope.bytes().all(|b| b.is_ascii_graphic() && !b"\"\\".contains(&b))
    };
    let fix = format!("list up to {MAX_SCOPES} scopes, each on its own and with no space or quote in it");
    ensure(scopes.len() <= MAX_SCOPES && scopes.iter().all(is_scope), "scopes", "scopes-malformed", fix)
}
