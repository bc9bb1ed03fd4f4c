//! The async runtime and HTTP client that the otherwise blocking library shares.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, RETRY_AFTER};
use tokio::runtime::Runtime;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Doubled for each further retry.
const FIRST_BACKOFF: Duration = Duration::from_millis(500);

pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Runtime::new().expect("the system has threads left for the async runtime"));
    &RUNTIME
}

/// Waits for a future, on a plain thread or on a thread of a multi-threaded runtime.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| runtime().block_on(future))
}

/// Two libraries of cryptography are linked, and rustls does not pick between them.
pub fn choose_cryptography() {
    // An error only means that one has been picked already.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but lance links it already")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client that trusts the system's certificates and follows its proxy settings.
pub fn client() -> reqwest::ClientBuilder {
    choose_cryptography();
    reqwest::Client::builder()
        .user_agent(concat!("kb/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
}

/// A client for one server that is sent keys or the user's text. A redirect would carry those to an address
/// that the user did not name, and so would a proxy in front of this very machine.
pub fn client_for(address: &reqwest::Url) -> anyhow::Result<reqwest::Client> {
    let builder = client().redirect(reqwest::redirect::Policy::none());
    let host = address.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
    Ok(if is_local { builder.no_proxy() } else { builder }.build()?)
}

/// The innermost cause of a failed request, which is the part that a person can act on.
pub fn cause(error: reqwest::Error) -> String {
    anyhow::Error::from(error.without_url()).root_cause().to_string()
}

/// The wait before a retry where the server names none. Clients that failed together do not come back together.
pub fn backoff(earlier_retries: u32) -> Duration {
    (FIRST_BACKOFF * 2u32.pow(earlier_retries)).mul_f64(0.75 + fastrand::f64() / 2.0)
}

/// The wait that a busy server asks for.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let seconds = |text: &str, unit: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok();
    header("retry-after-ms").and_then(|text| seconds(text, 0.001)).or_else(|| {
        let text = header(RETRY_AFTER.as_str())?;
        seconds(text, 1.0).or_else(|| {
            Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
        })
    })
}
