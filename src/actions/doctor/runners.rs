//! Starts one job on each runner, and says what its worker found.

use std::time::Duration;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::{Diagnosis, Verdict, examine_agent};
use crate::config::Runner;
use crate::error::Result;
use crate::git::Fittings;
use crate::loops::Loop;
use crate::model::runners::Purpose;
use crate::model::stop::StopReason;
use crate::model::text::{one_line, plain};
use crate::runner::protocol::VERSION;
use crate::runner::{Kit, STILL_QUEUED, probe, secrets};

/// A person is waiting, and a busy cluster is no fault.
const PATIENCE: Duration = Duration::from_secs(120);

/// Whether a runner that takes gates answered.
pub async fn examine(found: &mut Diagnosis, lp: &Loop, cancel: &CancellationToken) -> Result<bool> {
    let (settings, fittings) = (&lp.settings, Fittings::of(&lp.repo, &lp.settings).await?);
    let mask = secrets(&fittings, &Default::default())?;
    let kit = Kit::gather(&lp.repo, settings, &lp.source_tip()?.1, &fittings).await?;
    let probes = settings.runners.iter().map(async |runner| {
        let impatient = Runner { start_timeout: runner.start_timeout.min(PATIENCE), ..runner.clone() };
        probe(&impatient, kit.for_runner(runner, settings, true), cancel).await
    });
    let mut can_gate = false;
    for (runner, probed) in settings.runners.iter().zip(join_all(probes).await) {
        let name = format!("runner {}", runner.name);
        let (node, banner) = match probed? {
            Ok(answer) => answer,
            Err(why) => {
                let (verdict, otherwise) = if why.starts_with(STILL_QUEUED) {
                    (Verdict::Warn, "try again when its queue is shorter")
                } else {
                    (Verdict::Fail, "run its prefix yourself, followed by `nightloop --version`")
                };
                let why = mask.text(&why);
                let (what, fix) = why.rsplit_once('\n').unwrap_or((&why, otherwise));
                found.add(&name, verdict, what, Some(fix));
                continue;
            }
        };
        can_gate |= runner.takes(Purpose::Gates);
        let facts = format!("on {}: nightloop {VERSION}; {}; sandbox {}", node.name, node.git, node.sandbox);
        found.pass(&name, one_line(&facts, 400));
        if let Some(banner) = banner {
            let detail = mask.text(&format!("a login banner on standard output is passed over: \"{banner}\""));
            found.add(&name, Verdict::Warn, detail, Some("have the node's start-up files print only to a terminal"));
        }
        if let Some(gaps) = node.sandbox_gaps {
            found.add(
                &name,
                Verdict::Warn,
                plain(&gaps),
                Some("install bubblewrap there, and leave `sandbox` at its default"),
            );
        }
        for ((role, agent), facts) in settings.agents().zip(node.agents) {
            let facts = facts.map_err(|why| StopReason::AgentUnavailable.because(plain(&why)).into());
            examine_agent(found, &format!("{name}: "), role, agent, facts);
        }
    }
    if let Some(room) =
        Runner::room(&settings.runners, Purpose::Sessions).filter(|&room| settings.workers < room.into())
    {
        let detail = format!("they have room for {room} sessions, and `workers` allows {} at once", settings.workers);
        found.add("runners", Verdict::Warn, detail, Some("remove the loop's own `workers` to use them all"));
    }
    Ok(can_gate)
}
