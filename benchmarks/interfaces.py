"""Each question through Python, the command, `batch` and HTTP, as a Markdown table.

    python benchmarks/interfaces.py FOLDER [--models alarm munin2]

FOLDER has NAME.bif.gz, NAME.cases.csv, and questions.json with each network's ``faults``. A cell
has the wall time and, in brackets, the CPU time: for HTTP the service's. Python and HTTP are the
mean of warm queries, with the answer read by name. The command is one case with its start-up.
`batch` is for each case, from when its first answers are written. Troubleshooting is on the pump,
where it is proved, and on the plant with a fixed amount of work. It has no `batch`.
"""

import argparse
import csv
import itertools
import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import msgspec
import psutil
import yaml
from dynamic_families import spreading
from service_client import Client, cpu_seconds, request, serving
from streams import CONVEYOR, sampled
from troubleshooting import PLANT, plant_options

import anytime_mpe as mpe

DEADLINE, PAUSE, SECONDS, WARM_SECONDS = 1.0, 0.01, 0.5, 0.2
MOST_BATCH_CASES = 100_000
COLUMNS = ("Python", "Python, 10 ms apart", "HTTP", "HTTP, 10 ms apart", "`batch`", "Command")
# The method, route and command; the option that takes the faults; and the fields that are read.
QUESTIONS = {
    "MPE": ("solve", None, ["assignment"]),
    "Marginal MAP": ("solve", "over", ["assignment"]),
    "Posteriors": ("posteriors", "of", ["probabilities"]),
    "Diagnosis": ("diagnose", "faults", ["faults", "diagnoses", "next_tests", "findings", "why"]),
}


def repeat(ask, cases, seconds, pause=0.0, cpu_clock=time.process_time):
    """The mean wall and CPU seconds of ``ask``."""
    times, end, cpu = [], time.perf_counter() + seconds, cpu_clock()
    for case in itertools.cycle(cases):
        began = time.perf_counter()
        ask(case)
        times.append(time.perf_counter() - began)
        if time.perf_counter() > end:
            return sum(times) / len(times), (cpu_clock() - cpu) / len(times)
        if pause:
            time.sleep(pause)


def warm_times(ask, cases, cpu_clock=time.process_time):
    repeat(ask, cases, WARM_SECONDS)
    return [repeat(ask, cases, SECONDS, pause, cpu_clock) for pause in (0.0, PAUSE)]


def through_python(method, model, cases, options, fields):
    def ask(case):
        answer = method(model, case, DEADLINE, **options)
        return [getattr(answer, field) for field in fields]

    return warm_times(ask, cases)


def through_http(address, server, route, cases, options, key="evidence"):
    def ask(sent):
        client.send(sent)
        if "detail" in (answer := msgspec.json.decode(client.receive())):
            sys.exit(f"{route} was refused: {answer!r}")

    requests = [request(route, **{key: case}, deadline=DEADLINE, **options) for case in cases]
    with closing(Client(address)) as client:
        return warm_times(ask, requests, partial(cpu_seconds, server))


def command_line(name, *arguments):
    return [sys.executable, "-m", "anytime_mpe", name, *arguments, "-q", "-t", str(DEADLINE)]


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def through_command(name, path, case, flags):
    findings = [f"--finding={variable}={state}" for variable, state in case.items()]
    line = command_line(name, path, *findings, *flags)
    run = partial(subprocess.run, stdout=subprocess.DEVNULL, check=True)
    return repeat(run, [line], 0.0, cpu_clock=children_cpu)


def write_cases(file, cases, count):
    """Each row leaves out other findings, since `batch` answers a repeated case only once."""
    table = csv.DictWriter(file, list({variable: None for case in cases for variable in case}))
    table.writeheader()
    for row, case in zip(range(count), itertools.cycle(cases)):
        left_out = row // len(cases)
        table.writerow(dict(one for at, one in enumerate(case.items()) if not left_out >> at & 1))
    file.flush()


def through_batch(path, cases, flags, count):
    with tempfile.NamedTemporaryFile("w", suffix=".csv", encoding="utf-8", newline="") as file:
        write_cases(file, cases, count)
        return for_each_row(command_line("batch", path, file.name, *flags), count)


def for_each_row(line, count):
    with subprocess.Popen(line, stdout=subprocess.PIPE) as batch:
        batch.stdout.readline(), batch.stdout.readline()
        began = time.perf_counter()
        cpu = children_cpu() + cpu_seconds(psutil.Process(batch.pid))
        for _ in batch.stdout:
            pass
    if batch.returncode:
        sys.exit(f"{line[3]} ended with code {batch.returncode}.")
    return (time.perf_counter() - began) / count, (children_cpu() - cpu) / count


def duration(seconds):
    if seconds < 1e-3:
        return f"{1e6 * seconds:.0f} µs"
    return f"{1e3 * seconds:.3g} ms" if seconds < 1 else f"{seconds:.2f} s"


