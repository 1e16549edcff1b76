"""Whole commands: the first, which compiles into an empty cache; later ones; and --help.

A small diagnosis is timed by turns with ``import numba``, which no command can be quicker than.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter


def timed(*arguments):
    """Wall seconds, and what the command said on stderr."""
    started = perf_counter()
    command = [sys.executable, "-m", "anytime_mpe", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return perf_counter() - started, done.stderr


def measured(*arguments):
    """Wall seconds, CPU seconds and peak megabytes of a Python process."""
    started = perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The command failed.")
    return perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare_with_numba(repeats):
    pump = Path(__file__).resolve().parents[1] / "examples" / "pump.bif"
    diagnose = ["-m", "anytime_mpe", "diagnose", pump, "-e", "Flow=low", "--faults", "Filter,Seal"]
    runs = [(measured(*diagnose), measured("-c", "import numba")) for _ in range(repeats)]
    for place, unit in enumerate(("s", "s of CPU", "MB")):
        ours, floor = (statistics.median(run[side][place] for run in runs) for side in (0, 1))
        print(f"diagnose: {ours:.3g} {unit}, {ours / floor:.2f} times import numba's {floor:.3g}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a small network, such as alarm.bif.gz")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--warm", action="store_true", help="keep the usual cache: no compiling")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        if not arguments.warm:
            os.environ["NUMBA_CACHE_DIR"] = cache
        seconds, said = timed("solve", arguments.model)
        print(f"first solve: {seconds:.1f} s; compiling announced: {'Compiling' in said}")
        for command in (["solve", arguments.model], ["--help"], ["solve", "--help"]):
            runs = [timed(*command) for _ in range(arguments.repeats)]
            if any("Compiling" in said for _, said in runs):
                sys.exit("The kernels were compiled again.")
            times = [seconds for seconds, _ in runs]
            median, slowest = statistics.median(times), max(times)
            print(f"{' '.join(command)}: median {median:.3f} s, slowest {slowest:.3f} s")
        compare_with_numba(arguments.repeats)


if __name__ == "__main__":
    main()
