//! Windows' many spellings for one file, and its quoting. These run on every system.

use hermes_relay_core::windows::command_line;
use hermes_relay_core::windows::paths::{
    Problem, check_name, check_named, check_real, may_be_short, without_verbatim_prefix,
};

const HOME: &str = r"C:\Users\sam";

#[test]
fn ordinary_paths_are_accepted() {
    for path in
        [r"C:\", r"c:/Users/sam/../a b/./.git/x.tar.gz", r"D:\PROGRA~1\\café\", r"C:\console\com10\nulls.txt"]
    {
        assert_eq!((check_named(path, &[HOME]), check_real(path)), (Ok(()), Ok(())), "{path}");
    }
}

#[test]
fn every_other_spelling_of_a_file_is_refused_before_and_after_it_is_followed() {
    let cases = [
        (r"\\?\C:\Users\sam\.hermes\remote-sessions.json", Problem::DevicePrefix),
        (r"//?/C:/Users/sam", Problem::DevicePrefix),
        (r"\\?\GLOBALROOT\Device\HarddiskVolume3\Users", Problem::DevicePrefix),
        (r"\\.\PhysicalDrive0", Problem::DevicePrefix),
        (r"\/.\pipe\hermes-relay-0", Problem::DevicePrefix),
        (r"\??\C:\Users\sam", Problem::DevicePrefix),
        (r"C:.hermes\remote-sessions.json", Problem::NoRoot),
        (r"\Users\sam", Problem::NoRoot),
        (r"C:\Users\sam\.hermes\remote-sessions.json::$DATA", Problem::Stream),
        (r"C:\project\.git::$INDEX_ALLOCATION\hooks\pre-commit", Problem::Stream),
        (r"C:\project\notes.txt:hidden", Problem::Stream),
        (r"C:\project\.git.\config", Problem::TrailingDot),
        (r"C:\Users\sam\.bashrc ", Problem::TrailingDot),
        (r"C:\project\.. \secret", Problem::TrailingDot),
        (r"C:\project\nul", Problem::Device),
        (r"C:\project\Com1 .txt", Problem::Device),
        (r"C:\project\LPT²", Problem::Device),
        (r"C:\project\conin$", Problem::Device),
        (r"C:\Users\sam\.herm<", Problem::Character),
        ("C:\\a\0b", Problem::Character),
    ];
    for (path, problem) in cases {
        assert_eq!((check_named(path, &[HOME]), check_real(path)), (Err(problem), Err(problem)), "{path}");
    }
}

#[test]
fn a_share_is_looked_at_only_if_the_user_works_on_it() {
    let trusted = [HOME, r"\\nas\work\project"];
    assert_eq!(check_named(r"//NAS/Work/other/file", &trusted), Ok(()));
    assert_eq!(check_named(r"\\nas\work\file.", &trusted), Err(Problem::TrailingDot));
    for path in [
        r"\\localhost\C$\Users\sam",
        r"\\nas\home",
        r"\\nas\work2",
        r"\\nas",
        r"\\nas@80\work",
        r"\\\nas\work",
    ] {
        assert_eq!(check_named(path, &trusted), Err(Problem::Share), "{path}");
    }
}

#[test]
fn a_mapped_drive_may_lead_to_a_share_but_not_to_a_whole_disk() {
    assert_eq!(check_real(r"\\nas\private$\file"), Ok(()));
    for path in [r"\\localhost\c$\Users\sam\.hermes", r"\\pc\Admin$\win.ini", r"\\pc\pipe\x"] {
        assert_eq!(check_real(path), Err(Problem::AdministrativeShare), "{path}");
    }
}

#[test]
fn a_name_from_an_archive_is_one_entry() {
    for name in ["", ".", "..", r"a\b", "a/b", "C:"] {
        assert!(check_name(name).is_err(), "{name}");
    }
}

#[test]
fn short_names_are_recognised() {
    assert!(["GIT~1", "bashrc~12", "REMOTE~1.JSO", "RE7F3A~1.JSO"].into_iter().all(may_be_short));
    assert!(!["backup~", "~$report.docx", "a.b~1"].into_iter().any(may_be_short));
}

#[test]
fn what_the_system_calls_a_path_is_turned_into_what_the_user_does() {
    assert_eq!(without_verbatim_prefix(r"\\?\C:\Users").unwrap(), r"C:\Users");
    assert_eq!(without_verbatim_prefix(r"\\?\UNC\nas\work").unwrap(), r"\\nas\work");
    assert_eq!(without_verbatim_prefix(r"\\?\Volume{1}\file"), None);
}

#[test]
fn a_word_cannot_become_two_on_the_way_through_a_prompt() {
    let words = ["", "a b", r#"x" --allow-tools ""#, r"C:\dir\", r#"\""#];
    assert_eq!(command_line(&words), r#""" "a b" "x\" --allow-tools \"" "C:\dir\\" "\\\"""#);
}
