"""The progress bar, in a real kernel and in a terminal."""

import os
import subprocess
import sys
import termios

import nbformat
import pytest
from nbclient import NotebookClient

# tqdm's clock is replaced, so that the delay of one second passes without a wait.
PROGRAM = """
import itertools, tqdm.std
from swarmlib._utils.threads import show_progress

tqdm.std.time = itertools.count().__next__

def count_frames():
    with show_progress(3, "frame") as bar:
        for _ in range(3):
            bar.update()
"""
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "TQDM_DISABLE"}


class RecordingClient(NotebookClient):
    """Records the text of each display update, which the saved notebook does not keep."""

    def __init__(self, notebook):
        super().__init__(notebook, timeout=120)
        self.updates = []

    def process_message(self, message, cell, cell_index):
        if message["msg_type"] == "update_display_data":
            self.updates.append(message["content"]["data"].get("text/plain", ""))
        return super().process_message(message, cell, cell_index)


def execute_cell(source, **variables):
    """Return the outputs that a kernel stores for `source`, and the updates that it sent."""
    cell = nbformat.v4.new_code_cell(PROGRAM + source, metadata={"tags": ["raises-exception"]})
    client = RecordingClient(nbformat.v4.new_notebook(cells=[cell]))
    notebook = client.execute(env=ENVIRONMENT | variables)
    nbformat.validate(notebook)
    return notebook.cells[0].outputs, client.updates


def test_notebook_displays_the_bar_and_clears_its_output():
    source = """
print("before", flush=True)
count_frames()
count_frames()
with show_progress(3, "frame") as bar:
    bar.update()
    raise ValueError
"""
    [stream_output, progress_output, error_output], updates = execute_cell(source)
    assert sum("2/3" in text for text in updates) == 2
    assert (stream_output.name, stream_output.text) == ("stdout", "before\n")
    assert progress_output.data == {}
    assert error_output.ename == "ValueError"


def test_tqdm_disable_hides_the_bar_in_a_notebook():
    assert execute_cell("count_frames()", TQDM_DISABLE="1") == ([], [])


@pytest.mark.parametrize(
    ("source", "variables", "is_shown"),
    [
        ("count_frames()", {}, True),
        ("count_frames()", {"TQDM_DISABLE": "1"}, False),
        (
            "import joblib; joblib.Parallel(2)([joblib.delayed(exec)(__source__, {})])",
            {},
            False,
        ),
    ],
    ids=["shown", "disabled", "worker"],
)
def test_a_terminal_shows_only_the_main_process_bar(source, variables, is_shown):
    source = source.replace("__source__", repr(PROGRAM + "count_frames()"))
    command = [sys.executable, "-c", PROGRAM + source]
    master_descriptor, terminal_descriptor = os.openpty()
    termios.tcsetwinsize(terminal_descriptor, (24, 80))
    with open(master_descriptor, "rb", 0) as master, open(terminal_descriptor, "wb", 0) as terminal:
        subprocess.run(command, env=ENVIRONMENT | variables, stderr=terminal, check=True)
        terminal.write(b"end\n")
        output = master.readline()
    assert (b"2/3" in output) == is_shown
    assert output.endswith(b"end\r\n")  # the bar erases its line, and starts no other


def test_redirected_stderr_gets_no_bar():
    command = [sys.executable, "-c", PROGRAM + "count_frames()"]
    assert subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True).stderr == b""
