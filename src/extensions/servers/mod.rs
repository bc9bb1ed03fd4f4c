//! The tools of MCP servers, named `mcp__SERVER__TOOL`. A server that fails costs only its own tools.

mod config;
mod connection;
mod schema;

use std::sync::Arc;

use anyhow::{Context, Result};
use rmcp::model::ContentBlock;
use serde_json::Value;

pub use self::config::Server;
use self::connection::Connection;
use crate::agent::tools::{Effect, Output, Scope, Tool};
use crate::agent::{Extension, Loaded};
use crate::llm::{CancellationToken, Llm, ToolSpec};
use crate::text::{counted, digest};

/// Both protocols refuse a longer name for a tool.
const LONGEST_NAME: usize = 64;

pub struct Servers(Vec<(Server, Vec<Arc<ServerTool>>)>);

struct ServerTool {
    spec: ToolSpec,
    /// The server's name, and its own name for the tool.
    names: (String, String),
    connection: Arc<Connection>,
}

impl Servers {
    /// Starts them side by side.
    pub fn start(
        all: Vec<Server>,
        llm: Option<&Llm>,
        cancel: &CancellationToken,
        warn: &mut dyn FnMut(String),
    ) -> Self {
        let mut servers = Vec::new();
        for server in all {
            if !servers.iter().any(|(known, _): &(Server, _)| known.name == server.name) {
                let settings = server.expanded(warn);
                servers.push((server, settings));
            }
        }
        let opened: Vec<_> = std::thread::scope(|threads| {
            let opening: Vec<_> = (servers.iter())
                .map(|(server, settings)| threads.spawn(|| Connection::open(server, settings, llm, cancel)))
                .collect();
            let joined = opening.into_iter().map(|thread| thread.join());
            joined.map(|outcome| outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        });

        let mut running = Vec::new();
        for ((server, _), opened) in servers.into_iter().zip(opened) {
            match opened {
                Err(error) => {
                    warn(format!("{}: the MCP server {} is off: {error:#}", server.file, server.name))
                }
                Ok((connection, tools)) => {
                    let connection = Arc::new(connection);
                    let tools =
                        tools.iter().map(|tool| ServerTool::new(&server, tool, &connection).into()).collect();
                    running.push((server, tools));
                }
            }
        }
        Self(running)
    }
}

impl Extension for Servers {
    fn loaded(&self) -> Vec<Loaded> {
        let describe = |(server, tools): &(Server, Vec<Arc<ServerTool>>)| Loaded {
            kind: "server",
            name: server.name.clone(),
            origin: server.file.clone(),
            tokens: tools.iter().map(|tool| tool.spec.estimate_tokens()).sum(),
            detail: counted(tools.len(), "tool"),
        };
        self.0.iter().map(describe).collect()
    }

    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.0.iter().flat_map(|(_, tools)| tools).map(|tool| Arc::clone(tool) as Arc<dyn Tool>).collect()
    }
}

impl ServerTool {
    fn new(server: &Server, tool: &rmcp::model::Tool, connection: &Arc<Connection>) -> Self {
        let parameters = schema::as_plain_object(&tool.schema_as_json_value());
        let description = tool.description.as_deref().unwrap_or_default().to_owned();
        Self {
            spec: ToolSpec { name: qualified_name(&server.name, &tool.name), description, parameters },
            names: (server.name.clone(), tool.name.to_string()),
            connection: Arc::clone(connection),
        }
    }
}

fn qualified_name(server: &str, tool: &str) -> String {
    let whole = format!("mcp__{server}__{tool}");
    let mut name = whole.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    // Names that were cut, or were not Latin, would otherwise run together.
    if name.len() > LONGEST_NAME || !whole.is_ascii() {
        name.truncate(LONGEST_NAME - 9);
        name += &format!("_{:08x}", digest(&[whole.as_bytes()]) as u32);
    }
    name
}

impl Tool for ServerTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    /// A server's own word that a tool only reads is not enough.
    fn effect(&self) -> Effect {
        Effect::Changes
    }

    fn run(&self, arguments: &Value, scope: &Scope) -> Result<Output> {
        let (server, tool) = &self.names;
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let called = self.connection.call(tool, arguments, scope.controls.cancel);
        let result = called.with_context(|| format!("the MCP server {server} failed"))?;

        let mut parts: Vec<String> = result.content.iter().map(as_text).collect();
        parts.extend(result.structured_content.filter(|_| parts.is_empty()).map(|value| value.to_string()));
        Ok(Output { is_error: result.is_error == Some(true), ..Output::text(parts.join("\n")) })
    }
}

fn as_text(block: &ContentBlock) -> String {
    match block {
        ContentBlock::Text(text) => text.text.clone(),
        ContentBlock::ResourceLink(link) => format!("[a link to {}]", link.uri),
        ContentBlock::Resource(resource) if !resource.get_text().is_empty() => resource.get_text(),
        _ => "[an image, a sound or other data that is not text]".to_owned(),
    }
}
