import http.client
import sys
from urllib.parse import urlsplit

import pytest

from haarcade import annotate, web
from haarcade.commands.main import main
from haarcade.review.server import build_app

BOX = {"x": 10, "y": 20, "width": 30, "height": 40, "label": "face"}
EDIT = {"revision": 1, "boxes": [BOX], "checked": True}


@pytest.fixture
def workspace(photos, finding, reviewing, tmp_path):
    finding([(100, 100, 50, 50, 0.45)])
    annotate(photos("1.png"), tmp_path / "out", style="mask", threshold=0.5)
    return reviewing()


def test_only_the_page_itself_is_answered(workspace):
    def status(path, **headers):
        connection = http.client.HTTPConnection(urlsplit(address).netloc)
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            connection.close()
            return response.status

    with web.serving(build_app(workspace), 0, "secret") as address:
        for path in "/", "/api/pictures", "/api/pictures/1", "/api/pictures/1/0.jpg":
            assert status(path) == 403
            assert status(f"{path}?token=secret") == 200
            assert status(f"{path}?token=secret", Host="example.test") == 403
            assert status(f"{path}?token=secret", Origin="http://example.test") == 403
        for path in "/1.png", "/static/../server.py", "/static/%2e%2e/server.py":
            assert status(f"{path}?token=secret") == 404


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        ([], 400),
        (EDIT | {"revision": None}, 400),
        (EDIT | {"revision": 0}, 409),
        (EDIT | {"boxes": [[1, 2, 3, 4]]}, 400),
        (EDIT | {"boxes": [{"x": 1}]}, 400),
        (EDIT | {"boxes": [BOX | {"landmarks": 3}]}, 400),
        (EDIT | {"boxes": [BOX | {"width": -1}]}, 400),
    ],
)
def test_a_wrong_edit_changes_nothing(workspace, edit, status):
    client, before = build_app(workspace).test_client(), workspace.sheet(1)
    response = client.put("/api/pictures/1", json=edit)
    assert (response.status_code, list(response.json)) == (status, ["error"])
    assert workspace.sheet(1) == before
    assert not workspace.activity()["doing"]


@pytest.mark.parametrize("path", ["2", "9" * 30, "1/1.jpg", "1/0/tracks/0/followed"])
def test_what_is_not_there_is_refused(workspace, path):
    assert build_app(workspace).test_client().get(f"/api/pictures/{path}").status_code == 400


def test_the_reasons_outlast_the_first_edit(workspace):
    reasons = workspace.sheet(1)["reasons"]
    assert "a possible face" in " ".join(reason["text"] for reason in reasons)
    sheet = workspace.save(1, **EDIT)
    assert (sheet["row"]["state"], sheet["reasons"]) == ("checked", reasons)


def test_a_copy_that_cannot_be_written_is_reported_and_written_later(
    workspace, reviewing, opened, tmp_path
):
    (copy := tmp_path / "out/1.png").write_text("painted over")
    workspace.save(1, **EDIT)
    opened.close()
    assert "1.png has been edited" in workspace.activity()["problems"][0]
    assert copy.read_text() == "painted over"
    copy.unlink()
    later = reviewing()
    opened.close()
    assert copy.exists()
    assert not later.activity()["problems"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("review in", 2, "not an output folder"),
        ("review in --originals gone", 2, "gone: no such folder"),
        ("label -o set", 2, "name the photos"),
        ("label gone -o set", 2, "gone: no such file"),
        ("label in -o in", 2, "holds other files"),
        ("label in -o set --every 0", 2, "--every must be"),
        ("label in -o set --label a,,b", 2, "a class must be"),
        ("label empty -o set", 1, "no photos or videos"),
    ],
)
def test_wrong_commands_say_why(photos, tmp_path, monkeypatch, capsys, arguments, status, message):
    photos("1.jpg")
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["haarcade", *arguments.split()])
    with pytest.raises(SystemExit) as ending:
        main()
    assert ending.value.code == status
    assert message in capsys.readouterr().err
