//! The folder that keeps generated tables, converted text files and statistics.
//!
//! An entry is a folder. It is built under a lock and under another name, synced, and then renamed.
//! So a reader sees all of it or none, whatever happens to the writer.

use std::fs::{self, File};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Once, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files::{Files, hash};
use super::{InFile, fault};
use crate::Result;
use crate::catalog::Table;
use crate::notice::note;

const VARIABLE: &str = "EXCHEQUER_CACHE";

/// Changes whenever the layout of the cache or the generated tables do.
const FORMAT: &str = "v1";

/// Changes whenever the same files would give other rows or statistics.
const READER: u32 = 5;

/// Work on fewer bytes than this is too brief to announce.
const QUIET_BYTES: u64 = 64 << 20;

/// In a slot, the file that holds the path which its entries were derived from.
const SOURCE: &str = "source";

/// The folder that holds all entries.
pub(super) fn root() -> Result<&'static Path> {
    static ROOT: OnceLock<PathBuf> = OnceLock::new();
    if let Some(root) = ROOT.get() {
        return Ok(root);
    }
    let base = match std::env::var_os(VARIABLE).filter(|chosen| !chosen.is_empty()) {
        Some(chosen) => PathBuf::from(chosen),
        None if cfg!(test) => std::env::temp_dir().join("exchequer-tests"),
        None => dirs::cache_dir().unwrap_or_else(|| ".cache".into()).join("exchequer"),
    };
    let root = base.join(FORMAT);
    let root = fs::create_dir_all(&root).and_then(|()| root.canonicalize());
    let root = root.map_err(|error| unwritable(&base, error))?;
    Ok(ROOT.get_or_init(|| root))
}

/// Loads the entry at `path`. If it is missing or damaged, `build` first fills an empty folder.
pub(super) fn entry<T>(
    path: &Path,
    build: impl FnOnce(&Path) -> Result<()>,
    load: impl Fn(&Path) -> Result<T>,
) -> Result<T> {
    if let Ok(loaded) = load(path) {
        return Ok(loaded);
    }
    let _lock = lock(path).map_err(|error| unwritable(path, error))?;
    // Whoever held the lock may have built it.
    if let Ok(loaded) = load(path) {
        return Ok(loaded);
    }
    let partial = path.with_extension("partial");
    let _ = fs::remove_dir_all(&partial);
    fs::create_dir(&partial).map_err(|error| unwritable(&partial, error))?;
    let built =
        build(&partial).and_then(|()| publish(&partial, path).map_err(|e| unwritable(path, e)));
    if built.is_err() {
        let _ = fs::remove_dir_all(&partial);
    }
    built.and_then(|()| load(path))
}

/// Like [`entry`], for what follows from `files` and `recipe`. It lasts until a file changes.
///
/// `work` says what `build` does, as in "converting".
pub(super) fn derived<T>(
    files: &Files,
    work: &str,
    recipe: impl Hash,
    build: impl FnOnce(&Path) -> Result<()>,
    load: impl Fn(&Path) -> Result<T>,
) -> Result<T> {
    let slots = root()?.join("derived");
    let slot = slots.join(format!("{:016x}", hash((&files.root, work, recipe))));
    let version = format!("{:016x}", hash((files.version(), READER, env!("CARGO_PKG_VERSION"))));
    let build = |folder: &Path| {
        static SWEEP: Once = Once::new();
        SWEEP.call_once(|| remove_orphans(&slots));
        remove_other_versions(&slot, &version);
        if let Some(source) = files.root.to_str() {
            // Without it the slot is only never swept.
            let _ = write_source(&slot, source);
        }
        if files.bytes() > QUIET_BYTES {
            note(format_args!("{work} {}, once", files.root.display()));
        }
        build(folder)
    };
    entry(&slot.join(&version), build, load)
}

/// Writes a value into an entry that is being built.
pub(super) fn write_json(file: &Path, value: &impl Serialize) -> Result<()> {
    fs::write(file, crate::json::encode(value).to_string()).map_err(|error| unwritable(file, error))
}

pub(super) fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T> {
    serde_json::from_slice(&fs::read(file).in_file(file)?).in_file(file)
}

/// What decides how a table's files are read.
pub(super) fn shape(table: &Table) -> impl Hash {
    let columns = table.columns.iter().map(|c| (&c.name, &c.data_type, c.nullable));
    (columns.collect::<Vec<_>>(), table.by_position)
}

/// The system frees the lock when its holder ends, however it ends.
fn lock(path: &Path) -> std::io::Result<File> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let file = File::create(path.with_extension("lock"))?;
    file.lock()?;
    Ok(file)
}

fn publish(partial: &Path, path: &Path) -> std::io::Result<()> {
    for file in fs::read_dir(partial)? {
        File::options().append(true).open(file?.path())?.sync_all()?;
    }
    let _ = fs::remove_dir_all(path);
    fs::rename(partial, path)
}

fn write_source(slot: &Path, source: &str) -> std::io::Result<()> {
    let partial = slot.join(SOURCE).with_extension("partial");
    fs::write(&partial, source)?;
    fs::rename(partial, slot.join(SOURCE))
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path())
}

fn remove_other_versions(slot: &Path, version: &str) {
    for path in children(slot) {
        if path.file_stem().is_some_and(|stem| stem != version && stem != SOURCE) {
            let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
        }
    }
}

fn remove_orphans(slots: &Path) {
    for slot in children(slots) {
        if fs::read_to_string(slot.join(SOURCE)).is_ok_and(|path| !Files::exist(path.as_ref())) {
            let _ = fs::remove_dir_all(slot);
        }
    }
}

pub(super) fn unwritable(path: &Path, error: impl std::fmt::Display) -> crate::Error {
    fault(path, format!("cannot write the cache: {error}; set {VARIABLE} to another folder"))
}
