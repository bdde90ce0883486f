"""Files through the OpenAI-compatible API."""

import base64

import pytest

from tests.support.documents import pdf, png
from tests.support.teams import agent, say, use


def data_url(media_type, data):
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


PICTURE = {"type": "image_url", "image_url": {"url": data_url("image/png", png())}}


def user(*parts):
    return {"role": "user", "content": [{"type": "text", "text": "Look."}, *parts]}


def complete(server, desk, *messages, **fields):
    return server.http.post("/v1/chat/completions", json={"model": desk.slug, "messages": messages, **fields})


def test_pictures_and_files_go_in_and_a_written_file_can_be_downloaded(server, publish):
    script = [use("write_file", name="a b#.md", text="# Total"), say("Here.")]
    desk = publish({"clerk": script}, agent("clerk", tools=["write_file"]))
    terms = {"filename": "terms.pdf", "file_data": data_url("application/pdf", pdf("Thirty days."))}
    answer = complete(server, desk, user(PICTURE, {"type": "file", "file": terms})).json()
    assert ("Thirty days." in desk.saw(), PICTURE["image_url"]["url"] in desk.saw()) == (True, True)
    [made] = answer["retinue"]["files"]
    assert (made["name"], server.http.get(made["url"]).content) == ("a b#.md", b"# Total")


@pytest.mark.parametrize(("fields", "sessions"), [({}, 2), ({"user": "c-7"}, 1)])
def test_a_picture_in_the_history_reaches_the_model_once(server, publish, fields, sessions):
    desk = publish({"clerk": [say("A lamp."), say("Red.")]})
    complete(server, desk, user(PICTURE), **fields)
    complete(server, desk, user(PICTURE), {"role": "assistant", "content": "A lamp."}, user(), **fields)
    assert (desk.saw().count("data:image/png"), len(desk.sessions)) == (1, sessions)


def test_a_part_without_its_bytes_is_refused(server, publish):
    desk = publish({})
    mistakes = [
        ({"type": "image_url", "image_url": {"url": f"{server.url}/healthz"}}, "No URL is fetched"),
        ({"type": "file", "file": {"file_id": "file-1"}}, "no file id"),
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,!"}}, "not Base64"),
        ({"type": "input_audio"}, "Only parts of the types"),
    ]
    for part, words in mistakes:
        response = complete(server, desk, user(part))
        error = response.json()["error"]
        assert (response.status_code, error["param"], words in error["message"]) == (
            400,
            "messages.0.content.1",
            True,
        )
    assert not desk.sessions
