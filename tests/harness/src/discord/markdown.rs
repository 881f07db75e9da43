//! Reads Markdown as Discord's programs do, as far as the relay uses it. Any other formatting can only have come
//! from text that was not escaped, so it is an error.

/// Returns what a reader sees. A mention stays as it is written, and a link shows its address.
pub fn shown(source: &str) -> Result<String, String> {
    let (mut text, mut rest, mut is_bold) = (String::new(), source, false);
    while let Some(c) = rest.chars().next() {
        let fail = |what: &str| Err(format!("{what} at {:?}", rest.chars().take(40).collect::<String>()));
        let opens_row = source[..source.len() - rest.len()].chars().last().is_none_or(|last| last == '\n');
        let after = &rest[c.len_utf8()..];
        let escaped = after.chars().next().filter(|next| c == '\\' && next.is_ascii_punctuation());
        if let Some(escaped) = escaped {
            text.push(escaped);
            rest = &after[1..];
        } else if let Some(code) = rest.strip_prefix("```\n").filter(|_| opens_row) {
            // A fence ends at the first three backticks, wherever they are.
            let Some((code, after)) = code.split_once("```") else { return fail("an open fence") };
            let Some(code) = code.strip_suffix('\n') else { return fail("a fence that its text closes") };
            text += code;
            rest = after;
        } else if let Some(row) =
            ["### ", "-# ", "> "].iter().find_map(|it| rest.strip_prefix(it)).filter(|_| opens_row)
        {
            rest = row;
        } else if let Some(after) = rest.strip_prefix("**") {
            is_bold = !is_bold;
            rest = after;
        } else if c == '[' {
            let link =
                after.split_once("](<").and_then(|(label, rest)| Some((label, rest.split_once(">)")?)));
            let Some((label, (url, after))) = link else { return fail("a bracket") };
            text += &format!("{label} ({url})");
            rest = after;
        } else if c == '<' {
            let is_known = |inner: &str| ["@", "t:", "http"].iter().any(|it| inner.starts_with(it));
            let tag =
                after.split_once('>').filter(|(inner, _)| is_known(inner) && !inner.contains([' ', '`']));
            let Some((inner, after)) = tag else { return fail("an angle bracket") };
            text += &format!("<{inner}>");
            rest = after;
        } else if "\\*_~|`>#@:".contains(c) || (opens_row && "-+".contains(c)) || (c == '\n' && is_bold) {
            return fail("stray formatting");
        } else {
            text.push(c);
            rest = after;
        }
    }
    if is_bold { Err(format!("bold text is left open in {source:?}")) } else { Ok(text) }
}

/// The mentions in a text, each with its kind. Discord finds them even in code.
pub fn mentions(source: &str) -> Vec<(&'static str, String)> {
    let tags = source.split("<@").skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
    let named = tags.map(|tag| tag.strip_prefix('&').map_or(("users", tag), |role| ("roles", role)));
    let everyone =
        (source.contains("@everyone") || source.contains("@here")).then_some(("everyone", "everyone"));
    named.chain(everyone).map(|(kind, id)| (kind, id.trim_start_matches('!').to_owned())).collect()
}
