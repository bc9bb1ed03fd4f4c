//! Each workspace keeps a port of its own, since that is where its bookmarks lead.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::access;
use crate::text::digest;

/// A new workspace gets the first that no other has.
const PORTS: std::ops::Range<u16> = 7423..8423;
const FILE_PREFIX: &str = "port-";

pub fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on port {port} (--port 0 picks a free one)"))
}

/// While its own port is in use, a workspace borrows another, and keeps its own for the next time.
pub fn listen_for(root: &Path, warn: impl FnOnce(String)) -> Result<TcpListener> {
    let name = format!("{FILE_PREFIX}{:016x}", digest(&[root.as_os_str().as_encoded_bytes()]));
    let file = access::folder().ok().map(|folder| folder.join(name));
    if let Some(own) = file.clone().and_then(port_in) {
        return listen(own).or_else(|_| {
            warn(format!(
                "this workspace's bookmarks lead to port {own}, which is in use; this run has another"
            ));
            listen(0)
        });
    }
    let taken = ports_of_all();
    let free = PORTS.filter(|port| !taken.contains(port)).find_map(|port| listen(port).ok());
    let listener = free.map_or_else(|| listen(0), Ok)?;
    if let Some(file) = file {
        // The token's key is kept in the same folder, and has the warning for when that cannot be written.
        let _ = crate::atomic::write(&file, listener.local_addr()?.port().to_string().as_bytes());
    }
    Ok(listener)
}

fn ports_of_all() -> Vec<u16> {
    let entries =
        access::folder().ok().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(FILE_PREFIX));
    files.filter_map(|entry| port_in(entry.path())).collect()
}

fn port_in(file: PathBuf) -> Option<u16> {
    std::fs::read_to_string(file).ok()?.parse().ok()
}
