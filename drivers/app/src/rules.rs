//! A host's rules and folders. Each change is audited, and a running tool service has applied it when it returns.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hermes_relay_core::access::{Access, Capability, Level};
use hermes_relay_core::grants::Lease;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::policy::{Confinement, Guard, Policy, Rule, Rulebook, Scope, Sight, Trial, Verdict};
use hermes_relay_core::service::control::{Notice, Request};
use hermes_relay_core::shell;
use hermes_relay_core::work::Machine;
use hermes_relay_tools::LocalMachine;

use crate::error::trying;
use crate::front::Front;
use crate::{App, Error, Result};

/// What a folder is to a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FolderKind {
    /// File tools and programs work in it.
    Work,
    /// Only programs write in it.
    Cache,
}

/// The kind of thing that a rule is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleSubject {
    /// Commands that start with some words.
    Command,
    /// Reading a path.
    Read,
    /// Writing a path.
    Write,
    /// Looking at processes, the clipboard or the screen.
    See,
}

impl App {
    /// The stored policy of the host that `url` belongs to.
    pub fn policy(&self, url: &RelayUrl) -> Result<Policy> {
        let found = self.store.access(&self.paired(url)?.url);
        match found.problem {
            Some(problem) => Err(problem.into()),
            None => policy(found.access, found.rulebook, Arc::new(self.guard())),
        }
    }

    /// What allowing `capability` would let this host's agent do, for the user to confirm.
    pub fn when_allowed(&self, url: &RelayUrl, capability: Capability) -> String {
        capability.when_allowed(
            self.policy(url).is_ok_and(|policy| policy.confinement() != Confinement::Unconfined),
        )
    }

    /// A host's stored rules and folders, also where they cannot be applied.
    pub fn rulebook(&self, url: &RelayUrl) -> Result<Rulebook> {
        let found = self.store.access(&self.paired(url)?.url);
        found.problem.map_or(Ok(found.rulebook), |problem| Err(problem.into()))
    }

    /// The rules that approvals have added for a while. The host's tool service holds them, and they end with it.
    pub fn leases(&self, url: &RelayUrl) -> Result<Vec<Lease>> {
        let notices = self.service_of(url)?.map(|mut front| front.take_notices()).unwrap_or_default();
        let mut statuses = notices.into_iter().filter_map(|notice| match notice {
            Notice::Status(status) => Some(status.leases),
            _ => None,
        });
        Ok(statuses.next_back().unwrap_or_default())
    }

    /// What a terminal call of `script` in `directory` would meet now.
    pub fn try_command(&self, url: &RelayUrl, script: &str, directory: &Path) -> Result<Trial> {
        let leased = self.leases(url)?.into_iter().map(|lease| lease.rule);
        self.policy(url)?
            .with_rules(leased)
            .try_command(script, directory, &LocalMachine)
            .map_err(Error::Path)
    }

    /// What the words, path or sight that the user typed stand for in a rule.
    pub fn scope(&self, subject: RuleSubject, typed: &str) -> Result<Scope> {
        Ok(match subject {
            RuleSubject::Read => Scope::Read(self.real_path(Path::new(typed))?),
            RuleSubject::Write => Scope::Write(self.real_path(Path::new(typed))?),
            RuleSubject::Command => Scope::Command(shell::literal_words(typed, self.guard().home()).ok_or_else(|| {
                Error::RuleText(format!(
                    "`{typed}` is not the start of one command. Give plain words such as \"cargo test\", with \
                     no pattern, variable, pipe or redirection: any further arguments match"
                ))
            })?),
            RuleSubject::See => Scope::See(Sight::ALL.into_iter().find(|sight| sight.word() == typed).ok_or_else(|| {
                Error::RuleText(format!("`{typed}` is nothing to see. Use processes, clipboard or screen"))
            })?),
        })
    }

    /// Why an allow rule does less, or more, than it seems to.
    pub fn caution(&self, host: &RelayUrl, rule: &Rule) -> Option<String> {
        let policy = self.policy(host).ok().filter(|_| rule.verdict == Verdict::Allow)?;
        let mut rules = policy.rulebook().rules.iter();
        if let Some(stricter) = rules.find(|other| other.scope == rule.scope && other.verdict < rule.verdict)
        {
            return Some(format!("the rule `{}` beats this one", stricter.shown()));
        }
        let capability =
            if matches!(rule.scope, Scope::Command(_)) { Capability::Commands } else { Capability::Files };
        match &rule.scope {
            Scope::See(_) => None,
            _ if policy.access.level(capability) == Level::Disabled => Some(format!(
                "{0} are disabled for this host, and no rule revives them. Run: hermes-relay hosts capability {0} ask",
                capability.stored_name()
            )),
            Scope::Command(words) if shell::starts_programs(&words[0]) => {
                Some(format!("{} can start any program, so this rule allows more than it names", words[0]))
            }
            Scope::Read(path) | Scope::Write(path) if !policy.rulebook().admits(path) => {
                Some("that path is not inside this host's folders, and no rule reaches beyond them".into())
            }
            _ => None,
        }
    }

