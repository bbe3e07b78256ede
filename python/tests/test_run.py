"""Runs: their numbers, their progress, and how they stop."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import sonofem as sf


def command(*arguments, **options):
    line = [sys.executable, "-m", "sonofem", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False, **options)


def endless(case):
    case.solver.steps = 10**8
    return case


def test_python_and_the_command_give_the_same_numbers(case, tmp_path):
    case.save(tmp_path / "case.toml")
    done = command("run", "case.toml", "--device", "cpu", cwd=tmp_path)
    assert done.returncode == 0 and done.stdout.startswith("focus")
    result = case.run("cpu", threads=1, out=tmp_path / "ours")
    theirs = json.loads((tmp_path / "out/case/summary.json").read_text())
    for key in theirs.keys() - {"seconds", "files", "hardware"}:
        assert result.summary[key] == theirs[key], key
    assert (tmp_path / "ours/field.vti").read_bytes() == (tmp_path / "out/case/field.vti").read_bytes()


def test_a_fault_in_a_file_has_the_commands_message(case, tmp_path):
    case.save(path := tmp_path / "case.toml")
    path.write_text(path.read_text().replace("density", "densty"))
    with pytest.raises(sf.InputError, match="did you mean `density`") as fault:
        sf.Case.load(path)
    done = command("check", path)
    assert (done.returncode, done.stderr) == (2, f"error: {fault.value}\n")


def test_the_command_has_its_version_and_its_usage():
    assert command("--version").stdout == f"sonofem {sf.__version__}\n"
    assert command("fly").returncode == 2


def test_the_field_is_the_rayleigh_integral(case):
    case.domain.max[2] = "24 mm"
    case.outputs.grids = [sf.Grid("far", ["-6 mm", "-2 mm", "15 mm"], ["3 mm", "5 mm", "24 mm"], "1 mm")]
    result = case.run()
    field, bowl = result.grids["far"], sf.exact.Radiator(0.01, 250e3, 60e3, curvature_radius=0.008)
    wanted = bowl.rayleigh(sf.exact.Fluid(1500, 1000), field.points)
    assert wanted.shape == (10, 8, 10)
    assert abs(field["amplitude"] * np.exp(1j * field["phase"]) - wanted).max() < 0.02 * abs(wanted).max()


@pytest.mark.parametrize("arguments", [{"device": "tpu"}, {"threads": 0}, {"threads": 1.5}, {"progress": "yes"}])
def test_a_wrong_argument_is_named(case, arguments):
    with pytest.raises(sf.InputError, match=f"^{next(iter(arguments))}: "):
        case.run(**arguments)


def test_a_folder_that_cannot_be_written_is_refused_before_the_run(case, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(sf.InputError, match="cannot hold results"):
        endless(case).run(out=tmp_path / "file/out")


def test_warnings_point_at_the_caller(case):
    case.solver = sf.Solver(steps=40, nodes_per_wavelength=3)
    with pytest.warns(sf.RunWarning) as caught:
        result = case.run()
    assert [str(warning.message) for warning in caught] == result.summary["warnings"]
    assert len(caught) > 1 and {warning.filename for warning in caught} == {__file__}


def test_progress_is_shown_on_request(case, capsys):
    calls = []
    result = case.run(progress=lambda step, steps: calls.append((step, steps)))
    assert calls[-1] == (result.summary["steps"],) * 2
    case.run()
    assert capsys.readouterr().err == ""
    case.run(progress=True)
    assert "step" in capsys.readouterr().err


def test_the_heat_has_progress_and_no_end_of_a_run_is_missed(case):
    case.materials["water"] = sf.Material(tissue="liver")
    case.heating = sf.Heating("0.1 s", "0.5 s")
    calls = []
    summary = case.run(progress=lambda step, steps: calls.append((step, steps))).summary
    assert [step for step, steps in calls if step == steps] == [summary["steps"], summary["heating"]["steps"]]


def assert_idle():
    """No thread of this process goes on computing."""
    for _ in range(20):
        start = time.process_time()
        time.sleep(0.2)
        if time.process_time() - start < 0.005:
            return
    pytest.fail("the run goes on")


def interrupted(work, ready):
    """Sends Ctrl-C from another thread, which can only run while `work` leaves the interpreter's lock alone."""
    sent = []

    def send():
        ready.wait()
        time.sleep(0.3)
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=send, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        work()
    signal.signal(signal.SIGINT, before)
    assert time.monotonic() - sent[0] < 1
    assert_idle()


