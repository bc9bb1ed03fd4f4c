//! Where a document's links and images lead in the page.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;

use super::Site;
use super::originals::{IMAGE, home_of};
use crate::Kb;
use crate::chunk::Annotation;
use crate::collection::View;
use crate::location::{address, split_address};
use crate::platform::PathExt;
use crate::search::LinkResolver;
use crate::store::Snapshot;

/// Stands for the folder of a published collection, so that its links resolve as any others do.
static NOWHERE: LazyLock<PathBuf> = LazyLock::new(|| std::path::absolute("/published").unwrap_or_default());

/// Rewrites the addresses in one document.
#[derive(Clone)]
pub struct Links {
    site: Arc<Site>,
    snapshot: Arc<Snapshot>,
    document: String,
    /// The folder that the document's path is relative to, if that is on this machine.
    root: Option<PathBuf>,
}

/// What a relative address names.
struct Target {
    /// As kb shows it.
    path: String,
    fragment: Option<String>,
}

impl Links {
    pub(super) fn new(site: &Arc<Site>, kb: &Kb, view: &View, document: &str) -> Self {
        let root = home_of(kb, document).map(|home| home.root().to_owned());
        Self { site: site.clone(), snapshot: view.snapshot.clone(), document: document.to_owned(), root }
    }

    /// A link to a file or a folder becomes a place in the page.
    pub fn link(&self, address: &str) -> Option<String> {
        if Url::parse(address).is_ok() {
            return Some(address.to_owned());
        }
        if let Some(image) = self.image(address) {
            return Some(image);
        }
        let Target { path, fragment } = self.resolve(address)?;
        let heading =
            fragment.map(|fragment| format!("&heading={}", fragment.replace('&', "%26").replace('+', "%2B")));
        Some(format!("#path={}{}", encode(&self.with_slash_if_folder(path)), heading.unwrap_or_default()))
    }

    /// Loading a remote image would tell its owner what is being read.
    pub fn image(&self, address: &str) -> Option<String> {
        let path = self.resolve(address)?.path;
        let signed = IMAGE.address(&self.site, &path)?;
        let version = self.site.live.follow_image(self.root.as_ref()?.join(split_address(&path).1));
        Some(format!("{signed}&version={version:x}"))
    }

    /// The relative address that `[[Note#Heading]]` stands for, if there is such a note or attachment.
    pub fn wikilink(&self, notes: &LinkResolver, written: &str) -> Option<String> {
        // In a table, the bar before the label is escaped.
        let link = Annotation::Wikilink(written.trim_end_matches('\\').to_owned());
        let target = link.target()?;
        let path = notes.resolve(&self.document, &link).ok()?.or_else(|| self.attachment(&target.path))?;
        self.relative(path, target.fragment.as_deref().and_then(|headings| headings.rsplit('#').next()))
    }

    /// Whether a Markdown link names no file as it is written. It may name a folder, or leave out `.md` or the folder.
    pub fn is_loose(&self, address: &str) -> bool {
        // The resolver takes a bare `/` for the document itself.
        address != "/"
            && self.resolve(address).is_some_and(|target| self.snapshot.catalog.get(&target.path).is_none())
    }

    /// The relative address of the note that such a link stands for, as it does for the note's backlinks.
    pub fn loose_link(&self, notes: &LinkResolver, written: &str) -> Option<String> {
        let path = notes.resolve(&self.document, &Annotation::Link(written.to_owned())).ok()??;
        self.relative(path, written.split_once('#').map(|(_, fragment)| fragment))
    }

    fn relative(&self, path: &str, fragment: Option<&str>) -> Option<String> {
        let mut url = self.url_of(path)?;
        url.set_fragment(fragment);
        Some(format!("./{}", self.url_of(&self.document)?.join(".").ok()?.make_relative(&url)?))
    }

    /// A file without text, such as a picture, whose path ends so: the one that is nearest to the document.
    fn attachment(&self, name: &str) -> Option<&str> {
        let paths = self.snapshot.catalog.files.iter().map(|file| file.path.as_str());
        let own = paths.filter(|path| split_address(path).0 == split_address(&self.document).0);
        let shared =
            |path: &&str| path.split('/').zip(self.document.split('/')).take_while(|(a, b)| a == b).count();
        own.filter(|path| !name.is_empty() && Path::new(path).ends_with(name)).max_by_key(shared)
    }

    pub fn is_image(&self, address: &str) -> bool {
        self.resolve(address).is_some_and(|target| IMAGE.address(&self.site, &target.path).is_some())
    }

    /// The page knows a folder by the slash at its end.
    fn with_slash_if_folder(&self, path: String) -> String {
        if split_address(&path).1.is_empty() {
            return if path.is_empty() { "./".to_owned() } else { path };
        }
        let (files, folder) = (&self.snapshot.catalog.files, format!("{path}/"));
        let first_within = files.get(files.partition_point(|file| file.path < folder));
        if first_within.is_some_and(|file| file.path.starts_with(&folder)) { folder } else { path }
    }

    fn root(&self) -> &Path {
        self.root.as_deref().unwrap_or(&NOWHERE)
    }

    fn url_of(&self, path: &str) -> Option<Url> {
        Url::from_file_path(self.root().join(split_address(path).1)).ok()
    }

    fn resolve(&self, relative: &str) -> Option<Target> {
        let url = match relative.strip_prefix('/') {
            _ if Url::parse(relative).is_ok() || relative.starts_with("//") => return None,
            Some(from_root) => Url::from_directory_path(self.root()).ok()?.join(from_root),
            None => self.url_of(&self.document)?.join(relative),
        };
        let url = url.ok().filter(|url| url.scheme() == "file")?;
        let file: PathBuf = url.to_file_path().ok()?.components().collect();
        let inner = file.strip_prefix(self.root()).unwrap_or(&file).with_slashes();
        let path = address(split_address(&self.document).0, &inner);
        Some(Target { path, fragment: url.fragment().map(str::to_owned) })
    }
}

pub fn encode(path: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(path, ESCAPED).to_string()
}
