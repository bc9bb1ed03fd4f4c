//! Who may ask, and what a browser may do with the reply.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result};
use axum::extract::{Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Shared;
use super::reply::Refusal;

/// A search for a pasted page fits, even in percent-encoded Chinese.
const LONGEST_QUERY: usize = 16 << 10;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // The page's address holds the token.
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// A secret of one run. It is no cookie, since a browser sends those to every port of a host.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn new() -> Result<Self> {
        let mut random = [0; 16];
        std::fs::File::open("/dev/urandom")
            .and_then(|mut source| source.read_exact(&mut random))
            .context("cannot read /dev/urandom")?;
        Ok(Self(format!("{:032x}", u128::from_le_bytes(random))))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Proof that this server named the path, which does not give the token away.
    pub fn sign(&self, path: &str) -> String {
        blake3::keyed_hash(blake3::hash(self.0.as_bytes()).as_bytes(), path.as_bytes()).to_hex()[..32]
            .to_owned()
    }
}

/// Hashes compare in constant time.
pub fn is_same_secret(given: &str, known: &str) -> bool {
    blake3::hash(given.as_bytes()) == blake3::hash(known.as_bytes())
}

/// Stands before every route.
pub async fn protect(State(site): Shared, request: Request, next: Next) -> Response {
    let mut response = match refusal(&request, site.port) {
        Some(refusal) => refusal.into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Keeps out other web sites, including one whose name has been pointed at this machine.
fn refusal(request: &Request, port: u16) -> Option<Refusal> {
    let text_of = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text_of(header::HOST).unwrap_or_default();
    let is_own_host = ["127.0.0.1", "localhost"]
        .iter()
        .any(|name| host == format!("{name}:{port}") || (port == 80 && host == *name));
    let is_own_origin =
        text_of(header::ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == Some(host));
    if !is_own_host || !is_own_origin {
        return Some(Refusal::new(StatusCode::FORBIDDEN, "the request comes from another site"));
    }
    request.uri().query().filter(|query| query.len() > LONGEST_QUERY).map(|_| {
        Refusal::new(
            StatusCode::URI_TOO_LONG,
            format!("the query is over the limit of {} KB", LONGEST_QUERY >> 10),
        )
    })
}

/// Keeps out the machine's other users.
pub async fn require_token(State(site): Shared, request: Request, next: Next) -> Response {
    let in_header = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let in_query = Query::<HashMap<String, String>>::try_from_uri(request.uri()).unwrap_or_default();
    let given = in_header
        .and_then(|value| value.strip_prefix("Bearer "))
        .or(in_query.get("token").map(String::as_str));
    if given.is_some_and(|given| is_same_secret(given, site.token.expose())) {
        next.run(request).await
    } else if request.uri().path() == "/" {
        (StatusCode::UNAUTHORIZED, super::page::LOCKED).into_response()
    } else {
        Refusal::new(
            StatusCode::UNAUTHORIZED,
            "the token is missing or wrong; use the address that `kb serve` printed",
        )
        .into_response()
    }
}
