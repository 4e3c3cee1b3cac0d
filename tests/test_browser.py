"""A whole game in headless Chromium. Set WARDROP_SHOTS to a folder to keep screenshots."""

import json
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import Server
from support import output_of

ROUNDS, ODD_NAME = 6, "=<img src=x onerror=alert(1)>"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture
def browser():
    if not (program := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("Chromium is not installed; put it on PATH, or name it in CHROMIUM")
    expect.set_options(timeout=60_000)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


def test_two_players_and_a_host(browser, tmp_path):
    faults, addresses = [], []

    def window(link, width, height):
        page = browser.new_context(viewport={"width": width, "height": height}).new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda request: addresses.append(request.url.partition("#")[0]))
        page.goto(link)
        return page

    def shoot(**pages):
        for name, page in pages.items():
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            page.screenshot(
                path=f"{os.environ.get('WARDROP_SHOTS', tmp_path)}/{name}.png", full_page=True
            )

    with Server(tmp_path, "five_players", "--rounds", str(ROUNDS), "--noise", "0.05") as server:
        host = window(server.host_link, 1200, 800)
        phone, desktop = window(server.join_link, 375, 740), window(server.join_link, 1200, 800)
        for page, name in ((phone, ODD_NAME), (desktop, "Zoë")):
            page.get_by_label("Your name").fill(name)
            page.keyboard.press("Enter")
            expect(page.locator("#title")).to_have_text(name)
        expect(host.locator("#people")).to_contain_text(ODD_NAME)
        host.get_by_role("button", name="Start").click()

        for t in range(1, ROUNDS + 1):
            for page in (phone, desktop):
                expect(page.locator("#status")).to_have_text(f"Round {t} of {ROUNDS}: your move")
            expect(host.locator("#status")).to_have_text(f"Round {t} of {ROUNDS}")
            phone.get_by_label("Path A percent").fill("90")
            expect(phone.get_by_role("button", name="Send")).to_be_disabled()
            for letter, percent in zip("ABCD", (30 - t, 30 - t, 20 + t, 20 + t), strict=True):
                phone.get_by_label(f"Path {letter} percent").fill(str(percent))
            phone.get_by_role("button", name="Send").click()
            expect(host.locator("#count")).to_have_text("1 of 2 have moved")
            if t == 2:
                phone.reload()
                expect(phone.locator("#status")).to_contain_text("waiting for the others")
                server.kill()
                server.start()
            if t == 4:
                shoot(phone=phone, desktop=desktop, host=host)
                host.get_by_role("button", name="Close this round").click()
                continue
            desktop.get_by_label("Path A slider").focus()  # from here on, by keyboard alone
            for key in ("ArrowRight", "ArrowRight", "ArrowRight", "Tab", "Enter"):
                desktop.keyboard.press(key)

        expect(desktop.locator("#status")).to_have_text("The game is over")
        expect(desktop.locator("#history")).to_contain_text("4 (missed)")
        expect(desktop.locator("#history tr").first).to_contain_text("48%")
        expect(host.locator("#fits tr")).to_have_count(2)
        with host.expect_download() as download:
            host.get_by_role("button", name="Download CSV").click()
        download.value.save_as(tmp_path / "log.csv")
        host.set_viewport_size({"width": 375, "height": 740})
        shoot(host_phone=host)

    assert not faults
    assert all(
        a.startswith(server.address) and server.host not in a and server.invitation not in a
        for a in addresses
    )
    result = json.loads(
        output_of("-m", "wardrop_env", "estimate", "log.csv", "--json", cwd=tmp_path)
    )
    fits = {fit["player"]: fit for fit in result["fits"]}
    assert (fits[f"{ODD_NAME} (seat 1)"]["moves"], fits["Zoë (seat 2)"]["moves"]) == (5, 4)
    assert fits["bot 3"]["rate"] == pytest.approx(1, rel=1e-3)
    assert result["prediction"]
