//! One running MCP server, over stdio or streamable HTTP.

use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, Implementation, JsonObject,
    ProtocolVersion, Tool,
};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient, ServiceError};

use super::config::{Server, Settings};
use crate::agent::shorten;
use crate::llm::{CancellationToken, Cancelled, Llm};
use crate::net;
use crate::platform;
use crate::process::{Drain, ProcessGroup, without_keys};
use crate::text::single_spaced;
use crate::workspace::environment;

/// `npx` and `uvx` may have to download the server first.
const START_TIMEOUT: Duration = Duration::from_secs(30);
const CALL_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a server has to tidy up after its input closes, before it is killed.
const EXIT_GRACE: Duration = Duration::from_millis(500);
const KEPT_STDERR: usize = 2_000;
/// kb has these for its buckets. A server that needs them is given them in its `env`.
const AWS_KEY_VARIABLES: [&str; 7] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_SECURITY_TOKEN",
    "AWS_TOKEN",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
];

pub struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    process: Option<Process>,
    /// The address as used and as written. Errors repeat the first, which may hold a key.
    address: Option<(String, String)>,
    call_timeout: Duration,
}

struct Process {
    child: Child,
    group: ProcessGroup,
    stderr: Drain<Vec<u8>>,
}

/// The server answered the handshake with an error.
#[derive(Debug)]
struct Declined(String);

impl std::fmt::Display for Declined {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Connection {
    /// Since 2026-07-28 the protocol has `server/discover` in place of `initialize`. That is tried second, since many
    /// servers of earlier versions exit when they are sent it.
    pub fn open(
        server: &Server,
        settings: &Settings,
        llm: Option<&Llm>,
        cancel: &CancellationToken,
    ) -> Result<(Self, Vec<Tool>)> {
        let open = |lifecycle| Self::open_by(lifecycle, server, settings, llm, cancel);
        open(ClientLifecycleMode::Initialize).or_else(|error| {
            let Declined(first) = error.downcast()?;
            open(ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] })
                .map_err(|error| anyhow!("{first}; and as a server of {}: {error}", ProtocolVersion::LATEST))
        })
    }

    fn open_by(
        lifecycle: ClientLifecycleMode,
        server: &Server,
        settings: &Settings,
        llm: Option<&Llm>,
        cancel: &CancellationToken,
    ) -> Result<(Self, Vec<Tool>)> {
        let mut process = match &settings.command {
            Some(program) => Some(Process::spawn(program, server, settings, llm)?),
            None => None,
        };
        let address = settings.url.clone().zip(server.settings.url.clone());
        let opened = within(limit("MCP_TIMEOUT", START_TIMEOUT), cancel, async {
            let identity = Implementation::new("kb", env!("CARGO_PKG_VERSION"));
            let client = ClientConfig::new(ClientCapabilities::default(), identity);
            let pipes = process
                .as_mut()
                .and_then(|process| process.child.stdout.take().zip(process.child.stdin.take()));
            let service = match pipes {
                Some((stdout, stdin)) => {
                    let stdout = tokio::process::ChildStdout::from_std(stdout)?;
                    client
                        .serve_with_lifecycle(
                            (stdout, tokio::process::ChildStdin::from_std(stdin)?),
                            lifecycle,
                        )
                        .await?
                }
                None => client.serve_with_lifecycle(http_transport(settings)?, lifecycle).await?,
            };
            let tools = service.list_all_tools().await?;
            Ok((service, tools))
        });
        match opened {
            Ok((service, tools)) => {
                let call_timeout =
                    settings.call_timeout().unwrap_or_else(|| limit("MCP_TOOL_TIMEOUT", CALL_TIMEOUT));
                Ok((Self { service, process, address, call_timeout }, tools))
            }
            Err(error) => {
                let last_words = process.map(|process| process.end(Duration::ZERO)).unwrap_or_default();
                let message =
                    format!("{} {last_words}", describe(&error, address.as_ref())).trim_end().to_owned();
                match error.downcast_ref() {
                    Some(
                        ClientInitializeError::JsonRpcError(_)
                        | ClientInitializeError::UncorrelatedErrorResponse { .. },
                    ) => bail!(Declined(message)),
                    // Over HTTP, the refusal may be a bare 400.
                    Some(ClientInitializeError::TransportError { .. })
                        if message.contains("400 Bad Request") =>
                    {
                        bail!(Declined(message))
                    }
                    _ => bail!(message),
                }
            }
        }
    }

    pub fn call(
        &self,
        tool: &str,
        arguments: JsonObject,
        cancel: &CancellationToken,
    ) -> Result<CallToolResult> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let called = within(self.call_timeout, cancel, async {
            self.service.call_tool(request).await.map_err(|error| match error {
                ServiceError::TransportClosed => {
                    anyhow!("it has stopped, and its tools are gone until kb is restarted")
                }
                error => error.into(),
            })
        });
        called.map_err(|error| anyhow!(describe(&error, self.address.as_ref())))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        net::block_on(self.service.close_with_timeout(EXIT_GRACE)).ok();
        if let Some(process) = self.process.take() {
            process.end(EXIT_GRACE);
        }
    }
}

