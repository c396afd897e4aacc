//! The files that a run is written to as it goes.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use color_eyre::eyre::{Result, WrapErr, ensure};

use super::args::SaveArgs;
use crate::event::Event;
use crate::recording::{self, Destination, Format, Writer, without_values};
use crate::report::{Perfetto, TRACE_START};
use crate::run::Plan;
use crate::text::harmless;

const TRACE: Format = Format { name: "trace", start: TRACE_START.as_bytes() };

#[derive(Default)]
pub(super) struct Files {
    recording: Option<Writer<File>>,
    perfetto: Option<Perfetto<BufWriter<File>>>,
    has_values: bool,
    destinations: Vec<Destination>,
}

impl Files {
    /// Made before the run, so that a bad path costs no run.
    pub fn create(plan: &Plan, save: &SaveArgs, perfetto: Option<&str>) -> Result<Self> {
        let mut files = Self { has_values: !save.no_values, ..Self::default() };
        let mut create = |path: &str, format| -> Result<File> {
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
            let destination = Destination::create(Path::new(path), format)
                .wrap_err_with(|| format!("cannot write {}", harmless(path)))?;
            let file = destination.file.try_clone()?;
            files.destinations.push(destination);
            Ok(file)
        };
        ensure!(
            perfetto.is_none() || perfetto != save.save.as_deref(),
            "--save and --perfetto name the same file"
        );
        ensure!(
            !save.no_values || save.save.is_some() || perfetto.is_some(),
            "--no-values applies to a file: add --save or --perfetto"
        );
        let recording = save.save.as_deref().map(|it| create(it, recording::FORMAT)).transpose()?;
        let trace = perfetto.map(|it| create(it, TRACE)).transpose()?;
        files.recording = recording.map(|file| Writer::new(file, !save.no_values)).transpose()?;
        files.perfetto = trace.map(|file| Perfetto::new(BufWriter::new(file))).transpose()?;
        Ok(files)
    }

    pub fn records(&self) -> bool {
        self.recording.is_some()
    }

    #[inline]
    pub fn add(&mut self, event: &Event) -> Result<()> {
        if let Some(recording) = &mut self.recording {
            recording.add(event).wrap_err("cannot save")?;
        }
        match &mut self.perfetto {
            None => Ok(()),
            Some(perfetto) if self.has_values => perfetto.follow(event),
            Some(perfetto) => perfetto.follow(&without_values(event.clone())),
        }
        .wrap_err("cannot write the trace")
    }

    /// Call it now and then, so that the latest events reach the recording.
    pub fn flush_if_due(&mut self) -> Result<()> {
        self.recording.iter_mut().try_for_each(Writer::flush_if_due).wrap_err("cannot save")
    }

    pub fn keep(self) -> Result<()> {
        self.perfetto.map(Perfetto::finish).transpose().wrap_err("cannot write the trace")?;
        self.destinations.into_iter().try_for_each(Destination::keep).wrap_err("cannot save")
    }
}
