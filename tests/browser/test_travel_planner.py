"""A real team from an empty one, with a new connection and real tools, without leaving the browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import tab
from tests.support.builder import BuilderPage
from tests.support.mcp_server import HOTEL, McpOverHttp
from tests.support.server import Server
from tests.support.site import Site
from tests.support.teams import call, calls, finish, say, use

MODEL_KEY, AIRLINE_KEY = "sk-typed-in-the-browser", "airline-0123456789"


@pytest.fixture
def page(browser, tmp_path):
    """On a server with no key in its environment."""
    with Server(tmp_path) as server, tab(browser, server.url) as opened:
        yield opened


def travel_model(request):
    system, messages = request["messages"][0]["content"], request["messages"]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if system.startswith("Find a hotel"):
        return say(results[0]) if results else use("find_hotels", city=messages[-1]["content"])
    if system.startswith("Book the flight"):
        if results:
            return finish(reference=results[0])
        return use("book_seat", cabin="economy") if len(messages) > 2 else say("Economy or business?")
    if results:
        return say(f"All set: {' '.join(results)}")
    scouting = [call("hotel_scout", request=city) for city in ("Tokyo", "Kyoto")]
    return calls(*scouting, call("flight_booker", destination="Tokyo"))


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=name).first.click()


def add_field(within, name):
    press(within, "Add a field")
    within.get_by_label("Field name").fill(name)


def connect_a_model(page, address):
    follow(page, "Connect a model", "OpenAI-compatible")
    for label, value in {
        "Name": "gateway",
        "Model": "travel",
        "Address": address,
        "API key": MODEL_KEY,
    }.items():
        page.get_by_label(label, exact=True).fill(value)
    press(page, "Save")
    expect(page.get_by_role("button", name="Use gateway")).to_be_visible()  # back at the team


def add_tools(page, airline, hotels):
    follow(page, "Tools", "New HTTP tool")
    page.get_by_label("Name", exact=True).fill("book_seat")
    page.get_by_label("Method").select_option("POST")
    page.get_by_label("Address").fill(f"{airline.url}/seats")
    add_field(page, "cabin")
    press(page, "Add a secret header")
    page.get_by_label("Name of the secret header").fill("X-Api-Key")
    page.get_by_label("Value of the secret header").fill(AIRLINE_KEY)
    page.get_by_label("Ask for approval").check()
    press(page, "Save")
    expect(page.get_by_text("Saved book_seat.")).to_be_visible()

    follow(page, "Tools", "Add an MCP server")
    page.get_by_label("Name", exact=True).fill("hotels")
    page.get_by_label("Address").fill(hotels.url)
    press(page, "Save")
    page.get_by_label("find_hotels").check()
    press(page, "Add the ticked tools")
    expect(page.get_by_role("link", name="find_hotels")).to_be_visible()


def build(builder):
    press(builder.page, "Use gateway")
    expect(builder.page.get_by_text("It cannot run yet.")).to_have_count(0)
    builder.field("Name").fill("planner")
    builder.field("Instruction").fill("Plan the trip.")
    for name, role, instruction, tool in [
        ("hotel_scout", "Answers once", "Find a hotel in the city.", "find_hotels"),
        ("flight_booker", "May ask you", "Book the flight. Ask for the cabin.", "book_seat"),
    ]:
        builder.add(name, role, under="planner")
        builder.field("When should planner delegate to it?").fill(instruction)
        builder.field("Instruction").fill(instruction)
        press(builder.page, "Add or create a tool")
        builder.dialog.get_by_role("checkbox", name=tool).check()
        press(builder.page, "Add the ticked tools")
        expect(builder.editor.get_by_role("button", name=f"Remove {tool}")).to_be_visible()
    builder.unfold("Input and output")
    add_field(builder.control("input_schema"), "destination")
    add_field(builder.control("output_schema"), "reference")
    builder.field("Keep its answer in state as").fill("booking")
    builder.save(1)


def import_file(page, path):
    page.goto("/teams/")
    follow(page, "Import")
    page.get_by_label("A file").set_input_files(path)
    press(page, "Import")


def test_the_travel_planner_is_built_run_exported_and_imported_back_equal(page, provider, tmp_path):
    provider.scripts["travel"] = travel_model
    with Site() as airline, McpOverHttp() as hotels:
        airline.answer("/seats", "QX7-2B")
        builder = BuilderPage.blank(page, "My travel planner")
        address = page.url
        expect(page.locator("#checklist")).to_contain_text("It cannot run yet.")
        connect_a_model(page, f"{provider.url}/v1")
        add_tools(page, airline, hotels)
        page.goto(address)
        build(builder)

        press(page, "Start a session")
        timeline, message = page.get_by_role("group", name="Events"), page.get_by_label("Message", exact=True)
        message.fill("Tokyo and Kyoto in May.")
        press(page, "Send")
        expect(timeline).to_contain_text("Economy or business?")
        message.fill("Economy.")
        press(page, "Send")
        expect(page.get_by_role("button", name="Approve", exact=True)).to_be_visible()
        assert not airline.visits
        press(page, "Approve")
        answer = timeline.get_by_text("All set:")
        expect(answer).to_contain_text(HOTEL)
        expect(answer).to_contain_text("QX7-2B")

    assert sorted(arguments["city"] for _, arguments in hotels.calls) == ["Kyoto", "Tokyo"]
    assert [visit.headers["X-Api-Key"] for visit in airline.visits] == [AIRLINE_KEY]
    assert {headers["Authorization"] for headers in provider.headers["travel"]} == {f"Bearer {MODEL_KEY}"}
    assert "travel" not in provider.faults

    session = page.url
    page.goto(address)
    exported = builder.export()
    for built in (
        "kind: http",
        "kind: mcp",
        "model: gateway",
        "required: [destination]",
        "output_key: booking",
    ):
        assert built in exported
    assert MODEL_KEY not in exported
    assert AIRLINE_KEY not in exported
    (file := tmp_path / "planner.yaml").write_text(exported)
    import_file(page, file)
    expect(page.get_by_text("v1 is the same already")).to_be_visible()

    page.goto(address)
    builder.open("Team settings")
    press(page, "Delete this team")
    press(page, "Delete the team")
    expect(page.get_by_text("Its past sessions can still be read.")).to_be_visible()
    page.goto(session)
    expect(answer).to_contain_text("QX7-2B")

    import_file(page, file)
    expect(page.get_by_text("Imported “My travel planner” as v1")).to_be_visible()
    follow(page, "Open the team")
    assert builder.export() == exported
