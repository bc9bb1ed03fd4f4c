//! The local page: files, a document and the assistant, over a small JSON API. Knows no store internals.

mod access;
mod anchor;
mod answer;
mod assistant;
mod bearings;
mod conversations;
mod document;
mod enclosures;
mod files;
mod guard;
mod highlight;
mod links;
mod live;
mod markdown;
mod marks;
mod maths;
mod neighbours;
mod notation;
mod originals;
mod own_user;
mod page;
mod ports;
mod reply;
mod scans;
mod scope;
mod search;
mod sheet;
mod verify;

use std::collections::HashMap;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Router, middleware};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use self::live::Live;

use self::access::Token;
use self::assistant::Assistant;
use self::own_user::OwnUser;
use self::reply::Refusal;
use crate::agent::Agent;
use crate::index::Watcher;
use crate::{Kb, net};

const LARGEST_BODY: usize = 64 << 10;

/// What the handlers share.
struct Site {
    kb: Kb,
    port: u16,
    token: Token,
    own_user: OwnUser,
    live: Live,
    assistant: Assistant,
    /// Searches that run a model wait here, where one that the typist has moved on from is dropped unrun.
    rankings: Arc<Semaphore>,
    /// By the folder of the workspace that each follows.
    watchers: Mutex<HashMap<PathBuf, Watcher>>,
}

type Shared = axum::extract::State<Arc<Site>>;

pub struct Server {
    listener: TcpListener,
    site: Arc<Site>,
}

impl Server {
    /// `live` must be told the notices of `kb`. Port 0 is any free one.
    pub fn bind(kb: Kb, live: Live, agent: Option<Agent>, port: Option<u16>) -> Result<Self> {
        let on_own_port = || ports::listen_for(&kb.workspace().root, |warning| kb.notifier().warn(warning));
        let listener = port.map_or_else(on_own_port, ports::listen)?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        let site = Site {
            port,
            own_user: OwnUser::listening_on(port),
            token: Token::new(|warning| kb.notifier().warn(warning))?,
            kb,
            live,
            assistant: Assistant::new(agent),
            rankings: Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(2, usize::from))),
            watchers: Mutex::default(),
        };
        Ok(Self { listener, site: Arc::new(site) })
    }

    /// With the token.
    pub fn url(&self) -> String {
        self.url_with(self.site.token.expose())
    }

    /// For a browser's command line, which other users can read.
    pub fn url_for_own_user(&self) -> String {
        self.url_with(self.site.token.key())
    }

    fn url_with(&self, token: &str) -> String {
        format!("http://127.0.0.1:{}/?token={token}", self.site.port)
    }

    /// Serves, and follows the files, until the process ends.
    pub fn run(self) -> Result<()> {
        let Self { listener, site } = self;
        site.kb.followed_indexers().into_iter().for_each(|indexer| site.watch(indexer));
        let routes = Router::new()
            .route("/api/ask", post(assistant::ask))
            .route("/api/conversations", get(conversations::list))
            .route("/api/conversations/{id}", get(conversations::read).delete(conversations::delete))
            .route("/api/document", get(document::document))
            .route("/api/events", get(live::events))
            .route("/api/files", get(files::indexed))
            .route("/api/index", post(files::index_folder))
            .route("/api/indexes", get(files::indexes))
            .route("/api/related", get(neighbours::related))
            .route("/api/search", get(search::search))
            .route("/api/skipped", get(files::skipped))
            .route("/api/status", get(files::status))
            .route("/api/symbol", get(neighbours::symbol))
            .route("/api/verify", post(verify::verify).layer(DefaultBodyLimit::max(verify::LARGEST_BODY)))
            .route_layer(middleware::from_fn_with_state(site.clone(), guard::require_token))
            // The page's own files hold no secret, and the address of an image, a PDF or a scan is signed.
            .route("/", get(page::index))
            .route("/page/{name}", get(page::asset))
            .route("/api/image", get(originals::image))
            .route("/api/original", get(originals::pdf))
            .route("/api/scan", get(scans::picture))
            .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is no such page"))
            .layer(DefaultBodyLimit::max(LARGEST_BODY))
            .layer(middleware::from_fn_with_state(site.clone(), guard::protect))
            .with_state(site)
            .into_make_service_with_connect_info::<SocketAddr>();
        net::block_on(async { Ok(axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await?) })
    }
}
