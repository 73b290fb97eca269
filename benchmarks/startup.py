"""Seconds from launch to exit for the commands that need no model: the median of several runs."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def seconds(words: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "ktf", *words], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "answers.csv")
        rows = (f"s{at % 25},q{at % 41},k{at % 41 % 6},{int(at % 3 > 0)},{1_700_000_000 + at}\n" for at in range(1000))
        log.write_text("student,item,skills,correct,time\n" + "".join(rows))
        commands = {
            "ktf --help": ["--help"],
            "ktf train --help": ["train", "--help"],
            "ktf inspect, 1,000 answers": ["inspect", str(log)],
            "ktf convert, 1,000 answers": ["convert", str(log), f"--output={folder}/native.csv"],
        }
        for name, words in commands.items():
            median = statistics.median(seconds(words) for _ in range(runs))
            print(json.dumps({"command": name, "seconds": round(median, 3)}), flush=True)


if __name__ == "__main__":
    main()
