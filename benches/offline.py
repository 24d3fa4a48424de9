"""Times `check`, `backtest` and `tune`, whole process, on real files and on synthetic ones.

Usage: python3 benches/offline.py target/release/autobus ../shared/corpus
"""

import copy
import json
import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

RUNS = 7
ORDERS = Path(__file__).parent.parent / "examples/orders.json"
MODULE = Path(__file__).parent.parent / "tests/offline/fixtures/terraform/service-bus"
SETTING = json.loads(
    (
        Path(__file__).parent.parent
        / "tests/offline/fixtures/lint/flapping-thresholds.json"
    ).read_text()
)


def milliseconds(*command: str | Path) -> float:
    """The median time of a command that could read its files."""
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        run = subprocess.run(command, capture_output=True, check=False)
        times.append(1000 * (time.perf_counter() - start))
        if run.returncode not in (0, 1):
            sys.exit(run.stderr.decode())
    return statistics.median(times)


def list_reply(count: int) -> object:
    """Settings that each have a finding, and rules of their own."""
    settings = [copy.deepcopy(SETTING) for _ in range(count)]
    for index, setting in enumerate(settings):
        properties = setting["properties"]
        properties["targetResourceUri"] += str(index)
        for rule in properties["profiles"][0]["rules"]:
            rule["metricTrigger"]["metricResourceUri"] += str(index)
            rule["metricTrigger"]["threshold"] += index / 1000
    return {"value": settings}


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
            times.append(milliseconds(program, "check", file))
    print(
        f"{times[0]:7.1f} ms  80 {name}; 800 take {times[1]:.1f} ms, {times[1] / times[0]:.1f} times as long"
    )


def write_repository(folder: Path, modules: int, every: int) -> None:
    """Terraform modules of ten files each, of which one in `every` has a setting of its own."""
    queue = """
resource "azurerm_servicebus_queue" "q%d" {
  for_each     = { for it in var.queues : it.name => it if it.enabled }
  name         = lower("${local.name}-${each.key}")
  namespace_id = azurerm_servicebus_namespace.this.id
  tags         = merge(var.tags, { team = try(each.value.team, "shop") })
}
"""
    for number in range(modules):
        module = folder / f"team{number % 20}" / f"module{number}"
        module.mkdir(parents=True)
        main = (MODULE / "main.tf").read_text()
        if number % every:
            main = main[: main.index('resource "azurerm_monitor')]
        (module / "main.tf").write_text(main)
        variables = (MODULE / "variables.tf").read_text()
        (module / "variables.tf").write_text(
            variables.replace("70", f"{70 + number / 1000}")
        )
        for file in range(8):
            queues = (queue % (10 * file + index) for index in range(10))
            (module / f"queues{file}.tf").write_text("".join(queues))


def terraform(program: str) -> None:
    """Prints what a module and a repository cost."""
    print(f"{milliseconds(program, 'check', MODULE):7.1f} ms  one Terraform module")
    for modules, every in ((200, 10), (200, 1), (2000, 10)):
        with tempfile.TemporaryDirectory() as folder:
            write_repository(Path(folder), modules, every)
            taken = milliseconds(program, "check", folder)
        print(f"{taken:7.1f} ms  {10 * modules} .tf files, {modules // every} settings")


def write_history(file: Path, weeks: int) -> None:
    """A daily wave with noise and quieter weekends, a row to a minute."""
    noise = random.Random(weeks)
    start = datetime(2025, 1, 6, tzinfo=UTC)
    with file.open("w") as rows:
        rows.write("timestamp,demand\n")
        for minute in range(weeks * 10_080):
            at = start + timedelta(minutes=minute)
            wave = max(0.0, -math.cos(minute / 1440 * math.tau))
            demand = 0.6 + wave * (2.5 if at.weekday() > 4 else 7.0)
            demand *= noise.lognormvariate(0, 0.15)
            rows.write(f"{at:%Y-%m-%dT%H:%M:%SZ},{demand:.3f}\n")


def replays(program: str) -> None:
    """Prints what backtests and searches cost."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "history.csv")
        tune = ["tune", "--out", f"{folder}/tuned.json"]
        rules = ["backtest", "--policy", "rules"]
        predictive = ["backtest", "--policy", "predictive"]
        for weeks, job in (
            (8, rules),
            (80, rules),
            (8, predictive),
            (1, tune),
            (4, tune),
        ):
            write_history(file, weeks)
            taken = milliseconds(program, *job, ORDERS, file)
            print(
                f"{taken:7.1f} ms  {job[0] if job is tune else job[2]}, {weeks} weeks"
            )


def main(program: str, corpus: str) -> None:
    """Prints the figures."""
    files = [
        file
        for file in sorted(Path(corpus).glob("*.json"))
        if file.name != "expected.json"
    ]
    times = {file: milliseconds(program, "check", file) for file in files}
    largest, slowest = (
        max(files, key=lambda file: file.stat().st_size),
        max(files, key=times.__getitem__),
    )
    print(
        f"{times[largest]:7.1f} ms  largest file, {largest.name} ({largest.stat().st_size:,} bytes)"
    )
    print(f"{times[slowest]:7.1f} ms  slowest file, {slowest.name}")
    print(
        f"{milliseconds(program, 'check', *files):7.1f} ms  all {len(files)} files in one run"
    )
    growth(program, "settings", list_reply)
    growth(program, "queues", queue_loop)
    terraform(program)
    replays(program)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
