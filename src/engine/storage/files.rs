//! The files that hold a table's rows.

use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use percent_encoding::percent_decode_str;

use super::names::loose;
use super::{InFile, fault};
use crate::catalog::Table;
use crate::{Error, ErrorKind, Result};

/// Deeper folders than this are taken for a loop of links.
const MAX_DEPTH: usize = 32;

/// The files of one table, in the order of their names.
pub(super) struct Files {
    pub root: PathBuf,
    pub list: Vec<DataFile>,
}

pub(super) struct DataFile {
    pub path: PathBuf,
    pub format: Format,
    /// The `key=value` folders above it, with an empty value for NULL.
    pub partition: Vec<(String, String)>,
    metadata: Metadata,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Parquet,
    Text(FileCompressionType),
}

/// What a file's name says.
pub(super) struct FileName<'a> {
    pub table: &'a str,
    /// The name without the number of a chunk, as in `sales.tbl.7` and `sales_7_8.dat`.
    pub whole: String,
    pub format: Format,
}

impl<'a> FileName<'a> {
    /// Nothing if its ending is not that of a data file.
    pub fn parse(name: &'a str) -> Option<Self> {
        let split = |name: &'a str| {
            name.rsplit_once('.').map(|(stem, ending)| (stem, ending.to_ascii_lowercase()))
        };
        let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let whole = split(name).filter(|(_, end)| is_number(end)).map_or(name, |(stem, _)| stem);
        let (stem, ending) = split(whole)?;
        let compression = compression(&ending);
        let (table, ending) =
            if compression.is_compressed() { split(stem)? } else { (stem, ending) };
        let format = match ending.as_str() {
            "parquet" | "parq" | "pq" => Format::Parquet,
            "csv" | "tsv" | "tab" | "psv" | "tbl" | "dat" => Format::Text(compression),
            _ => return None,
        };
        let endings = &whole[table.len()..];
        let table = without_chunk(table).filter(|_| ending == "dat").unwrap_or(table);
        Some(Self { table, whole: format!("{table}{endings}"), format })
    }
}

/// What stands before `_7_8`, the seventh chunk of eight.
fn without_chunk(stem: &str) -> Option<&str> {
    let mut parts = stem.rsplitn(3, '_');
    let mut number = || parts.next().filter(|part| !part.starts_with('0'))?.parse::<u32>().ok();
    let (chunks, chunk) = (number()?, number()?);
    parts.next().filter(|_| chunk <= chunks)
}

fn compression(ending: &str) -> FileCompressionType {
    ending.parse().unwrap_or(FileCompressionType::UNCOMPRESSED)
}

impl Files {
    pub fn of(table: &Table) -> Result<Self> {
        let Some(path) = &table.path else {
            let message =
                format!("table `{}` has no files: it can be planned but not run", table.name);
            return Err(Error::new(ErrorKind::Data, message));
        };
        Self::list(path)
    }

    /// The file at `root`, the data files under it, or its numbered chunks.
    pub fn list(root: &Path) -> Result<Self> {
        let mut list = Vec::new();
        match fs::metadata(root) {
            Ok(metadata) if metadata.is_dir() => walk(root, &[], 0, &mut list)?,
            Ok(_) => list.push(DataFile::new(root.to_owned(), &[])?),
            Err(error) => {
                let chunks = chunks(root).into_iter().map(|path| DataFile::new(path, &[]));
                list = chunks.collect::<Result<_>>()?;
                if list.is_empty() {
                    return Err(fault(root, error));
                }
            }
        }
        let files = Self { root: root.to_owned(), list };
        match files.list.iter().find(|file| file.is_text() != files.are_text()) {
            Some(other) => Err(fault(&other.path, "a table cannot mix Parquet and text files")),
            None => Ok(files),
        }
    }

    pub fn exist(root: &Path) -> bool {
        root.exists() || !chunks(root).is_empty()
    }

    pub fn are_text(&self) -> bool {
        self.list.first().is_some_and(DataFile::is_text)
    }

    /// Changes when a file is added, removed or written.
    pub fn version(&self) -> u64 {
        let stamps = self.list.iter().map(|DataFile { path, metadata, .. }| {
            // A program can set the time of the last write back, but not this one.
            #[cfg(unix)]
            let changed = {
                use std::os::unix::fs::MetadataExt;
                (metadata.ctime(), metadata.ctime_nsec(), metadata.ino())
            };
            #[cfg(not(unix))]
            let changed = metadata.created().ok();
            (path, metadata.len(), metadata.modified().ok(), changed)
        });
        hash(stamps.collect::<Vec<_>>())
    }

