import threading

from playwright.sync_api import expect

from tests.support.provider_formats import KEY, capable
from tests.support.teams import DONE, agent, say, team


def fill_in(page, provider, name):
    page.goto("/models/")
    page.get_by_role("link", name="OpenAI-compatible").click()
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Model", exact=True).fill(f"{name}-model")
    page.get_by_label("Address").fill(f"{provider.url}/v1")
    page.get_by_label("API key").fill(KEY)


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def row(page, name):
    return page.get_by_role("listitem").filter(has=page.get_by_role("heading", name=name, exact=True))


def test_a_connection_is_tested_mended_saved_and_deleted(page, provider):
    fill_in(page, provider, "attic")
    hold = threading.Event()
    provider.scripts["attic-model"] = [say("It is 1234.", hold=hold)]
    press(page, "Test")
    expect(page.get_by_text("Asking the model")).to_be_visible()
    page.get_by_text("Parameters").click()
    page.get_by_label("Top p").fill("0.9")
    hold.set()
    outdated = page.get_by_text("The settings have changed since the last test.")
    expect(outdated).to_be_visible()
    expect(page.get_by_text("answered without calling the tool")).to_be_hidden()
    outdated.click()
    expect(page.get_by_text("answered without calling the tool")).to_be_visible()
    expect(page.get_by_text("Asking the model")).to_be_hidden()
    expect(page.get_by_label("Top p")).to_have_value("0.9")

    page.get_by_label("Temperature").fill("7")
    press(page, "Test")
    expect(page.get_by_text("less than or equal to 2")).to_be_visible()
    expect(page.get_by_label("Temperature")).to_be_focused()
    page.get_by_label("Temperature").fill("0.5")
    page.get_by_label("API key").fill("two words")
    page.keyboard.press("Enter")
    expect(page.get_by_label("API key")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("API key").fill(KEY)
    page.get_by_label("Name", exact=True).fill("")
    press(page, "Save")
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    page.keyboard.type("attic")
    page.keyboard.press("Enter")

    provider.scripts["attic-model"] = capable
    press(page, "Test attic")
    expect(row(page, "attic")).to_contain_text("This model works with tools.")
    # The key outlived a refused form, though no page ever held it.
    assert provider.headers["attic-model"][-1]["Authorization"] == f"Bearer {KEY}"
    assert provider.requests["attic-model"][-1]["temperature"] == 0.5

    page.get_by_role("link", name="Edit attic").click()
    expect(page.get_by_label("API key")).to_have_value("")
    press(page, "Test")
    expect(page.get_by_text("This model works with tools.")).to_be_visible()
    page.get_by_label("API key").fill("another-key")
    expect(page.get_by_text("This model works with tools.")).to_be_hidden()
    press(page, "Delete")
    press(page, "Delete the connection")
    expect(page.get_by_text("Deleted “attic”.")).to_be_visible()
    expect(row(page, "attic")).to_have_count(0)


def test_a_team_runs_on_a_connections_fallback_at_its_price(page, provider, server):
    fill_in(page, provider, "spare")
    page.get_by_text("Price, limits and fallback").click()
    page.get_by_label("Input price").fill("1000")
    page.get_by_label("Output price").fill("2000")
    press(page, "Save")
    expect(row(page, "spare")).to_contain_text("$1000 in, $2000 out")

    fill_in(page, provider, "usual")
    page.get_by_text("Price, limits and fallback").click()
    page.get_by_label("Fallback").select_option("spare")
    press(page, "Save")
    expect(row(page, "usual")).to_contain_text("Falls back to spare")

    provider.scripts |= {"usual-model": [{"status": 401, "text": f"{KEY} is revoked"}], "spare-model": [DONE]}
    session = server.start_session(team(agent("boss"), name="On a connection", model="usual"))
    assert session.say("Hello.")["usage"]["cost"] == 0.02
    assert session.replies() == [("boss", "Done.")]
    assert "[key] is revoked" in str(session.events())
    assert KEY not in str(session.events()) + server.log

    page.reload()
    expect(row(page, "usual")).to_contain_text("Used by On a connection")
