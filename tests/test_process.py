"""The command as a Unix process: pipes, signals, terminals, start-up and completion."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys

import pytest
from support import COMMAND, SAMPLES, cli, simulate, written

import mlecli

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def finished(*arguments, **how):
    return subprocess.run([*COMMAND, *arguments], timeout=120, **PIPES | how)


def test_standard_input_is_read_as_a_file_is():
    path = SAMPLES / "churn.csv"
    done = finished("fit", "--format", "json", input=path.read_bytes())
    assert (done.returncode, done.stderr) == (0, b"")
    assert json.loads(done.stdout) == mlecli.fit(path).to_dict()


def test_a_closed_pipe_ends_it_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = finished("fit", SAMPLES / "coin.csv", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_message_and_no_files(tmp_path, number):
    with subprocess.Popen(
        [*COMMAND, "fit", "--memory", "1k", "--save", tmp_path / "model.json"],
        stdin=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        **PIPES,
    ) as process:
        # More than a pipe holds, so the write returns only once the command is reading.
        process.stdin.write(b"x,y\n" + b"1.5,2.5\n3.5,1.5\n" * 100_000)
        process.stdin.flush()
        process.send_signal(number)
        process.send_signal(number)  # A second must not cut the tidying short.
        process.stdin.close()  # Python sees a signal between two reads only once they are over.
        assert process.wait(60) == -number
        assert process.stderr.read().decode() == f"error: Stopped by {number.name}.\n"
        assert process.stdout.read() == b""
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("module", ["typing", "mlecli.errors", "typer", "numpy", "rich.console"])
def test_ctrl_c_during_an_import_shows_no_traceback(module):
    script = """
import signal, sys
class Interrupter:
    def find_spec(name, *rest):
        if name == module:
            try:
                signal.raise_signal(signal.SIGINT)
            except BaseException as stop:  # As NumPy does when its compiled part is cut short.
                raise ImportError() if name == "numpy" else stop
module = sys.argv.pop()
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.modules.pop(module, None)
sys.meta_path.insert(0, Interrupter)
from mlecli.cli import main
main()
"""
    arguments = ["fit", SAMPLES / "coin.csv", module]
    done = subprocess.run([sys.executable, "-c", script, *arguments], **PIPES)
    assert (done.returncode, done.stderr) in [
        (130, b""),
        (-signal.SIGINT, b"error: Stopped by SIGINT.\n"),
    ]


def test_closed_standard_streams():
    done = finished("fit", SAMPLES / "coin.csv", preexec_fn=lambda: os.close(1))
    assert done.returncode == 2 and b"Standard output is closed" in done.stderr
    done = finished("fit", SAMPLES / "coin.csv", preexec_fn=lambda: os.close(2))
    assert done.returncode == 0 and b"bernoulli" in done.stdout


def test_a_plot_is_drawn_under_a_notebooks_backend(tmp_path):
    notebook = os.environ | {"MPLBACKEND": "inline_of_another_installation"}
    done = finished("fit", SAMPLES / "coin.csv", "--plot", tmp_path / "fit.svg", env=notebook)
    assert done.returncode == 0 and "<svg" in (tmp_path / "fit.svg").read_text()


def test_standard_output_takes_a_model_if_it_is_a_pipe_but_not_if_it_is_a_log(tmp_path):
    call = "fit", SAMPLES / "coin.csv", "--save", "/dev/stdout"
    assert b'"format": "mlecli model"' in finished(*call).stdout
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as file:
        assert finished(*call, stdout=file).returncode == 2
    assert log.read_text() == "earlier\n"


def test_a_terminal_on_standard_input_gets_the_help():
    ours, theirs = pty.openpty()
    done = finished("fit", stdin=theirs)
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 2 and b"Usage" in done.stdout


def test_a_model_is_not_saved_over_redirected_input(tmp_path):
    path = written(simulate("gaussian"), tmp_path / "rows")
    before = path.read_bytes()
    with path.open() as file:
        assert finished("fit", "--save", path, stdin=file).returncode == 2
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("option", "word"), [("--save=model.json", b"model.json"), ("--memory=1k", b"TMPDIR")]
)
def test_a_full_disk_is_named_and_leaves_the_old_model(tmp_path, option, word):
    (tmp_path / "model.json").write_text(old := '{"format": "mlecli model"}')
    done = finished(
        *("fit", SAMPLES / "rents.csv", option),
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert done.returncode == 2 and word in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model.json": old}


@pytest.mark.parametrize(
    ("call", "unwanted"),
    [
        (["fit", "--help"], {"polars", "pandas", "scipy", "pydantic"}),
        (
            ["fit", str(SAMPLES / "rents.csv")],
            {"formulaic", "matplotlib", "sklearn", "statsmodels"},
        ),
    ],
)
def test_only_what_is_needed_is_imported(call, unwanted):
    script = "import sys, mlecli.cli as c; assert c.run(sys.argv[1:]) == 0; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *call], text=True, check=True, **PIPES)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "typer" in loaded and not loaded & unwanted


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("pre", ["predict"]),
        ("fit --noise b", ["bernoulli", "binomial"]),
        ("fit --lam", ["--lambda"]),
    ],
)
def test_completion(monkeypatch, typed, offered):
    monkeypatch.setenv("_MLECLI_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"mlecli {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert cli().out.split() == offered


@pytest.mark.parametrize("command", ["fit", "predict", "score", "show", "compare", "inspect"])
def test_help_has_examples(command):
    status, out, _ = cli(command, "--help")
    assert status == 0 and f"mlecli {command}" in out.partition("Examples:")[2]


def test_version():
    assert cli("--version") == (0, f"mlecli {mlecli.__version__}\n", "")


def test_a_message_keeps_the_case_of_a_files_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(simulate("gaussian"), tmp_path / "a.csv")
    written(simulate("gaussian").drop(columns="c"), tmp_path / "b.csv")
    done = subprocess.run([*COMMAND, "fit", "a.csv", "b.csv"], capture_output=True, text=True)
    assert done.stderr.startswith("error: b.csv: it has other columns")
