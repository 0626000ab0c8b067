"""From tests/, run `python -m benchmarks`, or select modules: `python -m benchmarks crockers`."""

import importlib
import os
import sys

os.environ |= {"TQDM_DISABLE": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

MODULE_NAMES = (
    "crockers",
    "dace",
    "higher_degrees",
    "learn_rule",
    "live",
    "long_recording",
    "measure_groups",
    "measure_individuals",
    "measure_influence",
    "measure_structure",
    "measure_treatments",
    "models",
    "noisy_tracks",
    "order",
    "plots",
    "process",
    "scaling",
    "stacks",
    "studies",
    "tracks",
)

for module_name in sys.argv[1:] or MODULE_NAMES:
    module = importlib.import_module(f"benchmarks.{module_name}")
    print(module.__doc__)
    module.main()
