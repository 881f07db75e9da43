use serde_json::json;

use super::*;
use crate::approval::Status;

#[test]
fn require_requester_rejects_what_would_bar_nobody_even_where_a_rule_approves() {
    let status = |who: Option<&str>| {
        let body = json!({"title": "x", "requested_by": who}).to_string();
        ask("require_requester = true\ndecide = 'approve'", &body).status
    };
    let names = ["Ann Lee", "Wilhelmina", "Ann WASHINGTON", "Ann (ticket:OPS-123456)", "@ann", "owner"];
    for who in names.map(Some).into_iter().chain([None]) {
        assert_eq!(status(who), Status::Rejected, "{who:?}");
    }
    for who in [
        "ann@example.com",
        "Ann Lee <Ann@Example.com>",
        "<@U0TEAMLEAD>",
        "Ann (matrix:@Ann:example.com).",
        "telegram:4711",
        "discord:80351110224678912",
    ] {
        assert_eq!(status(Some(who)), Status::Approved, "{who}");
    }
}

#[test]
fn an_id_keeps_its_punctuation_and_a_matrix_id_its_letter_case() {
    let spelling = |text: &str| text.parse::<crate::approval::Selector>().unwrap().to_string();
    assert_eq!(spelling("Matrix:@Ana:example.com:8448"), "matrix:@Ana:example.com:8448");
    assert_eq!(
        [spelling("Discord:Role:42"), spelling("slack:Ann@Example.com")],
        ["discord:role:42", "ann@example.com"]
    );
}
