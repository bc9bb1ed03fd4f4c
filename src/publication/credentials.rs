//! The keys that requests to S3 are signed with, from wherever the AWS command line would take them.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Error, Result, anyhow, ensure};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use tokio::sync::Mutex;

/// Keys are renewed this long before they expire.
const MARGIN: Duration = Duration::from_secs(60);

/// Asks the AWS SDK at the first request, and again when the keys expire.
#[derive(Debug)]
pub struct SdkCredentials {
    chain: SharedCredentialsProvider,
    cached: Mutex<Option<Credentials>>,
}

impl SdkCredentials {
    pub fn new(chain: SharedCredentialsProvider) -> Self {
        Self { chain, cached: Mutex::default() }
    }

    async fn current(&self) -> Result<AwsCredential> {
        let mut cached = self.cached.lock().await;
        let lasts = |keys: &Credentials| keys.expiry().is_none_or(|end| SystemTime::now() + MARGIN < end);
        let keys = match cached.take().filter(lasts) {
            Some(keys) => keys,
            None => self.chain.provide_credentials().await.map_err(explained)?,
        };
        let keys = cached.insert(keys);
        let (key_id, token) = (keys.access_key_id(), keys.session_token());
        // object_store panics on what cannot go into a header.
        ensure!(
            !key_id.contains(char::is_control)
                && !token.is_some_and(|token| token.contains(char::is_control)),
            "the AWS key's id or session token has a line break or another control character in it"
        );
        Ok(AwsCredential {
            key_id: key_id.to_owned(),
            secret_key: keys.secret_access_key().to_owned(),
            token: token.map(str::to_owned),
        })
    }
}

#[async_trait::async_trait]
impl CredentialProvider for SdkCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let failed = |error: Error| object_store::Error::Generic { store: "S3", source: error.into() };
        self.current().await.map(Arc::new).map_err(failed)
    }
}

fn explained(error: CredentialsError) -> Error {
    if matches!(error, CredentialsError::CredentialsNotLoaded(_)) {
        return anyhow!(
            "there are no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, \
             or run `aws login`"
        );
    }
    let mut causes: Vec<_> = Error::from(error).chain().map(ToString::to_string).collect();
    causes.dedup();
    anyhow!("{}; if your session has ended, run `aws login` or `aws sso login`", causes.join(": "))
}