impl Process {
    fn spawn(program: &str, server: &Server, settings: &Settings, llm: Option<&Llm>) -> Result<Self> {
        let origin = &server.origin;
        // A plugin that names `./server` means its own.
        let path = if program.starts_with("./") { origin.folder.join(program) } else { program.into() };
        let folder = origin.workspace.join(settings.cwd.as_deref().unwrap_or_default());
        let paths = settings.env.get("PATH").map(AsRef::as_ref);
        let mut command = without_keys(platform::find_program(path, &folder, paths), llm);
        for variable in AWS_KEY_VARIABLES {
            command.env_remove(variable);
        }
        command.args(&settings.args).envs(origin.environment()).envs(&settings.env);
        command.current_dir(folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (group, mut child) =
            ProcessGroup::spawn(&mut command).with_context(|| format!("cannot run {program}"))?;
        let stderr =
            Drain::new(child.stderr.take().context("it has no stderr")?, |kept: &mut Vec<u8>, bytes| {
                kept.extend(bytes);
                kept.drain(..kept.len().saturating_sub(KEPT_STDERR));
            });
        Ok(Self { child, group, stderr })
    }

    /// Returns the last line that it wrote to stderr, in brackets.
    fn end(self, grace: Duration) -> String {
        self.group.wait(self.child, grace, &CancellationToken::new()).ok();
        let stderr = String::from_utf8_lossy(&self.stderr.finish()).into_owned();
        stderr.trim().lines().last().map(|line| format!("({})", shorten(line, 200))).unwrap_or_default()
    }
}

fn http_transport(settings: &Settings) -> Result<StreamableHttpClientTransport<reqwest::Client>> {
    let headers = settings.headers.iter().map(|(name, value)| {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        header.with_context(|| format!("the header {name} holds characters that a header cannot"))
    });
    let url: reqwest::Url = settings.url.as_deref().unwrap_or_default().parse()?;
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.collect::<Result<_>>()?);
    Ok(StreamableHttpClientTransport::with_client(net::client_for(&url)?, config))
}

/// The same variables, in milliseconds, as Claude Code reads.
fn limit(variable: &str, default: Duration) -> Duration {
    environment(variable).and_then(|text| text.parse().ok()).map_or(default, Duration::from_millis)
}

fn within<T>(
    limit: Duration,
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let outcome =
        net::block_on(cancel.run_until_cancelled(async { tokio::time::timeout(limit, work).await }));
    outcome.ok_or(Cancelled)?.map_err(|_| anyhow!("it did not answer within {} s", limit.as_secs_f64()))?
}

fn describe(error: &anyhow::Error, address: Option<&(String, String)>) -> String {
    let text = error.root_cause().to_string();
    let text = address.map_or_else(|| text.clone(), |(used, written)| text.replace(used, written));
    shorten(&single_spaced(&text), 400).into_owned()
}
