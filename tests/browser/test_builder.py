import pytest
from playwright.sync_api import expect

from tests.support.builder import BuilderPage
from tests.support.teams import agent, team


@pytest.fixture
def team_id(server, request):
    agents = (
        agent("lead", sub_agents=["scout", "clerk"]),
        agent("scout", "single_turn"),
        agent("clerk", "task"),
    )
    document = team(*agents, name=request.node.name, model="openai/any", state={"unit": "C", "home": "Oslo"})
    return server.api("/teams", document)["id"]


@pytest.fixture
def builder(page, team_id):
    return BuilderPage.of(page, team_id)


def test_typing_goes_on_undisturbed_while_the_draft_saves(builder, page):
    held = []
    page.route("**/role/", lambda route: held.append(route), times=1)
    with page.expect_request("**/role/"):
        builder.field("Instruction").press_sequentially("Answer in ")
    page.keyboard.type("{unti}.")
    held[0].continue_()
    expect(builder.control("instruction")).to_contain_text("Did you mean “unit”?")
    page.keyboard.type(" Be brief.")
    builder.settle()
    page.reload()
    expect(builder.field("Instruction")).to_have_value("Answer in {unti}. Be brief.")


def test_what_is_typed_before_the_script_has_loaded_is_saved_too(page, team_id):
    held = []
    page.route("**/autosave.js", lambda route: held.append(route))
    with page.expect_request("**/autosave.js"):
        page.goto(f"/teams/{team_id}/", wait_until="commit")
    builder = BuilderPage(page)
    builder.field("Instruction").fill("Typed early.")
    held[0].continue_()
    expect(builder.head).to_contain_text("1 change since v1")


def test_nothing_overtakes_what_was_just_typed(builder):
    builder.field("What does it do?").fill("Typed, then left.")
    builder.open("scout")
    builder.field("Name").fill("ranger")
    exported = builder.export()
    assert "Typed, then left." in exported
    assert "sub_agents: [ranger, clerk]" in exported


def test_the_dialog_closes_when_an_agent_is_added_while_it_is_drawn_again(builder, page):
    builder.show("Outline")
    page.get_by_role("button", name="Add an agent").click()
    builder.dialog.get_by_label("Name", exact=True).fill("hasty")
    held = []
    page.route("**/add/?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/add/?*"):
        builder.dialog.get_by_label("Where", exact=True).select_option("inside:lead")
    builder.dialog.get_by_role("button", name="Add", exact=True).click()
    held[0].continue_()
    expect(builder.field("Name")).to_have_value("hasty")
    expect(builder.dialog).to_be_hidden()


def test_a_second_tab_is_told_and_chooses_whose_change_stays(builder, page, team_id):
    other = BuilderPage.of(page.context.new_page(), team_id)
    builder.field("Instruction").fill("From the first tab.")
    builder.settle()
    other.field("What does it do?").fill("From the second tab.")
    other.page.get_by_role("button", name="Save mine over them").click()
    expect(other.field("Instruction")).to_have_value("From the first tab.")

    builder.field("What does it do?").fill("To be given up.")
    page.get_by_role("button", name="Load the other changes").click()
    expect(builder.field("What does it do?")).to_have_value("From the second tab.")


def test_a_proxys_error_is_not_reported_as_the_servers(builder, page):
    builder.show("Outline")
    page.route("**/teams/**", lambda route: route.fulfill(status=502))
    builder.outline.get_by_role("button", name="Add").first.click()
    expect(page.get_by_text("The server cannot be reached.")).to_be_visible()
    builder.field("Instruction").fill("Written in the dark.")
    expect(builder.head).to_contain_text("the server cannot be reached")


def test_a_change_made_while_the_server_is_away_is_saved_when_it_is_back(builder, page):
    page.context.set_offline(True)
    builder.field("Instruction").fill("Written offline.")
    expect(builder.head).to_contain_text("the server cannot be reached")
    builder.show("Outline")
    builder.outline.get_by_role("link", name="scout").click()
    expect(page.get_by_text("so the page stays as it is")).to_be_visible()
    page.context.set_offline(False)
    expect(builder.head).to_contain_text("1 change since v1")


def test_agents_are_arranged_by_keyboard(builder, page):
    names = builder.outline.locator(".tree b")
    builder.open("clerk")
    page.get_by_role("button", name="Move up").press("Enter")
    expect(names).to_have_text(["lead", "clerk", "scout"])
    page.get_by_role("button", name="Duplicate").press("Enter")
    expect(names).to_have_text(["lead", "clerk", "clerk_2", "scout"])
    page.get_by_role("button", name="Remove", exact=True).press("Enter")
    builder.dialog.get_by_role("button", name="Remove the agent").press("Enter")
    expect(names).to_have_text(["lead", "clerk", "scout"])
    expect(builder.dialog).to_be_hidden()


def test_the_map_opens_an_agent_and_back_returns(builder, page):
    page.locator("#canvas [data-agent=scout]").click()
    expect(builder.field("Name")).to_have_value("scout")
    page.go_back()
    expect(builder.field("Name")).to_have_value("lead")


def test_rows_and_yaml_edit_the_same_draft(builder, page):
    builder.open("Team settings")
    builder.editor.get_by_role("button", name="Remove the key").first.click()
    builder.editor.get_by_role("button", name="Add a key").click()
    page.keyboard.type("rounds")
    page.keyboard.press("Tab")
    page.keyboard.type("3")
    builder.open_yaml()
    text = builder.field("YAML").input_value()
    assert "state:\n  home: Oslo\n  rounds: 3\n" in text

    builder.field("YAML").fill(text.replace("mode: task", "mode: tsak"))
    expect(page.locator(".mirror .error-line")).to_have_text("mode: tsak")
    builder.field("YAML").fill(text.replace("clerk", "porter"))
    expect(builder.outline.locator(".tree b")).to_have_text(["lead", "scout", "porter"])


def test_an_adk_folder_is_imported_without_its_other_files(page, tmp_path):
    (tmp_path / "tutor/sub").mkdir(parents=True)
    (tmp_path / "tutor/.env").write_text("GOOGLE_API_KEY=kept-at-home")
    (tmp_path / "tutor/sub/maths.yaml").write_text("name: maths\ninstruction: Count.\n")
    (tmp_path / "tutor/root_agent.yaml").write_text(
        "name: tutor\nmodel: gemini-flash-latest\nsub_agents: [{config_path: sub/maths.yaml}]\n"
    )
    (tmp_path / "tutor/tools.py").write_text("KEY = 'kept-at-home'")
    for number in range(110):  # Django takes 100 files with a request.
        (tmp_path / f"tutor/sub/spare_{number}.yaml").touch()
    page.goto("/teams/import/")
    chooser = page.get_by_label("Google ADK agent folder")
    chooser.set_input_files(tmp_path / "tutor/sub")
    assert "no team.yaml or root_agent.yaml" in chooser.evaluate("input => input.validationMessage")
    chooser.set_input_files(tmp_path / "tutor")
    sent = page.evaluate("new FormData(document.forms[0]).get('folder').text()")
    assert ("Count." in sent, "kept-at-home" in sent) == (True, False)
    page.get_by_role("button", name="Import").click()
    page.get_by_role("link", name="Open the team").click()
    expect(BuilderPage(page).outline.locator(".tree b")).to_have_text(["tutor", "maths"])
