//! What the program wrote, and in which step.

use crate::event::Stream;

#[derive(Default)]
pub(crate) struct Output {
    bytes: Vec<u8>,
    /// Each write's step and stream, and the length of the output after it.
    writes: Vec<(u32, Stream, usize)>,
    /// The position after each newline.
    breaks: Vec<usize>,
}

pub(crate) struct OutputLine<'a> {
    pub bytes: &'a [u8],
    /// The step that began the line.
    pub step: u32,
    pub stream: Stream,
}

impl Output {
    pub(super) fn push(&mut self, step: u32, stream: Stream, bytes: &[u8]) {
        let newlines = bytes.iter().enumerate().filter(|(_, byte)| **byte == b'\n');
        self.breaks.extend(newlines.map(|(at, _)| self.bytes.len() + at + 1));
        self.bytes.extend(bytes);
        self.writes.push((step, stream, self.bytes.len()));
    }

    fn len_at(&self, step: u32) -> usize {
        let writes = &self.writes[..self.writes.partition_point(|write| write.0 <= step)];
        writes.last().map_or(0, |write| write.2)
    }

    /// How many lines had been begun by the end of `step`.
    pub fn lines_at(&self, step: u32) -> usize {
        match self.len_at(step) {
            0 => 0,
            len => self.breaks.partition_point(|start| *start < len) + 1,
        }
    }

    /// As much of a line as had been written by the end of `step`, without its newline.
    pub fn line(&self, index: usize, step: u32) -> OutputLine<'_> {
        let start = index.checked_sub(1).map_or(0, |last| self.breaks[last]);
        let end = self.breaks.get(index).map_or(self.bytes.len(), |next| next - 1);
        let bytes = &self.bytes[start..end.min(self.len_at(step))];
        let (step, stream, _) = self.writes[self.writes.partition_point(|write| write.2 <= start)];
        OutputLine { bytes: bytes.strip_suffix(b"\r").unwrap_or(bytes), step, stream }
    }
}
