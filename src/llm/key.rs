//! A provider's key: where it comes from, and how it is kept out of sight.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::provider::Provider;

/// Shorter keys are placeholders for local servers, and hiding one would garble the words around it.
const SHORTEST_SECRET: usize = 6;

/// It has neither `Debug` nor `Display`, so it cannot be printed by accident.
pub struct Key(String);

impl Key {
    /// Looks in the environment, then in the workspace's `.env`.
    pub fn find(provider: &Provider, at_its_own_address: bool, root: &Path) -> Result<Option<Self>> {
        let variable = provider.key_variable();
        let filled = |key: String| Some(key.trim().to_owned()).filter(|key| !key.is_empty());
        let key = match std::env::var(&variable).ok().and_then(filled) {
            Some(key) => Some(key),
            None => from_dotenv(&root.join(".env"), &variable)?.and_then(filled),
        };
        let Some(key) = key else {
            ensure!(
                !(provider.hosted && at_its_own_address),
                "no key for {}; set {variable} in the environment or in .env",
                provider.name
            );
            return Ok(None);
        };
        ensure!(
            key.bytes().all(|byte| byte.is_ascii_graphic()),
            "{variable} holds a space or a character that no key has; copy the key again"
        );
        Ok(Some(Self(key)))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Servers repeat a wrong key in their errors.
    pub fn hidden_in(&self, text: &str) -> String {
        if self.0.len() < SHORTEST_SECRET { text.to_owned() } else { text.replace(&self.0, "[key]") }
    }
}

/// Reads one variable, and leaves the environment alone.
fn from_dotenv(path: &Path, variable: &str) -> Result<Option<String>> {
    // Python users often call their virtual environment `.env`.
    if !path.is_file() {
        return Ok(None);
    }
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    // Each line is parsed alone, so another program's odd syntax cannot swallow the key. A line with `$` is
    // passed over: it would let a cloned folder send any variable of the user's environment as the key.
    Ok(text
        .lines()
        .filter(|line| line.contains(variable) && !line.contains('$'))
        .filter_map(|line| dotenvy::from_read_iter(line.as_bytes()).next()?.ok())
        .filter(|(name, _)| name == variable)
        .map(|(_, value)| value)
        .next_back())
}