    /// Adds a rule, and says whether it is new.
    pub fn add_rule(&self, url: &RelayUrl, rule: &Rule) -> Result<bool> {
        self.change(url, "rule.add", format!("added {rule}"), |book| book.rules.insert(rule.clone()))
    }

    /// Removes a rule, stored or leased, and says whether it was there.
    pub fn remove_rule(&self, url: &RelayUrl, rule: &Rule) -> Result<bool> {
        let stored =
            self.change(url, "rule.remove", format!("removed {rule}"), |book| book.rules.remove(rule))?;
        let ended = self.service_of(url)?.map(|mut front| front.request(&Request::EndLease(rule.clone())));
        let leased = ended.transpose().map_err(trying("reach the host's tool service"))? == Some(true);
        Ok(stored || leased)
    }

    /// Stores what an approval added. Its tool service has applied it already.
    pub(crate) fn remember(&self, host: &RelayUrl, rules: &[Rule]) -> Result<()> {
        self.store.change_rulebook(host, |book| book.rules.extend(rules.iter().cloned()))?;
        rules.iter().for_each(|rule| self.record("rule.add", Some(host.as_str()), format!("added {rule}")));
        Ok(())
    }

    /// Adds the real path `folder`, and says whether it is new.
    pub fn add_folder(&self, url: &RelayUrl, folder: &Path, kind: FolderKind) -> Result<bool> {
        refuse_own_state(&self.guard(), folder)?;
        if !folder.is_dir() {
            return Err(Error::NoFolder(folder.into()));
        }
        let name = if kind == FolderKind::Cache { "cache folder" } else { "folder" };
        self.change(url, "folder.add", format!("added the {name} {}", folder.display()), |book| match kind {
            FolderKind::Work => book.folders.insert(folder.into()),
            FolderKind::Cache => book.caches.insert(folder.into()),
        })
    }

    /// Removes a folder of either kind, and says whether it was there.
    pub fn remove_folder(&self, url: &RelayUrl, folder: &Path) -> Result<bool> {
        let summary = format!("removed the folder {}", folder.display());
        self.change(url, "folder.remove", summary, |book| {
            book.folders.remove(folder) | book.caches.remove(folder)
        })
    }

    /// Where a path that the user typed leads. It need not exist.
    pub fn real_path(&self, typed: &Path) -> Result<PathBuf> {
        let path = typed.strip_prefix("~").map_or_else(|_| typed.into(), |rest| self.home.join(rest));
        let path = std::path::absolute(path).map_err(trying("make that path absolute"))?;
        LocalMachine.real_path(&path).map_err(Error::Path)
    }

    /// The places on this machine that a capability alone does not open.
    pub fn guard(&self) -> Guard {
        let programs: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        Guard::new(&self.home, &self.store.own_paths(), &programs, &LocalMachine)
    }

    fn change(
        &self,
        url: &RelayUrl,
        event: &str,
        summary: String,
        change: impl FnOnce(&mut Rulebook) -> bool,
    ) -> Result<bool> {
        let host = self.paired(url)?.url;
        let changed = self.store.change_rulebook(&host, change)?;
        if changed {
            self.announce(&host, event, summary);
        }
        Ok(changed)
    }

    /// A service that has just ended, or is suspended, is as good as none.
    fn service_of(&self, url: &RelayUrl) -> Result<Option<Front>> {
        let holder = self.store.seat_holder(&self.paired(url)?.url.id())?;
        Ok(holder.and_then(|holder| Front::visit(&holder).ok()))
    }
}

/// The folders are checked again here, since this program or its files can move into one.
pub(crate) fn policy(access: Access, rulebook: Rulebook, guard: Arc<Guard>) -> Result<Policy> {
    rulebook
        .folders
        .iter()
        .chain(&rulebook.caches)
        .try_for_each(|folder| refuse_own_state(&guard, folder))?;
    let sandbox = !rulebook.folders.is_empty() && hermes_relay_os::sandbox::is_available();
    Ok(Policy::new(access, guard).with_rulebook(rulebook).with_sandbox(sandbox))
}

fn refuse_own_state(guard: &Guard, folder: &Path) -> Result<()> {
    let Some(guarded) = guard.own_state_in(folder) else { return Ok(()) };
    // Some guarded paths are only reserved, and one that the user can find makes the better reason.
    let present = guard.own_state().iter().find(|own| own.starts_with(folder) && own.exists());
    Err(Error::FolderHoldsOurs(folder.into(), present.cloned().unwrap_or_else(|| guarded.into())))
}
