//! The local page: files, a document and the assistant, over a small JSON API. Knows no store internals.

mod assistant;
mod document;
mod files;
mod guard;
mod highlight;
mod links;
mod live;
mod markdown;
mod page;
mod reply;
mod search;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Router, middleware};
use tokio::sync::Semaphore;

pub use self::live::Live;

use self::assistant::Assistant;
use self::guard::Token;
use self::reply::Refusal;
use crate::agent::Agent;
use crate::{Kb, net};

const LARGEST_BODY: usize = 64 << 10;

/// What the handlers share.
struct Site {
    kb: Kb,
    port: u16,
    token: Token,
    live: Live,
    assistant: Assistant,
    /// Searches that run a model wait here, where one that the typist has moved on from is dropped unrun.
    rankings: Arc<Semaphore>,
}

type Shared = axum::extract::State<Arc<Site>>;

pub struct Server {
    listener: TcpListener,
    site: Arc<Site>,
}

impl Server {
    /// `live` must be told the notices of `kb`. Port 0 is any free one.
    pub fn bind(kb: Kb, live: Live, agent: Option<Agent>, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on port {port} (--port 0 picks a free one)"))?;
        listener.set_nonblocking(true)?;
        let site = Site {
            kb,
            port: listener.local_addr()?.port(),
            token: Token::new()?,
            live,
            assistant: Assistant::new(agent),
            rankings: Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(2, usize::from))),
        };
        Ok(Self { listener, site: Arc::new(site) })
    }

    /// With the token.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.site.port, self.site.token.expose())
    }

    /// Serves, and follows the files, until the process ends.
    pub fn run(self) -> Result<()> {
        let Self { listener, site } = self;
        let _watcher = site.kb.watch();
        site.live.follow(site.kb.clone());
        let routes = Router::new()
            .route("/", get(page::index))
            .route("/api/ask", post(assistant::ask))
            .route("/api/document", get(document::document))
            .route("/api/events", get(live::events))
            .route("/api/files", get(files::indexed))
            .route("/api/search", get(search::search))
            .route("/api/skipped", get(files::skipped))
            .route("/api/status", get(files::status))
            .route_layer(middleware::from_fn_with_state(site.clone(), guard::require_token))
            // The page's own files hold no secret, and an image's address is signed.
            .route("/page/{name}", get(page::asset))
            .route("/api/image", get(links::image))
            .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is no such page"))
            .layer(DefaultBodyLimit::max(LARGEST_BODY))
            .layer(middleware::from_fn_with_state(site.clone(), guard::protect))
            .with_state(site);
        net::block_on(async { Ok(axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await?) })
    }
}
