use std::fs::{self, File};
#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use hermes_relay_os::fs::write_private_unsynced;
use hermes_relay_os::interrupt::Interrupt;
use hermes_relay_os::watch::{Interest, Watcher};
use tempfile::TempDir;

/// Watches one path, and a marker whose change ends every wait, so that a miss fails instead of hanging.
struct Watched {
    watcher: Watcher,
    path: PathBuf,
    scratch: TempDir,
}

impl Watched {
    fn new(name: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let (path, marker) = (scratch.path().join(name), scratch.path().join("marker"));
        fs::write(&marker, "").unwrap();
        let watcher = Watcher::new([(path.clone(), Interest::Saved), (marker, Interest::Saved)]).unwrap();
        Self { watcher, path, scratch }
    }

    fn notices(&mut self, change: impl FnOnce(&Path) -> std::io::Result<()>) -> bool {
        change(&self.path).unwrap();
        write_private_unsynced(&self.scratch.path().join("marker"), b"").unwrap();
        self.watcher.wait(&Interrupt::new().unwrap()).unwrap().unwrap().contains(&0)
    }
}

#[test]
fn a_file_is_followed_through_every_way_of_saving_it() {
    let mut watched = Watched::new("a/b/policy.json");
    assert!(!watched.notices(|path| fs::create_dir_all(path.parent().unwrap())));
    assert!(watched.notices(|path| fs::write(path, "created")));
    assert!(watched.notices(|path| fs::write(path, "in place")));
    #[cfg(unix)] // Wine cannot replace a file that is open.
    let _reader = File::open(&watched.path).unwrap();
    assert!(watched.notices(|path| write_private_unsynced(path, b"replaced while open")));
    assert!(watched.notices(|path| fs::rename(path, path.with_extension("bak"))));
    assert!(watched.notices(|path| fs::write(path, "by an editor")));
    #[cfg(unix)] // On Windows a watch moves with its directory, and says nothing.
    assert!(watched.notices(|path| fs::rename(path.parent().unwrap(), path.with_file_name("../moved"))));
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn a_link_is_followed_and_so_is_its_replacement() {
    let mut watched = Watched::new("policy.json");
    let [first, second] = ["first", "second"].map(|name| watched.path.with_file_name(name));
    assert!(watched.notices(|path| fs::write(&first, "").and_then(|()| symlink(&first, path))));
    assert!(watched.notices(|_| write_private_unsynced(&first, b"changed")));
    fs::write(&second, "").unwrap();
    assert!(watched.notices(|path| fs::remove_file(path).and_then(|()| symlink(&second, path))));
    assert!(watched.notices(|_| fs::write(&second, "changed")));
}

#[test]
fn reading_it_or_writing_its_neighbours_is_no_change() {
    let mut watched = Watched::new("policy.json");
    assert!(watched.notices(|path| fs::write(path, "")));
    assert!(!watched.notices(|path| fs::read(path).map(drop)));
    assert!(!watched.notices(|path| write_private_unsynced(&path.with_file_name("status.json"), b"")));
}
