from playwright.sync_api import expect

from tests.support.builder import BuilderPage
from tests.support.skills import encoded, files, write_tree
from tests.support.teams import agent, say, team, tool, use

PHASES = [{"name": "draft", "confirm": True}, {"name": "send", "tools": ["post_notice"]}]


def test_a_skill_is_imported_attached_stops_at_its_checkpoint_and_is_updated(
    page, server, provider, tmp_path
):
    notice = files("notice", {"phases": PHASES}, {".env": "KEY=1", **{f"r/{n}.txt": "" for n in range(110)}})
    write_tree(tmp_path / "repo", {**encoded(notice, ".agents/skills/notice/"), "src/main.py": ""})
    page.goto("/skills/")
    page.get_by_role("link", name="Import", exact=True).click()
    page.get_by_label("Or a folder").set_input_files(tmp_path / "repo")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("heading", name="notice was imported as v1")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("repo/.agents/skills/notice/.env")
    expect(page.get_by_role("alert")).to_contain_text("repo/src")
    skill_url = page.get_by_role("link", name="notice").get_attribute("href")

    provider.scripts["noticing"] = [
        use("load_skill", skill_name="notice"),
        use("post_notice"),
        use("complete_phase", skill_name="notice", result="Closed on Friday."),
        use("post_notice"),
        use("complete_phase", skill_name="notice", result="Posted"),
        say("It is posted."),
    ]
    clerk = agent("clerk", tools=["post_notice"])
    team_id = server.api(
        "/teams", team(clerk, tools=[tool("post_notice")], name="Notices", model="openai/noticing")
    )["id"]
    builder = BuilderPage.of(page, team_id)
    builder.unfold("Choose")
    builder.control("skills").locator("[value=notice]").check()
    builder.save(2)

    page.goto(f"/sessions/{server.api('/sessions', {'team': team_id})['id']}/")
    page.get_by_placeholder("Message clerk").fill("Tell everyone")
    page.keyboard.press("Enter")
    checkpoint, phases = page.locator(".pending-item"), page.get_by_role("group", name="Phases of notice")
    expect(checkpoint).to_contain_text("Checkpoint: phase 1 of 2, “draft”")
    expect(checkpoint).to_contain_text("Closed on Friday.")
    expect(phases.locator("[aria-current]")).to_have_text("draft")
    expect(page.locator(".event-row", has_text="loaded the skill notice")).to_contain_text("tokens")
    expect(page.locator(".event-row", has_text="post_notice is locked until the phase")).to_be_visible()
    checkpoint.get_by_role("button", name="Approve").click()
    expect(page.locator(".timeline").get_by_text("It is posted.")).to_be_visible()
    expect(phases).to_be_hidden()

    page.goto(skill_url)
    expect(page.get_by_role("region", name="Use and cost")).to_contain_text("1 time")
    page.get_by_role("textbox", name="Instructions").fill("Be **brief**.")
    page.get_by_text("Preview", exact=True).click()
    expect(page.locator("#preview strong")).to_have_text("brief")
    page.get_by_role("button", name="Save as v2").click()
    expect(page.get_by_role("region", name="Used by")).to_contain_text("has v1")

    builder = BuilderPage.of(page, team_id)
    page.locator("#checklist").get_by_text("1 update").click()
    page.get_by_role("button", name="Update notice").click()
    expect(builder.dialog.locator("ins")).to_have_text("Be **brief**.")
    builder.dialog.get_by_role("button", name="Update the draft").click()
    expect(page.get_by_role("button", name="Update notice")).to_be_hidden()
    builder.save(3)
    assert "Be **brief**." in builder.export()


def test_a_gap_leads_to_its_control_and_a_strict_generator_asks_before_it_writes(page, server, provider):
    page.goto("/skills/new/")
    page.get_by_label("Name", exact=True).fill("status")
    page.get_by_label("What does it do").fill("Writes the status report of a project.")
    page.get_by_role("radio", name="Generator").check()
    page.get_by_role("button", name="Create the skill").click()
    page.get_by_role("link", name="Rules").click()
    page.get_by_label("Strict:").uncheck()
    page.get_by_role("button", name="Save as v2").click()
    expect(page.get_by_role("region", name="What v2 enforces")).to_contain_text("cannot ask you first")
    page.get_by_role("link", name="Make it strict").click()
    expect(page.get_by_label("Strict:")).to_be_focused()
    page.keyboard.press("Space")
    page.get_by_role("button", name="Save as v3").click()
    expect(page.get_by_role("region", name="What v3 enforces")).not_to_contain_text("not enforced")

    report = "# Bees\n## Summary\n## Progress\n## Risks\n## Next steps"
    provider.scripts["reporting"] = [
        use("ask_user", question="Which project?"),
        say("All well."),
        say(report),
    ]
    session = server.start_session(
        team(agent("clerk", skills=["status"]), name="Reports", model="openai/reporting")
    )
    session.say("Write a report")
    page.goto(f"{session.path}/")
    expect(page.locator(".timeline")).to_contain_text("Which project?")
    page.locator("[data-pane=composer] textarea").fill("Bees")
    page.keyboard.press("Enter")
    expect(page.locator(".timeline").get_by_role("heading", name="Next steps")).to_be_visible()
    assert [text for _, text in session.replies()] == ["Which project?", report]


def test_leaving_unsaved_trigger_messages_asks_first(page):
    page.goto("/skills/new/")
    page.get_by_label("Name", exact=True).fill("unsaved-triggers")
    page.get_by_label("What does it do").fill("Sorts the post.")
    page.get_by_label("Name", exact=True).press("Enter")
    page.get_by_role("link", name="Trigger test").click()
    typed, asked = page.get_by_label("Messages that should select it"), []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    typed.press_sequentially("Sort this.")
    with page.expect_event("dialog"):
        page.get_by_role("link", name="Versions").click(no_wait_after=True)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    page.reload()
    expect(typed).to_have_value("Sort this.")
    assert asked == ["beforeunload"]
