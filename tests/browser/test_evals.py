from playwright.sync_api import expect

from tests.support.evals import record_returns
from tests.support.teams import agent, schema, team, tool


def choose_model(field, model):
    field.get_by_role("combobox").select_option(label="Another LiteLLM model…")
    field.get_by_label("LiteLLM model string").fill(model)


def test_forty_sessions_from_the_list_show_that_a_swapped_model_is_worse(page, server, provider):
    _, team_id, _ = record_returns(server, provider, "returns")
    page.goto(f"/sessions/?team={team_id}")
    page.get_by_label("Select all on this page").check()
    page.get_by_role("button", name="Select all that match").click()
    page.get_by_role("button", name="Add to evals").click()
    page.get_by_label("Name of the new set").fill("Returns")
    page.get_by_role("button", name="Add the cases").click()
    expect(page.get_by_role("dialog")).to_contain_text("Added 40 cases to Returns.")
    page.get_by_role("link", name="Run the set").click()

    choose_model(page.locator(".field:has([name=model])"), "openai/returns-new")
    choose_model(page.locator(".field:has([name=judge])"), "openai/returns-judge")
    expect(page.get_by_role("group", name="Compare with").get_by_label("Version")).to_have_value("1")
    expect(page.locator("#plan")).to_contain_text("80 sessions")
    page.get_by_role("button", name="Start the run").dblclick()

    verdict, passed = page.locator("#verdict"), page.get_by_role("region", name="Passed")
    expect(page.get_by_role("link", name="Run again")).to_be_visible(timeout=240_000)
    expect(verdict).to_contain_text("Worse 34 cases worse, 0 better")
    expect(passed).to_contain_text("6 passed, 34 failed")
    expect(page.get_by_role("link", name="Failing 34")).to_be_visible()
    expect(page.locator("#other-runs")).to_have_count(0)  # The double click started only one.

    page.get_by_role("link", name="Can I return order 7?").click()
    selected = page.get_by_role("region", name="Can I return order 7?")
    expect(selected.locator(".answer .text")).to_have_text(["It is 30 days.", "You have 90 days."])
    selected.get_by_role("button", name="Overrule: pass").press("Enter")
    expect(passed).to_contain_text("7 passed, 33 failed")
    expect(selected.get_by_role("button", name="Take that back")).to_be_focused()
    page.keyboard.press("Enter")
    expect(passed).to_contain_text("6 passed, 34 failed")

    page.set_viewport_size({"width": 390, "height": 500})
    page.locator(".result-list tr:not(.on) a").first.click()
    expect(page.locator("#selected .said")).to_be_in_viewport()


def test_a_case_is_written_in_rows_that_survive_an_error(page, server):
    tools = [tool("refund", schema(order="integer"))]
    team_id = server.api("/teams", team(agent("desk", tools=["refund"]), tools=tools, name="Rows"))["id"]
    eval_set = server.api("/evals", {"team": team_id, "name": "Rows"})["id"]
    page.goto(f"/evals/{eval_set}/cases/new/")
    page.get_by_label("The user says").fill("Refund it.")
    page.get_by_label("Text", exact=True).fill("(")
    page.get_by_label("Kind of check").select_option("matches")
    for _ in range(2):
        page.get_by_role("button", name="Add a turn").click()
        page.keyboard.type("Order 7.")
    page.get_by_role("button", name="Remove the turn").nth(1).click()
    page.get_by_label("Kind of check").last.select_option("calls")
    page.get_by_label("Tool", exact=True).fill("refund")
    page.get_by_role("button", name="Add an argument").click()
    page.keyboard.type("order")
    page.get_by_label("Value of the argument").fill("7")
    for kind in ("max_cost", "calls"):
        page.get_by_label("Kind of check").last.select_option(kind)

    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("The case is not saved.")
    expect(page.get_by_label("Pattern")).to_be_focused()
    page.get_by_label("Pattern").fill("number")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("link", name="Refund it.")).to_be_visible()
    assert server.api(f"/evals/{eval_set}")["cases"][0]["turns"] == [
        {"message": "Refund it.", "expect": [{"matches": "number"}]},
        {"message": "Order 7.", "expect": [{"calls": "refund", "with": {"order": 7}}]},
    ]
