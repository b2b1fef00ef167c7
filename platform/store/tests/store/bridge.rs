use hermes_relay_store::{Error, GrantId, GrantRequest, GrantResponse, Store};
use serde_json::json;

use crate::home::{Home, as_other_process, crash, hold};

fn ask(store: &Store) -> GrantRequest {
    let request =
        GrantRequest::new("commands.terminal".into(), 120, "Run".into(), json!({ "preview": "ls" }));
    store.write_grant_request(&request).unwrap();
    request
}

#[test]
#[cfg(unix)] // It needs POSIX modes.
fn the_first_answer_arrives_once_and_leaves_no_files() {
    let home = Home::new();
    let request = ask(&home);
    assert_eq!(home.grant_requests().unwrap(), std::slice::from_ref(&request));
    assert_eq!(
        [home.mode("grant-bridge"), home.mode(&format!("grant-bridge/request-{}.json", request.id))],
        [0o700, 0o600]
    );

    let no = GrantResponse::Rejected("not now".into());
    home.resolve_grant(&request.id, &no).unwrap();
    assert!(matches!(
        home.resolve_grant(&request.id, &GrantResponse::Approved),
        Err(Error::NoSuchRequest(_))
    ));
    assert_eq!(home.take_grant_response(&request.id).unwrap(), Some(no));
    assert_eq!(home.take_grant_response(&request.id).unwrap(), None);
    assert_eq!(home.path("grant-bridge").read_dir().unwrap().count(), 0);
}

#[test]
fn only_a_literal_true_approves_and_half_an_answer_is_waited_for() {
    let home = Home::new();
    let no = Some(GrantResponse::Rejected(String::new()));
    let answers = [
        (r#"{"approved":tr"#, None),
        (r#"{"approved":"true"}"#, no.clone()),
        (r#"{"approved":1}"#, no),
        ("\u{feff}{\"approved\":true}\r\n", Some(GrantResponse::Approved)),
    ];
    for (answer, expected) in answers {
        let id = ask(&home).id;
        home.write(&format!("grant-bridge/response-{id}.json"), answer);
        assert_eq!(home.take_grant_response(&id).unwrap(), expected, "{answer}");
    }
}

#[test]
fn the_list_is_oldest_first_and_skips_what_is_broken_or_misnamed() {
    let home = Home::new();
    let request =
        |id, at| json!({ "id": id, "mode": "assist", "duration_seconds": 9, "reason": "", "created_at": at });
    home.write("grant-bridge/request-a.json", request("a", "2027-01-02T00:00:00.000Z"));
    home.write("grant-bridge/request-b.json", request("b", "2027-01-01T00:00:00.000Z"));
    home.write("grant-bridge/request-c.json", request("a", "2027-01-01T00:00:00.000Z"));
    home.write("grant-bridge/request-d.json", "{");
    let ids: Vec<_> = home.grant_requests().unwrap().iter().map(|request| request.id.to_string()).collect();
    assert_eq!(ids, ["b", "a"]);
}

#[test]
fn a_request_dies_with_the_process_that_made_it() {
    if let Some(store) = as_other_process() {
        return hold(ask(&store));
    }
    let home = Home::new();
    let asker = home.holding_process();
    let id = home.grant_requests().unwrap().remove(0).id;
    crash(asker);
    assert_eq!(home.grant_requests().unwrap(), []);
    assert!(home.resolve_grant(&id, &GrantResponse::Approved).is_err());

    let live = ask(&home);
    home.prune_grant_requests().unwrap();
    let is_left = |id: &GrantId| home.path(&format!("grant-bridge/request-{id}.json")).exists();
    assert_eq!([is_left(&id), is_left(&live.id)], [false, true]);
}

#[test]
fn an_id_cannot_name_a_path() {
    for id in ["", "../remote-sessions", "a/b", &"a".repeat(97)] {
        assert!(id.parse::<GrantId>().is_err(), "{id}");
    }
}

#[test]
fn a_cancellation_is_taken_once_even_if_it_makes_no_sense() {
    let home = Home::new();
    home.cancel_grants("enough").unwrap();
    assert_eq!(home.take_grant_cancellation().unwrap().as_deref(), Some("enough"));
    assert_eq!(home.take_grant_cancellation().unwrap(), None);

    home.write("grant-bridge/cancel-active.json", "");
    assert!(home.take_grant_cancellation().unwrap().is_some());
}
