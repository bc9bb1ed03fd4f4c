//! Reads MCP servers from `mcp.json` files, and fills in their variables.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use crate::bundle::{Bundle, Origin};

pub struct Server {
    pub name: String,
    /// With its variables as written, so that it can be shown.
    pub settings: Settings,
    pub file: String,
    pub origin: Arc<Origin>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    #[serde(rename = "type")]
    kind: Option<String>,
    disabled: bool,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    timeout: Value,
}

impl Server {
    pub fn read_all(bundle: &Bundle, warn: &mut dyn FnMut(String)) -> Vec<Self> {
        let mut servers = Vec::new();
        for source in &bundle.servers {
            let file = bundle.origin.show(&source.file);
            let document = source.read(&bundle.origin).unwrap_or_else(|error| {
                warn(format!("{error:#}; its MCP servers are skipped"));
                None
            });
            // VS Code calls them `servers`, and a plugin's file may hold them bare.
            let named =
                document.as_ref().map(|all| all.get("mcpServers").or(all.get("servers")).unwrap_or(all));
            for (name, settings) in named.and_then(Value::as_object).into_iter().flatten() {
                match Settings::read(settings) {
                    Err(error) => warn(format!("{file}: the MCP server {name} is skipped: {error}")),
                    Ok(settings) if settings.disabled => {}
                    Ok(settings) => {
                        let origin = Arc::clone(&bundle.origin);
                        servers.push(Self { name: name.clone(), settings, file: file.clone(), origin });
                    }
                }
            }
        }
        servers
    }

    /// Everything that it would run or send, as written.
    pub fn description(&self) -> String {
        let Settings { command, args, env, cwd, url, headers, .. } = &self.settings;
        let quoted =
            |word: &String| if word.contains([' ', '\n']) { format!("{word:?}") } else { word.clone() };
        let mut words: Vec<_> = env.iter().map(|(name, value)| format!("{name}={}", quoted(value))).collect();
        words.extend(command.iter().chain(args).chain(url).map(quoted));
        words.extend(headers.iter().map(|(name, value)| format!("[{name}: {value}]")));
        words.extend(cwd.iter().map(|folder| format!("(in {folder})")));
        words.join(" ")
    }

    /// The settings with `${NAME}`, `${NAME:-default}` and Cursor's `${env:NAME}` filled in.
    pub fn expanded(&self, warn: &mut dyn FnMut(String)) -> Settings {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$\{(?:env:)?([\w/:]+?)(?::-([^}]*))?\}").unwrap());
        let mut settings = self.settings.clone();
        let Settings { command, args, env, cwd, url, headers, .. } = &mut settings;
        let texts = command.iter_mut().chain(args).chain(cwd).chain(url);
        for text in texts.chain(env.values_mut()).chain(headers.values_mut()) {
            let filled = VARIABLE.replace_all(text, |found: &Captures| {
                let default = found.get(2).map(|default| default.as_str().to_owned());
                let value = self.variable(&found[1]).filter(|value| !value.is_empty() || default.is_none());
                value.or(default).unwrap_or_else(|| {
                    warn(format!(
                        "{}: the MCP server {} uses {}, which is not set",
                        self.file, self.name, &found[0]
                    ));
                    found[0].to_owned()
                })
            });
            *text = filled.into_owned();
        }
        settings
    }

    fn variable(&self, name: &str) -> Option<String> {
        let workspace = &self.origin.workspace;
        let value = match name {
            "workspaceFolder" => workspace.into(),
            "workspaceFolderBasename" => workspace.file_name()?.into(),
            "userHome" => std::env::home_dir()?.into(),
            "pathSeparator" | "/" => "/".into(),
            _ => match self.origin.variables().into_iter().find(|(known, _)| *known == name) {
                Some((_, path)) => path.into(),
                None => std::env::var_os(name)?,
            },
        };
        Some(value.to_string_lossy().into_owned())
    }
}

impl Settings {
    /// In milliseconds. Claude Code passes over less than a second, which other programs mean as seconds.
    pub fn call_timeout(&self) -> Option<Duration> {
        self.timeout.as_u64().filter(|&timeout| timeout >= 1000).map(Duration::from_millis)
    }

    fn read(value: &Value) -> Result<Self> {
        let settings = Self::deserialize(value)?;
        ensure!(settings.command.is_some() != settings.url.is_some(), "it needs either `command` or `url`");
        match settings.kind.as_deref() {
            None | Some("stdio" | "http" | "streamable-http" | "streamableHttp") => Ok(settings),
            Some(kind) => bail!("kb speaks stdio and streamable HTTP, not `{kind}`"),
        }
    }
}
