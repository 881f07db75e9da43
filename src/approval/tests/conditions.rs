use proptest::prelude::*;

use super::*;
use crate::approval::policy::Ruling;
use crate::json::tests::{any_json, seeded};

/// A rule that approves when `when` holds, before a default that asks people.
fn rule(when: &str) -> Policy {
    policy(&format!("[[rules]]\nname = \"r\"\ndecide = \"approve\"\nwhen = '''{when} '''"))
}

fn judge(policy: &Policy, arguments: &str) -> Result<bool, String> {
    match policy.route(AGENT, &request(&format!(r#"{{"tool": "pay", "arguments": {arguments}}}"#))).ruling {
        Ruling::Approve { .. } => Ok(true),
        Ruling::Review => Ok(false),
        Ruling::Reject { note } => Err(note),
    }
}

#[test]
fn conditions_hold_as_they_read() {
    for (when, arguments, holds) in [
        ("arguments.n > 500", r#"{"n": 500}"#, false),
        ("arguments.n > 500", r#"{"n": 500.01}"#, true),
        ("arguments.n == 500", r#"{"n": 5e2}"#, true),
        ("arguments.n + 1 == 501", r#"{"n": 500}"#, true),
        ("arguments.n in [1, 2]", r#"{"n": 2.0}"#, true),
        ("arguments.n == 9007199254740992", r#"{"n": 9007199254740993}"#, false),
        ("arguments.n == 18446744073709551615u", r#"{"n": 18446744073709551614}"#, false),
        ("arguments.n > 500", r#"{"n": 18446744073709551614}"#, true),
        ("arguments.n > 500", r#"{"n": 123456789012345678901234567890}"#, true),
        ("arguments.n < 500", r#"{"n": 1e999}"#, false),
        ("double(arguments.n) > 500.0", r#"{"n": "600"}"#, true),
        ("has(arguments.n) && arguments.n > 1", "{}", false),
        ("'n' in arguments", r#"{"n": null}"#, true),
        ("arguments.n == null", r#"{"n": 1}"#, false),
        ("arguments.n == null || arguments.n != 1", r#"{"n": null}"#, true),
        ("arguments.n in [null, 1]", r#"{"n": null}"#, true),
        ("arguments.n in [null, 1]", r#"{"n": 2}"#, false),
        ("arguments.ids == [1, 2]", r#"{"ids": [1]}"#, false),
        ("type(arguments.n) == string", r#"{"n": 1}"#, false),
        ("arguments.to.all(a, a.endsWith('@example.com'))", r#"{"to": ["a@example.com", "b@c.d"]}"#, false),
        ("arguments.rows.exists(row, row.n > 1)", r#"{"rows": [{"n": 1}, {"n": 2}]}"#, true),
        ("arguments.sql.matches('(?i)^select ')", r#"{"sql": "SELECT 1"}"#, true),
        ("agent == 'billing-bot' && priority == 'normal' && approvals == 1 && timeout == '24h'", "{}", true),
        ("title == '' && size(context) == 0 && size(reviewers) == 0 && question == null", "{}", true),
    ] {
        assert_eq!(judge(&rule(when), arguments), Ok(holds), "{when} on {arguments}");
    }
}

#[test]
fn what_cannot_be_evaluated_rejects_and_quotes_no_value() {
    let missing = judge(&rule("arguments.amount > 500"), "{}").unwrap_err();
    assert_eq!(missing, "The rule \"r\" could not be evaluated: the key \"amount\" is missing.");

    for (when, arguments) in [
        ("arguments.n > 500", r#"{"n": "4242"}"#),
        ("arguments.n < 500", r#"{"n": null}"#),
        ("arguments.n < 500", r#"{"n": true}"#),
        ("arguments.n < 500", r#"{"n": [4242]}"#),
        ("arguments.n == 4242", r#"{"n": "4242"}"#),
        ("arguments.n != 4242", r#"{"n": "4242"}"#),
        ("!(arguments.n in [4242])", r#"{"n": "4242"}"#),
        ("arguments.env != 'prod'", r#"{"env": ["prod", 4242]}"#),
        ("arguments.env != 'prod'", r#"{"env": null}"#),
        ("!(arguments.env in ['prod'])", r#"{"env": null}"#),
        ("arguments.ids != [4242]", r#"{"ids": ["4242"]}"#),
        ("arguments.to != {'id': 4242}", r#"{"to": {"id": "4242"}}"#),
        ("!('x' in arguments.s)", r#"{"s": "x4242"}"#),
        ("int(arguments.n) < 5", r#"{"n": "4242x"}"#),
        ("double(arguments.n) > 500.0", r#"{"n": "NaN"}"#),
        ("arguments.n * 2 < 5", r#"{"n": 9223372036854774242}"#),
        ("1 / arguments.n < 5", r#"{"n": 0}"#),
        ("arguments.rows[1] == 1", r#"{"rows": [4242]}"#),
        ("arguments.rows.all(row, row.n < 5)", r#"{"rows": [{"n": 1}, {"m": 4242}]}"#),
        ("!arguments.rows.exists(row, row.n > 5)", r#"{"rows": [{"n": "4242"}, {"n": 1}]}"#),
        ("arguments.rows.all(row, row < 5)", r#"{"rows": "4242"}"#),
        ("!arguments.s.contains('x')", r#"{"s": 4242}"#),
        ("!arguments.dry", r#"{"dry": "4242"}"#),
        ("arguments.dry && true", r#"{"dry": "4242"}"#),
        ("arguments.dry ? true : true", r#"{"dry": 4242}"#),
        ("arguments.n", r#"{"n": 4242}"#),
    ] {
        let note = judge(&rule(when), arguments).expect_err(&format!("{when} on {arguments}"));
        assert!(note.contains("could not be evaluated") && !note.contains("4242"), "{when}: {note}");
    }
}

#[test]
fn no_value_of_the_wrong_type_passes_a_threshold() {
    let limit = rule("arguments.v <= 500");
    let others = [
        "arguments.v.all(x, x.n < 5) || arguments.v[0] == 'a' || arguments.v.a.b",
        "size(arguments.v) > 1 || -arguments.v % 2 == 1 || has(arguments.v.a)",
        "int(arguments.v) > 1 || uint(arguments.v) > 1u || string(arguments.v) in arguments.v",
        "arguments.v.map(x, x + x).filter(x, x.matches(x)).size() > 0 || arguments.v[arguments.v]",
    ]
    .map(rule);
    proptest!(seeded(300), |(value in any_json())| {
        let arguments = format!(r#"{{"v": {}}}"#, value.compact());
        prop_assert_eq!(judge(&limit, &arguments).ok(), value.as_f64().map(|number| number <= 500.0));
        for policy in &others {
            if let Err(note) = judge(policy, &arguments) {
                prop_assert!(note.contains("could not be evaluated"));
            }
        }
    });
}
