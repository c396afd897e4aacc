//! The files that a run is written to as it goes.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use color_eyre::eyre::{Result, WrapErr, ensure};

use super::args::SaveArgs;
use crate::diagnosis::Summary;
use crate::recording::{Destination, Writer};
use crate::report::Perfetto;
use crate::run::Plan;
use crate::text::harmless;

#[derive(Default)]
pub(super) struct Files {
    pub recording: Option<Writer<File>>,
    pub perfetto: Option<Perfetto<BufWriter<File>>>,
    destinations: Vec<Destination>,
}

impl Files {
    /// Made before the run, so that a bad path costs no run.
    pub fn create(plan: &Plan, save: &SaveArgs, perfetto: Option<&str>) -> Result<Self> {
        let mut files = Self::default();
        let mut create = |path: &str| -> Result<File> {
            let is_input = |input: &String| {
                Path::new(input)
                    .canonicalize()
                    .is_ok_and(|it| Path::new(path).canonicalize().ok() == Some(it))
            };
            ensure!(
                !plan.target.iter().chain(&plan.against).any(is_input),
                "{} is the program itself; name another file",
                harmless(path)
            );
            let destination = Destination::create(Path::new(path))
                .wrap_err_with(|| format!("cannot write {}", harmless(path)))?;
            let file = destination.file.try_clone()?;
            files.destinations.push(destination);
            Ok(file)
        };
        ensure!(
            perfetto.is_none() || perfetto != save.save.as_deref(),
            "--save and --perfetto name the same file"
        );
        let recording = save.save.as_deref().map(&mut create).transpose()?;
        let trace = perfetto.map(&mut create).transpose()?;
        files.recording = recording.map(|file| Writer::new(file, !save.no_values)).transpose()?;
        files.perfetto = trace.map(|file| Perfetto::new(BufWriter::new(file))).transpose()?;
        Ok(files)
    }

    pub fn keep(self, run: &Summary) -> Result<()> {
        self.perfetto
            .map(|perfetto| perfetto.finish(run))
            .transpose()
            .wrap_err("cannot write the trace")?;
        self.destinations.into_iter().try_for_each(Destination::keep).wrap_err("cannot save")
    }
}
