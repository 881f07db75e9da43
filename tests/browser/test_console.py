"""The console, as an auditor and a reviewer use it."""

import csv
import zipfile
from typing import Any

import pytest
from playwright.sync_api import Page, expect

Dev = dict[str, str]


def sign_in(page: Page, token: str, path: str = "/console") -> None:
    page.goto(path)
    page.get_by_label("token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def as_agent(page: Page, dev: Dev, path: str, body: dict[str, Any] | None = None) -> Any:
    headers = {"Authorization": f"Bearer {dev['agent_token']}"}
    method = "POST" if body else "GET"
    return page.request.fetch(
        path, method=method, headers=headers, data=body, fail_on_status_code=True
    ).json()


def tab_to(page: Page, text: str) -> None:
    for _ in range(40):
        page.keyboard.press("Tab")
        if text in page.evaluate("document.activeElement.closest('a, button')?.innerText ?? ''"):
            return
    raise AssertionError(f"the keyboard does not reach {text!r}")


def test_an_auditor_filters_reads_a_timeline_and_signs_out(page: Page, dev: Dev) -> None:
    sign_in(page, dev["auditor_token"])
    expect(page.get_by_role("img", name="8 requests by")).to_be_visible()

    page.get_by_role("link", name="History", exact=True).click()
    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Status").select_option("approved")
    page.get_by_label("From").fill("2020-01-01")
    page.get_by_role("button", name="Apply filters").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_role("searchbox").fill("invoice")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="Pay invoice 2291").click()
    expect(page.locator("#timeline")).to_contain_text("Refused: Bystander tried to approve")
    expect(page.get_by_role("main")).to_contain_text("[hidden by the rule]")

    page.get_by_role("button", name="Sign out").click()
    page.goto("/console/history")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_an_auditor_downloads_every_format_and_verifies(page: Page) -> None:
    page.goto("/console/history?status=rejected")
    page.get_by_role("button", name="Continue as an auditor").click()
    page.get_by_role("link", name="Download with these filters").click()

    files = {}
    for name in ["Excel", "CSV", "JSON Lines", "Evidence"]:
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Download {name}").click()
        files[name] = download.value.path()

    with files["CSV"].open(encoding="utf-8-sig", newline="") as rows:
        assert [row["status"] for row in csv.DictReader(rows)] == ["rejected", "rejected"]
    with zipfile.ZipFile(files["Excel"]) as workbook:
        assert "xl/workbook.xml" in workbook.namelist()
    for name in ["JSON Lines", "Evidence"]:
        assert "60 days' notice" in files[name].read_text()

    page.get_by_role("link", name="Integrity").click()
    page.get_by_role("button", name="Verify now").click()
    expect(page.get_by_role("heading", name="The history verifies")).to_be_visible()


def test_a_reviewer_approves_by_keyboard_alone(page: Page, dev: Dev) -> None:
    sign_in(page, dev["reviewer_token"])

    tab_to(page, "Refund order A17")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Refund order A17")
    tab_to(page, "Approve")
    page.keyboard.press("Enter")

    expect(page.get_by_role("status")).to_contain_text("You approved this request")
    expect(page.get_by_role("status")).to_be_in_viewport()
    [approval] = as_agent(page, dev, "/v1/approvals")["data"]
    assert (approval["status"], approval["reviews"][0]["via"]) == ("approved", "console")


def test_a_reviewer_mends_an_answer_and_confirms_it_on_a_phone(page: Page, dev: Dev) -> None:
    page.set_viewport_size({"width": 360, "height": 700})
    options = [{"id": "logs", "label": "Logs"}, {"id": "mail", "label": "Mail"}]
    fields = [
        {"id": "days", "label": "Days to keep", "type": "number", "min": 30},
        {"id": "kinds", "label": "Which data", "type": "choices", "options": options},
    ]
    request = {"tool": "delete_data", "question": {"type": "form", "fields": fields}}
    asked = as_agent(page, dev, "/v1/approvals", request)
    sign_in(page, dev["reviewer_token"], f"/console/requests/{asked['id']}")

    page.get_by_label("Days to keep").fill("7")
    page.get_by_label("Logs").check()
    page.get_by_label("Mail").check()
    page.get_by_role("button", name="Send answer").click()
    expect(page.get_by_text("This must be at least 30.")).to_be_in_viewport()
    page.get_by_label("Days to keep").fill("90")
    page.get_by_label("Note").fill("As the policy says.\nNo less.")
    page.get_by_role("button", name="Send answer").click()
    page.get_by_role("button", name="Yes, answer").click()

    expect(page.get_by_role("status")).to_contain_text("You answered this request")
    decision = as_agent(page, dev, f"/v1/approvals/{asked['id']}")["decision"]
    assert decision["answer"] == {"days": 90, "kinds": ["logs", "mail"]}
    assert decision["note"] == "As the policy says.\nNo less."


@pytest.mark.parametrize("width", [360, 1280])
def test_a_double_click_does_not_pass_the_confirmation(page: Page, dev: Dev, width: int) -> None:
    page.set_viewport_size({"width": width, "height": 700})
    asked = as_agent(page, dev, "/v1/approvals", {"tool": "delete_data"})
    sign_in(page, dev["reviewer_token"], f"/console/requests/{asked['id']}")
    page.get_by_label("Note").fill("Checked.")
    page.get_by_role("button", name="Approve").click()
    yes = page.locator("button[value=confirmed]")
    expect(yes).to_be_attached()

    # Stopped half a second after the page appeared, which is the slowest double click.
    page.evaluate("document.getAnimations().forEach(it => { it.pause(); it.currentTime = 500; })")
    place = yes.evaluate("it => it.getBoundingClientRect().toJSON()")
    page.mouse.click(place["x"] + 5, place["y"] + 5)
    expect(yes).to_be_hidden()
    assert as_agent(page, dev, f"/v1/approvals/{asked['id']}")["status"] == "pending"

    page.evaluate("document.getAnimations().forEach(it => it.finish())")
    yes.click()
    expect(page.get_by_role("status")).to_contain_text("You approved this request")


