//! Outhook's own identity at AWS, with which it assumes customers' roles.
use super::{parse, secret};
use crate::model::aws::check_role_arn;
use crate::model::credential::Credential;
use crate::send::{AwsIdentity, Sts};
use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use std::path::PathBuf;
use url::Url;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Outhook's own identity at AWS, for auth of type aws_role")]
pub struct Aws {
    /// An access key that may assume customers' roles
    #[arg(long, env = "OUTHOOK_AWS_ACCESS_KEY_ID", value_name = "ID")]
    aws_access_key_id: Option<String>,
    /// Its secret
    #[arg(long, env = "OUTHOOK_AWS_SECRET_ACCESS_KEY", value_name = "SECRET", hide_env_values = true)]
    aws_secret_access_key: Option<Credential>,
    /// A file that holds the secret
    #[arg(long, env = "OUTHOOK_AWS_SECRET_ACCESS_KEY_FILE", value_name = "FILE")]
    aws_secret_access_key_file: Option<PathBuf>,
    /// In place of a key, a role of your own that may assume them
    #[arg(long, env = "OUTHOOK_AWS_ROLE_ARN", value_name = "ARN")]
    aws_role_arn: Option<String>,
    /// The token that your role is assumed with; it is read again each time
    #[arg(long, env = "OUTHOOK_AWS_WEB_IDENTITY_TOKEN_FILE", value_name = "FILE")]
    aws_web_identity_token_file: Option<PathBuf>,
    /// Where roles are assumed; it may be a private address
    #[arg(
        long,
        env = "OUTHOOK_AWS_STS_URL",
        value_name = "URL",
        default_value = "https://sts.amazonaws.com"
    )]
    #[arg(value_parser = parse::base_url)]
    aws_sts_url: Url,
}

impl Aws {
    pub fn sts(&self) -> Result<Option<Sts>> {
        let secret =
            secret("AWS_SECRET_ACCESS_KEY", &self.aws_secret_access_key, &self.aws_secret_access_key_file)?;
        let Self { aws_access_key_id, aws_role_arn, aws_web_identity_token_file, .. } = self.clone();
        let identity = match (aws_access_key_id, secret, aws_role_arn, aws_web_identity_token_file) {
            (None, None, None, None) => return Ok(None),
            (Some(id), Some(secret), None, None) => AwsIdentity::Key { id, secret },
            (None, None, Some(role_arn), Some(token_file)) => {
                check_role_arn(&role_arn).map_err(|fault| anyhow!("OUTHOOK_AWS_ROLE_ARN: {fault}"))?;
                let cannot =
                    || format!("OUTHOOK_AWS_WEB_IDENTITY_TOKEN_FILE: cannot read {}", token_file.display());
                std::fs::read_to_string(&token_file).with_context(cannot)?;
                AwsIdentity::Web { role_arn, token_file }
            }
            _ => bail!(
                "set either OUTHOOK_AWS_ACCESS_KEY_ID with OUTHOOK_AWS_SECRET_ACCESS_KEY, or OUTHOOK_AWS_ROLE_ARN \
                 with OUTHOOK_AWS_WEB_IDENTITY_TOKEN_FILE"
            ),
        };
        Ok(Some(Sts::new(self.aws_sts_url.clone(), identity)))
    }
}
