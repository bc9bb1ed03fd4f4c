//! Who may ask, and what a browser may do with the reply.

use std::collections::HashMap;
use std::net::SocketAddr;

use axum::extract::{ConnectInfo, Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Shared;
use super::access::Admission;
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
    // The page's address holds the token at first.
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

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
pub async fn require_token(
    State(site): Shared,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let in_header = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let in_query = Query::<HashMap<String, String>>::try_from_uri(request.uri()).unwrap_or_default();
    let given = in_header
        .and_then(|value| value.strip_prefix("Bearer "))
        .or(in_query.get("token").map(String::as_str));
    let is_admitted = match site.token.admits(given.unwrap_or_default()) {
        Admission::Anyone => true,
        Admission::OwnUser => {
            tokio::task::spawn_blocking(move || site.own_user.connects_from(client)).await.unwrap_or(false)
        }
        Admission::Nobody => false,
    };
    if is_admitted {
        next.run(request).await
    } else {
        Refusal::new(
            StatusCode::UNAUTHORIZED,
            "the token is missing or wrong; use the address that `kb serve` printed",
        )
        .into_response()
    }
}
