//! Counts the situations that the invariants are about, since a check that never applies proves nothing.

use std::fmt;

macro_rules! situations {
    ($($name:ident)+) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Seen { $($name),+ }

        const NAMES: &[&str] = &[$(stringify!($name)),+];
    };
}

situations! {
    Reconnected DeadLinkNoticed RateLimited WrongKeyRefused CredentialRejected CodeSpent SavedByNewPairing
    DuplicateDesktop RelayGaveUp CallArrivedAsleep
    CallAllowed CallDenied CallApproved CallEdited CallRejected CallTimedOut CallCancelled CallLost
    DuplicateRefused MalformedRefused OversizeRefused TooManyCalls TooManyQuestions NobodyToAsk
    QuestionOutlivedCall RepeatJoinedQuestion AnswerTooLate
    PassSpent PassExpired PassVoided PassForChangedFile FileChangedUnderApproval
    PolicyStoppedWork FinishedAfterCancel
    RuleAllowed RuleAsked RuleDenied OutsideFolders UnconfinedAsked ProgramConfined SettingStoppedWork
    RuleRemembered LeaseUsed LeaseExpired OnlyOnce
    LentDirectoryUsed AmbiguousRefused PausedRefused HeldForLenders StrangerTurnedAway
    HandedOver DrainedCalls SucceededAfterExit SucceededAfterCrash EmergencyStoppedWork
    TurnCompleted TurnOnlyWhole TurnFailed TurnInterrupted TurnCutOff TurnStalled TurnTimedOut TurnNotSent
    FailedOver MovedBack WokeElsewhere BackInFiveSeconds PlainRouteBarred StrangerAnswered
    Refreshed WaitedToRefresh RenewedByAnother CrashedWhileRefreshing TokenWitnessed RevocationNoticed
    GatewayDied ConversationResumed
    GrantRequired InputUnderGrant OutsideScope TokenSpent TokenReplayed TokenExpired
    InputStoppedByCancel InputStoppedByExpiry InputStoppedByNewGrant InputStoppedBySetting
    InputStoppedBySessionEnd InputStoppedByDisconnect InputStoppedByEmergency
    DrawingRefused PanelMadeRoom PanelClosedByHand ArtifactFound SceneRestored OrbLapsed OverlayStartedAgain
    TitlesTold TitlesCameTooLate
    MessagesJoined FourTurnsAtOnce GroupAnswered ReplySplit DiffShown StoppedByMessage StuckAgentRestarted
    KilledWhileSaving KilledTurnReported CrashedTurnReported ReplyOutlivedBridge SendRepeated SessionLost
    GapReported CursorRewound AskAllowed AskedAtKeyboard AskExpired AskUndelivered AskHadNoHome LateVerdict
}

/// How often each situation occurred.
pub struct Coverage([u64; NAMES.len()]);

impl Coverage {
    /// The situations that never occurred.
    pub fn missing(&self) -> Vec<&'static str> {
        NAMES.iter().zip(self.0).filter(|&(_, count)| count == 0).map(|(name, _)| *name).collect()
    }

    pub(crate) fn saw(&mut self, situation: Seen) {
        self.saw_if(true, situation);
    }

    pub(crate) fn saw_if(&mut self, occurred: bool, situation: Seen) {
        self.0[situation as usize] += u64::from(occurred);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(count, more)| *count += more);
    }
}

impl Default for Coverage {
    fn default() -> Self {
        Self([0; NAMES.len()])
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        NAMES.iter().zip(self.0).try_for_each(|(name, count)| writeln!(f, "{count:>10}  {name}"))
    }
}
