//! Reads a reply to a card, on a platform that has no forms.
//!
//! People also talk below a card, so a reply decides only if it is a verdict alone, or a verdict and a colon.
//! "Approve? Not yet" approves nothing.

use super::{NOTE, Problems, ReviewInput, answer_name, read};
use crate::approval::{Approval, Question, QuestionKind, Verdict};
use crate::chat::model::Entries;

#[derive(Debug, PartialEq)]
pub enum Typed<'a> {
    Verdict {
        verdict: Verdict,
        text: &'a str,
        is_confirmed: bool,
    },
    /// The reply begins with a verdict, and goes on without a colon.
    Unclear,
    Other,
}

impl<'a> Typed<'a> {
    pub fn parse(reply: &'a str) -> Self {
        let (head, text) = reply.split_once(':').unwrap_or((reply, ""));
        let head =
            head.trim().trim_start_matches('/').trim_end_matches(['.', '!', '\u{FE0F}']).to_lowercase();
        let words: Vec<&str> = head.split_whitespace().collect();
        let is_confirmed = words.first() == Some(&"confirm");
        let mut words = words.into_iter().skip(usize::from(is_confirmed));
        let verdict = match words.next() {
            Some("approve" | "✅") => Verdict::Approve,
            Some("reject" | "❌") => Verdict::Reject,
            Some("answer") => Verdict::Answer,
            // "Rejected" and "Reject, too risky" must not be taken for talk, or for the answer to a question.
            Some(word) if word.starts_with("reject") || word.starts_with('❌') => return Self::Unclear,
            _ => return Self::Other,
        };
        match words.next() {
            None => Self::Verdict { verdict, text: text.trim(), is_confirmed },
            Some(_) => Self::Unclear,
        }
    }
}

/// Reads the text after a verdict, which is the note or the answer.
pub fn review(approval: &Approval, verdict: Verdict, text: &str) -> Result<ReviewInput, Problems> {
    let mut entries = Entries::default();
    let Some(question) = approval.request.question.as_ref().filter(|_| verdict == Verdict::Answer) else {
        entries.add(NOTE, text);
        return read(approval, verdict, &entries);
    };
    // A text answer may itself have such a line, so it is split only if the rule needs a note.
    let may_have_note = question.kind != QuestionKind::Text || approval.needs_note(verdict);
    let note_at = text.to_ascii_lowercase().rfind(NOTE_LINE).filter(|_| may_have_note);
    let (answer, note) = note_at.map_or((text, ""), |at| (&text[..at], &text[at + NOTE_LINE.len()..]));
    entries.add(NOTE, note.trim());
    let name = answer_name(question);
    let values = values_of(question, answer.trim());
    for value in values.map_err(|problem| Problems::from([(name.clone(), problem.to_owned())]))? {
        entries.add(&name, value);
    }
    read(approval, verdict, &entries)
}

const NOTE_LINE: &str = "\nnote:";

/// Returns the values that a form's input would hold for this answer.
fn values_of<'a>(question: &'a Question, answer: &'a str) -> Result<Vec<&'a str>, &'static str> {
    match question.kind {
        QuestionKind::Boolean => match &*answer.trim_end_matches(['.', '!']).to_lowercase() {
            "yes" | "true" => Ok(vec!["true"]),
            "no" | "false" => Ok(vec!["false"]),
            _ => Err("Write yes or no."),
        },
        QuestionKind::Choice => Ok(vec![option(question, answer)?]),
        QuestionKind::Choices => {
            let picked = answer.split(',').map(|word| option(question, word.trim())).collect();
            match picked {
                Err(_) if answer.eq_ignore_ascii_case("none") => Ok(Vec::new()),
                picked => picked,
            }
        }
        QuestionKind::Text | QuestionKind::Number | QuestionKind::Form => Ok(vec![answer]),
    }
}

/// Finds an option's id by its number on the card or by its label. The agent chose the labels, so one that
/// is also another option's number is not guessed at, with a `#` before it or without.
fn option<'a>(question: &'a Question, word: &str) -> Result<&'a str, &'static str> {
    let numbered = |digits: &str| question.options.get(digits.parse::<usize>().ok()?.checked_sub(1)?);
    if let Some(option) = word.strip_prefix('#').and_then(numbered) {
        let is_anothers = question.options.iter().any(|it| it.id != option.id && it.label.trim() == word);
        return match is_anothers {
            true => Err("That is another option's label. Give the number without a #."),
            false => Ok(&option.id),
        };
    }
    let labelled = question.options.iter().filter(|it| it.label.trim().to_lowercase() == word.to_lowercase());
    let mut ids: Vec<&str> = labelled.chain(numbered(word)).map(|option| option.id.as_str()).collect();
    ids.dedup();
    match ids[..] {
        [id] => Ok(id),
        [] => Err("That is not one of the options."),
        _ => Err("That fits several options. Give the number with a # before it, such as #2."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::approval::Choice;

    #[test]
    fn only_a_verdict_alone_or_before_a_colon_decides() {
        let decides = |verdict, text, is_confirmed| Typed::Verdict { verdict, text, is_confirmed };
        assert_eq!(Typed::parse(" Approve. "), decides(Verdict::Approve, "", false));
        assert_eq!(Typed::parse("reject: at 9:30,\n  no"), decides(Verdict::Reject, "at 9:30,\n  no", false));
        assert_eq!(Typed::parse("Confirm answer: 7"), decides(Verdict::Answer, "7", true));
        for unclear in [
            "approve it later",
            "approve or not: who knows",
            "✅ means yes",
            "reject\ntoo much",
            "Reject, too risky",
            "Rejected",
        ] {
            assert_eq!(Typed::parse(unclear), Typed::Unclear, "{unclear}");
        }
        for talk in ["approve?", "do not approve", "approved", "confirm", "", "> approve"] {
            assert_eq!(Typed::parse(talk), Typed::Other, "{talk}");
        }
    }

    #[test]
    fn an_option_is_named_by_its_number_or_label_unless_those_disagree() {
        let options =
            [("a", "2"), ("b", "Blue")].map(|(id, label)| Choice { id: id.into(), label: label.into() });
        let question =
            Question { kind: QuestionKind::Choices, options: options.into(), ..Question::default() };
        assert_eq!(values_of(&question, "1, blue"), Ok(vec!["a", "b"]));
        assert_eq!([values_of(&question, "#2"), values_of(&question, "None")], [Ok(vec!["b"]), Ok(vec![])]);
        for wrong in ["2", "0", "3", "b", ""] {
            assert!(values_of(&question, wrong).is_err(), "{wrong}");
        }
        let options =
            [("a", "#2"), ("b", "#1")].map(|(id, label)| Choice { id: id.into(), label: label.into() });
        let question = Question { options: options.into(), ..question };
        assert!(values_of(&question, "#2").is_err());
        assert_eq!(values_of(&question, "2"), Ok(vec!["b"]));
    }
}
