//! What the processes on one machine say to a tool service: one JSON object to a line.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::autopilot::{Order, Summary, Update};
use crate::channel::Channel;
use crate::chat::Warm;
use crate::computer;
use crate::grants::{Answer, Lease, Question, QuestionId};
use crate::hints::Hint;
use crate::policy::Rule;
use crate::router::Activity;

/// The version of this protocol. A service turns away any other.
pub const VERSION: u32 = 1;

/// From a front to the service. Each but [`Send`](Self::Send) is answered with one [`Notice::Done`], in order.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// The first request. The status and the open questions come back, and later ones as they arise.
    Hello {
        /// [`VERSION`].
        version: u32,
        /// The secret that the service published in the state folder.
        secret: String,
        /// Whether this front shows questions to someone who can answer.
        reviewer: bool,
        /// What it lends, for as long as it stays.
        loan: Option<Loan>,
    },
    /// The user's answer to a question.
    Answer(QuestionId, Answer),
    /// End a rule that was added for a while.
    EndLease(Rule),
    /// Where the user is working, for the relay.
    Hint(Hint),
    /// What this front lends from now on. Like a hello with a loan, it has the service dial at once.
    Lend(Option<Loan>),
    /// The same, from a front that can show questions only while it lends something, as an editor's agent.
    Attend(Option<Loan>),
    /// The user has interrupted this front's turn. If nobody else lends anything, the calls in flight are its own.
    Abandon,
    /// Borrow a channel of the service's socket, if no other front has it. [`Notice::Lent`] follows.
    Borrow(Channel),
    /// A message for the relay, on the borrowed channel. Any other is dropped.
    Send(String),
    /// The borrowed channel is no longer needed. With it comes the gateway, if that is fit for another chat.
    Return(Option<Warm>),
    /// The policy or the pairing has changed on disk.
    Reload,
    /// Send this front [`Notice::Activity`], now and on each change.
    Watch,
    /// Offer the computer tools, or don't, for as long as this front stays. A no beats any yes.
    OfferComputerUse(bool),
    /// End every computer-use grant, and the input that is under way.
    CancelComputerUse,
    /// Something for Autopilot. Most orders are refused unless that is enabled.
    Autopilot(Order),
    /// A daemon wants to serve. Finish the calls in flight, and stop.
    HandOver,
    /// End every call and grant, and stop with no successor.
    EmergencyStop,
}

/// What a conversation under way asks of the service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loan {
    /// Resolve relative paths in this directory.
    Directory(PathBuf),
    /// The same for an open shell, except while a turn lends another.
    Shell(PathBuf),
    /// Turns are under way in different directories, so that a relative path is ambiguous.
    Several,
    /// Serve no tools. Calls name no conversation, so this holds for all of them.
    Pause,
}

/// From the service to a front.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    /// The service's state, at first and on each change.
    Status(Status),
    /// What is under way, for a front that [watches](Request::Watch).
    Activity(Activity),
    /// A change to what the overlay shows, for a front that has [attached](Order::Attach).
    Scene(Update),
    /// How Autopilot stands, in answer to [`Order::Summarise`].
    Autopilot(Summary),
    /// A question for the user.
    Ask(Arc<Question>),
    /// That question is closed.
    Closed(QuestionId),
    /// A request has taken effect, or could not: its question was closed or offers no rule, its hello was refused, or the
    /// service had already left when it was told to stop.
    Done(bool),
    /// The borrowed channel can be used.
    Lent(Box<Lent>),
    /// Messages from the relay for the borrower, one to a line.
    Envelopes(String),
    /// The borrowing is over, as its socket was lost for this reason.
    Recalled(String),
    /// The service has left the relay's `desktop` channel. Nothing follows.
    Ended(Ending),
}

/// What comes with a borrowed channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lent {
    /// The relay's version.
    pub server_version: Option<String>,
    /// The URL of the route in use.
    pub route: String,
    /// A gateway that is already started.
    pub warm: Option<Warm>,
}

/// How a service is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// Whether it runs in a daemon.
    pub daemon: bool,
    /// Its connection to the relay.
    pub link: Link,
    /// How many tools are on offer.
    pub tools: usize,
    /// How many fronts hold a loan. A successor waits for that many to join it.
    pub lenders: usize,
    /// The rules that approvals have added for a while.
    pub leases: Vec<Lease>,
    /// Whether it keeps a gateway started.
    pub warm: bool,
    /// Whether its last route allows this machine one connection, so that every front has to borrow.
    pub exclusive: bool,
    /// Whether the screen is being seen or controlled, and under which grants.
    pub computer: Box<computer::Status>,
}

/// The state of a service's connection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    /// An attempt is under way that is worth waiting for.
    Connecting,
    /// The tools are advertised.
    Connected,
    /// It failed for this reason, and will try again.
    Reconnecting(String),
}

/// Why a service ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Its process is exiting, or a daemon is taking over. Another may serve.
    Left,
    /// The user pulled the emergency stop.
    Emergency,
    /// Its pairing was removed from this machine.
    Unpaired,
    /// Its connection failed for good, for this reason.
    Failed(String),
}
