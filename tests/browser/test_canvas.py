import pytest
from playwright.sync_api import expect

from tests.support.browser import tab
from tests.support.builder import BuilderPage
from tests.support.hands import Mouse
from tests.support.support_team import support_team


@pytest.fixture
def team_id(server, request):
    return server.api("/teams", support_team(name=request.node.name))["id"]


@pytest.fixture
def builder(page, team_id):
    builder = BuilderPage.of(page, team_id)
    expect(builder.node("desk")).to_be_visible()
    return builder


def test_panning_and_zooming_outlast_an_edit_and_fit_takes_them_back(builder, page):
    desk, corner = builder.node("desk"), page.locator("#canvas").bounding_box()
    fitted = desk.bounding_box()
    page.mouse.move(corner["x"] + 20, corner["y"] + 20)
    page.mouse.down()
    page.mouse.move(corner["x"] + 70, corner["y"] + 50)
    page.mouse.up()
    assert desk.bounding_box()["x"] == pytest.approx(fitted["x"] + 50, abs=1)
    page.get_by_role("button", name="Zoom in").click()
    moved = desk.bounding_box()
    assert moved["width"] == pytest.approx(fitted["width"] * 1.25, abs=1)

    desk.click()
    expect(builder.field("Name")).to_have_value("desk")
    builder.field("Name").fill("front_desk")
    expect(builder.node("front_desk")).to_be_visible()
    expect(builder.field("Name")).to_be_focused()
    assert builder.node("front_desk").bounding_box() == pytest.approx(moved, abs=1)
    page.get_by_role("button", name="Fit").click()
    assert builder.node("front_desk").bounding_box() == pytest.approx(fitted, abs=1)


def test_a_drag_offers_only_valid_places_and_escape_calls_it_off(builder, page):
    names = builder.outline.locator(".tree b").all_text_contents()
    Mouse(page).lift(builder.node("review"))
    expect(page.locator("#plus-after-planner")).to_contain_class("offered")
    expect(page.locator("#plus-after-writer")).not_to_contain_class("offered")
    page.locator("#plus-after-planner").hover()
    page.keyboard.press("Escape")
    page.mouse.up()
    Mouse(page).lift(builder.node("researcher"))
    expect(page.get_by_text("researcher cannot be moved")).to_be_visible()
    page.mouse.up()
    expect(page.locator(".offered, .drag-ghost")).to_have_count(0)
    expect(builder.outline.locator(".tree b")).to_have_text(names)
    expect(builder.head).to_contain_text("no changes")


def test_every_card_stays_in_its_place_through_a_reorder_and_its_undo(builder, page):
    def places():
        return {name: builder.node(name).bounding_box() for name in ("desk", "planner", "writer", "critic")}

    before = places()
    Mouse(page).drag(builder.node("critic"), page.locator("#plus-before-writer"))
    expect(builder.node("critic")).to_have_attribute("aria-current", "page")
    moved = places()
    assert moved["desk"] == pytest.approx(before["desk"], abs=1)
    assert moved["critic"]["y"] == pytest.approx(before["writer"]["y"], abs=1)
    assert moved["writer"]["y"] > moved["critic"]["y"] + moved["critic"]["height"]
    page.get_by_role("button", name="Undo").click()
    expect(builder.head).to_contain_text("no changes")
    assert places() == {name: pytest.approx(box, abs=1) for name, box in before.items()}
    expect(page.locator("#canvas :is(.handle, .plus)").filter(visible=False)).to_have_count(0)


def test_a_drop_on_a_card_makes_a_delegate_and_the_background_opens_the_settings(builder, page):
    Mouse(page).drag(builder.node("refunds"), builder.node("planner"))
    expect(builder.field("When should planner delegate to it?")).to_be_visible()
    page.reload()
    expect(builder.node("refunds")).to_have_attribute("aria-current", "page")
    page.locator("#canvas").click(position={"x": 9, "y": 9})
    expect(builder.editor.get_by_role("heading", name="Team settings")).to_be_visible()


def test_arrows_walk_the_canvas_enter_opens_the_form_and_escape_returns(builder, page):
    builder.node("writer").focus()
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("button", name="Add after writer")).to_be_focused()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(builder.editor).to_be_focused()
    expect(builder.field("Name")).to_have_value("critic")
    page.keyboard.press("Escape")
    expect(builder.node("critic")).to_be_focused()


def test_a_phone_starts_on_the_outline_and_pinches_the_canvas(browser, server, team_id):
    with tab(browser, server.url, viewport={"width": 390, "height": 800}, has_touch=True) as page:
        builder = BuilderPage.of(page, team_id)
        builder.outline.get_by_role("link", name="critic").tap()
        expect(builder.field("Name")).to_have_value("critic")
        expect(builder.field("Name")).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") == 390

        builder.show("Canvas")
        before, touch = builder.node("desk").bounding_box(), page.context.new_cdp_session(page)
        y = page.locator("#canvas").bounding_box()["y"] + 60
        for kind, xs in (("touchStart", (150, 250)), ("touchMove", (100, 300)), ("touchEnd", ())):
            points = [{"x": x, "y": y} for x in xs]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        assert builder.node("desk").bounding_box()["width"] == pytest.approx(2 * before["width"], abs=1)


def test_delete_removes_a_card_and_the_focus_outlasts_undo_and_redo(builder, page):
    builder.node("policy").focus()
    page.keyboard.press("Delete")
    expect(builder.node("policy")).to_have_count(0)
    page.keyboard.press("Control+z")
    builder.node("policy").focus()
    page.keyboard.press("Control+Shift+z")
    expect(builder.node("policy")).to_have_count(0)
    expect(builder.node("desk")).to_be_focused()


def test_escape_asks_twice_before_it_discards_a_half_written_tool(builder, page):
    builder.node("desk").click()
    builder.editor.get_by_role("button", name="Add or create").click()
    builder.dialog.get_by_role("button", name="HTTP tool").click()
    builder.dialog.get_by_label("Name", exact=True).fill("half")
    page.keyboard.press("Escape")
    expect(builder.dialog.get_by_text("Press Escape again")).to_be_visible()
    expect(builder.dialog.get_by_label("Name", exact=True)).to_have_value("half")
    page.keyboard.press("Escape")
    expect(builder.dialog).to_be_hidden()
