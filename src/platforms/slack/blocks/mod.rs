//! Draws cards and forms in Block Kit, and reads a submitted form back.
//!
//! Text that an agent or a person wrote goes into rich text or plain text, which Slack shows literally.
//! Mrkdwn is used only for the relay's own lines that hold a mention, a time or a link.

mod inputs;
mod mrkdwn;
mod rich;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

pub use self::inputs::{entries, errors};
pub use self::mrkdwn::mrkdwn;
use self::rich::RichText;
use crate::chat::model::{Block, Button, Form, Line, Span, Style, Untrusted};
use crate::text::shorten;

const LONGEST_MODAL_TITLE: usize = 24;
const MAX_TEXT: usize = 3000;
const MAX_HEADER: usize = 150;

pub fn render(blocks: &[Block]) -> Value {
    let (mut rendered, mut rich) = (Vec::new(), RichText::default());
    for block in blocks {
        match draw(block) {
            RenderedBlock::Rich(kind, line) => rich.add(kind, &line),
            RenderedBlock::Block(block) => {
                rendered.extend(rich.finish());
                rendered.push(block);
            }
        }
    }
    rendered.extend(rich.finish());
    rendered.into()
}

/// `metadata` is what the submission will carry. A form without it has nothing to submit.
pub fn modal(form: &Form, metadata: Option<String>) -> Value {
    let title = plain(&shorten(&form.title, LONGEST_MODAL_TITLE));
    let mut view =
        json!({"type": "modal", "title": title, "close": plain("Close"), "blocks": render(&form.blocks)});
    if let Some(metadata) = metadata {
        view["callback_id"] = "review".into();
        view["private_metadata"] = metadata.into();
        view["submit"] = plain("Submit");
    }
    view
}

enum RenderedBlock {
    /// A paragraph of this kind, which shares a block with its neighbours.
    Rich(&'static str, Line),
    Block(Value),
}

fn draw(block: &Block) -> RenderedBlock {
    RenderedBlock::Block(match block {
        Block::Title(title) if fits_header(title) => {
            json!({"type": "header", "text": plain(title.unescaped())})
        }
        Block::Title(title) => {
            return RenderedBlock::Rich("rich_text_quote", Line::new().with(Span::Name(title.clone())));
        }
        Block::Quote(line) => return RenderedBlock::Rich("rich_text_quote", line.clone()),
        Block::Code(line) => return RenderedBlock::Rich("rich_text_preformatted", line.clone()),
        Block::Text(line) if !needs_mrkdwn(line) => {
            return RenderedBlock::Rich("rich_text_section", line.clone());
        }
        Block::Text(line) => json!({"type": "section", "text": markup(line)}),
        Block::Small(line) => json!({"type": "context", "elements": [markup(line)]}),
        Block::Buttons(buttons) => {
            json!({"type": "actions", "elements": Vec::from_iter(buttons.iter().map(button))})
        }
        Block::Item(line, beside) => {
            json!({"type": "section", "text": markup(line), "accessory": button(beside)})
        }
        Block::Input(input) => inputs::input(input),
        Block::Divider => json!({"type": "divider"}),
    })
}

/// Slack does not document whether plain text decodes an entity such as `&amp;`, so a title that may hold one
/// never goes in a header.
fn fits_header(title: &Untrusted) -> bool {
    let title = title.unescaped();
    let may_hold_entity = title.contains('&') && title.contains(';');
    (1..=MAX_HEADER).contains(&title.encode_utf16().count()) && !may_hold_entity
}

fn needs_mrkdwn(line: &Line) -> bool {
    let is_markup = |span: &Span| {
        matches!(span, Span::Mention { .. } | Span::Time(_) | Span::Link { label: Some(_), .. })
    };
    line.spans().iter().any(is_markup)
}

fn plain(text: &str) -> Value {
    json!({"type": "plain_text", "text": text, "emoji": false})
}

/// Without `verbatim`, Slack turns a bare `@here` or URL into a live one.
fn markup(line: &Line) -> Value {
    json!({"type": "mrkdwn", "text": shorten(&mrkdwn(line), MAX_TEXT), "verbatim": true})
}

fn button(button: &Button) -> Value {
    let mut drawn = json!({
        "type": "button",
        "action_id": button.action.name(),
        "text": plain(button.label.unescaped()),
        "value": button.target.to_string(),
    });
    let style = match button.style {
        Style::Plain => None,
        Style::Primary => Some("primary"),
        Style::Danger => Some("danger"),
    };
    if let Some(style) = style {
        drawn["style"] = style.into();
    }
    if let Some(confirmation) = &button.confirmation {
        drawn["confirm"] = json!({
            "title": plain("Are you sure?"),
            "text": plain(confirmation.question.unescaped()),
            "confirm": plain(confirmation.verb),
            "deny": plain("Go back"),
            "style": style.unwrap_or("primary"),
        });
    }
    drawn
}
