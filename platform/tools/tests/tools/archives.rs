use std::fs;
use std::io::{Cursor, Write};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, symlink};
use std::process::Command;

use flate2::write::GzEncoder;
use serde_json::json;
use tar::EntryType::{self, Char, Fifo, GNULongName, Link, Regular, Symlink};
use zip::write::SimpleFileOptions;

use crate::bench::{Bench, Reply, assert_fails};
#[cfg(unix)]
use crate::copying::{assert_planted, plant};

/// A type, a name, and the content or the link's target.
pub(crate) type Item<'a> = (EntryType, &'a str, &'a str);

/// A tar archive with names that no well-behaved writer would accept.
pub(crate) fn tar_of(items: &[Item<'_>]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(kind, name, text) in items {
        let (content, target) = if kind == Regular { (text, "") } else { ("", text) };
        archive.append(&header(kind, name, target, content.len() as u64), content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn header(kind: EntryType, name: &str, target: &str, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_link_name_literal(target).unwrap();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(0o4755);
    header.set_cksum();
    header
}

fn zip_of(items: &[Item<'_>]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for &(kind, name, text) in items {
        if kind == Symlink {
            archive.add_symlink(name, text, SimpleFileOptions::default()).unwrap();
        } else {
            archive.start_file(name, SimpleFileOptions::default()).unwrap();
            archive.write_all(text.as_bytes()).unwrap();
        }
    }
    archive.finish().unwrap().into_inner()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn extract(bench: &mut Bench, archive: &[u8]) -> Reply {
    bench.put("archive", archive);
    bench.call("unzip", json!({ "source": "archive", "dest": "out" }))
}

fn run(bench: &Bench, script: &str) {
    let status = Command::new("bash").args(["-ec", script]).current_dir(&bench.project).status().unwrap();
    assert!(status.success(), "{script}");
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn a_tree_survives_zip_and_unzip() {
    let mut bench = Bench::new();
    plant(&bench);

    let packed = bench.call("zip", json!({ "source": "tree", "dest": "new/tree.zip" })).unwrap();
    let unpacked = bench.call("unzip", json!({ "source": "new/tree.zip", "dest": "out" }));

    let sum = bench.call("checksum", json!({ "path": "new/tree.zip" })).unwrap();
    let (dest, size, sha256) = (&sum["path"], &sum["size_bytes"], &sum["hash"]);
    assert_eq!(
        packed,
        json!({ "ok": true, "dest": dest, "size_bytes": size, "sha256": sha256, "impl": "native" })
    );
    assert!(size.as_u64() < Some(100_000));
    assert_eq!(unpacked, Ok(json!({ "ok": true, "dest": bench.path("out"), "impl": "native" })));
    assert_planted(&bench.path("out/tree"));
}

#[test]
fn an_archive_lists_its_entries_in_order_and_never_itself() {
    let mut bench = Bench::new();
    let mut names: Vec<_> = (0..300).map(|index| format!("tree/{index:03}")).collect();
    names.iter().for_each(|name| _ = bench.put(name, name));
    names.insert(0, "tree/".into());

    for (source, names) in [("tree", &names[..]), ("tree", &names), ("tree/007", &["007".into()])] {
        bench.call("zip", json!({ "source": source, "dest": "tree/all.zip" })).unwrap();
        let archive = zip::ZipArchive::new(fs::File::open(bench.path("tree/all.zip")).unwrap()).unwrap();
        assert_eq!(archive.file_names().map(Result::unwrap).collect::<Vec<_>>(), names);
    }
}

#[test]
fn a_zip_that_cannot_be_made_leaves_the_old_one() {
    let mut bench = Bench::new();
    bench.put("a.zip", "old");

    assert_fails(bench.call("zip", json!({ "source": "missing", "dest": "a.zip" })), "ENOENT: ");
    assert_fails(bench.call("zip", json!({ "source": "a.zip", "dest": "a.zip" })), "replace its source");
    let other = bench.call("zip", json!({ "source": ".", "dest": "a.zip", "format": "7z" }));
    assert_eq!(other, Err("unsupported format: 7z (only \"zip\" is supported)".into()));
    assert_eq!(bench.text("a.zip"), "old");
}

#[test]
#[cfg(unix)] // It needs POSIX modes.
fn the_format_is_told_by_content_and_existing_files_are_replaced() {
    let items = [(Regular, "./a/b", "new")];
    for archive in
        [zip_of(&items), zip_of(&[(Regular, "a\\b", "new")]), tar_of(&items), gzip(&tar_of(&items))]
    {
        let mut bench = Bench::new();
        bench.put("out/a/b", "old");
        extract(&mut bench, &archive).unwrap();
        assert_eq!(bench.text("out/a/b"), "new");
        #[cfg(unix)]
        assert_eq!(bench.path("out/a/b").metadata().unwrap().mode() & 0o7000, 0);
    }
}

#[test]
fn an_archive_that_reaches_outside_is_refused_whole() {
    let mut bench = Bench::new();
    let absolute = bench.path("escaped");
    let cases: [&[Item<'_>]; 11] = [
        &[(Regular, "../escaped", "")],
        &[(Regular, "a/../../escaped", "")],
        &[(Regular, "..\\escaped", "")],
        &[(Regular, absolute.to_str().unwrap(), "")],
        &[(Regular, "C:escaped", "")],
        &[(Regular, "\\\\host\\share\\escaped", "")],
        &[(Symlink, "a", "..")],
        &[(Symlink, "a", absolute.to_str().unwrap())],
        &[(Symlink, "a/b", "../../escaped")],
        &[(Symlink, "here", "."), (Symlink, "up", "here/..")],
        &[(Symlink, "here", "."), (Symlink, "here/up", "..")],
    ];
    for case in cases {
        let items = [&[(Regular, "first", "")], case].concat();
        for archive in [tar_of(&items), zip_of(&items)] {
            let error = extract(&mut bench, &archive).unwrap_err();
            assert!(
                error.starts_with("unsafe archive") || error.contains("through a link"),
                "{case:?}: {error}"
            );
            assert_eq!(fs::read_dir(&bench.project).unwrap().count(), 1, "{case:?}");
        }
    }
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn links_that_the_destination_already_holds_lead_nothing_out() {
    let mut bench = Bench::new();
    let outside = bench.put("outside/file", "kept");
    fs::create_dir(bench.path("out")).unwrap();
    symlink("../outside", bench.path("out/folder")).unwrap();
    symlink(&outside, bench.path("out/soft")).unwrap();
    fs::hard_link(&outside, bench.path("out/hard")).unwrap();

    assert_fails(extract(&mut bench, &tar_of(&[(Regular, "folder/file", "x")])), "through a link");
    assert_fails(extract(&mut bench, &tar_of(&[(Symlink, "new", "folder/file")])), "leads outside");
    extract(&mut bench, &tar_of(&[(Regular, "soft", "x"), (Regular, "hard", "x")])).unwrap();

    assert_eq!(["out/soft", "out/hard", "outside/file"].map(|name| bench.text(name)), ["x", "x", "kept"]);
}

#[test]
fn a_hard_link_entry_can_only_repeat_an_earlier_entry() {
    let mut bench = Bench::new();
    bench.put("out/present", "");

    assert_fails(extract(&mut bench, &tar_of(&[(Link, "b", "present")])), "no earlier file");
    assert_fails(extract(&mut bench, &tar_of(&[(Link, "b", "../archive")])), "unsafe archive");
    extract(&mut bench, &tar_of(&[(Regular, "a", "text"), (Link, "b", "a")])).unwrap();
    assert_eq!(bench.text("out/b"), "text");
}

#[test]
fn devices_and_pipes_are_refused() {
    for kind in [Char, Fifo] {
        assert_fails(extract(&mut Bench::new(), &tar_of(&[(kind, "a", "")])), "is a device");
    }
}

#[test]
fn a_bomb_is_refused_before_it_expands() {
    let mut bench = Bench::new();
    let huge = |kind| gzip(&[&header(kind, "a", "", 9 << 30).as_bytes()[..], &vec![b'a'; 2 << 20]].concat());

    assert_fails(extract(&mut bench, &huge(Regular)), "past the limit of 8 GiB");
    assert_fails(extract(&mut bench, &huge(GNULongName)), "too large");
    assert!(!bench.path("out").exists());
}

#[test]
fn a_zip_entry_that_lies_about_its_size_or_is_damaged_replaces_nothing() {
    let mut bench = Bench::new();
    bench.put("out/a", "old");
    let honest = zip_of(&[(Regular, "a", &"0".repeat(1 << 20))]);
    let index = honest.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();

    // The offsets of the checksum and of the expanded size, in the index and in the entry's own header.
    for fields in [[index + 16, 14], [index + 24, 22]] {
        let mut archive = honest.clone();
        fields.iter().for_each(|&at| archive[at..at + 4].copy_from_slice(&10u32.to_le_bytes()));
        assert_fails(extract(&mut bench, &archive), &format!("out{}a", std::path::MAIN_SEPARATOR));
        assert_eq!(bench.text("out/a"), "old");
        assert_eq!(fs::read_dir(bench.path("out")).unwrap().count(), 1);
    }
}

#[test]
fn an_encrypted_entry_or_an_unknown_method_extracts_nothing() {
    let mut bench = Bench::new();
    let plain = zip_of(&[(Regular, "a", "first"), (Regular, "b", "second")]);
    let last = |mark: &[u8]| plain.windows(4).rposition(|bytes| bytes == mark).unwrap();
    let (index, local) = (last(b"PK\x01\x02"), last(b"PK\x03\x04"));

    // The flags and then the method, where 12 is bzip2.
    for (offset, value, words) in [(0, 1, "Password"), (2, 12, "not supported")] {
        let mut archive = plain.clone();
        (archive[index + 8 + offset], archive[local + 6 + offset]) = (value, value);
        assert_fails(extract(&mut bench, &archive), words);
        assert!(!bench.path("out").exists());
    }
}

#[test]
fn directories_that_names_only_imply_count_towards_the_limit() {
    let mut bench = Bench::new();
    let names: Vec<_> = (0..1000).map(|index| format!("{index}/{}a", "0123456789/".repeat(300))).collect();
    let items: Vec<_> = names.iter().map(|name| (Regular, name.as_str(), "")).collect();

    assert_fails(extract(&mut bench, &zip_of(&items)), "too many entries");
    assert!(!bench.path("out").exists());
}

#[test]
fn what_is_no_archive_or_is_cut_short_is_named_and_extracts_nothing() {
    let mut bench = Bench::new();
    let text = "text ".repeat(1000);
    let items = [(Regular, "a", "first"), (Regular, "b", &text[..])];
    let (tar, zip) = (tar_of(&items), zip_of(&items));
    let packed = gzip(&tar);

    for archive in
        [b"", text.as_bytes(), &gzip(text.as_bytes()), &tar[..2000], &zip[..60], &packed[..packed.len() - 4]]
    {
        assert_fails(extract(&mut bench, archive), "as a zip, tar or tar.gz archive: ");
        assert!(!bench.path("out").exists());
    }
}

#[test]
#[ignore = "needs python3"]
#[cfg(unix)] // It needs symbolic links.
fn python_reads_our_zips_and_we_read_its() {
    let mut bench = Bench::new();
    plant(&bench);

    bench.call("zip", json!({ "source": "tree", "dest": "ours.zip" })).unwrap();
    run(&bench, "python3 -m zipfile -e ours.zip python; python3 -m zipfile -c theirs.zip tree");
    bench.call("unzip", json!({ "source": "theirs.zip", "dest": "out" })).unwrap();

    // Python's zipfile neither stores nor makes links.
    assert_eq!(bench.text("python/tree/bin/link"), "../empty");
    run(&bench, "diff -r -x link tree python/tree; diff -r tree out/tree; test -x out/tree/bin/run");
}

#[test]
#[ignore = "needs GNU tar"]
#[cfg(unix)] // It needs symbolic links.
fn what_tar_writes_is_extracted_as_it_was() {
    let mut bench = Bench::new();
    plant(&bench);
    let long = format!("more/{}/{}", "d".repeat(120), "f".repeat(120));
    fs::hard_link(bench.put(&long, "long"), bench.path("more/same")).unwrap();
    run(&bench, "truncate -s 3M more/sparse; echo end >> more/sparse");

    for (index, options) in
        ["--format=gnu -S", "--format=pax", "--format=pax -S", "-z"].into_iter().enumerate()
    {
        run(&bench, &format!("tar {options} -cf archive ./tree more"));
        let reply = bench.call("unzip", json!({ "source": "archive", "dest": format!("out{index}") }));
        if options == "--format=pax -S" {
            assert_fails(reply, "sparse");
            continue;
        }
        reply.unwrap();
        assert_planted(&bench.path(format!("out{index}/tree")));
        run(&bench, &format!("diff -r more out{index}/more"));
    }
}
