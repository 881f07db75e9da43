//! Makes a message fit a platform's own limit on text, without touching the request that it shows.

use crate::chat::model::{Block, Card, Line};
use crate::chat::{PlatformInfo, TextLimit};

/// A line of at most this many characters is never cut.
const SHORT_LINE: usize = 80;
const MAX_CUTS: usize = 200;

/// Cuts the longest lines that are not in `kept`, and says so, until the blocks fit.
pub fn shrink(blocks: &mut Vec<Block>, kept: &[Block], limit: &TextLimit) {
    if limit.holds(blocks) {
        return;
    }
    blocks.push(Block::Small(Line::of("✂️ Some names or notes are cut short.")));
    let mut kept = kept.to_vec();
    let kept: Vec<&Line> = kept.iter_mut().filter_map(line_of).map(|line| &*line).collect();
    for _ in 0..MAX_CUTS {
        let lines = blocks.iter_mut().filter_map(line_of);
        let may_be_cut = lines.filter(|line| line.characters() > SHORT_LINE && !kept.contains(&&**line));
        let Some(longest) = may_be_cut.max_by_key(|line| line.size()) else { return };
        *longest = longest.cut(longest.size() / 8 * 7).0;
        if limit.holds(blocks) {
            return;
        }
    }
}

/// Fits a message that shows no request, such as a reminder or a refusal.
pub fn fitted(mut card: Card, platform: &PlatformInfo) -> Card {
    if let Some(limit) = &platform.text_limit {
        shrink(&mut card.blocks, &[], limit);
    }
    card
}

fn line_of(block: &mut Block) -> Option<&mut Line> {
    match block {
        Block::Text(line) | Block::Small(line) | Block::Quote(line) | Block::Code(line) => Some(line),
        _ => None,
    }
}
