"""The main job from end to end, through LiteLLM and over HTTP to the provider stub."""

import threading

from playwright.sync_api import expect

from tests.support.builder import BuilderPage
from tests.support.teams import agent, say, team, use


def test_a_team_is_built_watched_reloaded_and_replayed(page, provider):
    found, answered = threading.Event(), threading.Event()
    provider.scripts["first-lead"] = [
        use("researcher", request="When did the bridge open?"),
        say("It opened in 1937, says my researcher.", hold=answered),
    ]
    provider.scripts["first-researcher"] = [say("The archive gives the year 1937.", hold=found, chunks=2)]

    builder = BuilderPage.blank(page, "Research desk")
    builder.type_model("openai/first-lead")
    builder.field("Instruction").fill("Ask the researcher.")
    page.get_by_role("button", name="Add a delegate to lead").click()
    builder.dialog.get_by_label("Name", exact=True).fill("researcher")
    builder.dialog.get_by_role("button", name="Add", exact=True).click()
    expect(builder.node("researcher")).to_contain_text("answers once")
    expect(builder.control("description")).to_contain_text("cannot tell when to use it")
    builder.field("When should lead delegate to it?").fill("To look up a fact.")
    builder.type_model("openai/first-researcher")
    builder.save(1)
    page.get_by_role("button", name="Start a session").click()

    active, timeline = page.locator("#agent-tree .active b"), page.get_by_role("group", name="Events")
    page.get_by_label("Message", exact=True).fill("How old is the bridge?")
    page.get_by_role("button", name="Send").click()
    for _ in ("live", "after a reload"):
        expect(active).to_have_text(["researcher"])
        expect(timeline).to_contain_text("The archive give")
        expect(timeline).not_to_contain_text("1937")
        page.reload()
    found.set()
    expect(active).to_have_text(["lead"])
    answered.set()
    expect(timeline).to_contain_text("It opened in 1937, says my researcher.")
    expect(active).to_have_count(0)

    page.get_by_role("navigation", name="Main").get_by_role("link", name="Sessions").click()
    page.get_by_role("link", name="How old is the bridge?", exact=True).click()
    expect(page.locator("session-view")).to_have_attribute("data-connection", "live")
    page.get_by_label("Playhead").press("Home")
    expect(timeline).not_to_contain_text("How old is the bridge?")
    page.get_by_role("link", name="Next delegation").click()
    expect(page.locator("#agent-tree b")).to_have_text(["lead", "researcher"])
    page.get_by_role("button", name="Next event").click()
    expect(active).to_have_text(["researcher"])
    expect(timeline).not_to_contain_text("1937")
    page.get_by_role("link", name="Team map").click()
    on_map = page.locator("#team-map [data-agent=researcher]")
    expect(on_map).to_have_attribute("data-status", "busy")
    page.get_by_role("button", name="16×").click()
    page.get_by_role("button", name="Play").click()
    expect(timeline).to_contain_text("It opened in 1937, says my researcher.")
    expect(on_map).to_have_attribute("data-status", "done")

    lead, researcher = provider.requests["first-lead"], provider.requests["first-researcher"]
    assert (len(lead), len(researcher)) == (2, 1)  # Neither the reloads nor the replay called a model.
    assert lead[0]["messages"][0]["content"].startswith("Ask the researcher.")
    assert lead[0]["tools"][0]["function"]["description"] == "To look up a fact."


def test_one_agent_of_the_draft_is_tried_beside_the_form(page, server, provider):
    provider.scripts["tried"] = [say("Economy or business?"), say("Window or aisle?"), say("Hello.")]
    agents = agent("lead", sub_agents=["booker"]), agent("booker", "task")
    builder = BuilderPage.of(
        page, server.api("/teams", team(*agents, name="Tried", model="openai/tried"))["id"]
    )
    trial = page.get_by_role("region", name="Try the draft")
    builder.open("booker")
    builder.field("Instruction").fill("In no version yet.")
    builder.show_side("Try it")
    trial.get_by_text("This agent").click()
    trial.get_by_label("Message to try").fill("To Tokyo.")
    trial.get_by_role("button", name="Send").click()
    expect(trial).to_contain_text("Economy or business?")

    builder.show_side("What it is sent")
    previewed = page.locator("#sent pre").first.text_content()
    assert provider.requests["tried"][0]["messages"][0]["content"] == previewed
    assert previewed.startswith("In no version yet.")
    builder.show_side("Try it")
    trial.get_by_role("textbox").fill("Economy.")
    trial.get_by_role("textbox").press("Enter")
    expect(trial).to_contain_text("Window or aisle?")

    trial.get_by_role("button", name="Start over").click()
    trial.get_by_text("Whole team").click()
    trial.get_by_label("Message to try").press("Enter")
    expect(trial).to_contain_text("Hello.")
    assert 'You are the agent "lead"' in provider.requests["tried"][2]["messages"][0]["content"]
    expect(builder.head).to_contain_text("1 change since v1")


def test_enter_sends_what_was_typed_and_starting_over_gives_it_back_with_its_file(page, server):
    document = team(agent("lead"), name="Suggesting", model="scripted/weather-desk")
    BuilderPage.of(page, server.api("/teams", document)["id"]).show_side("Try it")
    trial = page.get_by_role("region", name="Try the draft")
    trial.locator("[type=file]").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"A"})
    trial.get_by_label("Message to try").fill("Not a suggestion.")
    trial.get_by_label("Message to try").press("Enter")
    trial.get_by_role("button", name="Start over").click()
    expect(trial.get_by_label("Message to try")).to_have_value("Not a suggestion.")
    trial.get_by_role("button", name="Send").click()
    expect(trial.locator(".message .file-chip")).to_contain_text("a.txt")
