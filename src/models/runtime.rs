//! Finding ONNX Runtime's shared library, or fetching it.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use ort::environment::Environment;
use parking_lot::Mutex;

use super::checkpoint::copy;
use crate::notice::Notifier;
use crate::platform::{self, PathExt};
use crate::remark::remark;
use crate::workspace::cache_folder;

const PACKAGE: &str = "onnxruntime";
/// `pyproject.toml` names the same.
const VERSION: &str = "1.32.0";
/// kb needs the wheel's library and none of its Python, so it asks for a wheel that exists, not for the user's.
const WHEELS_PYTHON: &str = "3.12";
/// The oldest that has the API that fastembed asks of ort.
const OLDEST_VERSION: &str = "1.24";
/// Without this the library reports to Microsoft as it starts, before its API can be told not to.
const NO_TELEMETRY: (&str, &str) = ("ORT_DISABLE_TELEMETRY", "1");
/// Holds the cached library's size, since loading a truncated one kills the process.
const SIZE_FILE: &str = "size";

pub struct Runtime {
    configured: Option<PathBuf>,
    notifier: Notifier,
}

impl Runtime {
    pub(super) fn new(configured: Option<PathBuf>, notifier: Notifier) -> Self {
        Self { configured, notifier }
    }

    /// The library that the user named, that was installed with the program, or that is in the cache.
    pub fn installed(&self) -> Option<PathBuf> {
        self.configured.clone().or_else(installed_with_program).or_else(cached)
    }

    /// # Safety
    ///
    /// No thread may be reading the environment from C, which is certain only before there are threads.
    pub unsafe fn disable_telemetry() {
        let (variable, value) = NO_TELEMETRY;
        if std::env::var_os(variable).is_none_or(|set| set != value) {
            // SAFETY: the caller's promise.
            unsafe { std::env::set_var(variable, value) };
        }
    }

    pub fn load(&self) -> Result<Environment> {
        // ONNX Runtime allows one environment in a process.
        static LOADED: Mutex<Option<Environment>> = Mutex::new(None);
        let mut loaded = LOADED.lock();
        if let Some(environment) = &*loaded {
            return Ok(environment.clone());
        }
        // SAFETY: the program has done this as it started, so nothing is written. Another program that uses the
        // library is told to do the same, and otherwise risks less by this write than by being reported.
        unsafe { Self::disable_telemetry() };
        let library = match self.installed() {
            Some(library) => library,
            None if is_on_system() => library_name().into(),
            None => self.fetch()?,
        };
        let builder = ort::init_from(&library).map_err(|error| {
            anyhow!(
                "cannot load ONNX Runtime: {}; set ORT_DYLIB_PATH to version {OLDEST_VERSION} or later",
                anyhow::Error::from(error).root_cause()
            )
        })?;
        Ok(loaded.insert(builder.with_telemetry(false).build()?).clone())
    }

    /// Takes the library from Microsoft's wheel. The user's own pip knows their mirror and certificates.
    fn fetch(&self) -> Result<PathBuf> {
        let folder = folder()?;
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let lock = fs::File::create(folder.join(".lock"))?;
        lock.lock()?;
        if let Some(library) = cached() {
            return Ok(library);
        }
        self.notifier
            .info(format!("fetching ONNX Runtime {VERSION} (about 30 MB) once with pip, to run the models"));
        let unpacked = tempfile::tempdir_in(&folder)?;
        let install = |python: &str| {
            // Isolated from the current folder, which may hold a stranger's `pip.py`.
            Command::new(python)
                .args([
                    "-m",
                    "pip",
                    "install",
                    "--quiet",
                    "--no-deps",
                    "--no-compile",
                    "--only-binary=:all:",
                    "--retries=1",
                ])
                .args([
                    &format!("onnxruntime=={VERSION}"),
                    "--python-version",
                    WHEELS_PYTHON,
                    "--target",
                    ".",
                ])
                .current_dir(unpacked.path())
                .stdin(Stdio::null())
                .output()
        };
        let cause = match platform::PYTHONS.iter().find_map(|python| install(python).ok()) {
            Some(output) if output.status.success() => {
                return self.import(unpacked.path())?.context("the onnxruntime wheel holds no library");
            }
            // pip found releases, and this one is not among them.
            Some(output) if String::from_utf8_lossy(&output.stderr).contains("(from versions: 1.") => bail!(
                "pip has no ONNX Runtime {VERSION} for this system; install version {OLDEST_VERSION} or later from \
                 its package manager, and set ORT_DYLIB_PATH to the library"
            ),
            Some(output) => String::from_utf8_lossy(&output.stderr)
                .trim()
                .lines()
                .last()
                .unwrap_or("pip failed")
                .to_owned(),
            None => "Python is not installed".to_owned(),
        };
        bail!(remark!(
            "cannot fetch ONNX Runtime with pip ({cause}); run `kb models fetch` when online, use `kb models import DIR`, \
             or set ORT_DYLIB_PATH",
            cause
        ))
    }

    /// Copies the library from anywhere under `from` into the cache, if it is there.
    pub fn import(&self, from: &Path) -> Result<Option<PathBuf>> {
        let is_library = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            path.is_file() && (name.starts_with("libonnxruntime.") || name == library_name())
        };
        let entries = ignore::WalkBuilder::new(from).standard_filters(false).max_depth(Some(4)).build();
        let Some(found) = entries.flatten().map(ignore::DirEntry::into_path).find(is_library) else {
            return Ok(None);
        };
        let folder = folder()?;
        fs::create_dir_all(&folder)?;
        let (draft, library) = (folder.join("draft"), folder.join(library_name()));
        copy(&found, &draft)?;
        fs::rename(draft, &library)?;
        crate::atomic::write(&folder.join(SIZE_FILE), found.metadata()?.len().to_string().as_bytes())?;
        Ok(Some(library))
    }
}

fn library_name() -> String {
    format!("{DLL_PREFIX}{PACKAGE}{DLL_SUFFIX}")
}

fn folder() -> Result<PathBuf> {
    Ok(cache_folder()?.join(format!("onnxruntime-{VERSION}")))
}

/// The archive has it beside the program. The wheel depends on Microsoft's, which goes into the same Python environment.
fn installed_with_program() -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?.canonical().ok()?;
    let environment = program.parent().and_then(Path::parent);
    let in_wheel = environment.map(|folder| platform::libraries_in_wheel(folder, PACKAGE, "capi", VERSION));
    let beside = program.with_file_name(library_name());
    [beside].into_iter().chain(in_wheel.into_iter().flatten()).find(|library| library.is_file())
}

fn cached() -> Option<PathBuf> {
    let folder = folder().ok()?;
    let size: u64 = fs::read_to_string(folder.join(SIZE_FILE)).ok()?.parse().ok()?;
    Some(folder.join(library_name()))
        .filter(|library| library.metadata().is_ok_and(|found| found.len() == size))
}

fn is_on_system() -> bool {
    platform::FINDS_LIBRARIES_BY_NAME && ort::init_from(library_name()).is_ok()
}
