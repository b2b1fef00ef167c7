//! Tools that find and end processes.

use serde::Serialize;

use super::commands::limit;
use super::{Args, Tool, ToolError};
use crate::access::Gate;
use crate::plan::{Effect, Selector, Signal};

/// Lists running processes.
#[derive(Clone, Debug)]
pub struct ListProcesses {
    /// Only those with this in their command line, in any case.
    pub filter: Option<String>,
    /// The most to list.
    pub limit: usize,
}

impl Tool for ListProcesses {
    const NAME: &str = "desktop_list_processes";
    const ACTION: &str = "List processes";
    const GATE: Gate = Gate::Processes;
    const LOGGED: &[&str] = &["count", "total", "truncated"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Ok(Self { filter: args.optional_text("filter")?, limit: limit(args, 200)? })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::SeeProcesses]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        self.filter.iter().map(|filter| ("filter", filter.clone())).collect()
    }
}

/// Ends a process, or all whose command line matches. Which they are is in the plan, not here.
#[derive(Clone, Debug)]
pub struct KillProcess {
    selector: Selector,
    force: bool,
}

impl Tool for KillProcess {
    const NAME: &str = "desktop_kill_process";
    const ACTION: &str = "End processes";
    const GATE: Gate = Gate::Processes;
    const LOGGED: &[&str] = &["killed", "failed", "requested"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        // A blank would match nearly every command line.
        let name = args.optional_text("name")?.filter(|name| !name.trim().is_empty());
        let selector = match (args.integer("pid")?.map(u32::try_from), name) {
            (Some(Ok(pid @ 2..)), _) => Selector::Pid(pid),
            (Some(_), _) => return Err(ToolError::new(r#""pid" must be a process id greater than 1"#)),
            (None, Some(name)) => Selector::Name(name),
            (None, None) => {
                return Err(ToolError::new(r#"desktop_kill_process requires either "pid" or "name""#));
            }
        };
        let hard = match args.optional_text("signal")?.map(|name| name.to_uppercase()).as_deref() {
            None | Some("TERM" | "SIGTERM") => false,
            Some("KILL" | "SIGKILL") => true,
            Some(_) => return Err(ToolError::new(r#""signal" must be "TERM" or "KILL""#)),
        };
        Ok(Self { selector, force: args.optional("force")?.unwrap_or(false) || hard })
    }

    fn effects(&self) -> Vec<Effect> {
        let Self { selector, force } = self.clone();
        vec![Effect::Signal(Signal { selector, force, processes: Vec::new() })]
    }
}

/// Finds the processes that listen on a port.
#[derive(Clone, Debug)]
pub struct FindPidByPort {
    /// The port.
    pub port: u16,
    /// Whose port it is.
    pub protocol: Protocol,
}

/// A protocol with ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// TCP.
    Tcp,
    /// UDP.
    Udp,
}

impl Tool for FindPidByPort {
    const NAME: &str = "desktop_find_pid_by_port";
    const ACTION: &str = "Find process by port";
    const GATE: Gate = Gate::Processes;
    const LOGGED: &[&str] = &["port", "protocol", "listeners"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        let port = match args.integer("port") {
            Ok(Some(port @ 0..)) => u16::try_from(port).map_err(|_| r#""port" must be at most 65535"#),
            _ => Err(r#""port" must be a non-negative number"#),
        };
        let protocol = match args.optional_text("protocol")?.map(|name| name.to_lowercase()).as_deref() {
            None | Some("tcp") => Protocol::Tcp,
            Some("udp") => Protocol::Udp,
            Some(_) => return Err(ToolError::new(r#""protocol" must be "tcp" or "udp""#)),
        };
        Ok(Self { port: port.map_err(ToolError::new)?, protocol })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::SeeProcesses]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        vec![("port", self.port.to_string())]
    }
}
