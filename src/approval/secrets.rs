//! Finds text that is shaped like a well-known credential.
//!
//! The agent chooses the text, so whatever is masked here is something that it can keep from reviewers.
//! A mask therefore covers only letters, digits, `-` and `_`, up to a known length. Where that text could
//! mean something to a reviewer, as words, a host or a recipient do, it stays in sight.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Ends every mask, as in `ghp_R2d2[32 characters hidden]`.
pub const MASK_END: &str = " characters hidden]";
/// How much of the secret part stays, so that two credentials can be told apart.
const KEPT: usize = 4;
/// Text with this many plain words in a row is taken for a message rather than a random key, and is not
/// masked.
const WORDS_IN_A_MESSAGE: usize = 3;

/// No credential is shorter than an AWS key's id.
const SHORTEST: usize = 20;

/// Each credential's public beginning, and its secret part.
const SHAPES: [(&str, &str); 16] = [
    // GitHub and GitLab.
    ("gh[pousr]_", "[[:alnum:]]{36}"),
    ("github_pat_", "[[:alnum:]]{22}_[[:alnum:]]{59}"),
    ("glpat-", "[[:word:]-]{20}"),
    // Slack.
    ("xox[abprs]-(?:[0-9]{1,14}-){1,3}", "[[:alnum:]]{24,34}"),
    ("xapp-[0-9]-[A-Z0-9]{9,13}-[0-9]{10,14}-", "[[:xdigit:]]{64}"),
    (r"hooks\.slack\.com/services/T[A-Z0-9]{8,12}/B[A-Z0-9]{8,12}/", "[[:alnum:]]{24}"),
    // AWS, Google and Stripe.
    ("A[KS]IA", "[A-Z0-9]{16}"),
    ("AIza", "[[:word:]-]{35}"),
    ("[sr]k_(?:live|test)_", "[[:alnum:]]{24,99}"),
    // Anthropic, OpenAI, Hugging Face and npm.
    ("sk-ant-[a-z]{3,5}[0-9]{2}-", "[[:word:]-]{80,110}"),
    ("sk-(?:proj|svcacct|admin)-", "[[:word:]-]{48,160}"),
    ("sk-", "[[:alnum:]]{48}"),
    ("hf_", "[[:alnum:]]{34}"),
    ("npm_", "[[:alnum:]]{36}"),
    // The relay's own tokens, and webhook secrets.
    ("sgo_", "[[:word:]-]{51}"),
    ("whsec_", "[[:alnum:]]{32,64}"),
];

static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = SHAPES.map(|(beginning, secret)| format!("{beginning}({secret})"));
    Regex::new(&shapes.join("|")).expect("the shapes are valid patterns")
});

/// Only the signature of a JSON Web Token is secret. Its claims stay, since they say what it allows. They
/// have no fixed length, so among the other shapes they would make the search take quadratic time.
static WEB_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"eyJ[[:word:]-]+\.eyJ[[:word:]-]+\.([[:word:]-]{342}|[[:word:]-]{86}|[[:word:]-]{43})";
    Regex::new(pattern).expect("a valid pattern")
});

pub fn masked(text: &str) -> Cow<'_, str> {
    match mask_all(&WEB_TOKEN, text) {
        Cow::Borrowed(text) => mask_all(&CREDENTIAL, text),
        Cow::Owned(text) => mask_all(&CREDENTIAL, &text).into_owned().into(),
    }
}

fn mask_all<'a>(shapes: &Regex, text: &'a str) -> Cow<'a, str> {
    // Most text holds none, and finding that out is much faster than a search that can capture.
    if text.len() < SHORTEST || !shapes.is_match(text) {
        return text.into();
    }
    shapes.replace_all(text, |found: &Captures<'_>| {
        let whole = found.get_match();
        let secret = found.iter().skip(1).flatten().next().expect("each shape has a secret part");
        if !stands_alone(&text[..whole.start()], &text[whole.end()..]) || reads_as_words(secret.as_str()) {
            return whole.as_str().to_owned();
        }
        let shown = &text[whole.start()..secret.start() + KEPT];
        format!("{shown}[{}{MASK_END}", secret.len() - KEPT)
    })
}

/// Returns `false` for a part of a longer word, a host, a file's name or an email address.
fn stands_alone(before: &str, after: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let follows_escape = ["\\n", "\\t", "%20", "%3D"].iter().any(|escape| before.ends_with(escape));
    let is_in_word = after.starts_with(is_word)
        || (before.ends_with(|c: char| c.is_ascii_alphanumeric()) && !follows_escape);
    let is_in_name =
        before.ends_with('@') || after.strip_prefix('.').is_some_and(|it| it.starts_with(is_word));
    let is_mailbox = after.starts_with('@') && !ends_in_url_authority(before);
    !(is_in_word || is_in_name || is_mailbox)
}

/// Returns whether `text` ends like `https://` or `https://user:`, where a password comes next.
fn ends_in_url_authority(text: &str) -> bool {
    let is_user = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    text.strip_suffix(':').map_or(text, |user| user.trim_end_matches(is_user)).ends_with("://")
}

fn reads_as_words(secret: &str) -> bool {
    let is_word = |piece: &&str| {
        let is_all = |class: fn(&u8) -> bool| piece.as_bytes()[1..].iter().all(class);
        piece.len() > 1 && (is_all(u8::is_ascii_lowercase) || is_all(u8::is_ascii_uppercase))
    };
    let pieces: Vec<&str> = secret.split(['-', '_']).collect();
    pieces.windows(WORDS_IN_A_MESSAGE).any(|row| row.iter().all(is_word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_shape_is_too_short_to_be_looked_for() {
        for pattern in [CREDENTIAL.as_str(), WEB_TOKEN.as_str()] {
            assert!(regex_syntax::parse(pattern).unwrap().properties().minimum_len() >= Some(SHORTEST));
        }
    }
}
