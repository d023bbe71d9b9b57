"""Every option of every command refuses a bad value and a repeat, and a good value has an effect.

An option that several commands inherit is looked at for its effect in the first of them.
"""

import contextlib
import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
import typer

from mlcli import cli as command_line
from mlcli.bench.settings import BenchSettings
from mlcli.errors import InputError
from mlcli.models.file import MODEL_FILE
from mlcli.options import Options, flag, integer, option
from tests.options.cases import CASES, COMMANDS, Case, write_files
from tests.training.test_options import VALUES

# Where a command takes the options from that it does not declare itself.
INHERITS = {
    "explain": ["predict"],
    "compare": ["sweep"],
    "eval": ["predict"],
    "inspect": ["predict"],
}
PARSERS = typer.main.get_command(command_line.build_app()).commands
OPTIONS = {
    (command, parameter.name): parameter
    for command, parser in PARSERS.items()
    for parameter in parser.params
    if parameter.param_type_name == "option"
}
# These differ between two runs of one command, or merely repeat the command line.
UNTELLING = re.compile(r"config|.*seconds")


def case_of(command, name):
    for owner in (command, *INHERITS.get(command, ()), "train"):
        if name in CASES.get(owner, {}):
            return CASES[owner][name]
    assert name in VALUES, f"Add {flag(name)} of {command} to CASES."
    return Case()


def words(*lines):
    """Later options replace earlier ones, and the value OFF removes one."""
    merged = {}
    for line in lines:
        arguments, *options = f" {line}".split(" --")
        merged |= {"": arguments.split()} if arguments.strip() else {}
        merged |= {each.split()[0]: f"--{each}".split() for each in options}
    return [word for given in merged.values() if given[-1] != "OFF" for word in given]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("options")):
        write_files()
        return Path.cwd()


@pytest.fixture(autouse=True)
def among_the_files(files, monkeypatch):
    monkeypatch.chdir(files)


def refusal(command, arguments):
    with pytest.raises(InputError) as refused:
        PARSERS[command].main(arguments, standalone_mode=False)
    return str(refused.value)


def telling(pairs):
    return {name: value for name, value in pairs if not UNTELLING.fullmatch(name)}


def effects(command, arguments, capsys):
    """All that the command printed and wrote. None if it was refused."""
    before = set(Path().iterdir())
    try:
        PARSERS[command].main(arguments, standalone_mode=False)
    except InputError:
        return None
    finally:
        stdout, stderr = capsys.readouterr()
        written = set(Path().iterdir()) - before
        models = [model_section(path) for path in written]
        for path in written:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    result = json.loads(stdout, object_pairs_hook=telling) if "--json" in arguments else stdout
    return result, bool(stderr), written, models


def model_section(path):
    """If it is a saved model: the part that its record does not show."""
    with contextlib.suppress(InputError):
        return MODEL_FILE.read(path)[0]["model"]


@pytest.mark.parametrize("command", command_line.COMMANDS)
def test_every_option_refuses_a_bad_value(command):
    for name in (name for owner, name in OPTIONS if owner == command):
        case, parameter = case_of(command, name), OPTIONS[command, name]
        if parameter.is_flag or case.bad is None:
            continue
        declared_here = name in CASES.get(command, {})
        needs = case.needs if declared_here else ""
        message = refusal(command, words(COMMANDS[command], needs, f"{flag(name)} {case.bad}"))
        message = message.replace(os.sep, "/")
        assert case.bad in message or (not declared_here and flag(name) in message), name


@pytest.mark.parametrize("command", command_line.COMMANDS)
def test_an_option_given_twice_adds_up_or_is_refused(command):
    for name in (name for owner, name in OPTIONS if owner == command):
        parameter = OPTIONS[command, name]
        if parameter.multiple:
            continue
        first, second = [flag(name), "1"], [flag(name), "2"]
        if parameter.is_flag:
            first, second = [flag(name)], [[*parameter.opts, *parameter.secondary_opts][-1]]
        assert "given 2 times" in refusal(command, [*first, *second])


@pytest.mark.parametrize(
    ("command", "name"),
    [(owner, name) for owner in CASES for name in CASES[owner] if not CASES[owner][name].excuse],
)
def test_a_good_value_changes_something(capsys, command, name):
    case = CASES[command][name]
    unset = words(COMMANDS[command], case.needs)
    given = words(COMMANDS[command], case.needs, f"{flag(name)} {case.good}")
    before, after = effects(command, unset, capsys), effects(command, given, capsys)
    assert after is not None, refusal(command, given)
    assert after != before


@pytest.mark.parametrize("command", ["train", "sweep", "compare", "minimize"])
def test_the_same_command_changes_nothing(capsys, command):
    """Or the test above could not fail."""
    arguments = words(COMMANDS[command])
    assert effects(command, arguments, capsys) == effects(command, arguments, capsys) is not None


@pytest.mark.parametrize("name", ["workload", "shape", "batch_size", "rows", "activation"])
def test_bench_plans_other_work(name):
    unset = {"shape": "3,2"}
    given = unset | {name: CASES["bench"][name].good}
    assert BenchSettings(**given).workloads() != BenchSettings(**unset).workloads()


@pytest.mark.parametrize(
    ("twice", "once"),
    [
        ("--drop s --drop t", "--drop s,t"),
        ("--class-weight 0=2 --class-weight 1=5", "--class-weight 0=2,1=5"),
        ("--opt-arg beta1=0.5 --opt-arg eps=0.1", "--opt-arg beta1=0.5,eps=0.1"),
    ],
)
def test_lists_add_up(capsys, twice, once):
    start = words(COMMANDS["train"], "--data log.csv --target u")
    found = [effects("train", [*start, *line.split()], capsys) for line in (twice, once)]
    assert found[0] == found[1] is not None


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--opt-arg beta1=0.5 --opt-arg beta1=0.6", "each name once"),
        ("--opt-arg weight-decay=0.5,weight_decay=0.6", "two spellings"),
        ("--class-weight 0=2 --class-weight 0=3", "one for a label"),
        ("--class-weight balanced --class-weight 0=3", "'balanced', or"),
        ("--init xavier", "Unknown --init"),
        ("--init random", "takes --init he"),
        ("--init table.csv", "takes --init he"),
        ("--init he --model kmeans", "takes --init kmeans++"),
    ],
)
def test_values_that_contradict_each_other_or_the_model(line, cause):
    assert cause in refusal("train", [*words(COMMANDS["train"]), *line.split()])


def test_a_name_cannot_be_declared_twice():
    @dataclass(frozen=True, kw_only=True)
    class First(Options):
        size: int = option(integer(1), "")

    @dataclass(frozen=True, kw_only=True)
    class Second(Options):
        size: int = option(integer(2), "", overrides=True)

    with pytest.raises(TypeError, match="both declare --size"):
        type("Both", (First, Second), {})
    with pytest.raises(TypeError, match="both declare --size"):

        class Again(First):
            size: int = option(integer(2), "")
