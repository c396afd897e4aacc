//! `loopdbg source`.

use color_eyre::eyre::{Result, bail, ensure};

use super::args::SourceArgs;
use super::{Context, Status, target};
use crate::run::Code;
use crate::swarm::Listing;
use crate::text::harmless;

impl Context {
    pub(super) fn source(&self, args: &SourceArgs) -> Result<Status> {
        let plan = self.plan(&args.target, &args.seed)?;
        ensure!(
            !plan.shuffle && plan.timeout.is_none(),
            "--shuffle and --timeout cannot apply to `source`: a program's text holds neither"
        );
        let Code::Swarm(swarm) = target::prepare(&plan)?.code else {
            bail!("`source` prints a swarm, and {} is not one", harmless(&plan.name));
        };
        self.print(Listing::new(swarm).lines(1))
    }
}
