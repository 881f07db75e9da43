//! Rich text, which Slack shows literally. It is held here in a form that can be measured and cut before
//! any JSON is built.

use serde_json::{Value, json};

use super::blocks::{MAX_TEXT, beginning, one_line, text_size};

/// The JSON around one span's text, and around one paragraph's spans.
const WRAPPING: usize = 48;
/// Slack publishes no limit for one block, so none is made much larger than a whole message may be.
const BLOCK_ROOM: usize = 12_000;
/// The least that is worth showing of a part that has to be cut.
const GLIMPSE: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Bold,
    Code,
    /// The text is the URL: a link has no label.
    Link,
}

/// Only the relay speaks in a bare `Line`. Others' words are framed, or are code within a line.
#[derive(Clone, Copy)]
pub enum Frame {
    Line,
    Quote,
    Box,
}

#[derive(Clone)]
pub struct Paragraph {
    frame: Frame,
    spans: Vec<(Style, String)>,
}

impl Paragraph {
    pub fn new(frame: Frame) -> Self {
        Self { frame, spans: Vec::new() }
    }

    pub fn line() -> Self {
        Self::new(Frame::Line)
    }

    /// Slack refuses empty text, so that adds nothing.
    pub fn with(mut self, style: Style, text: impl Into<String>) -> Self {
        let text = text.into();
        match self.spans.last_mut() {
            _ if text.is_empty() => {}
            Some((Style::Plain, last)) if style == Style::Plain => last.push_str(&text),
            _ => self.spans.push((style, text)),
        }
        self
    }

    pub fn text(self, text: impl Into<String>) -> Self {
        self.with(Style::Plain, text)
    }

    pub fn bold(self, text: impl Into<String>) -> Self {
        self.with(Style::Bold, text)
    }

    /// A name that someone else chose, inside one of the relay's sentences.
    pub fn name(self, name: &str, room: usize) -> Self {
        self.with(Style::Code, one_line(name, room))
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn size(&self) -> usize {
        WRAPPING + self.spans.iter().map(|(_, text)| span_size(text)).sum::<usize>()
    }

    pub fn characters(&self) -> usize {
        self.spans.iter().map(|(_, text)| text.chars().count()).sum()
    }

    /// The beginning that fits, and how many characters that leaves out.
    pub fn cut(&self, room: usize) -> (Self, usize) {
        if self.size() <= room {
            return (self.clone(), 0);
        }
        let mut kept = Self::new(self.frame);
        let mut room = room.saturating_sub(WRAPPING + span_size("…"));
        for (style, text) in &self.spans {
            let part = beginning(text, room.saturating_sub(wrapping(room)));
            if part.len() < text.len() {
                // Half a link would lead somewhere else.
                kept = kept.with(if *style == Style::Link { Style::Plain } else { *style }, part);
                break;
            }
            room = room.saturating_sub(span_size(text));
            kept = kept.with(*style, part);
        }
        let left_out = self.characters() - kept.characters();
        (kept.text("…"), left_out)
    }
}

/// Allows for the most pieces that text of this length can be split into.
fn wrapping(length: usize) -> usize {
    WRAPPING * (1 + length / (MAX_TEXT / 2))
}

fn span_size(text: &str) -> usize {
    text_size(text) + wrapping(text.len())
}

/// Someone's words under the relay's heading.
pub struct Part {
    pub heading: Paragraph,
    pub words: Paragraph,
}

impl Part {
    pub fn size(&self) -> usize {
        self.heading.size() + self.words.size()
    }
}

pub fn total_size(parts: &[Part]) -> usize {
    parts.iter().map(Part::size).sum()
}

pub struct Fitted {
    pub paragraphs: Vec<Paragraph>,
    /// In characters.
    pub left_out: usize,
}

/// Shares the room among the parts, so that a long one does not push out all that follow it.
pub fn fit(parts: &[Part], mut room: usize) -> Fitted {
    let mut fitted = Fitted { paragraphs: Vec::new(), left_out: 0 };
    let mut wanted_later = total_size(parts);
    for (index, part) in parts.iter().enumerate() {
        wanted_later -= part.size();
        let share =
            room.saturating_sub(wanted_later).max(room / (parts.len() - index)).max(GLIMPSE).min(room);
        if part.size() > share && part.heading.size() + GLIMPSE / 2 > share {
            fitted.left_out += part.heading.characters() + part.words.characters();
            continue;
        }
        let (words, left_out) = part.words.cut(share - part.heading.size());
        room = room.saturating_sub(part.heading.size() + words.size());
        fitted.left_out += left_out;
        fitted.paragraphs.extend([part.heading.clone(), words]);
    }
    fitted
}

/// Splits text into elements that Slack takes, at a line's end where one is near.
fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let most = rest.floor_char_boundary(MAX_TEXT);
        let line_end = rest[..most].rfind('\n').filter(|at| most < rest.len() && *at >= MAX_TEXT / 2);
        let (piece, tail) = rest.split_at(line_end.map_or(most, |at| at + 1));
        rest = tail;
        (!piece.is_empty()).then_some(piece)
    })
}

fn element(style: Style, text: &str) -> Value {
    match style {
        Style::Plain => json!({"type": "text", "text": text}),
        Style::Bold => json!({"type": "text", "text": text, "style": {"bold": true}}),
        Style::Code => json!({"type": "text", "text": text, "style": {"code": true}}),
        Style::Link => json!({"type": "link", "url": text}),
    }
}

/// Moves `children`, if there are any, into a new element of `parent`.
fn close(kind: &str, children: &mut Vec<Value>, parent: &mut Vec<Value>) {
    if !children.is_empty() {
        parent.push(json!({"type": kind, "elements": std::mem::take(children)}));
    }
}

pub fn rich_text(paragraphs: &[Paragraph]) -> Vec<Value> {
    let (mut blocks, mut frames, mut elements) = (Vec::new(), Vec::new(), Vec::new());
    let mut used = 0;
    for paragraph in paragraphs {
        let kind = match paragraph.frame {
            Frame::Line => "rich_text_section",
            Frame::Quote => "rich_text_quote",
            Frame::Box => "rich_text_preformatted",
        };
        for (style, text) in &paragraph.spans {
            for piece in pieces(text) {
                if used + span_size(piece) > BLOCK_ROOM {
                    close(kind, &mut elements, &mut frames);
                    close("rich_text", &mut frames, &mut blocks);
                    used = 0;
                }
                used += span_size(piece);
                elements.push(element(*style, piece));
            }
        }
        close(kind, &mut elements, &mut frames);
    }
    close("rich_text", &mut frames, &mut blocks);
    blocks
}
