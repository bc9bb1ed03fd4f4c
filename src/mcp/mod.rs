//! kb as an MCP server on stdio, with the agent's own lookups.

mod fitting;

use std::cmp::Reverse;

use anyhow::{Context, Result, bail};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::fitting::{fits, fitted};
use crate::agent::{collections_note, readable};
use crate::answer::Request;
use crate::guard::{self, Occasion};
use crate::llm::{CancellationToken, ToolSpec};
use crate::location::Location;
use crate::masking::{Credentials, MASK};
use crate::tools::bounds::why_private;
use crate::tools::{Caller, GLOB, LOOKUPS, Output, narrowed_by, parse, spec};
use crate::{AskOptions, Conditions, Kb, SearchOptions, VerifyOptions, net};

/// Claude Code warns of a result above 10,000 tokens.
const RESULT_TOKENS: usize = 8_000;

/// Serves until the client closes stdin.
pub fn serve(kb: &Kb) -> Result<()> {
    let _watcher = kb.watch();
    let warming = kb.clone();
    // Whatever goes wrong here goes wrong again in the first real search, which reports it.
    std::thread::spawn(move || warming.search("how is this set up", &SearchOptions::default()).ok());
    net::block_on(async {
        match Server(kb.clone()).serve(rmcp::transport::stdio()).await {
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            started => {
                Ok(started.context("the client did not start an MCP session")?.waiting().await.map(drop)?)
            }
        }
    })
}

struct Server(Kb);

type Handler = Box<dyn Fn(&Kb, &Value) -> Result<Value> + Send>;

fn tools() -> Vec<(ToolSpec, Handler)> {
    let ask_spec = spec::<AskArguments>(
        "ask",
        "Answer a question with the files' own sentences and their lines. With confidence low they may not answer: \
         judge them yourself. Status not_found means that the files have nothing on it.",
    );
    let verify_spec = spec::<VerifyArguments>(
        "verify",
        "Check a text against the files. Each claim is supported, contradicted or unsupported, with the deciding lines.",
    );
    let status_spec = spec::<()>("status", "Show what is indexed, and what is left out.");
    let lookups = LOOKUPS.map(|lookup| {
        let run = move |kb: &Kb, arguments: &Value| {
            let cancel = CancellationToken::new();
            let guard = guard::for_reading(Occasion::alone(kb.corpus(), None, &cancel))?;
            lookup.call(arguments, &Caller::new(kb.corpus(), RESULT_TOKENS, &cancel, &guard)).map(as_text)
        };
        ((lookup.spec)(), Box::new(run) as Handler)
    });
    let others: [(ToolSpec, Handler); 3] = [
        (ask_spec, Box::new(ask)),
        (verify_spec, Box::new(verify)),
        (status_spec, Box::new(|kb, _| as_json(kb.overview()?))),
    ];
    lookups.into_iter().chain(others).collect()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AskArguments {
    /// In plain words
    question: String,
    #[schemars(description = GLOB)]
    glob: Option<String>,
    /// Answer only with confidence high
    sure: Option<bool>,
    /// A note's tag
    tag: Option<String>,
    /// 2026-03-01 or 7d
    since: Option<String>,
    /// Last date
    until: Option<String>,
    /// Front matter key=value
    r#where: Option<String>,
}

fn ask(kb: &Kb, arguments: &Value) -> Result<Value> {
    let AskArguments { question, glob, sure, tag, since, until, r#where } = parse(arguments)?;
    let conditions = Conditions::from_parameters(tag, since, until, r#where);
    let globs = narrowed_by(kb.corpus(), glob.as_deref())?.globs;
    let options = AskOptions { globs, conditions, sure: sure == Some(true), ..AskOptions::default() };
    as_json(kb.answer(&Request::new(&question, &options, None).for_model(), &mut |_| {})?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct VerifyArguments {
    /// The claims, such as your own draft
    text: String,
    /// Like docs/a.md:12-19. Without them, kb searches
    sources: Option<Vec<String>>,
}

fn verify(kb: &Kb, arguments: &Value) -> Result<Value> {
    let VerifyArguments { text, sources } = parse(arguments)?;
    let sources = sources.unwrap_or_default();
    // A verdict quotes its source, so a source must be one that `read` would open.
    for source in &sources {
        let path = readable(kb.corpus(), &Location::parse(source).path)?;
        if let Some(skip) = why_private(kb.workspace(), &path) {
            bail!("{path} is not open to a model: it {skip}");
        }
    }
    let mut verification =
        kb.verify(&text, &VerifyOptions { sources, is_for_model: true, ..VerifyOptions::default() })?;
    // A cut takes the last claims, and must not hide those that failed.
    if !fits(&as_json(&verification)?, RESULT_TOKENS) {
        verification.claims.sort_by_key(|claim| Reverse(claim.status));
    }
    as_json(verification)
}

fn as_text(output: Output) -> Value {
    output.render(|_| String::new()).into()
}

fn as_json(value: impl serde::Serialize) -> Result<Value> {
    Ok(serde_json::to_value(value)?)
}

/// Every result leaves through here, and has its credentials masked.
fn reply(kb: &Kb, outcome: Result<Value>) -> CallToolResult {
    let (is_error, mut masked) = (outcome.is_err(), Credentials::default());
    let mut value = outcome.unwrap_or_else(|error| as_text(Output::failure(&error)));
    kb.workspace().masker.mask_json(&mut value, &mut masked);
    let mut result = match value {
        Value::String(text) if is_error => CallToolResult::error(vec![ContentBlock::text(text)]),
        Value::String(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
        value => CallToolResult::structured(fitted(value, RESULT_TOKENS)),
    };
    if let Some(report) = masked.report("the MCP client") {
        result.content.push(ContentBlock::text(format!("kb {report}. Never write {MASK} into a file.")));
        kb.notifier().warn(report);
    }
    result
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let instructions = include_str!("instructions.txt").to_owned() + &collections_note(self.0.corpus());
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("kb", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions.trim())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = tools().into_iter().map(|(ToolSpec { name, description, parameters }, _)| {
            let annotations = ToolAnnotations::new().read_only(true).open_world(false);
            Tool::new(name, description, parameters.as_object().cloned().unwrap_or_default())
                .annotate(annotations)
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some((_, handler)) = tools().into_iter().find(|(spec, _)| spec.name == request.name) else {
            return Err(ErrorData::invalid_params(
                format!("there is no tool named {:?}", request.name),
                None,
            ));
        };
        let (kb, arguments) = (self.0.clone(), Value::Object(request.arguments.unwrap_or_default()));
        let called = tokio::task::spawn_blocking(move || reply(&kb, handler(&kb, &arguments))).await;
        Ok(called.map_err(|error| ErrorData::internal_error(error.to_string(), None))?.into())
    }
}
