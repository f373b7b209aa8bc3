//! Line numbers for offsets in a text.

use std::ops::Range;

/// It takes linear time in all if offsets are asked for in order.
pub struct Lines<'a> {
    text: &'a str,
    offset: usize,
    line: u64,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, line: 1 }
    }

    pub fn at(&mut self, offset: usize) -> u64 {
        let breaks = |span: Range<usize>| self.text.as_bytes()[span].iter().filter(|&&it| it == b'\n').count() as u64;
        self.line = if offset < self.offset {
            self.line - breaks(offset..self.offset)
        } else {
            self.line + breaks(self.offset..offset)
        };
        self.offset = offset;
        self.line
    }
}
