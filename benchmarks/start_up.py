"""Whole commands: the first, which compiles into an empty cache; a later one; and --help."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from time import perf_counter


def timed(*arguments):
    """Wall seconds, and what the command said on stderr."""
    started = perf_counter()
    command = [sys.executable, "-m", "anytime_mpe", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return perf_counter() - started, done.stderr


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


if __name__ == "__main__":
    main()
