import pytest
import typer

from haarcade.commands.main import build_app
from haarcade.commands.options import StrictCommand, parse_size
from haarcade.drawing.styles import STYLES
from haarcade.errors import UsageError


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(build_app()).commands


def test_every_command_refuses_a_second_value(commands):
    assert all(isinstance(command, StrictCommand) for command in commands.values())
    with pytest.raises(UsageError, match="--model was given 2 times"):
        commands["live"].make_context("live", ["--model", "a", "--model=b"])
    with pytest.raises(UsageError, match="--output was given 2 times"):
        commands["annotate"].make_context("annotate", ["in", "-o", "a", "--output", "b"])


def test_lists_and_flags_may_repeat(commands):
    arguments = "a b -o out --format csv --format voc --rotate --no-rotate"
    given = commands["annotate"].make_context("annotate", arguments.split()).params
    assert (list(given["formats"]), given["rotate"]) == (["csv", "voc"], False)


@pytest.mark.parametrize("name", ["annotate", "live"])
def test_the_help_names_every_style(commands, name):
    (option,) = [option for option in commands[name].params if option.name == "style"]
    assert all(style in option.help for style in STYLES)


@pytest.mark.parametrize("text", ["640x480", " 640 X 480 ", "640×480", "640,480"])
def test_a_size_is_read_as_people_write_it(text):
    assert parse_size(text, "--size") == (640, 480)


@pytest.mark.parametrize("text", ["", "640", "640x", "-1x5", "1.5x2", "1x2x3", "9" * 5000 + "x1"])
def test_a_wrong_size_names_its_option(text):
    with pytest.raises(UsageError, match="--crop-size takes WIDTHxHEIGHT"):
        parse_size(text, "--crop-size")
