"""Check the last commit as users install it: from a wheel, and from git. Run `make release-check`.

Each installation runs the README's Python, a live model and `swarmlib report`, outside the
checkout and with no writable cache. Every kernel therefore compiles, which takes minutes. The
pages, figures and screenshots are left in _build/release. This needs Chromium and a package index.
"""

import argparse
import os
import pwd
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]
OUTPUT_DIRECTORY = ROOT / "_build" / "release"
INSTALL_KINDS = ("wheel", "git")
TIMEOUT_SECONDS = 1800

#: What an sdist holds beside the package and its egg-info.
SDIST_FILES = {"LICENSE", "MANIFEST.in", "PKG-INFO", "README.md", "pyproject.toml", "setup.cfg"}

#: This follows the README's blocks, in the same process.
SAVE_OUTPUTS = """
import sys
import matplotlib.pyplot as plt
import swarmlib as sw

assert sw.__file__.startswith(sys.prefix), sw.__file__
for number in plt.get_fignums():
    plt.figure(number).savefig(f"readme_{number}.png")
sw.plot.explore_model(sw.models.DOrsogna()).save("live.html")
sw.tracks.to_frame(sw.models.DOrsogna().simulate(30, seed=0)).to_csv("swarm.csv", index=False)
"""

LIVE_FRAME_COUNT = 60
RECORD_LIVE_TIMES = """
    window.liveTimes = new Set();
    addEventListener("frame", (event) => liveTimes.add(event.detail.runs[0].time[0]), true);
"""


def run_command(*command, **options):
    """Return the standard output of `command`, or raise an error if it fails."""
    return subprocess.check_output(command, text=True, timeout=TIMEOUT_SECONDS, **options)


def create_environment(python, directory, requirement):
    """Install `requirement` in a new virtual environment, and return its bin directory."""
    run_command(python, "-m", "venv", directory)
    run_command(directory / "bin/python", "-I", "-m", "pip", "install", "--quiet", requirement)
    return directory / "bin"


def build_wheel(python, clone, directory):
    """Build an sdist and a wheel from it, check the contents of both, and return the wheel."""
    bin_directory = create_environment(python, directory / "build", "build")
    run_command(bin_directory / "python", "-I", "-m", "build", "--outdir", directory, clone)
    [wheel] = directory.glob("*.whl")
    [sdist] = directory.glob("*.tar.gz")
    with zipfile.ZipFile(wheel) as archive:
        wheel_files = {name for name in archive.namelist() if ".dist-info/" not in name}
    with tarfile.open(sdist) as archive:
        paths = [member.name.partition("/")[2] for member in archive if member.isfile()]
    sdist_files = {path for path in paths if ".egg-info/" not in path}
    package_files = set(run_command("git", "ls-files", "swarmlib", cwd=clone).splitlines())
    assert not (differences := wheel_files ^ package_files), f"{wheel.name}: {differences}"
    assert not (differences := sdist_files ^ (package_files | SDIST_FILES)), differences
    return wheel


def run_examples(bin_directory, readme, directory):
    """Run the examples in `directory` / "work". Only that and TMPDIR are writable."""
    home_directory = directory / "home"
    (home_directory / ".cache").mkdir(parents=True)
    read_only_directories = [bin_directory.parent, home_directory]
    run_command("chmod", "-R", "a+rX,a-w", *read_only_directories)
    work_directory = directory / "work"
    temporary_directory = directory / "tmp"
    variables = {"HOME": home_directory, "TMPDIR": temporary_directory}
    options = {
        "cwd": work_directory,
        "env": variables | {"PATH": os.defpath, "TQDM_DISABLE": "1"},
    }
    work_directory.mkdir()
    temporary_directory.mkdir()
    if os.geteuid() == 0:  # permissions do not apply to root
        user = pwd.getpwnam("nobody")
        options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        run_command("chown", user.pw_name, work_directory, temporary_directory)
    writable_paths = run_command("find", *read_only_directories, "-writable", **options)
    assert not writable_paths, writable_paths

    blocks = re.findall(r"^```python\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)
    assert blocks, "README.md has no Python block."
    script = "\n".join([*blocks, SAVE_OUTPUTS])
    print(run_command(bin_directory / "python", "-c", script, **options))
    run_command(bin_directory / "swarmlib", "report", "swarm.csv", **options)
    cache_files = [*directory.rglob("*.nbi"), *directory.rglob("*.wasm")]
    assert not cache_files, cache_files
    return work_directory


def check_pages(directory):
    """Play the live model and the report's player, and save a screenshot of each."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda message: message.type != "error" or errors.append(message.text))
        page.add_init_script(RECORD_LIVE_TIMES)
        page.goto((directory / "live.html").as_uri())
        page.wait_for_function(f"liveTimes.size > {LIVE_FRAME_COUNT}")
        page.screenshot(path=directory / "live.png")

        page.goto((directory / "swarmlib-report/swarm.html").as_uri())
        player = page.locator("swarm-player").first
        player.get_by_role("button", name="Play", exact=True).click()
        slider = player.get_by_role("slider").element_handle()
        page.wait_for_function("(slider) => slider.valueAsNumber > 0", arg=slider)
        page.screenshot(path=directory / "report.png", full_page=True)
    assert not errors, errors


def check_installation(kind, python, directory):
    directory.chmod(0o755)  # so that another user can enter it
    clone = directory / "clone"
    run_command("git", "clone", "--quiet", ROOT, clone)
    readme = (clone / "README.md").read_text(encoding="utf-8")
    source = build_wheel(python, clone, directory) if kind == "wheel" else f"git+{clone.as_uri()}"
    bin_directory = create_environment(python, directory / "venv", source)
    shutil.rmtree(clone)
    work_directory = run_examples(bin_directory, readme, directory)
    check_pages(shutil.copytree(work_directory, OUTPUT_DIRECTORY / kind, dirs_exist_ok=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", choices=INSTALL_KINDS, help="by default both")
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install for")
    arguments = parser.parse_args()
    # A launcher or a link may be in a home directory, which another user cannot enter.
    executable = run_command(arguments.python, "-c", "import sys; print(sys.executable)")
    python = Path(executable.strip()).resolve()
    for kind in arguments.kinds or INSTALL_KINDS:
        with tempfile.TemporaryDirectory() as directory:
            check_installation(kind, python, Path(directory))
        print(f"The {kind} installation works on {python.name}. See {OUTPUT_DIRECTORY / kind}.")


if __name__ == "__main__":
    main()