def test_enter_in_a_box_sends_nothing(page: Page, dev: Dev) -> None:
    question = {"type": "choices", "options": [{"id": "logs", "label": "Logs"}, {"id": "mail"}]}
    asked = as_agent(page, dev, "/v1/approvals", {"title": "Keep which?", "question": question})
    sign_in(page, dev["reviewer_token"], f"/console/requests/{asked['id']}")

    page.get_by_label("Logs").press("Enter")
    page.get_by_label("Logs").check()
    page.get_by_role("button", name="Send answer").click()

    expect(page.get_by_role("status")).to_contain_text("You answered this request")
    assert as_agent(page, dev, f"/v1/approvals/{asked['id']}")["decision"]["answer"] == ["logs"]


def test_every_space_in_a_title_is_drawn(page: Page, dev: Dev) -> None:
    asked = as_agent(page, dev, "/v1/approvals", {"title": "rm a  b"})
    sign_in(page, dev["reviewer_token"], f"/console/requests/{asked['id']}")
    assert page.get_by_role("heading", level=1).inner_text() == "rm a  b"


def test_no_page_is_wider_than_a_phone(page: Page, dev: Dev) -> None:
    page.set_viewport_size({"width": 360, "height": 700})
    word = "W" * 190
    request = {"title": word, "tool": word, "arguments": {word: word}, "context": [{"code": word}]}
    asked = as_agent(page, dev, "/v1/approvals", request)
    sign_in(page, dev["auditor_token"])

    paths = ["", "/history?tz=UTC", "/reviewers", "/reviewers/U0TEAMLEAD", "/downloads", "/integrity"]
    for path in [*paths, f"/requests/{asked['id']}"]:
        page.goto(f"/console{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_a_refusal_is_on_the_screen_of_a_phone(page: Page, dev: Dev) -> None:
    page.set_viewport_size({"width": 360, "height": 700})
    asked = as_agent(page, dev, "/v1/approvals", {"title": "Long", "description": "A line.\n" * 200})
    sign_in(page, dev["reviewer_token"], f"/console/requests/{asked['id']}")

    page.locator("[name=fingerprint]").evaluate("it => it.value = 'sha256:00'")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("That did not count")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)

    as_agent(page, dev, f"/v1/approvals/{asked['id']}/cancel", {"note": "Too late."})
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("already ended")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)


def test_back_shows_the_confirmation_again_without_sending_anything(page: Page, dev: Dev) -> None:
    asked = as_agent(page, dev, "/v1/approvals", {"tool": "delete_data"})
    sign_in(page, dev["reviewer_token"], f"/console/requests/{asked['id']}")
    page.get_by_label("Note").fill("Checked.")
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("button", name="Yes, approve").click()
    expect(page.get_by_role("status")).to_contain_text("You approved this request")

    page.go_back()
    page.get_by_role("button", name="Yes, approve").click()

    expect(page.get_by_role("status")).to_contain_text("You approved this request")
    assert len(as_agent(page, dev, f"/v1/approvals/{asked['id']}")["reviews"]) == 1


@pytest.mark.parametrize("role", ["auditor", "reviewer"])
def test_every_button_is_large_enough_for_a_finger(page: Page, dev: Dev, role: str) -> None:
    page.set_viewport_size({"width": 360, "height": 700})
    asked = [as_agent(page, dev, "/v1/approvals", {"title": title})["id"] for title in "AB"]
    sign_in(page, dev[f"{role}_token"])
    paths = ["?from=2020-01-01", "/history?status=pending", "/downloads", "/integrity", "/absences"]
    targets = page.locator("button:not(.unseen), .button, nav a, summary, .option, .tick").locator(
        "visible=true"
    )

    for path in [*paths, f"/requests/{asked[0]}", f"/review?all={','.join(asked)}"]:
        page.goto(f"/console{path}")
        for target in targets.all():
            box = target.bounding_box()
            assert box
            assert min(box["width"], box["height"]) >= 44, (path, target.inner_text())


def test_an_auditor_chooses_a_period_and_a_time_zone(page: Page, dev: Dev) -> None:
    sign_in(page, dev["auditor_token"])
    page.get_by_text("Other dates, or another time zone").click()
    page.get_by_label("From").fill("2020-01-01")
    page.get_by_label("Time zone").fill("Asia/Tokyo")
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_role("main")).to_contain_text("from 2020-01-01 00:00:00 JST until now")

    page.get_by_role("link", name="List them").click()
    expect(page.get_by_role("heading", name="8 requests")).to_be_visible()
    page.get_by_role("link", name="Pay invoice 2291").click()
    expect(page.locator("#timeline")).to_contain_text("JST")


def test_an_approval_with_an_outcome_is_not_called_unused(page: Page, dev: Dev) -> None:
    asked = as_agent(page, dev, "/v1/approvals", {"title": "Deploy"})
    sign_in(page, dev["reviewer_token"], f"/console/requests/{asked['id']}")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("main")).to_contain_text("Not used")

    as_agent(page, dev, f"/v1/approvals/{asked['id']}/outcome", {"status": "succeeded"})
    page.reload()

    expect(page.locator("#timeline")).to_contain_text("The agent reports success")
    expect(page.get_by_role("main")).not_to_contain_text("Not used")
