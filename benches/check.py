"""Times `autobus check`, whole process, on real files and on generated ones of two sizes.

Usage: python3 benches/check.py target/release/autobus ../shared/corpus
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

RUNS = 7
SETTING = json.loads(
    (
        Path(__file__).parent.parent
        / "tests/offline/fixtures/lint/flapping-thresholds.json"
    ).read_text()
)


def milliseconds(program: str, *files: Path) -> float:
    """The median time of a check that could read its files."""
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        run = subprocess.run(
            [program, "check", *files], stdout=subprocess.DEVNULL, check=False
        )
        times.append(1000 * (time.perf_counter() - start))
        if run.returncode not in (0, 1):
            sys.exit(f"cannot check {files[0]}")
    return statistics.median(times)


def list_reply(count: int) -> object:
    """Settings that each have a finding."""
    return {"value": [SETTING] * count}


def queue_loop(count: int) -> object:
    """A template that makes a queue for each entry of a variable."""
    queue = {
        "type": "Microsoft.ServiceBus/namespaces/queues",
        "name": "[format('orders/{0}', variables('queues')[copyIndex()].name)]",
        "copy": {"name": "queues", "count": "[length(variables('queues'))]"},
        "properties": "[union(variables('queues')[copyIndex()].properties, createObject('maxDeliveryCount', 5))]",
    }
    queues = [
        {"name": f"q{index}", "properties": {"lockDuration": "PT1M"}}
        for index in range(count)
    ]
    return {"variables": {"queues": queues}, "resources": [queue, SETTING]}


def growth(program: str, name: str, make: Callable[[int], object]) -> None:
    """Prints what ten times the input costs."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "input.json")
        times = []
        for count in (80, 800):
            file.write_text(json.dumps(make(count), indent=2))
            times.append(milliseconds(program, file))
    print(
        f"{times[0]:7.1f} ms  80 {name}; 800 take {times[1]:.1f} ms, {times[1] / times[0]:.1f} times as long"
    )


def main(program: str, corpus: str) -> None:
    """Prints the figures."""
    files = [
        file
        for file in sorted(Path(corpus).glob("*.json"))
        if file.name != "expected.json"
    ]
    times = {file: milliseconds(program, file) for file in files}
    largest, slowest = (
        max(files, key=lambda file: file.stat().st_size),
        max(files, key=times.__getitem__),
    )
    print(
        f"{times[largest]:7.1f} ms  largest file, {largest.name} ({largest.stat().st_size:,} bytes)"
    )
    print(f"{times[slowest]:7.1f} ms  slowest file, {slowest.name}")
    print(f"{milliseconds(program, *files):7.1f} ms  all {len(files)} files in one run")
    growth(program, "settings", list_reply)
    growth(program, "queues", queue_loop)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
