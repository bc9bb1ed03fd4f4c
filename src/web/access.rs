//! What lets a browser in, and lets it in again after kb has restarted: the token.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::platform;
use crate::workspace::config_folder;

/// In the user's config, where no tool of the agent's can read. The number is the format's version.
const FOLDER: &str = "web-1";
/// In hexadecimal digits.
const PART: usize = 32;

/// The user's lasting key, followed by a secret of this run. It is no cookie, since a browser sends those to
/// every port of a host.
///
/// While kb is stopped, another user can listen on its port, and an open tab will tell them its token. So the key
/// by itself, or with an earlier run's secret, admits only the user whose key it is.
#[derive(Clone)]
pub struct Token(String);

pub enum Admission {
    Anyone,
    OwnUser,
    Nobody,
}

impl Token {
    /// Without a place to keep the key, the token lasts for this run.
    pub fn new(warn: impl FnOnce(String)) -> Result<Self> {
        let key = lasting_key().or_else(|error| {
            warn(format!("bookmarks will not outlast this run: {error:#}"));
            random_part()
        })?;
        Ok(Self(key + &random_part()?))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn key(&self) -> &str {
        &self.0[..PART]
    }

    pub fn admits(&self, given: &str) -> Admission {
        match given.get(..PART) {
            _ if is_same_secret(given, &self.0) => Admission::Anyone,
            Some(key) if is_same_secret(key, self.key()) => Admission::OwnUser,
            _ => Admission::Nobody,
        }
    }

    /// Proof that this run named the path, which does not give the token away.
    pub fn sign(&self, path: &str) -> String {
        blake3::keyed_hash(blake3::hash(self.0.as_bytes()).as_bytes(), path.as_bytes()).to_hex()[..32]
            .to_owned()
    }
}

/// Hashes compare in constant time.
pub fn is_same_secret(given: &str, known: &str) -> bool {
    blake3::hash(given.as_bytes()) == blake3::hash(known.as_bytes())
}

fn random_part() -> Result<String> {
    let mut random = [0; PART / 2];
    getrandom::fill(&mut random).context("the system gives no random numbers")?;
    Ok(format!("{:0PART$x}", u128::from_le_bytes(random)))
}

fn lasting_key() -> Result<String> {
    let file = folder()?.join("key");
    if !file.exists() {
        let private = platform::private_permissions();
        let draft = crate::atomic::draft_beside(&file, random_part()?.as_bytes(), private)
            .with_context(|| format!("cannot write {}", file.display()))?;
        // Of two servers that start at once, both take the key of the first.
        let _ = draft.persist_noclobber(&file);
    }
    let key = std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let is_whole = key.len() == PART && key.bytes().all(|byte| byte.is_ascii_hexdigit());
    ensure!(is_whole, "{} is damaged; delete it", file.display());
    ensure!(platform::is_private(&file.metadata()?), "other users can read {}; delete it", file.display());
    Ok(key)
}

pub fn folder() -> Result<PathBuf> {
    Ok(config_folder()?.join(FOLDER))
}
