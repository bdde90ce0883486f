"""Setting up an imported team from its checklist, and trying a draft that changes."""

import json

from playwright.sync_api import expect

from tests.support.builder import BuilderPage
from tests.support.provider_formats import KEY
from tests.support.teams import agent, say, team, tool, use


def upload(page, document):
    page.goto("/teams/import/")
    file = {"name": "team.json", "mimeType": "application/json", "buffer": json.dumps(document).encode()}
    page.get_by_label("A file").set_input_files(file)
    page.get_by_role("button", name="Import", exact=True).click()


def test_an_imported_team_is_set_up_from_its_checklist(page, server, provider):
    server.api("/teams", team(agent("ours"), name="Parcels"))
    track = tool("track_parcel", kind="http", url=f"{provider.url}/parcels", secret_headers=["X-Key"])
    upload(page, team(agent("lead", tools=["track_parcel"]), tools=[track], name="Parcels", model="depot"))
    page.get_by_label("Its name").fill("Their parcels")
    page.keyboard.press("Enter")

    page.get_by_role("link", name="Connect a model").click()
    page.get_by_role("link", name="OpenAI-compatible").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value("depot")
    page.get_by_label("Model", exact=True).fill("depot-model")
    page.get_by_label("Address").fill(f"{provider.url}/v1")
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")

    checklist = page.locator("#checklist")
    expect(checklist).to_contain_text("Part of it will not work. It lacks the secret of “track_parcel”.")
    checklist.get_by_role("link", name="Enter the secret").click()
    expect(page.get_by_label("Value of the secret header")).to_be_focused()
    page.keyboard.type("sesame\n")
    expect(page.get_by_role("heading", name="Their parcels")).to_be_visible()
    expect(checklist.get_by_role("listitem", include_hidden=True)).to_have_count(0)


def test_a_trial_survives_a_reload_and_starts_again_after_an_edit(page, server, provider):
    provider.scripts["again"] = [say("Which order?"), use("refund"), say("Welche Bestellung?"), say("Danke.")]
    tools = [tool("refund", require_confirmation=True)]
    agents = agent("lead", tools=["refund"], sub_agents=["aide"]), agent("aide", "task")
    document = team(*agents, tools=tools, name="Tried again", model="openai/again")
    builder = BuilderPage.of(page, server.api("/teams", document)["id"])
    trial = page.get_by_role("region", name="Try the draft")
    builder.show_side("Try it")
    page.route("**/*.js", lambda request: request.abort())  # The conversation must not wait for a script.
    trial.get_by_label("Message to try").fill("A refund, please.")
    page.keyboard.press("Enter")
    expect(trial).to_contain_text("Which order?")
    expect(trial.get_by_role("textbox")).to_be_focused()
    page.keyboard.type("Number 7.")
    page.keyboard.press("Enter")
    expect(trial.get_by_role("button", name="Approve")).to_be_visible()
    page.unroute("**/*.js")
    page.reload()
    expect(trial.get_by_role("button", name="Approve")).to_be_visible()

    expect(builder.node("lead")).to_have_attribute("data-status", "waiting")
    builder.open("aide")
    builder.open("lead")
    builder.field("Instruction").fill("Answer in German.")
    builder.show_side("Try it")
    expect(trial).to_contain_text("The draft has changed.")
    expect(page.locator("#canvas [data-status]")).to_have_count(0)
    expect(trial).to_contain_text("Which order?")
    expect(trial.get_by_role("textbox")).to_have_count(0)
    trial.get_by_role("button", name="Send the messages again").click()
    expect(trial).to_contain_text("Danke.")
    expect(trial).not_to_contain_text("Which order?")
    expect(trial).not_to_contain_text("The draft has changed.")
    sent = [message["content"] for message in provider.requests["again"][-1]["messages"]]
    assert sent[0].startswith("Answer in German.")
    assert sent[1:] == ["A refund, please.", "Welche Bestellung?", "Number 7."]
