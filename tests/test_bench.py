"""dcpp bench: its choices and arithmetic. No test asks for a speed."""

import json
import shlex

import pytest
import typer

import dcpp
from dcpp.cli import app
from dcpp.timing.cases import CASES
from dcpp.timing.report import Cost, Timings

MACHINE = {"system": "any", "device": "cpu", "threads": 1, "unit_seconds": 0.2}


def test_every_command_has_a_case():
    commands = set(typer.main.get_command(app).commands) - {"bench"}
    assert {case.words[0] for case in CASES.values()} == commands | {"api"}


def test_a_case_brings_those_that_it_needs_before_it():
    assert dcpp.BenchOptions().chosen == ["help", "refusal", "generate", "mesh"]
    assert dcpp.BenchOptions(["faces-200k", "help"]).chosen == ["help", "generate", "faces-20k", "faces-200k"]
    assert dcpp.BenchOptions(["inputs-64"]).chosen == ["inputs-2", "inputs-8", "inputs-64"]
    order = dcpp.BenchOptions(full=True).chosen
    assert all(order.index(need) < order.index(name) for name, case in CASES.items() for need in case.needs)


def test_stages_add_up_to_units_and_limits_are_judged():
    costs = {
        "generate": {"lift": Cost(1, 10, 900), "views": Cost(2, 30, 700)},
        "frames-160": {"all": Cost(1, 500, 990)},
    }
    timings = Timings(MACHINE, costs)
    first, second = timings.results()["cases"].values()
    assert [first[key] for key in ("units", "wall_seconds", "megabytes")] == [200, 3, 900]
    assert first["stages"]["lift"]["units"] == 50
    verdicts = [(each["value"], each["most"], each["met"]) for each in first["limits"] + second["limits"]]
    assert verdicts == [(200, 195, False), (900, 2000, True), (12.5, 12, False), (1.1, 12, True)]
    assert next(timings.table().columns[-1].cells) == "Units OVER 195\nPeak MB within 2000"


@pytest.mark.parametrize("line", ["--cases fast", "--full --cases help", "--device tpu", "--json mine", "--json no/b"])
def test_wrong_input_is_refused_before_any_work(cli, tmp_path, line):
    (tmp_path / "mine").write_text("mine")
    status, _, error = cli("bench", *shlex.split(line))
    assert (status, error.startswith("dcpp: "), line.split()[0] in error) == (2, True, True)
    assert (tmp_path / "mine").read_text() == "mine"


@pytest.mark.slow
def test_real_commands_are_timed_by_stage_and_leave_nothing(cli, tmp_path):
    status, out, error = cli("bench", "--cases", "refusal", "eval", "--json", "times.json")
    assert status == 0, error
    assert "TripoSR" in out and [path.name for path in tmp_path.iterdir()] == ["times.json"]
    refusal, evaluation = json.loads((tmp_path / "times.json").read_text())["cases"].values()
    assert list(refusal["stages"]) == ["start", "read", "exit"]
    assert {"lift", "fit", "views"} < evaluation["stages"].keys()
    assert 0 < refusal["units"] < evaluation["units"]
    assert 100 < evaluation["megabytes"] < 10_000  # so the system's unit was read rightly
