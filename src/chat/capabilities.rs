//! The limits of a platform's messages and forms, to which cards and forms are fitted.

use super::model::Block;

/// A limit on a message's text, as the platform itself counts it.
#[derive(Clone, Copy, Debug)]
pub struct TextLimit {
    pub most: usize,
    /// Measures these blocks as they would be sent, such as in UTF-16 units after escaping.
    pub count: fn(&[Block]) -> usize,
}

impl TextLimit {
    pub fn holds(&self, blocks: &[Block]) -> bool {
        (self.count)(blocks) <= self.most
    }

    /// Returns whether a request leaves a third of the message for the relay's own lines, which change.
    pub fn holds_request(&self, blocks: &[Block]) -> bool {
        (self.count)(blocks) <= self.most / 3 * 2
    }

    /// The room for the beginning of a request that does not fit, as [`Block::size`] counts. It allows for
    /// escaping that doubles the text.
    pub fn preview_room(&self) -> usize {
        self.most / 4
    }
}

/// The forms that a platform has.
#[derive(Clone, Copy, Debug)]
pub enum Forms {
    /// A form holds any number of inputs, within [`super::PlatformInfo::form_size`].
    Full,
    /// A request that needs more than this is approved in the console, and so is a burst.
    Small(SmallForms),
    /// Notes and answers are typed as replies to the card. All else leads to the console.
    None,
}

#[derive(Clone, Copy, Debug)]
pub struct SmallForms {
    /// The most inputs in a form. It must be at least four.
    pub inputs: usize,
    /// The most options in one input.
    pub options: usize,
    /// The longest name of an input, in bytes. It must be at least 71, which an answer's name can take.
    pub input_name: usize,
    /// The limit on all of a form's other blocks together.
    pub text: TextLimit,
}

impl Forms {
    pub fn is_full(self) -> bool {
        matches!(self, Self::Full)
    }

    pub fn is_none(self) -> bool {
        matches!(self, Self::None)
    }

    pub fn small(self) -> Option<SmallForms> {
        if let Self::Small(small) = self { Some(small) } else { None }
    }
}
