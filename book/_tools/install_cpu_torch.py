"""Install the CPU build of the torch that requirements.txt pins, if PyTorch's index has it.

Run this before `pip install -r requirements.txt`, which then keeps that build. PyPI's build for
Linux depends on gigabytes of CUDA libraries. No other package is requested from this index, so an
unreachable index costs one timeout.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

REQUIREMENTS_PATH = Path(__file__).resolve().parents[2] / "requirements.txt"
INDEX_URL = "https://download.pytorch.org/whl/cpu"


def get_cpu_requirement() -> str:
    """Return torch's pin with the label ``+cpu``, which no CUDA build on another index matches."""
    [pin] = re.findall(r"^torch==\S+", REQUIREMENTS_PATH.read_text("utf-8"), re.MULTILINE)
    return f"{pin}+cpu"


def install_cpu_torch(index_url: str) -> None:
    requirement = get_cpu_requirement()
    print(f"Installing {requirement}", flush=True)
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    command += ["--no-deps", "--retries=0", "--timeout=10", "--index-url", index_url, requirement]
    process = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if process.returncode:
        cause = process.stderr.strip().rpartition("\n")[2].removeprefix("ERROR: ")
        print(f"The default build of torch will be used. From {index_url}: {cause}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--index-url", default=INDEX_URL, help="default: %(default)s")
    install_cpu_torch(parser.parse_args().index_url)
