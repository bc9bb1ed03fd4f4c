//! Which S3 server the user's AWS settings name, and how to speak to it.
//!
//! Lance could open the bucket itself, but it takes any `TOKEN`, `ENDPOINT` or `REGION` in the environment
//! for S3's, and passes over the default profile. So kb makes the client, and lends it to Lance.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_types::service_config::ServiceConfigKey;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Setting, resolve_bucket_region};
use object_store::{ClientOptions, HeaderMap, HeaderValue, ObjectStore, RetryConfig};
use url::Url;

use super::credentials::SdkCredentials;

/// One request may carry all of a layer's keywords.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(3600);
/// Somebody is waiting for the few megabytes that a query reads.
const QUERY_TIMEOUT: Duration = Duration::from_secs(30);
/// Counted from a request's first try. A retry keeps the signature, which S3 honours for 15 minutes.
const RETRY_WINDOW: Duration = Duration::from_secs(14 * 60);
/// About a second in all where nothing listens.
const RETRIES: usize = 4;
/// What servers that have no regions expect.
const DEFAULT_REGION: &str = "us-east-1";
/// Alibaba's OSS and Tencent's COS refuse a bucket's name in the path.
const VIRTUAL_HOSTED_DOMAINS: [&str; 2] = [".aliyuncs.com", ".myqcloud.com"];
/// What those two take in place of `If-None-Match`.
pub const NO_OVERWRITE_HEADERS: [&str; 2] = ["x-oss-forbid-overwrite", "x-cos-forbid-overwrite"];

pub struct Server {
    builder: AmazonS3Builder,
    client: ClientOptions,
}

impl Server {
    pub async fn of(bucket: &str) -> Result<Self> {
        // Plain HTTP is used only if the user names such an endpoint.
        let (mut builder, mut client) = (AmazonS3Builder::new(), ClientOptions::new().with_allow_http(true));
        for (setting, value) in variables() {
            match setting {
                Setting::Client(setting) => client = client.with_config(setting, value),
                Setting::DefaultRegion => {}
                setting => builder = builder.with_config(setting, value),
            }
        }
        let (sdk, given) = (sdk_config().await, |setting| builder.get_config_value(&setting));
        let endpoint = given(Setting::S3Endpoint).or(given(Setting::Endpoint)).or_else(|| endpoint_in(&sdk));
        let region = match given(Setting::Region) {
            Some(region) => region,
            // A profile's region need not be that of the bucket.
            None if endpoint.is_none() => resolve_bucket_region(bucket, &client).await?,
            None => sdk.region().map_or(DEFAULT_REGION, AsRef::as_ref).to_owned(),
        };
        ensure!(
            region.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)),
            "the AWS region {region:?} is not a region's name"
        );
        if let Some(endpoint) = endpoint {
            let (endpoint, names_bucket) = addressed(&endpoint, bucket)?;
            builder = builder.with_config(Setting::S3Endpoint, endpoint);
            if names_bucket {
                builder = builder.with_virtual_hosted_style_request(true);
            }
        }
        if bucket.ends_with("--x-s3") {
            builder = builder.with_s3_express(true);
        }
        let chain = sdk.credentials_provider().context("the AWS SDK has nowhere to look for credentials")?;
        let builder = builder
            .with_bucket_name(bucket)
            .with_region(region)
            .with_credentials(Arc::new(SdkCredentials::new(chain)))
            // Google has no bulk delete, and kb deletes few objects.
            .with_disable_bulk_delete(true);
        Ok(Self { builder, client })
    }

    pub fn for_transfers(&self) -> Result<Arc<dyn ObjectStore>> {
        self.store(self.client.clone(), TRANSFER_TIMEOUT)
    }

    pub fn for_queries(&self) -> Result<Arc<dyn ObjectStore>> {
        self.store(self.client.clone(), QUERY_TIMEOUT)
    }

    /// Sets one of the [`NO_OVERWRITE_HEADERS`] in each request.
    pub fn with_header(&self, name: &'static str) -> Result<Arc<dyn ObjectStore>> {
        let mut headers = HeaderMap::new();
        headers.insert(name, HeaderValue::from_static("true"));
        self.store(self.client.clone().with_default_headers(headers), TRANSFER_TIMEOUT)
    }

    /// Whether the user does without them, and so answers for running one publish at a time.
    pub fn forgoes_conditional_puts(&self) -> bool {
        self.builder.get_config_value(&Setting::ConditionalPut).is_some_and(|value| value == "disabled")
    }

    fn store(&self, client: ClientOptions, timeout: Duration) -> Result<Arc<dyn ObjectStore>> {
        let retry = RetryConfig {
            max_retries: RETRIES,
            retry_timeout: timeout.min(RETRY_WINDOW),
            ..Default::default()
        };
        let builder = self.builder.clone().with_client_options(client.with_timeout(timeout));
        Ok(Arc::new(builder.with_retry(retry).build()?))
    }
}

/// The `AWS_` variables that object_store knows. An empty one, as CI makes of a missing secret, counts as unset.
fn variables() -> Vec<(Setting, String)> {
    let text =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut variables: Vec<_> =
        text.filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty()).collect();
    // So that `AWS_ENDPOINT_URL` overrides `AWS_ENDPOINT`.
    variables.sort();
    variables
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value)))
        .collect()
}

async fn sdk_config() -> SdkConfig {
    // The SDK's own chain ends by asking the machine's metadata service, which takes seconds where there is none.
    let region = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new())
        .or_else(ProfileFileRegionProvider::new())
        .or_else(DEFAULT_REGION);
    aws_config::defaults(BehaviorVersion::latest()).region(region).load().await
}

/// The profile's endpoint for S3, or else its endpoint for every service.
fn endpoint_in(sdk: &SdkConfig) -> Option<String> {
    let key = ServiceConfigKey::builder().service_id("S3").env("AWS_ENDPOINT_URL").profile("endpoint_url");
    sdk.service_config()?.load_config(key.build().ok()?).filter(|endpoint| !endpoint.is_empty())
}

/// The endpoint to send requests to, and whether its host names the bucket.
fn addressed(endpoint: &str, bucket: &str) -> Result<(String, bool)> {
    // This error does not repeat the address, which may have a password in it.
    let mut url =
        (Url::parse(endpoint).ok()).filter(|url| matches!(url.scheme(), "http" | "https")).context(
            "the S3 endpoint in AWS_ENDPOINT_URL or ~/.aws/config is not an http:// or https:// address",
        )?;
    let host = url.host_str().unwrap_or_default().to_owned();
    let names_bucket = VIRTUAL_HOSTED_DOMAINS.iter().any(|domain| host.ends_with(domain));
    if names_bucket && !host.starts_with(&format!("{bucket}.")) {
        url.set_host(Some(&format!("{bucket}.{host}")))?;
    }
    Ok((url.as_str().trim_end_matches('/').to_owned(), names_bucket))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bucket_goes_into_the_host_only_where_the_server_wants_it_there() {
        for (endpoint, expected, names_bucket) in [
            ("http://127.0.0.1:9000/", "http://127.0.0.1:9000", false),
            ("https://storage.googleapis.com", "https://storage.googleapis.com", false),
            ("https://oss-cn-beijing.aliyuncs.com", "https://team.oss-cn-beijing.aliyuncs.com", true),
            ("https://team.cos.ap-nanjing.myqcloud.com/", "https://team.cos.ap-nanjing.myqcloud.com", true),
        ] {
            assert_eq!(addressed(endpoint, "team").unwrap(), (expected.to_owned(), names_bucket));
        }
    }
}
