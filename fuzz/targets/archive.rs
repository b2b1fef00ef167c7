//! `desktop_unzip` on real files. Checksums would stop random bytes at the door, so the archive is built
//! from arbitrary entries and then damaged.
#![no_main]

use std::fs::{self, Permissions};
use std::io::{Cursor, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use arbitrary::Arbitrary;
use hermes_relay_core::Time;
use hermes_relay_core::access::Preset;
use hermes_relay_core::device::Device;
use hermes_relay_core::router::{Router, ToolEvent};
use hermes_relay_core::work::Machine;
use hermes_relay_fuzz::{config, relay, scratch};
use hermes_relay_tools::{Cancel, LocalMachine, Setup, Toolbox};
use serde_json::{Value, json};
use tar::EntryType;
use zip::write::SimpleFileOptions;

/// `dest` is this deep, so that no run of `..` in an entry can reach beyond the scratch directory.
const PARENTS: &str = "1/2/3/4/5/6/7/8";
/// `dest` already holds a link called `out`, to the directory `outside` beside it.
const PARTS: [&str; 8] = ["a", "b", "..", ".", "out", "outside", "kept", "..\\a"];

static TOOLBOX: LazyLock<Toolbox> =
    LazyLock::new(|| Toolbox::standard(&Setup { jobs: "jobs".into(), keeper: Vec::new() }));

#[derive(Arbitrary, Debug)]
struct Archive {
    format: Format,
    entries: Vec<Entry>,
    /// Offsets, each with bits to flip there.
    damage: Vec<(u16, u8)>,
}

#[derive(Arbitrary, Debug, PartialEq)]
enum Format {
    Zip,
    Tar,
    TarGz,
}

#[derive(Arbitrary, Debug)]
struct Entry {
    name: Name,
    kind: Kind,
    mode: u16,
}

#[derive(Arbitrary, Debug)]
enum Kind {
    File(u8),
    Directory,
    Link(Name),
    HardLink(Name),
    Other(u8),
}

/// An absolute name starts at `outside`.
#[derive(Arbitrary, Debug)]
struct Name {
    absolute: bool,
    first: u8,
    rest: [Option<u8>; 2],
}

libfuzzer_sys::fuzz_target!(|archive: Archive| {
    let scratch = scratch();
    let root = scratch.path().canonicalize().unwrap();
    let [source, dest, outside] = ["source", "dest", "outside"].map(|name| root.join(PARENTS).join(name));
    let kept = outside.join("kept");
    fs::create_dir_all(&outside).unwrap();
    fs::create_dir(&dest).unwrap();
    fs::write(&kept, "kept").unwrap();
    symlink(&outside, dest.join("out")).unwrap();
    fs::write(&source, archive.bytes(&outside)).unwrap();

    let before = survey(&root, &dest);
    let reply = unzip(&source, &dest);
    assert!(!reply["error"].as_str().is_some_and(|error| error.contains("crashed")), "{reply}");
    assert_eq!(survey(&root, &dest), before, "something outside the destination changed");
    assert_eq!(fs::read(&kept).unwrap(), b"kept");
    check_inside(&dest, &dest, &outside);
});

fn unzip(source: &Path, dest: &Path) -> Value {
    let now = Time { monotonic: Instant::now(), wall: SystemTime::now() };
    let mut tools = config("ws://relay.invalid", Preset::FullAccess).tools.unwrap();
    // An archive may expand to 8 GiB, and this bounds how much of that reaches memory.
    tools.relay_wait = Duration::from_millis(500);
    let mut router = Router::new(now, Device::default(), tools, [7; 32]);
    router.handle_connected(now);
    router.handle_text(now, &relay::call("1", "desktop_unzip", json!({ "source": source, "dest": dest })));
    while let Some(event) = router.poll_event() {
        if let ToolEvent::Work(work) = event {
            router.handle_done(now, TOOLBOX.run(work, &Cancel::default()));
        }
    }
    let last = std::iter::from_fn(|| router.poll_transmit()).last().unwrap();
    let mut reply: Value = serde_json::from_slice(&last).unwrap();
    assert_eq!(reply["type"], "desktop.response");
    reply["payload"].take()
}

/// Everything under `path` but `dest`, with what would show that it was touched.
fn survey(path: &Path, dest: &Path) -> Vec<String> {
    let it = path.symlink_metadata().unwrap();
    let mut found = vec![format!("{path:?} {:o} {} {:?}", it.mode(), it.nlink(), it.modified())];
    let children = fs::read_dir(path).into_iter().flatten().map(|child| child.unwrap().path());
    found.extend(children.filter(|child| child != dest).flat_map(|child| survey(&child, dest)));
    found.sort();
    found
}

fn check_inside(path: &Path, dest: &Path, outside: &Path) {
    let it = path.symlink_metadata().unwrap();
    assert_eq!(it.mode() & 0o6000, 0, "{path:?} is set-uid or set-gid");
    if it.is_dir() {
        fs::set_permissions(path, Permissions::from_mode(0o700)).unwrap();
        fs::read_dir(path).unwrap().for_each(|child| check_inside(&child.unwrap().path(), dest, outside));
    } else if it.is_symlink() && path != dest.join("out") {
        // A chain of the archive's links may end at `out`, which was the user's own way out.
        let stays = |real: &Path| {
            real.starts_with(dest) || dest.join("out").is_symlink() && real.starts_with(outside)
        };
        assert!(LocalMachine.real_path(path).map_or(true, |real| stays(&real)), "{path:?} leads out");
    } else {
        assert!(it.is_file() || it.is_symlink(), "{path:?} is a device or a pipe");
    }
}

impl Archive {
    fn bytes(&self, outside: &Path) -> Vec<u8> {
        let mut bytes = if self.format == Format::Zip { self.zip(outside) } else { self.tar(outside) };
        if self.format == Format::TarGz {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(&bytes).unwrap();
            bytes = gzip.finish().unwrap();
        }
        for &(offset, bits) in &self.damage {
            let at = usize::from(offset) % bytes.len();
            bytes[at] ^= bits;
        }
        bytes
    }

    fn zip(&self, outside: &Path) -> Vec<u8> {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for entry in self.entries.iter().take(8) {
            let (name, options) = (entry.name.text(outside), SimpleFileOptions::default());
            let options = options.unix_permissions(entry.mode.into());
            // The writer refuses a name that it has had, and the entry is then left out.
            _ = match &entry.kind {
                Kind::Directory => zip.add_directory(name, options),
                Kind::Link(target) | Kind::HardLink(target) => {
                    zip.add_symlink(name, target.text(outside), options)
                }
                Kind::File(size) | Kind::Other(size) => {
                    zip.start_file(name, options).map(|_| zip.write_all(&vec![b'x'; (*size).into()]).unwrap())
                }
            };
        }
        zip.finish().unwrap().into_inner()
    }

    fn tar(&self, outside: &Path) -> Vec<u8> {
        let mut tar = tar::Builder::new(Vec::new());
        for entry in self.entries.iter().take(8) {
            let (kind, size, target) = match &entry.kind {
                Kind::File(size) => (EntryType::Regular, *size, None),
                Kind::Directory => (EntryType::Directory, 0, None),
                Kind::Link(target) => (EntryType::Symlink, 0, Some(target)),
                Kind::HardLink(target) => (EntryType::Link, 0, Some(target)),
                Kind::Other(kind) => (EntryType::new(*kind), 1, None),
            };
            // The library's setters refuse the very names that are wanted here.
            let mut header = tar::Header::new_gnu();
            let raw = header.as_old_mut();
            for (field, name) in [(&mut raw.name, Some(&entry.name)), (&mut raw.linkname, target)] {
                let text = name.map(|name| name.text(outside)).unwrap_or_default();
                field.iter_mut().zip(text.bytes()).for_each(|(slot, byte)| *slot = byte);
            }
            header.set_entry_type(kind);
            header.set_mode(entry.mode.into());
            header.set_size(size.into());
            header.set_cksum();
            tar.append(&header, &vec![b'x'; size.into()][..]).unwrap();
        }
        tar.into_inner().unwrap()
    }
}

impl Name {
    fn text(&self, outside: &Path) -> String {
        let parts = [self.first].into_iter().chain(self.rest.into_iter().flatten());
        let parts = parts.map(|part| PARTS[usize::from(part) % PARTS.len()]);
        self.absolute
            .then(|| outside.to_str().unwrap())
            .into_iter()
            .chain(parts)
            .collect::<Vec<_>>()
            .join("/")
    }
}
