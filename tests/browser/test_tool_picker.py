"""Tools are found, made, imported and edited without leaving the builder."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import tab
from tests.support.builder import BuilderPage
from tests.support.mcp_server import McpOverHttp
from tests.support.openapi import shop
from tests.support.server import Server
from tests.support.site import Site


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("picker")) as running:
        yield running


@pytest.fixture
def builder(browser, own_server, request):
    with tab(browser, own_server.url) as page:
        yield BuilderPage.blank(page, request.node.name[:40])


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def attached(builder):
    return builder.editor.get_by_role("region", name="Tools").locator("code")


def assert_accessible(page):
    expect(page.locator(".htmx-request")).to_have_count(0)
    assert Axe().run(page, "dialog[open]").response["violations"] == []


def test_a_tool_is_found_attached_and_removed_by_keyboard(builder):
    page, opener = builder.page, builder.editor.get_by_role("button", name="Add or create")
    opener.press("Enter")
    expect(builder.dialog.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("public page")
    expect(builder.dialog.get_by_role("checkbox")).to_have_count(1)
    for key in ("Enter", "Space", "Enter"):
        page.keyboard.press(key)
    expect(attached(builder)).to_have_text(["fetch_url"])
    expect(opener).to_be_focused()
    builder.editor.get_by_role("button", name="Remove fetch_url").press("Enter")
    expect(attached(builder)).to_have_count(0)
    expect(opener).to_be_focused()


def test_a_tool_is_created_corrected_edited_and_undone(builder):
    dialog = builder.dialog
    press(builder.editor, "Add or create a tool")
    press(dialog, "HTTP tool")
    dialog.get_by_label("Name", exact=True).fill("get_order")
    press(dialog, "Save")
    expect(dialog.get_by_label("Address")).to_be_focused()
    assert_accessible(builder.page)
    dialog.get_by_label("Address").fill("https://shop.test/order")
    press(dialog, "Save")
    expect(attached(builder)).to_have_text(["get_order"])

    press(builder.editor, "Edit get_order")
    dialog.get_by_label("Ask for approval").check()
    press(dialog, "Save")
    expect(builder.editor.get_by_text("needs approval")).to_be_visible()
    builder.page.get_by_role("button", name="Undo").click()
    expect(builder.editor.get_by_text("update available")).to_be_visible()
    press(builder.editor, "Edit get_order")
    press(dialog, "Update the team’s copy")
    expect(builder.editor.get_by_text("needs approval")).to_be_visible()


def test_operations_are_imported_with_one_key_and_called(builder):
    page, dialog = builder.page, builder.dialog
    press(builder.editor, "Add or create a tool")
    press(dialog, "From OpenAPI")
    dialog.get_by_label("Or paste it").fill('{"swagger": "2.0"}')
    press(dialog, "Show its operations")
    expect(dialog.get_by_role("alert")).to_contain_text("This is a Swagger file")
    upload = {"name": "shop.json", "mimeType": "application/json", "buffer": shop().encode()}
    dialog.get_by_label("OpenAPI file").set_input_files(upload)
    dialog.get_by_role("searchbox").fill("order")
    press(dialog, "Tick those shown")
    dialog.get_by_label("Key for X-Key").fill("key-12345678")
    press(dialog, "Import the ticked operations")
    expect(dialog.get_by_label("Server address")).to_be_focused()
    assert_accessible(page)
    with Site() as site:
        dialog.get_by_label("Server address").fill(site.url + "/v1")
        press(dialog, "Import the ticked operations")
        expect(attached(builder)).to_have_text(["orders_list", "refund"])
        page.goto("/tools/orders_list/")
        press(page, "Run")
        expect(page.get_by_text("ok", exact=True)).to_be_visible()
        assert [(visit.target, visit.headers["X-Key"]) for visit in site.visits] == [
            ("/v1/orders", "key-12345678")
        ]


def test_a_server_is_added_and_one_of_its_tools_attached(builder):
    dialog = builder.dialog
    with McpOverHttp() as hotels:
        press(builder.editor, "Add or create a tool")
        press(dialog, "From an MCP server")
        dialog.get_by_label("Name", exact=True).fill("hotels")
        dialog.get_by_label("Address").fill(hotels.url)
        press(dialog, "Save")
        dialog.get_by_label("find_hotels").check()
        press(dialog, "Add the ticked tools")
        expect(attached(builder)).to_have_text(["find_hotels"])
