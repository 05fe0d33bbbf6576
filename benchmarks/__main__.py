"""Measure Jobhost beside its peers: python -m benchmarks [SUITE...]. Each folder here is a suite."""

import importlib
import os
import platform
import sys
from pathlib import Path

suites = sorted(path.parent.name for path in Path(__file__).parent.glob("*/suite.py"))
print(f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}")
missed = 0
for name in sys.argv[1:] or suites:
    print(f"\n## {name}\n\n| Work | Jobhost | Peer | Ratio | Goal |\n|---|---|---|---|---|", flush=True)
    for figure in importlib.import_module(f"benchmarks.{name}.suite").measure():
        print(figure, flush=True)
        missed += not figure.met
sys.exit(f"\n{missed} goals missed" if missed else 0)