    pub fn bytes(&self) -> u64 {
        self.list.iter().map(|file| file.metadata.len()).sum()
    }

    /// Hashes what survives a copy to another machine.
    pub fn fingerprint(&self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        for file in &self.list {
            (file.metadata.len(), &file.partition).hash(&mut hasher);
            file.hash_content(&mut hasher).in_file(&file.path)?;
        }
        Ok(hasher.finish())
    }
}

impl DataFile {
    fn new(path: PathBuf, partition: &[(String, String)]) -> Result<Self> {
        let metadata = fs::metadata(&path).in_file(&path)?;
        if !metadata.is_file() {
            return Err(fault(&path, "a table must be in regular files, which can be read twice"));
        }
        let format = match FileName::parse(&name_of(&path)) {
            Some(name) => name.format,
            None if starts_as_parquet(&path) => Format::Parquet,
            None => {
                Format::Text(compression(&path.extension().unwrap_or_default().to_string_lossy()))
            }
        };
        Ok(Self { path, format, partition: partition.to_vec(), metadata })
    }

    fn is_text(&self) -> bool {
        self.format != Format::Parquet
    }

    /// All of a text file counts. Of Parquet the end does, where the footer sums up the rest.
    fn hash_content(&self, hasher: &mut DefaultHasher) -> io::Result<()> {
        const CHUNK: u64 = 1 << 20;
        let (mut file, mut chunk) = (File::open(&self.path)?, Vec::new());
        if !self.is_text() {
            file.seek(SeekFrom::Start(self.metadata.len().saturating_sub(CHUNK)))?;
        }
        while file.by_ref().take(CHUNK).read_to_end(&mut chunk)? > 0 {
            hasher.write(&chunk);
            chunk.clear();
        }
        Ok(())
    }

    /// The value that its folders give a column.
    pub fn partition_value(&self, column: &str) -> Option<&str> {
        let mut pairs = self.partition.iter();
        pairs.find(|(key, _)| loose(key) == loose(column)).map(|(_, value)| value.as_str())
    }
}

pub(super) fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// What a folder holds, by name, without hidden files and markers such as `_SUCCESS`.
pub(super) fn visible_children(folder: &Path) -> Result<Vec<PathBuf>> {
    let children = fs::read_dir(folder).in_file(folder)?.map(|child| child.map(|c| c.path()));
    let mut children: Vec<PathBuf> = children.collect::<Result<_, _>>().in_file(folder)?;
    if children.iter().any(|child| child.ends_with("_delta_log") || child.ends_with(".hoodie")) {
        let cause = "its log decides which files count, and cannot be read; export it to Parquet";
        return Err(fault(folder, cause));
    }
    children.retain(|child| {
        let name = name_of(child);
        !name.starts_with(['.', '_', '~']) || (name.starts_with('_') && name.contains('='))
    });
    children.sort();
    Ok(children)
}

fn walk(
    folder: &Path,
    partition: &[(String, String)],
    depth: usize,
    list: &mut Vec<DataFile>,
) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(fault(folder, format!("folders nest more than {MAX_DEPTH} deep")));
    }
    for path in visible_children(folder)? {
        let name = name_of(&path);
        if path.is_dir() {
            let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            let pair = name.split_once('=').map(|(key, value)| match value {
                "__HIVE_DEFAULT_PARTITION__" | "NULL" => (decode(key), String::new()),
                _ => (decode(key), decode(value)),
            });
            walk(&path, &[partition, pair.as_slice()].concat(), depth + 1, list)?;
        } else if FileName::parse(&name).is_some() || is_unmarked_part(&path) {
            list.push(DataFile::new(path, partition)?);
        }
    }
    Ok(())
}

/// Hive, Hadoop and Trino write files such as `000000_0` and `part-00000`, with no ending.
fn is_unmarked_part(path: &Path) -> bool {
    let name = name_of(path);
    let is_numbered = name.trim_start_matches("part-").starts_with(|c: char| c.is_ascii_digit());
    match path.extension().map(|ending| ending.to_string_lossy()) {
        None => is_numbered || starts_as_parquet(path),
        Some(ending) => {
            name.starts_with("part-") && (ending == "txt" || compression(&ending).is_compressed())
        }
    }
}

fn starts_as_parquet(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"PAR1"
}

fn chunks(whole: &Path) -> Vec<PathBuf> {
    let mut siblings = visible_children(&whole.with_file_name("")).unwrap_or_default();
    siblings
        .retain(|path| FileName::parse(&name_of(path)).is_some_and(|n| n.whole == name_of(whole)));
    siblings
}

/// A hash that is the same in every process.
pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
