//! Numbers the source files that a program's places are in.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::coroutine::Site;
use crate::engine::Engine;
use crate::event::{Event, File, FileId, Place};

/// Finds a source file by the path that the compiler gave it.
pub(crate) type SourceFinder = Arc<dyn Fn(&str) -> File + Send + Sync>;

#[derive(Default)]
pub(super) struct Files {
    pub paths: Vec<Arc<str>>,
    pub finder: Option<SourceFinder>,
    ids: FxHashMap<Box<str>, FileId>,
    last: Option<(&'static str, FileId)>,
}

impl Files {
    /// Places cost a look-up, so a run that nobody watches has none.
    #[inline]
    pub fn place(&mut self, site: Site, engine: &mut Engine) -> Option<Place> {
        if !engine.recording {
            return None;
        }
        let file = match self.last {
            Some((path, file)) if std::ptr::eq(path, site.file()) => file,
            _ => self.id(site.file(), engine),
        };
        self.last = Some((site.file(), file));
        Place::new(file, site.line())
    }

    #[inline(never)]
    pub fn id(&mut self, path: &str, engine: &mut Engine) -> FileId {
        if let Some(file) = self.ids.get(path) {
            return *file;
        }
        let file = FileId(self.paths.len() as u32);
        self.paths.push(path.into());
        self.ids.insert(path.into(), file);
        if let Some(find) = &self.finder {
            engine.record(|| Event::File(Box::new(find(path))));
        }
        file
    }
}
