//! Holds the imports to the code map in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The public types, which refer to one another.
const VOCABULARY: [&str; 3] = ["catalog", "plan", "property"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The row that each module stands in, in the table under this heading.
fn rows(heading: &str) -> BTreeMap<String, usize> {
    let text = std::fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let map = text.split("## ").find(|section| section.starts_with(heading)).unwrap();
    let cells = map.lines().filter_map(|line| line.split('|').nth(1)).enumerate();
    let modules = |(row, cell): (usize, &str)| {
        Vec::from_iter(cell.split('`').skip(1).step_by(2).map(|module| (module.to_owned(), row)))
    };
    cells.flat_map(modules).collect()
}

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        _ if path.file_name().unwrap().to_string_lossy().contains("test") => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then_some(path)),
    }
}

/// What follows `prefix` in a file, outside its comments and its tests.
fn imports(file: &Path, prefix: &str) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap();
    let code = text.lines().take_while(|line| *line != "mod tests {");
    let code = code.filter(|line| !line.trim_start().starts_with("//"));
    let paths = code.flat_map(|line| line.split(prefix).skip(1));
    let names = paths.flat_map(|path| match path.strip_prefix('{') {
        Some(list) => list.split(", ").collect(),
        None => vec![path],
    });
    names.map(|name| name.chars().take_while(char::is_ascii_lowercase).collect()).collect()
}

#[test]
fn imports_point_one_way() {
    check("Code map", "src", "crate::");
    check("The optimizer", "src/optimizer", "crate::optimizer::");
}

fn check(heading: &str, folder: &str, prefix: &str) {
    let (rows, mut edges) = (rows(heading), BTreeSet::new());
    for entry in root().join(folder).read_dir().unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_string_lossy().into_owned();
        if ["lib", "main", "mod", "refusals", "testing", "tests"].contains(&&*module) {
            continue;
        }
        let own = rows.get(&module).unwrap_or_else(|| panic!("the map lacks `{module}`"));
        for file in sources(path) {
            for other in imports(&file, prefix).into_iter().filter(|other| *other != module) {
                let Some(row) = rows.get(&other) else { continue };
                assert!(row >= own, "{} imports `{other}`, which is above it", file.display());
                edges.insert((module.clone(), other));
            }
        }
    }
    assert!(edges.len() > 10, "no imports were found");
    for (module, other) in edges.iter().filter(|(module, _)| !VOCABULARY.contains(&&**module)) {
        let is_mutual = edges.contains(&(other.clone(), module.clone()));
        assert!(!is_mutual, "`{module}` and `{other}` import each other");
    }
}
