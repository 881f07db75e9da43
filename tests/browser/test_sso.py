"""Single sign-on against npm's `oidc-provider`, over TLS."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, expect
from sso_site import Site

from conftest import PATIENCE_MS


@pytest.fixture
def site(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Site]:
    with ExitStack() as stack:
        yield Site(stack, tmp_path, getattr(request, "param", "ES256"))


@pytest.fixture
def page(site: Site, browser: Browser) -> Iterator[Page]:
    """Fails its test if it breaks the Content-Security-Policy, or asks another host for anything."""
    faults: list[str] = []
    ours = ("https://127.0.0.1:", site.issuer)
    with browser.new_context(base_url=site.url, ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", lambda call: None if call.url.startswith(ours) else faults.append(call.url))
        context.on(
            "console", lambda line: faults.append(line.text) if "Security Policy" in line.text else None
        )
        yield context.new_page()
    assert faults == []


def ask(page: Page, site: Site) -> str:
    """Returns the link that the request's card has."""
    headers = {"Authorization": f"Bearer {site.token('billing-bot')}"}
    asked = page.request.post("/v1/approvals", headers=headers, data={"title": "Refund order A17"})
    return f"{site.url}/console/requests/{asked.json()['id']}"


def sign_in(page: Page, name: str, url: str) -> None:
    page.goto(url)
    page.get_by_role("link", name="Continue with single sign-on").click()
    page.get_by_label("Name").fill(name)
    page.get_by_role("button", name="Log in").click()


@pytest.mark.parametrize("site", ["RS256", "ES256"], indirect=True)
def test_a_reviewer_follows_a_cards_link_and_approves(page: Page, site: Site) -> None:
    assert "ok       sso: " in site.run("doctor")
    link = ask(page, site)

    sign_in(page, "lead", link)

    expect(page).to_have_url(link)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_contain_text("You approved this request")
    cookies = {cookie["name"]: cookie for cookie in page.context.cookies(site.url)}
    session = cookies["__Host-signoff_session"]
    assert (session["secure"], session["httpOnly"], session["sameSite"]) == (True, True, "Lax")
    assert not [name for name in cookies if "signoff_sso" in name]


@pytest.mark.parametrize("site", ["RS256"], indirect=True)
def test_an_auditor_begins_on_one_replica_and_finishes_on_another(page: Page, site: Site) -> None:
    replica = site.serve()

    sign_in(page, "audit", f"{replica}/console/history")

    expect(page).to_have_url(f"{site.url}/console/history")
    page.goto(f"{replica}/console/downloads")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("status")).to_have_text("You have signed out.")
    page.goto("/console/history")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_an_unverified_address_admits_no_one(page: Page) -> None:
    sign_in(page, "unverified-lead", "/console")

    expect(page.get_by_role("alert")).to_contain_text("does not say that the email address is verified")
    page.goto("/console")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_a_note_outlives_its_session_and_is_sent_only_by_another_press(page: Page, site: Site) -> None:
    sign_in(page, "lead", ask(page, site))
    page.get_by_label("Note").fill("Checked twice\nwith finance")
    # The cookies go too, as they do when someone signs out in another tab.
    site.run("token", "revoke", "sso:lead@example.com")
    page.context.clear_cookies(domain="127.0.0.1")

    page.get_by_role("button", name="Approve").click()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Use single sign-on in a new tab").click()
    expect(opened.value.get_by_role("heading", level=1)).to_have_text("You are signed in")
    page.get_by_role("button", name="Continue").click()

    expect(page.get_by_label("Note")).to_have_value("Checked twice\nwith finance")
    expect(page.get_by_role("status")).to_contain_text("Nothing has been sent yet")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#timeline")).to_contain_text("Checked twice")


def test_a_session_ends_after_twelve_hours(page: Page, site: Site) -> None:
    sign_in(page, "lead", "/console")
    expect(page.get_by_role("heading", level=1)).to_have_text("Waiting for you")
    library = subprocess.check_output(["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"], text=True)

    for offset, heading in [("+11h", "Waiting for you"), ("+12h", "Sign in")]:
        later = site.serve(LD_PRELOAD=library.strip(), FAKETIME=offset, FAKETIME_DONT_FAKE_MONOTONIC="1")
        page.goto(f"{later}/console")
        expect(page.get_by_role("heading", level=1)).to_have_text(heading)


def test_a_token_works_while_the_provider_is_down(page: Page, site: Site) -> None:
    site.provider.kill()
    site.provider.wait()

    page.goto("/console/sso?next=/history")

    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.get_by_role("link", name="Use a token").click()
    page.get_by_label("token").fill(site.token("audit-2026", "--role", "auditor"))
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{site.url}/console/history")