def test_ctrl_c_stops_the_sound(case):
    ready = threading.Event()
    interrupted(lambda: endless(case).run(progress=lambda *_: ready.set()), ready)


def test_ctrl_c_stops_the_heat(case):
    case.materials["water"] = sf.Material(tissue="liver")
    case.heating = sf.Heating("0.1 s", "0.5 s", repeats=100_000)
    ready = threading.Event()
    interrupted(lambda: case.run(progress=lambda step, steps: step == steps and ready.set()), ready)


def test_ctrl_c_stops_a_study():
    ready = threading.Event()
    study = sf.Study(sf.Mesh.brick([0, 0, 0], [1, 1, 1], [2, 2, 2]), 3, sf.Material(1, 1), steps=10**9)
    study.initial = lambda x: (ready.set() or 1, 0)
    interrupted(lambda: study.solve(1), ready)


def wait_for(path):
    deadline = time.monotonic() + 60
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.01)


def test_ctrl_c_stops_the_command(case, tmp_path):
    endless(case).save(tmp_path / "case.toml")
    line = [sys.executable, "-m", "sonofem", "run", "case.toml", "--set", "solver.checkpoint_every=0.1s"]
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        # Before its first step the signal would end it with no checkpoint.
        wait_for(tmp_path / "out/case/checkpoint/run-0.txt")
        process.send_signal(signal.SIGINT)
        assert process.wait(5) == 1 and b"--resume" in process.stderr.read()


def test_an_exception_in_the_progress_ends_the_run(case):
    with pytest.raises(ZeroDivisionError):
        endless(case).run(progress=lambda *_: 1 / 0)
    assert_idle()


def test_pips_compiler_is_found_without_a_library_path():
    pytest.importorskip("nvidia.cu13")
    script = "import ctypes, sonofem._cuda as c; c.load_nvrtc(); ctypes.CDLL('libnvrtc.so.13').nvrtcGetCUBIN"
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"LD_LIBRARY_PATH": ""}, check=True)


def test_a_sweep_gives_each_set_its_own_field_on_one_mesh(case, tmp_path):
    def pair(x):
        return sf.Array(
            [[x - 1.5, 0, 0], [x + 1.5, 0, 0]], "mm", element_diameter="2.5 mm", frequency=250e3, pressure=1e5
        )

    case.outputs.grids = [sf.Grid("plane", [-0.004, 0, 0.004], [0.004, 0, 0.011], 5e-4)]
    sets = [pair(0), pair(-2), pair(2)]
    results = list(case.sweep([sets[0], [sets[1]], sets[2]]))
    assert len({result.summary["nodes"] for result in results}) == 1
    for source, result in zip(sets, results):
        case.sources = [source]
        alone = case.run().field["amplitude"]
        assert abs(result.field["amplitude"] - alone).max() < 0.01 * alone.max()
    results[2].save(tmp_path)
    assert len(list((tmp_path / "inputs").iterdir())) == 1
    saved = sf.Case.from_dict(sf.Result.load(tmp_path).summary["case"])
    np.testing.assert_array_equal(saved.run().field["amplitude"], alone)


def test_a_sweep_is_checked_before_it_runs(case):
    bad = sf.Piston([0, 0, 0], [0, 0, 1], "4 mm", frequency=-1, pressure=1)
    for sources, message in [([case.sources, bad], "set 1 .*frequency"), ([], "sources: "), (bad, "sources: ")]:
        with pytest.raises(sf.InputError, match="^" + message):
            case.sweep(sources)


def test_a_run_that_was_stopped_goes_on_from_its_checkpoint(case, tmp_path):
    def stop(step, _):
        if step > 0:
            raise KeyboardInterrupt

    case.solver.steps, case.solver.checkpoint_every = 4000, "1 h"
    with pytest.raises(KeyboardInterrupt):
        case.run("cpu", out=tmp_path, progress=stop)
    wait_for(tmp_path / "checkpoint/run-0.txt")
    resumed = case.run("cpu", out=tmp_path, resume=True)
    assert resumed.summary["resumed_at"] > 0 and not (tmp_path / "checkpoint").exists()
    with pytest.warns(sf.RunWarning, match="no checkpoint was written"):
        assert np.array_equal(resumed.field["amplitude"], case.run("cpu").field["amplitude"])
    with pytest.raises(sf.InputError, match="resume"):
        case.run(resume=True)
