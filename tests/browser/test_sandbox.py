"""The first thing that a new user does."""

from playwright.sync_api import Page, expect


def test_pressing_approve_delivers_the_webhook(page: Page) -> None:
    page.goto("/sandbox")

    # Strict: it fails if more than one card is waiting.
    page.get_by_role("button", name="Approve").click()

    expect(page.locator("#webhooks")).to_contain_text("approval.approved")
    expect(page.locator("#webhooks")).to_contain_text("Signature verified")
    with page.expect_popup() as console:
        page.get_by_role("link", name="Open the console").click()
    console.value.get_by_role("button", name="Continue as an auditor").click()
    expect(console.value.get_by_role("row", name="Refund order A17")).to_contain_text("Approved")
