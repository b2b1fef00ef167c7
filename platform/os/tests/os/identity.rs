use std::process::Command;

use hermes_relay_os::identity;

fn printed(program: &str, option: &str) -> String {
    String::from_utf8(Command::new(program).arg(option).output().unwrap().stdout).unwrap().trim().into()
}

#[test]
fn the_machine_and_user_are_as_the_system_tools_say() {
    assert_eq!(identity::hostname(), printed("uname", "-n"));
    assert_eq!(identity::system(), printed("uname", "-sr"));
    assert_eq!(identity::model(), printed("uname", "-m"));
    assert_eq!(identity::user_name(), printed("id", "-un"));
    assert_eq!(identity::is_administrator(), printed("id", "-u") == "0");
}
