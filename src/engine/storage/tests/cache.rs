use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Folder, assert_says};
use crate::Result;
use crate::engine::storage::stored::Stored;
use crate::engine::storage::{InFile, cache, fault, fingerprint};

fn write(folder: &Path) -> Result<()> {
    fs::write(folder.join("value"), "whole").in_file(folder)
}

fn load(folder: &Path) -> Result<String> {
    fs::read_to_string(folder.join("value")).in_file(folder)
}

#[test]
fn runs_at_once_build_an_entry_once() {
    let (folder, builds) = (Folder::new(), AtomicUsize::new(0));
    let build = |partial: &Path| {
        builds.fetch_add(1, Ordering::Relaxed);
        fs::write(partial.join("value"), "half").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(20));
        write(partial)
    };
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                assert_eq!(cache::entry(&folder.path("e"), build, load).unwrap(), "whole")
            });
        }
    });
    assert_eq!(builds.into_inner(), 1);
}

#[test]
fn a_full_disk_leaves_no_entry() {
    let folder = Folder::new();
    let fail = |partial: &Path| write(partial).and(Err(fault(partial, "no space left")));
    assert_says(cache::entry(&folder.path("e"), fail, load), &["no space left"]);
    assert!(!folder.path("e").exists() && !folder.path("e.partial").exists());
    assert_eq!(cache::entry(&folder.path("e"), write, load).unwrap(), "whole");
}

#[test]
fn what_a_killed_process_left_is_not_used() {
    let folder = Folder::new().with("e.partial/value", "half").with("e.partial/more", "");
    let folder = folder.with("e.lock", "");
    assert_eq!(cache::entry(&folder.path("e"), write, load).unwrap(), "whole");
    assert!(!folder.path("e/more").exists());
}

#[test]
fn a_damaged_entry_is_built_again() {
    let folder = Folder::new().with("e/value", [0xff]);
    assert_eq!(cache::entry(&folder.path("e"), write, load).unwrap(), "whole");
}

#[test]
fn a_cache_that_cannot_be_written_says_how_to_move_it() {
    let folder = Folder::new().with("file", "");
    assert_says(cache::entry(&folder.path("file/e"), write, load), &["EXCHEQUER_CACHE"]);
}

#[test]
fn the_cache_may_be_deleted_under_a_process() {
    let folder = Folder::new().with("t.csv", "a\n1\n");
    let converted = Stored::of(&folder.table()).unwrap().parts[0].path().to_owned();
    fs::remove_dir_all(converted.ancestors().nth(2).unwrap()).unwrap();
    assert_eq!(folder.rows(), ["1"]);
}

#[test]
fn a_change_of_the_same_size_and_time_is_seen() {
    let folder = Folder::new().with("t.csv", "a\n1\n1\n");
    assert_eq!(folder.table().columns[0].statistics.distinct, Some(1.0));
    let written = fs::metadata(folder.path("t.csv")).unwrap().modified().unwrap();
    // File systems keep time in ticks of a few milliseconds.
    std::thread::sleep(std::time::Duration::from_millis(20));
    let folder = folder.with("t.csv", "a\n1\n2\n");
    if cfg!(unix) {
        fs::File::open(folder.path("t.csv")).unwrap().set_modified(written).unwrap();
    }
    assert_eq!(folder.rows(), ["1", "2"]);
    assert_eq!(folder.table().columns[0].statistics.distinct, Some(2.0));
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1, "the user's folder is untouched");
}

#[test]
fn the_fingerprint_follows_the_content_and_not_the_place() {
    let of = |text| {
        let folder = Folder::new().with("t.csv", text);
        fingerprint(&folder.table()).unwrap()
    };
    assert_eq!(of("a\n1\n"), of("a\n1\n"));
    assert_ne!(of("a\n1\n"), of("a\n2\n"));
}
