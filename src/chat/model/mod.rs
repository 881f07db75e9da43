//! Cards and forms as plain data, which each platform draws in its own way.
//!
//! Sizes are estimates of the bytes of JSON that a part takes, and are never less than what Slack counts.

mod button;
mod input;
mod line;
mod short;

pub use self::button::{Action, Button, Confirmation, Style, Target};
pub use self::input::{Choice, Control, Entries, Input};
pub use self::line::{Line, Span, Untrusted, json_size, utc};
pub use self::short::{ShortData, is_reaction, is_same_emoji, reactions};

#[derive(Clone, Debug)]
pub struct Card {
    /// The text for notifications and screen readers.
    pub summary: Line,
    pub blocks: Vec<Block>,
}

/// What one person is shown after a press.
#[derive(Clone, Debug)]
pub struct Form {
    /// The relay's own words, of at most 24 characters.
    pub title: String,
    pub blocks: Vec<Block>,
    /// What a submission is about. A form that is only for reading has none, and no inputs.
    pub target: Option<Target>,
}

#[derive(Clone, Debug)]
pub enum Block {
    /// The largest text on the card.
    Title(Untrusted),
    /// The relay's own sentence, which may hold names that others chose.
    Text(Line),
    /// As [`Self::Text`], in small print.
    Small(Line),
    /// Someone else's words, framed so that they cannot pass for the relay's. Line breaks must show.
    Quote(Line),
    /// As [`Self::Quote`], in a fixed-width font that keeps indentation.
    Code(Line),
    Buttons(Vec<Button>),
    /// A line of a list, with its button beside it.
    Item(Line, Button),
    Input(Input),
    Divider,
}

impl Block {
    pub fn size(&self) -> usize {
        const WRAPPING: usize = 48;
        match self {
            Self::Title(title) => 3 * WRAPPING + title.size(),
            Self::Text(line) | Self::Small(line) => WRAPPING + line.size(),
            Self::Quote(line) | Self::Code(line) => line.size(),
            Self::Buttons(buttons) => WRAPPING + buttons.iter().map(Button::size).sum::<usize>(),
            Self::Item(line, button) => WRAPPING + line.size() + button.size(),
            Self::Input(input) => input.size(),
            Self::Divider => WRAPPING,
        }
    }
}

pub fn size_of(blocks: &[Block]) -> usize {
    blocks.iter().map(Block::size).sum()
}

impl Card {
    /// A message that is one sentence of the relay's.
    pub fn from_line(line: Line) -> Self {
        Self { summary: line.clone(), blocks: vec![Block::Text(line)] }
    }
}

impl Form {
    /// A form that only says something.
    pub fn notice(blocks: Vec<Block>) -> Self {
        Self { title: "signoff".to_owned(), blocks, target: None }
    }
}