def print_filter(engine, name, model, faults, read):
    steps = [{n: s for n, s in one.items() if n.startswith(read)} for one in sampled(model, 200, 0)]
    with tempfile.TemporaryDirectory() as folder, engine.filter(model, faults) as stream:
        path, table = f"{folder}/model.bif", Path(folder, "steps.csv")
        mpe.save(model, path)
        times = warm_times(lambda findings: stream.step(findings).probabilities, steps)
        with serving(path) as (address, server), closing(Client(address)) as client:
            client.send(request("/filters", of=[faults]))
            route = f"/filters/{json.loads(client.receive())['id']}/step"
            times += through_http(address, server, route, steps, {})
        line = command_line("filter", path, str(table), "--of", faults)[:-2]  # without a deadline
        for count in (min(int(2 * SECONDS / times[0][0]), MOST_BATCH_CASES), 1):
            rows = [
                steps[0],
                *(one.values() for one in itertools.islice(itertools.cycle(steps), count)),
            ]
            table.write_text("".join(",".join(row) + "\n" for row in rows))
            run = partial(subprocess.run, stdout=subprocess.DEVNULL, check=True)
            times.append(
                for_each_row(line, count)
                if count > 1
                else repeat(run, [line], 0.0, cpu_clock=children_cpu)
            )
    cells = (f"{duration(wall)} ({duration(cpu)})" for wall, cpu in times)
    print(f"| {name} | Filter | {' | '.join(cells)} |", flush=True)


def print_filter_rows(engine):
    """The figures are for one step, and `batch` stands for the `filter` command."""
    print_filter(engine, "conveyor", mpe.load(CONVEYOR), "Be*", ("Load", "Noise", "Current"))
    print_filter(engine, "200 faults", spreading(0, 200), "F*", "S")


def print_rows(engine, folder, name, faults):
    path = str(folder / f"{name}.bif.gz")
    model = mpe.load(path)
    with open(folder / f"{name}.cases.csv", newline="", encoding="utf-8-sig") as file:
        cases = [{key: cell for key, cell in row.items() if cell} for row in csv.DictReader(file)]
    with serving(path) as (address, server):
        for question, (verb, option, fields) in QUESTIONS.items():
            options = {option: faults} if option else {}
            flags = [f"--{option}", ",".join(faults)] if option else []
            times = through_python(getattr(engine, verb), model, cases, options, fields)
            times += through_http(address, server, f"/{verb}", cases, options)
            count = min(max(int(2 * SECONDS / times[0][0]), 8), MOST_BATCH_CASES)
            times.append(through_batch(path, cases, flags, count))
            times.append(through_command(verb, path, cases[0], flags))
            cells = (f"{duration(wall)} ({duration(cpu)})" for wall, cpu in times)
            print(f"| {name} | {question} | {' | '.join(cells)} |", flush=True)


def print_troubleshooting(engine, path, roles, complaint, more):
    model, fields = mpe.load(path), ["next_step", "next_steps", "faults"]
    with tempfile.TemporaryDirectory() as folder:
        files = {"roles": roles, "history": {"history": [complaint]}}
        for name, content in files.items():
            Path(folder, name).write_text(json.dumps(content))
        flags = [f"--{name}={Path(folder, name)}" for name in files]
        options = {"roles": mpe.roles_of(model, roles=roles), **more}
        times = through_python(engine.troubleshoot, model, [[complaint]], options, fields)
        with serving(str(path), flags[0]) as (address, server):
            times += through_http(address, server, "/troubleshoot", [[complaint]], more, "history")
        flags += [f"--{name}={value}" for name, value in more.items()]
        times.append(through_command("troubleshoot", str(path), {}, flags))
    *cells, command = (f"{duration(wall)} ({duration(cpu)})" for wall, cpu in times)
    name = path.name.partition(".")[0]
    print(f"| {name} | Troubleshooting | {' | '.join(cells)} | | {command} |", flush=True)


def print_troubleshooting_rows(engine):
    pump, plant = PLANT.with_name("pump.bif"), mpe.load(PLANT)
    roles = yaml.safe_load(PLANT.with_name("pump.roles.yaml").read_text())
    print_troubleshooting(engine, pump, roles, {"Flow": "low"}, {})
    complaint = mpe.load_evidence(PLANT.with_name("plant.evid"), plant) | {"reactor_A_flow": "low"}
    print_troubleshooting(engine, PLANT, plant_options(plant), complaint, {"work": 2e8})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="*", default=["alarm", "munin2"])
    arguments = parser.parse_args()
    questions = json.loads((arguments.folder / "questions.json").read_text("utf-8"))
    print(f"| Model | Question | {' | '.join(COLUMNS)} |\n{'|---' * (2 + len(COLUMNS))}|")
    with mpe.Engine() as engine:
        for name in arguments.models:
            print_rows(engine, arguments.folder, name, questions[name]["faults"])
        print_troubleshooting_rows(engine)
        print_filter_rows(engine)


if __name__ == "__main__":
    main()
